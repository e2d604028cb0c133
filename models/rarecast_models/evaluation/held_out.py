"""Scores from rows that their fit never saw: all that is needed to set or change the goal."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.evaluation import goals
from rarecast_models.evaluation.calibration import Calibration
from rarecast_models.evaluation.decisions import Classes, choose_rule
from rarecast_models.evaluation.metrics import Metrics, Scored, measure
from rarecast_models.evaluation.plan import Folds
from rarecast_models.evaluation.report import Evaluation, evaluate
from rarecast_models.evaluation.rules import CostRule, NativeRule, Rule, ThresholdRule
from rarecast_models.evaluation.wilson import wilson
from rarecast_models.profiling.subgroups import Subgroups

# The codes of the warnings that a change of goal replaces.
GOAL_WARNINGS = ("goal_not_met", "undefined_metric")


class Decision(BaseModel):
    goal: goals.Goal
    threshold: float | None = Field(
        description="The positive class is predicted from this probability up, for such rules."
    )
    costs: list[list[float]] | None = Field(
        description="The cost of each mistake (true by predicted), for rules that minimise cost."
    )
    met: bool | None = Field(description="Whether held-out rows bear out a minimum or a limit.")


class Outcome(BaseModel):
    decision: Decision
    metrics: Metrics


class GoalReport(Evaluation):
    decision: Decision
    alternatives: dict[str, Outcome] = Field(
        description="What the method's own rule (native) and the best F1 (f1) give."
    )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`calibrations` and `native_weights` have an entry per fold, then the served model's."""

    classes: Classes
    folds: Folds
    fold: Ints
    labels: Ints
    scores: Floats
    calibrations: list[Calibration]
    groups: Ints | None
    amounts: Floats | None
    subgroups: Subgroups | None
    native_weights: Floats | None = None

    @property
    def reported(self) -> Bools:
        return np.isin(self.fold, self.folds.reported)

    def _amounts(self, rows: Bools) -> Floats | None:
        return None if self.amounts is None else self.amounts[rows]

    def rule(self, goal: goals.Goal, fold: int | None = None) -> Rule:
        """Choose the rule for one fold, or for the served model."""
        fold = self.folds.count if fold is None else fold
        if goal == "native":
            return NativeRule(None if self.native_weights is None else self.native_weights[fold])
        rows = np.isin(self.fold, self.folds.tuning_folds(fold))
        probabilities = self.calibrations[fold].apply(self.scores[rows])
        return choose_rule(
            goal, self.classes, probabilities, self.labels[rows], self._amounts(rows)
        )

    def scored(self, goal: goals.Goal) -> Scored:
        """Calibrate and decide each reported fold by what other folds chose."""
        probabilities, decided = np.empty_like(self.scores), np.empty_like(self.labels)
        for fold in self.folds.reported:
            rows = self.fold == fold
            probabilities[rows] = self.calibrations[fold].apply(self.scores[rows])
            decided[rows] = self.rule(goal, fold).decide(
                self.scores[rows], probabilities[rows], self._amounts(rows)
            )
        every = Scored(self.classes, self.labels, probabilities, decided, self.groups, self.fold)
        return every.take(self.reported)

    def report(self, goal: goals.Goal) -> tuple[Rule, GoalReport]:
        """Return the rule to serve for `goal`, and how that goal does on held-out rows."""
        rule, rows = self.rule(goal), self.reported
        subgroups = self.subgroups and (self.subgroups[0][rows], self.subgroups[1])
        found = evaluate(self.scored(goal), goal, rule, self._amounts(rows), subgroups)
        shortfall = _shortfall(goal, found.metrics, self.classes)
        checked = isinstance(goal, goals.MinRecall | goals.MinPrecision | goals.AlertRate)
        decision = _describe(goal, rule, shortfall is None if checked else None)
        warnings = [Notice("goal_not_met", shortfall)] if shortfall else []
        served = Outcome(decision=decision, metrics=found.metrics)
        named: tuple[goals.NamedGoal, ...] = ("native", "f1")
        return rule, GoalReport(
            **dict(found) | {"warnings": warnings + found.warnings},
            decision=decision,
            alternatives={name: served if name == goal else self._outcome(name) for name in named},
        )

    def _outcome(self, goal: goals.Goal) -> Outcome:
        return Outcome(
            decision=_describe(goal, self.rule(goal)), metrics=measure(self.scored(goal))
        )


def _describe(goal: goals.Goal, rule: Rule, met: bool | None = None) -> Decision:
    return Decision(
        goal=goal,
        threshold=rule.threshold if isinstance(rule, ThresholdRule) else None,
        costs=rule.costs.tolist() if isinstance(rule, CostRule) else None,
        met=met,
    )


def _shortfall(goal: goals.Goal, metrics: Metrics, classes: Classes) -> str | None:
    """Say how the held-out rows fall short of the goal, if they do."""
    name = classes.names[classes.positive]
    confusion = np.array(metrics.confusion_matrix)
    rate = confusion[:, classes.positive].sum() / confusion.sum()
    if isinstance(goal, goals.AlertRate):
        if rate > 0 and wilson(rate, confusion.sum())[0] <= goal.alert_rate:
            return None
        return (
            f"An alert rate of {goal.alert_rate:g} cannot be kept: held-out rows gave {rate:.3g}, "
            "since too many rows share a score or too few would be flagged. Raise the rate."
        )
    if not isinstance(goal, goals.MinRecall | goals.MinPrecision):
        return None
    ((key, wanted),) = goal
    metric = key.removeprefix("min_")
    reached = getattr(metrics.per_class[name], metric) or 0.0
    if reached >= wanted:
        return None
    return (
        f"A {metric} of {wanted:g} for {name!r} was not reached: the threshold chosen for it gave "
        f"{reached:.3g} on held-out rows. Ask for less, or add data."
    )
