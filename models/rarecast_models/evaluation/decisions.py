"""Choosing the decision rule for a goal, from held-out probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.evaluation import goals
from rarecast_models.evaluation.classes import Classes, class_targets, cost_matrix
from rarecast_models.evaluation.ranking import Ranking
from rarecast_models.evaluation.rules import (
    NEVER,
    AmountRule,
    CostRule,
    PerClassRule,
    Rule,
    ThresholdRule,
)
from rarecast_models.evaluation.signal import beats_chance
from rarecast_models.evaluation.wilson import wilson

# Candidate thresholds for F1, evenly spaced in log odds.
_LOG_ODDS = np.linspace(-12, 6, 361)
_GRID = 1 / (1 + np.exp(-_LOG_ODDS))
_SMOOTHING = np.exp(-0.5 * ((_LOG_ODDS[:, None] - _LOG_ODDS) / 0.3) ** 2)
_SMOOTHING /= _SMOOTHING.sum(axis=1, keepdims=True)
# Classes compete for rows, so each one's threshold is chosen again once the others have theirs.
_PASSES = 3
# To reach its recall, a class may take rows from a likelier one, if that one loses few cases.
_PRIORITIES, _MOST_TAKEN = (1.0, 3.0, 10.0, 30.0, 100.0, 1000.0), 0.02


@dataclass(frozen=True, eq=False)
class Tuning:
    """The held-out rows that choose one fit's rule."""

    classes: Classes
    probabilities: Floats
    labels: Ints
    amounts: Floats | None
    groups: Ints | None
    class_weights: Floats

    def _ranking(self, k: int, rows: Ints | None = None) -> Ranking:
        """Each case counts once, so that a margin for luck is that of the real cases."""
        weights = (self.class_weights / self.class_weights[k])[self.labels]
        return Ranking(self.probabilities[:, k], self.labels == k, rows, weights)

    @cached_property
    def with_signal(self) -> list[int]:
        """The rare classes that are told from the rest better than by chance."""
        columns, rare = self.probabilities.T, self.classes.rare
        return [k for k in rare if beats_chance(columns[k], self.labels == k, self.groups)]

    @cached_property
    def f1_weights(self) -> Floats:
        """Weigh each rare class so that it beats the commonest from its best threshold up.

        With no signal the best F1 comes from flagging every row, which helps nobody.
        """
        weights = np.ones(len(self.classes.names))
        for k in self.with_signal:
            threshold = _best_f1_threshold(self._ranking(k))
            weights[k] = (1 - threshold) / threshold
        return weights

    def rule(self, goal: goals.Goal, strict: bool = False) -> Rule:
        """For every goal but `native`, which is the method's to choose.

        If `strict`, a precision that no threshold reaches flags nothing instead of its best try.
        """
        classes = self.classes
        if goal == "f1":
            return _weighted(self.f1_weights, classes)
        if goal == "balanced_accuracy":
            counts = np.bincount(self.labels, minlength=len(classes.names)) + 0.5
            return _weighted(1 / (counts * self.class_weights), classes)
        if isinstance(goal, goals.CostMatrix):
            return CostRule(cost_matrix(goal, classes))
        if isinstance(goal, goals.ReviewCost):
            return self._amount_rule(goal)
        rule = self._per_class_rule(goal, strict)
        if len(classes.names) == 2:
            return ThresholdRule(classes.positive, float(rule.thresholds[classes.positive]))
        return rule

    def _no_goals(self) -> PerClassRule:
        count = len(self.classes.names)
        weights = self.f1_weights if count > 2 else np.ones(count)
        return PerClassRule(np.full(count, np.nan), weights, np.ones(count), self.classes.commonest)

    def _amount_rule(self, goal: goals.ReviewCost) -> AmountRule:
        assert self.amounts is not None
        known = np.abs(self.amounts[~np.isnan(self.amounts)])
        usual = float(np.median(known)) if len(known) else 0.0
        others = self._no_goals() if len(self.classes.names) > 2 else None
        return AmountRule(self.classes.positive, goal.review_cost, usual, others)

    def _per_class_rule(self, goal: goals.Goal, strict: bool) -> PerClassRule:
        rule, targets = self._no_goals(), class_targets(goal, self.classes)
        for _ in range(_PASSES if len(targets) > 1 else 1):
            for k, wanted in targets.items():
                is_recall = isinstance(goal, goals.MinRecall)
                priority, free = self._claim(rule, k, wanted if is_recall else 0.0)
                if not isinstance(goal, goals.FixedThreshold):
                    wanted = self._threshold(goal, wanted, k, free, strict)
                rule = rule.with_threshold(k, wanted, priority)
        return rule

    def _claim(self, rule: PerClassRule, k: int, recall: float) -> tuple[float, Ints]:
        """Return the lowest priority that puts the recall in reach, and the rows then open to k."""
        counts, best, at_first = np.bincount(self.labels, minlength=len(rule.weights)), None, None
        others = [other for other in self.classes.rare if other != k]
        for priority in _PRIORITIES:
            decided = rule.with_threshold(k, 0.0, priority).choose(self.probabilities)
            hits = np.bincount(self.labels[decided == self.labels], minlength=len(counts))
            at_first = hits if at_first is None else at_first
            if ((at_first - hits)[others] > _MOST_TAKEN * counts[others]).any():
                break
            if best is None or hits[k] > best[0]:
                best = hits[k], priority, np.flatnonzero(decided == k)
            if hits[k] == counts[k] or _less_one_error(hits[k], counts[k]) >= recall:
                break
        assert best is not None
        return best[1:]

    def _threshold(
        self, goal: goals.Goal, wanted: float, k: int, free: Ints, strict: bool
    ) -> float:
        is_case, ranking = self.labels == k, self._ranking(k, free)
        if isinstance(goal, goals.AlertRate):
            rows = self.class_weights[self.labels].sum() / self.class_weights[k]
            step = int(np.sum(ranking.alerts <= wanted * rows)) - 1
        elif not ranking.cases:
            return NEVER if strict else 0.5
        elif isinstance(goal, goals.MinRecall):
            assured = _less_one_error(ranking.caught, int(is_case.sum()))
            step = int(np.argmax(assured >= min(wanted, assured.max())))
        else:
            # A false alarm that stands for many rows is still one piece of evidence.
            heaviest = ranking.weights.max()
            assured = _less_one_error(ranking.caught / heaviest, ranking.alerts / heaviest)
            step = int(
                np.argmax(np.where(assured >= min(wanted, assured.max()), ranking.caught, -1))
            )
            if strict and assured[step] < wanted:
                return NEVER
        # Halfway to the next score, so that a row just like the last one flagged is flagged too.
        edges = np.concatenate([[NEVER], ranking.thresholds, [0.0]])
        upper, lower = edges[step + 1], edges[step + 2]
        return float(max((upper + lower) / 2, np.nextafter(lower, 2.0)))


