"""Weighted means of other scorers: of their probabilities, or in log odds."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.kernels.compiling import kernel
from rarecast_models.scoring.links import softmax
from rarecast_models.scoring.scorer import Scorer

# A forest's vote can be exactly 0, which has no logarithm.
FLOOR = 1e-5


@dataclass(frozen=True, eq=False)
class Blend:
    """`weights` add up to 1."""

    members: list[Scorer]
    weights: list[float]

    @property
    def holds_rows(self) -> bool:
        return any(member.holds_rows for member in self.members)

    def predict(self, matrix: Floats) -> Floats:
        total = self.weights[0] * self.members[0].predict(matrix)
        for weight, member in zip(self.weights[1:], self.members[1:], strict=True):
            total += weight * member.predict(matrix)
        return total


@dataclass(frozen=True, eq=False)
class Pool(Blend):
    """The mean in log odds."""

    def predict(self, matrix: Floats) -> Floats:
        return _pooled(np.array([m.predict(matrix) for m in self.members]), np.array(self.weights))


@kernel
def _pooled(probabilities: Floats, weights: Floats) -> Floats:
    members, rows, classes = probabilities.shape
    total = np.zeros((rows, classes))
    for member in range(members):
        for row in range(rows):
            for k in range(classes):
                total[row, k] += weights[member] * np.log(probabilities[member, row, k] + FLOOR)
    return softmax(total)
