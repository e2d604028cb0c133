"""What is served, and the one way from rows to decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from time import thread_time
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Floats, Ints
from rarecast_models.encoding.records import RecordReader
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema
from rarecast_models.evaluation.calibration import Calibration
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.drift import Reference
from rarecast_models.evaluation.rules import Action, Rule, first_reached
from rarecast_models.explanation import contributions
from rarecast_models.features.features import Features
from rarecast_models.gaps import Gaps
from rarecast_models.scoring.links import share
from rarecast_models.scoring.scorer import Scorer

Answer = dict[str, Any]


class Reason(BaseModel):
    feature: str
    value: str | float | bool | None
    contribution: float = Field(description="To the log odds of the predicted class.")
    text: str | None = Field(
        default=None,
        description="A history feature's value, in words.",
        exclude_if=lambda text: text is None,
    )


class Predictions(NamedTuple):
    """Rows, their matrix and calibrated probabilities, and the class and action of each."""

    rows: Rows
    matrix: Floats
    probabilities: Floats
    decided: Ints
    reached: Ints | None


@dataclass(frozen=True, eq=False)
class Model:
    features: Features
    classes: Classes
    scorer: Scorer
    calibration: Calibration
    rule: Rule
    reference: Reference
    actions: Sequence[Action] = ()
    gaps: Gaps | None = None
    # How much commoner each class is where the model is used than it was in training.
    class_weights: Floats | None = None

    @property
    def schema(self) -> Schema:
        return self.features.schema

    @cached_property
    def records(self) -> RecordReader:
        return RecordReader(self.schema)

    @cached_property
    def logged_records(self) -> RecordReader:
        """Reads what has been answered already, and so cannot be refused for a gap."""
        return RecordReader(replace(self.schema, required=()))

    def score(self, rows: Rows) -> Predictions:
        matrix = self.features.matrix(rows)
        scores, probabilities, has_gaps = self._probabilities(matrix)
        if has_gaps and self.gaps:
            self.gaps.warn(rows, matrix, self.features)
        known = scores, probabilities, rows.amounts
        reached = first_reached(self.actions, *known) if self.actions else None
        return Predictions(rows, matrix, probabilities, self.rule.decide(*known), reached)

    def _probabilities(self, matrix: Floats) -> tuple[Floats, Floats, bool]:
        """Return the method's scores, the probabilities, and whether any gap is of note."""
        scores = self.scorer.predict(matrix)
        probabilities = self.calibration.apply(scores)
        has_gaps = self.gaps is not None and self.gaps.any_notable(matrix)
        if self.gaps and has_gaps:
            self.gaps.rescore(matrix, scores, probabilities)
        if self.class_weights is not None:
            probabilities = share(probabilities * self.class_weights)
        return scores, probabilities, has_gaps

    def predict(self, records: list[Any], reasons: int = 0) -> list[Answer]:
        """Score dictionaries of column name and value, as `/predict` does."""
        return self.answers(self.score(self.records.from_records(records)), reasons)

    def seconds_per_row(self, rows: Rows) -> float:
        """Time the scoring of these rows, once all that is built on first use has been."""
        self.predict([self.schema.example()])
        started = thread_time()
        self.score(rows)
        return (thread_time() - started) / len(rows)

    def answers(self, predictions: Predictions, reasons: int = 0) -> list[Answer]:
        names, (rows, _, probabilities, decided, reached) = self.classes.names, predictions
        answers: list[Answer] = [
            {"label": names[k], "probabilities": dict(zip(names, row))}  # noqa: B905 (hot path)
            for k, row in zip(decided.tolist(), probabilities.tolist())  # noqa: B905
        ]
        if reached is not None:
            for answer, action in zip(answers, self.action_names(reached), strict=True):
                answer["action"] = action
        if reasons:
            self._add_reasons(answers, predictions, reasons)
        for row, warnings in rows.row_warnings.items():
            answers[row]["warnings"] = warnings
        for row, error in rows.errors.items():
            answers[row] = {"label": None, "probabilities": None, "error": error}
        for answer, record_id in zip(answers, rows.ids or ()):  # noqa: B905
            answer["id"] = record_id
        return answers

    def action_names(self, reached: Ints) -> list[str | None]:
        return list(map([*(a.name for a in self.actions), None].__getitem__, reached.tolist()))

    @cached_property
    def _typical(self) -> Floats:
        example = self.records.from_records([self.schema.example()])
        if (history := self.features.history) and history.typical is not None:
            example.history = history.typical[None]
        return np.asarray(self.features.matrix(example)[0])

    def _add_reasons(self, answers: list[Answer], predictions: Predictions, most: int) -> None:
        found, starts = contributions(
            lambda matrix: self._probabilities(matrix)[1],
            predictions.matrix,
            predictions.decided,
            self._typical,
            self.features.owners,
            len(self.features.titles),
        )
        names, rows, history = self.features.titles, predictions.rows, self.features.history
        own, sent = len(self.schema.columns), cache(rows.sent)

        def reason(row: int, feature: int, amount: float) -> Answer:
            if history is None or rows.history is None or feature < own:
                value, text = sent(names[feature])[row], {}
            else:
                number = float(rows.history[row, feature - own])
                value = float(f"{number:.7g}") if number == number else None
                text = {"text": history.phrases[feature - own].sentence(number)}
            return {"feature": names[feature], "value": value, "contribution": amount} | text

        largest = np.argsort(-np.abs(found), axis=1, kind="stable")[:, :most].tolist()
        for row, (answer, amounts) in enumerate(zip(answers, found.tolist(), strict=True)):
            answer["typical_log_odds"] = float(starts[row])
            answer["reasons"] = [reason(row, f, amounts[f]) for f in largest[row]]