def _weighted(weights: Floats, classes: Classes) -> Rule:
    """Return the rule that picks the largest of probability times weight."""
    if len(weights) == 2:
        return ThresholdRule(classes.positive, float(1 - weights[classes.positive] / weights.sum()))
    return CostRule(weights[:, None] / weights[classes.commonest] * (1 - np.eye(len(weights))))


def _best_f1_threshold(ranking: Ranking) -> float:
    # The observed F1 of a few dozen cases has a jagged peak that does not recur in new data. So it
    # is averaged with the F1 that the probabilities themselves expect, and smoothed.
    alerts, caught = ranking.from_threshold(_GRID)
    expected = np.append(0, np.cumsum(ranking.sorted * ranking.weights))
    flagged = np.searchsorted(-ranking.sorted, -_GRID, side="right")
    observed_f1 = 2 * caught / np.maximum(alerts + ranking.cases, 1)
    expected_f1 = 2 * expected[flagged] / np.maximum(alerts + expected[-1], 1e-9)
    f1 = _SMOOTHING @ (observed_f1 + expected_f1)
    # Classes that lie well apart give a plateau; its middle leaves room on both sides.
    best = np.flatnonzero(f1 >= f1.max() * (1 - 1e-4))
    return float(_GRID[best[len(best) // 2]])


def _less_one_error(hits: Floats, trials: Floats | int) -> Floats:
    """A threshold that only just reaches a minimum would miss it on half of all new data."""
    return np.asarray(wilson(hits / trials, trials, z=1.0)[0])
