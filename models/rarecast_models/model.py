"""What is served: an encoder, a scorer, a calibration and a decision rule."""

from dataclasses import dataclass
from functools import cached_property
from time import thread_time
from typing import Any

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.evaluation.calibration import Calibration
from rarecast_models.evaluation.decisions import Classes
from rarecast_models.evaluation.drift import Reference
from rarecast_models.evaluation.rules import Rule
from rarecast_models.explanation import contributions
from rarecast_models.scoring.scorer import Scorer
from rarecast_models.tabular.encoded import Encoded
from rarecast_models.tabular.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Model:
    """`amount_position` is the matrix column that holds a record's amount, if there is one."""

    encoder: Encoder
    classes: Classes
    scorer: Scorer
    calibration: Calibration
    rule: Rule
    amount_position: int | None
    reference: Reference

    def score(self, matrix: Floats) -> tuple[Ints, Floats]:
        """Return each encoded row's class, and its calibrated probabilities."""
        scores = self.scorer.predict(matrix)
        probabilities = self.calibration.apply(scores)
        amounts = None if self.amount_position is None else matrix[:, self.amount_position]
        return self.rule.decide(scores, probabilities, amounts), probabilities

    def predict(self, records: list[Any], reasons: int = 0) -> list[dict[str, Any]]:
        """Score dictionaries of column name and value, as `/predict` does."""
        encoded = self.encoder.encode_records(records)
        return self.answers(encoded, *self.score(encoded.matrix), reasons)

    def seconds_per_row(self, matrix: Floats) -> float:
        """Time the scoring of these rows, once all that is built on first use has been."""
        self.score(matrix[:1])
        started = thread_time()
        self.score(matrix)
        return (thread_time() - started) / len(matrix)

    def answers(
        self, encoded: Encoded, decided: Ints, probabilities: Floats, reasons: int = 0
    ) -> list[dict[str, Any]]:
        names = self.classes.names
        answers: list[dict[str, Any]] = [
            {"label": names[k], "probabilities": dict(zip(names, row))}  # noqa: B905 (hot path)
            for k, row in zip(decided.tolist(), probabilities.tolist())  # noqa: B905
        ]
        if reasons:
            self._add_reasons(answers, encoded, decided, reasons)
        for row, warnings in encoded.row_warnings.items():
            answers[row]["warnings"] = warnings
        for row, error in encoded.errors.items():
            answers[row] = {"label": None, "probabilities": None, "error": error}
        if encoded.ids is not None:
            for answer, record_id in zip(answers, encoded.ids, strict=True):
                answer["id"] = record_id
        return answers

    @cached_property
    def _typical(self) -> Floats:
        return np.asarray(self.encoder.encode_records([self.encoder.example()]).matrix[0])

    def _add_reasons(
        self, answers: list[dict[str, Any]], encoded: Encoded, decided: Ints, most: int
    ) -> None:
        found, starts = contributions(
            lambda matrix: self.calibration.apply(self.scorer.predict(matrix)),
            encoded.matrix,
            decided,
            self._typical,
            self.encoder.source_feature,
        )
        names = [feature.name for feature in self.encoder.features]
        largest = np.argsort(-np.abs(found), axis=1, kind="stable")[:, :most].tolist()
        for row, (answer, amounts) in enumerate(zip(answers, found.tolist(), strict=True)):
            answer["typical_log_odds"] = float(starts[row])
            answer["reasons"] = [
                {
                    "feature": names[f],
                    "value": encoded.sent(row, names[f]),
                    "contribution": amounts[f],
                }
                for f in largest[row]
            ]
