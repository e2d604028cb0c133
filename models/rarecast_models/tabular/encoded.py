"""Encoded rows, and the layout of their matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.errors import InputError, Notice
from rarecast_models.scoring.kernel import kernel
from rarecast_models.tabular.rules import CategoryRule, DateRule, NumberRule, Rule
from rarecast_models.tabular.text import fold, listed, shown, spell, suggestion


@dataclass(eq=False, slots=True)
class Encoded:
    """`row_warnings` and `errors` are keyed by row of `matrix`.

    A row with an error holds nothing worth scoring. `ids` is None if the model has no id column.
    `unseen` has the row and column of each unseen category, which `matrix` shows as missing.
    `sent` takes a row and a feature's name, and gives the value as the user wrote it.
    """

    matrix: Floats
    ids: list[Any] | None = None
    row_warnings: dict[int, list[Notice]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    errors: dict[int, Notice] = field(default_factory=dict)
    unseen: list[tuple[int, int]] = field(default_factory=list)
    sent: Callable[[int, str], Any] = field(default=lambda row, name: None)

    @staticmethod
    def joined(parts: "Sequence[Encoded]") -> "Encoded":
        """Return the rows of parts that have no errors, with what drift needs to know of them."""
        if len(parts) == 1:
            return parts[0]
        unseen = [cell for part in parts for cell in part.unseen]
        return Encoded(np.concatenate([part.matrix for part in parts]), unseen=unseen)

    def warn(self, row: int, notice: Notice, column: int | None = None) -> None:
        self.row_warnings.setdefault(row, []).append(notice)
        if column is not None and notice.code == "unseen_category":
            self.unseen.append((row, column))


class MatrixPlan:
    """Numbers come first, then categories, then the parts of each date, each kind in name order.

    The order of a file's columns therefore has no effect on the model.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        ranked = sorted(rules, key=lambda rule: (fold(rule.name), rule.name))
        self.numbers = [rule for rule in ranked if isinstance(rule, NumberRule)]
        self.categories = [rule for rule in ranked if isinstance(rule, CategoryRule)]
        self.dates = [rule for rule in ranked if isinstance(rule, DateRule)]
        self.rules: list[Rule] = [*self.numbers, *self.categories, *self.dates]
        self.column_rules: list[Rule] = [*self.numbers, *self.categories]
        self.column_rules += [rule for rule in self.dates for _ in rule.parts]
        self.positions = {rule.name: position for position, rule in enumerate(self.rules)}
        self.width = len(self.column_rules)
        self._ranges = np.array([rule.usual_range for rule in self.numbers]).reshape(-1, 2)

    def put_dates(self, matrix: Floats, seconds: Sequence[Floats]) -> None:
        start = len(self.numbers) + len(self.categories)
        for rule, column in zip(self.dates, seconds, strict=True):
            matrix[:, start : start + len(rule.parts)] = rule.expand(column)
            start += len(rule.parts)

    def check_numbers(self, encoded: Encoded, missing: Sequence[float]) -> bool:
        """Blank the numbers that mean missing, and warn of wild ones. Say if all are finite."""
        if missing:
            numbers = encoded.matrix[:, : len(self.numbers)]
            numbers[np.isin(numbers, missing)] = np.nan
        if not _any_outside(encoded.matrix, self._ranges):
            return True
        numbers = encoded.matrix[:, : len(self.numbers)]
        outside = (numbers < self._ranges[:, 0]) | (numbers > self._ranges[:, 1])
        for row, column in np.argwhere(outside).tolist():
            rule = self.numbers[column]
            message = (
                f"{shown(rule.name)} is {spell(float(numbers[row, column]))}, far outside the "
                f"training range of {rule.describe()}. The score may be unreliable."
            )
            encoded.warn(row, Notice("out_of_range", message))
        return not np.isinf(numbers).any()


@kernel
def _any_outside(matrix: Floats, ranges: Floats) -> bool:
    outside = False
    for row in range(len(matrix)):
        for column in range(len(ranges)):
            value = matrix[row, column]
            outside |= (value < ranges[column, 0]) | (value > ranges[column, 1])
    return outside


def absent_features(holder: str, absent: Sequence[str], spare: Sequence[str]) -> InputError:
    hint = suggestion(absent[0], spare[:1000]) if spare else ""
    near = f" {hint.removesuffix('?')} as {shown(absent[0])}?" if hint.endswith("?") else ""
    return InputError(
        "missing_feature",
        f"{holder} lacks {listed(absent, 20)}. Every feature must be present; leave the value "
        f"empty (null in JSON) if it is unknown.{near}",
    )


def unknown_fields(names: Sequence[str]) -> list[Notice]:
    if not names:
        return []
    return [Notice("unknown_fields", f"Ignored what the model does not use: {listed(names)}.")]
