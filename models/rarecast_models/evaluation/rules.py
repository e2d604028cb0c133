"""Decision rules: which class a row is given. They are saved with the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel

NEVER = float(np.nextafter(1.0, 2.0))


@dataclass(frozen=True, eq=False)
class NativeRule:
    """The method's own decision: its largest score before calibration, times `weights` if any."""

    weights: Floats | None = None

    def decide(self, scores: Floats, probabilities: Floats, amounts: Floats | None) -> Ints:
        decided: Ints = (scores if self.weights is None else scores * self.weights).argmax(axis=1)
        return decided


@dataclass(frozen=True)
class ThresholdRule:
    """The positive class from `threshold` up; below it, the likeliest of the others."""

    positive: int
    threshold: float

    def decide(self, scores: Floats, probabilities: Floats, amounts: Floats | None) -> Ints:
        return _flag(probabilities, self.positive, self.threshold)


@dataclass(frozen=True, eq=False)
class CostRule:
    """The class with the lowest expected cost, from `costs[true, predicted]`."""

    costs: Floats

    def decide(self, scores: Floats, probabilities: Floats, amounts: Floats | None) -> Ints:
        return _cheapest(probabilities, self.costs)


@dataclass(frozen=True, eq=False)
class PerClassRule:
    """A class with a threshold is flagged from there up, unless another rare class has a claim.

    The others, whose threshold is NaN, keep the rule of the largest probability times weight. Of
    two flagged classes, the larger probability times priority wins.
    """

    thresholds: Floats
    weights: Floats
    priorities: Floats
    commonest: int

    def with_threshold(self, k: int, threshold: float, priority: float = 1.0) -> PerClassRule:
        is_own = np.arange(len(self.weights)) == k
        thresholds = np.where(is_own, threshold, self.thresholds)
        return replace(
            self, thresholds=thresholds, priorities=np.where(is_own, priority, self.priorities)
        )

    def choose(self, probabilities: Floats) -> Ints:
        return _by_class(
            probabilities, self.thresholds, self.weights, self.priorities, self.commonest
        )

    def decide(self, scores: Floats, probabilities: Floats, amounts: Floats | None) -> Ints:
        return self.choose(probabilities)


@dataclass(frozen=True)
class AmountRule:
    """The positive class where the expected loss is more than a review costs."""

    positive: int
    review_cost: float
    usual_amount: float
    others: PerClassRule | None = None

    def at_stake(self, amounts: Floats) -> Floats:
        """A debit is often written negative, and is no less at stake for that."""
        return np.where(np.isnan(amounts), self.usual_amount, np.abs(amounts))

    def decide(self, scores: Floats, probabilities: Floats, amounts: Floats | None) -> Ints:
        assert amounts is not None
        worth_it = probabilities[:, self.positive] * self.at_stake(amounts) > self.review_cost
        if self.others is None:
            return np.where(worth_it, self.positive, _flag(probabilities, self.positive, NEVER))
        either = (self.others.with_threshold(self.positive, t) for t in (0.0, NEVER))
        flagged, passed = (rule.choose(probabilities) for rule in either)
        return np.where(worth_it, flagged, passed)


Rule = NativeRule | ThresholdRule | PerClassRule | CostRule | AmountRule


@dataclass(frozen=True)
class Action:
    """A row reaches it if `rule` gives one of `classes`."""

    name: str
    rule: Rule
    classes: list[int]


def first_reached(
    actions: Sequence[Action], scores: Floats, probabilities: Floats, amounts: Floats | None
) -> Ints:
    """Return the position of each row's action, or the number of actions if it reaches none."""
    reached = np.full(len(scores), len(actions))
    for position, action in reversed(list(enumerate(actions))):
        decided = action.rule.decide(scores, probabilities, amounts)
        for k in action.classes:
            reached[decided == k] = position
    return reached


@kernel
def _by_class(
    probabilities: Floats, thresholds: Floats, weights: Floats, priorities: Floats, commonest: int
) -> Ints:
    decided = np.empty(len(probabilities), np.int64)
    for row, chances in enumerate(probabilities):
        best = commonest
        for k in range(len(chances)):
            if np.isnan(thresholds[k]) and chances[k] * weights[k] > chances[best] * weights[best]:
                best = k
        for k in range(len(chances)):
            wins = (
                best == commonest or chances[k] * priorities[k] > chances[best] * priorities[best]
            )
            if chances[k] >= thresholds[k] and wins:
                best = k
        decided[row] = best
    return decided


@kernel
def _flag(probabilities: Floats, positive: int, threshold: float) -> Ints:
    decided = np.empty(len(probabilities), np.int64)
    for row in range(len(probabilities)):
        best = 1 if positive == 0 else 0
        for k in range(probabilities.shape[1]):
            if k != positive and probabilities[row, k] > probabilities[row, best]:
                best = k
        decided[row] = positive if probabilities[row, positive] >= threshold else best
    return decided


@kernel
def _cheapest(probabilities: Floats, costs: Floats) -> Ints:
    decided = np.zeros(len(probabilities), np.int64)
    for row in range(len(probabilities)):
        lowest = np.inf
        for k in range(len(costs)):
            expected = 0.0
            for true in range(len(costs)):
                expected += probabilities[row, true] * costs[true, k]
            if expected < lowest:
                lowest, decided[row] = expected, k
    return decided
