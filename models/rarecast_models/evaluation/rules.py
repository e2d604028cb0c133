"""Decision rules: which class a row is given. They are saved with the model."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel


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


@dataclass(frozen=True)
class AmountRule:
    """The positive class where the expected loss is more than a review costs."""

    positive: int
    review_cost: float
    usual_amount: float

    def at_stake(self, amounts: Floats) -> Floats:
        """A debit is often written negative, and is no less at stake for that."""
        return np.where(np.isnan(amounts), self.usual_amount, np.abs(amounts))

    def decide(self, scores: Floats, probabilities: Floats, amounts: Floats | None) -> Ints:
        assert amounts is not None
        worth_it = probabilities[:, self.positive] * self.at_stake(amounts) > self.review_cost
        return np.where(worth_it, self.positive, _flag(probabilities, self.positive, np.inf))


Rule = NativeRule | ThresholdRule | CostRule | AmountRule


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
