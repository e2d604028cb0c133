"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from typing import Any, BinaryIO

from rarecast_models.errors import Notice
from rarecast_models.model import Model

# Writing holds the GIL, and so holds up other requests.
ROWS_AT_ONCE = 500

_FORMULA = re.compile(r"(?![-+]?[0-9]+\.?[0-9]*\Z)(?:\s*[-+=@＝＋－＠]|[\t\r\n])")


def as_text(value: Any) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


class CsvAnswers:
    def __init__(
        self, model: Model, with_reasons: bool, with_errors: bool, logged: bool, out: BinaryIO
    ) -> None:
        names = model.classes.names
        self._out, self._with_ids = out, logged or model.schema.id_column is not None
        self._labels: dict[str | None, str] = {None: "", **{name: as_text(name) for name in names}}
        self._no_probabilities = [""] * len(names)
        self._with_reasons, self._with_errors = with_reasons, with_errors
        self._with_actions = bool(model.actions)
        header = ["id"] * self._with_ids + ["label", *(f"probability_{name}" for name in names)]
        header += ["warnings"] + ["reasons"] * with_reasons + ["error"] * with_errors
        self._write([header + ["action"] * self._with_actions])

    def write(self, answers: list[dict[str, Any]]) -> None:
        for first in range(0, len(answers), ROWS_AT_ONCE):
            self._write([self._row(answer) for answer in answers[first : first + ROWS_AT_ONCE]])

    def finish(self, warnings: list[Notice]) -> None:
        """Warnings about the whole body have no row; they go in a header of the response."""

    def _row(self, answer: dict[str, Any]) -> list[Any]:
        row: list[Any] = [as_text(answer.get("id"))] if self._with_ids else []
        row.append(self._labels[answer["label"]])
        row += (
            answer["probabilities"].values() if answer["probabilities"] else self._no_probabilities
        )
        warnings = answer.get("warnings")
        row.append(as_text(" ".join(w.message for w in warnings)) if warnings else "")
        if self._with_reasons:
            reasons = answer.get("reasons", ())
            said = (r.get("text") or f"{r['feature']}={r['value']}" for r in reasons)
            parts = (f"{s} ({r['contribution']:+.3g})" for s, r in zip(said, reasons, strict=True))
            row.append(as_text("; ".join(parts)))
        if self._with_errors:
            row.append(as_text(answer["error"].message) if "error" in answer else "")
        if self._with_actions:
            row.append(as_text(answer.get("action")))
        return row

    def _write(self, rows: list[list[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        self._out.write(text.getvalue().encode())
