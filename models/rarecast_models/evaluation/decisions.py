"""Choosing the decision rule for a goal, from held-out probabilities."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import InputError
from rarecast_models.evaluation import goals
from rarecast_models.evaluation.ranking import Ranking
from rarecast_models.evaluation.rules import AmountRule, CostRule, Rule, ThresholdRule
from rarecast_models.evaluation.wilson import wilson
from rarecast_models.profiling.labels import match_label

# Candidate thresholds for F1, evenly spaced in log odds.
_LOG_ODDS = np.linspace(-12, 6, 361)
_GRID = 1 / (1 + np.exp(-_LOG_ODDS))
_SMOOTHING = np.exp(-0.5 * ((_LOG_ODDS[:, None] - _LOG_ODDS) / 0.3) ** 2)
_SMOOTHING /= _SMOOTHING.sum(axis=1, keepdims=True)
NEVER = float(np.nextafter(1.0, 2.0))


@dataclass(frozen=True)
class Classes:
    """Every class but `commonest` is rare. Goals about alerts are about `positive`."""

    names: tuple[str, ...]
    commonest: int
    positive: int

    @property
    def rare(self) -> list[int]:
        if len(self.names) == 2:
            return [self.positive]
        return [k for k in range(len(self.names)) if k != self.commonest or k == self.positive]


def check_goal(goal: goals.Goal, classes: Classes, schema: Schema) -> None:
    if isinstance(goal, goals.CostMatrix):
        _cost_matrix(goal, classes)
    if isinstance(goal, goals.ReviewCost) and schema.amount_column not in schema.feature_names:
        raise InputError(
            "amount_column_needed",
            "The goal review_cost weighs each row by its amount. Train with the option "
            "amount_column, naming a number column that is a feature.",
        )


def choose_rule(
    goal: goals.Goal, classes: Classes, probabilities: Floats, labels: Ints, amounts: Floats | None
) -> Rule:
    """For every goal but `native`, which is the method's to choose."""
    positive = classes.positive
    if goal == "f1":
        return _weighted(_f1_thresholds(probabilities, labels, classes), classes)
    if goal == "balanced_accuracy":
        counts = np.bincount(labels, minlength=len(classes.names)) + 0.5
        return _weighted(1 / counts, classes)
    if isinstance(goal, goals.CostMatrix):
        return CostRule(_cost_matrix(goal, classes))
    if isinstance(goal, goals.ReviewCost):
        assert amounts is not None
        known = np.abs(amounts[~np.isnan(amounts)])
        return AmountRule(
            positive, goal.review_cost, float(np.median(known)) if len(known) else 0.0
        )
    if isinstance(goal, goals.FixedThreshold):
        return ThresholdRule(positive, goal.threshold)
    ranking = Ranking(probabilities[:, positive], labels == positive)
    return ThresholdRule(positive, _threshold_for(goal, ranking))


def _weighted(weights: Floats, classes: Classes) -> Rule:
    """Return the rule that picks the largest of probability times weight."""
    if len(weights) == 2:
        return ThresholdRule(classes.positive, float(1 - weights[classes.positive] / weights.sum()))
    return CostRule(weights[:, None] / weights[classes.commonest] * (1 - np.eye(len(weights))))


def _f1_thresholds(probabilities: Floats, labels: Ints, classes: Classes) -> Floats:
    """Weigh each rare class so that it beats the commonest from its best threshold up."""
    weights = np.ones(len(classes.names))
    for k in classes.rare:
        threshold = _best_f1_threshold(Ranking(probabilities[:, k], labels == k))
        weights[k] = (1 - threshold) / threshold
    return weights


def _best_f1_threshold(ranking: Ranking) -> float:
    # The observed F1 of a few dozen cases has a jagged peak that does not recur in new data. So it
    # is averaged with the F1 that the probabilities themselves expect, and smoothed.
    alerts, caught = ranking.from_threshold(_GRID)
    expected = np.append(0, np.cumsum(ranking.sorted))
    observed_f1 = 2 * caught / np.maximum(alerts + ranking.cases, 1)
    expected_f1 = 2 * expected[alerts] / np.maximum(alerts + expected[-1], 1e-9)
    f1 = _SMOOTHING @ (observed_f1 + expected_f1)
    # Classes that lie well apart give a plateau; its middle leaves room on both sides.
    best = np.flatnonzero(f1 >= f1.max() * (1 - 1e-4))
    return float(_GRID[best[len(best) // 2]])


def _threshold_for(goal: goals.Goal, ranking: Ranking) -> float:
    if isinstance(goal, goals.AlertRate):
        step = int(np.sum(ranking.alerts <= goal.alert_rate * len(ranking.sorted))) - 1
    elif isinstance(goal, goals.MinRecall):
        assured = _less_one_error(ranking.caught, max(ranking.cases, 1))
        step = int(np.argmax(assured >= min(goal.min_recall, assured.max())))
    else:
        assert isinstance(goal, goals.MinPrecision)
        assured = _less_one_error(ranking.caught, ranking.alerts)
        allowed = assured >= min(goal.min_precision, assured.max())
        step = int(np.argmax(np.where(allowed, ranking.caught, -1)))
    # Halfway to the next score, so that a row just like the last one flagged is flagged too.
    edges = np.concatenate([[NEVER], ranking.thresholds, [0.0]])
    upper, lower = edges[step + 1], edges[step + 2]
    return float(max((upper + lower) / 2, np.nextafter(lower, 2.0)))


def _less_one_error(hits: Ints, trials: Ints | int) -> Floats:
    """A threshold that only just reaches a minimum would miss it on half of all new data."""
    return np.asarray(wilson(hits / trials, trials, z=1.0)[0])


def _cost_matrix(goal: goals.CostMatrix, classes: Classes) -> Floats:
    costs = 1 - np.eye(len(classes.names))
    for true, row in goal.costs.items():
        k = match_label(true, classes.names)
        for predicted, cost in row.items():
            costs[k, match_label(predicted, classes.names)] = cost
    return costs
