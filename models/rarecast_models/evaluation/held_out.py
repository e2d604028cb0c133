"""Scores from rows that their fit never saw: all that is needed to set or change the goal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.evaluation import goals
from rarecast_models.evaluation.calibration import Calibration
from rarecast_models.evaluation.classes import Classes, flagged_by
from rarecast_models.evaluation.decisions import Tuning
from rarecast_models.evaluation.metrics import Scored
from rarecast_models.evaluation.plan import Folds
from rarecast_models.evaluation.rules import Action, NativeRule, Rule, first_reached
from rarecast_models.profiling.duplicates import Hashes
from rarecast_models.profiling.subgroups import Grouping
from rarecast_models.scoring.links import share

_MOST_SERVED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`calibrations` and `native_weights` have an entry per fold, then the served model's.

    The `scores` of `gap_rows` come by the gap model, and need no calibration. `training_hashes`
    are those of all the table's labelled rows, sorted. With `class_weights`, rows and
    probabilities are those of a population with another prevalence. `served` has the served model's
    own probabilities of the `served_rows`, at the prevalence of training.
    """

    classes: Classes
    folds: Folds
    fold: Ints
    labels: Ints
    scores: Floats
    calibrations: list[Calibration]
    groups: Ints | None
    amounts: Floats | None
    subgroups: tuple[Grouping, ...]
    native_weights: Floats | None = None
    gap_rows: Bools | None = None
    training_hashes: Hashes | None = None
    class_weights: Floats | None = None
    served: Floats | None = None

    @property
    def served_rows(self) -> slice:
        return slice(None, None, len(self.labels) // _MOST_SERVED_ROWS + 1)

    @property
    def reported(self) -> Bools:
        return np.isin(self.fold, self.folds.reported)

    def amounts_of(self, rows: Bools) -> Floats | None:
        return None if self.amounts is None else self.amounts[rows]

    def probabilities(self, rows: Bools | slice, fold: int = -1) -> Floats:
        """Calibrate some rows as one fold does, or as the served model does."""
        scores = self.scores[rows]
        calibrated = self.calibrations[fold].apply(scores)
        if self.gap_rows is not None:
            calibrated[self.gap_rows[rows]] = scores[self.gap_rows[rows]]
        return self.at_prevalence(calibrated)

    def at_prevalence(self, calibrated: Floats) -> Floats:
        return calibrated if self.class_weights is None else share(calibrated * self.class_weights)

    @cached_property
    def tunings(self) -> list[Tuning]:
        """The rows that choose each fold's rule, then the served model's."""
        found, even = [], np.ones(len(self.classes.names))
        weights = even if self.class_weights is None else self.class_weights
        for fold in range(self.folds.count + 1):
            rows = np.isin(self.fold, self.folds.tuning_folds(fold))
            groups = None if self.groups is None else self.groups[rows]
            chances, amounts = self.probabilities(rows, fold), self.amounts_of(rows)
            found.append(Tuning(self.classes, chances, self.labels[rows], amounts, groups, weights))
        return found

    def rule(self, goal: goals.Goal, fold: int = -1, strict: bool = False) -> Rule:
        """Choose the rule for one fold, or for the served model."""
        if goal == "native":
            return NativeRule(None if self.native_weights is None else self.native_weights[fold])
        return self.tunings[fold].rule(goal, strict)

    def actions(self, actions: goals.Actions, fold: int = -1) -> list[Action]:
        return [
            Action(name, self.rule(goal, fold, strict=True), flagged_by(goal, self.classes))
            for name, goal in actions.items()
        ]

    def scored(
        self, goal: goals.Goal, actions: goals.Actions | None = None, strict: bool = False
    ) -> Scored:
        """Calibrate and decide each reported fold by what other folds chose."""
        probabilities = np.empty_like(self.scores)
        decided, reached = np.empty_like(self.labels), np.empty_like(self.labels)
        for fold in self.folds.reported:
            rows = self.fold == fold
            probabilities[rows] = self.probabilities(rows, fold)
            known = self.scores[rows], probabilities[rows], self.amounts_of(rows)
            decided[rows] = self.rule(goal, fold, strict).decide(*known)
            reached[rows] = first_reached(self.actions(actions or {}, fold), *known)
        every = Scored(self.classes, self.labels, probabilities, decided, self.groups, self.fold)
        return replace(every, reached=reached, class_weights=self.class_weights).take(self.reported)
