"""The blend scorer: a weighted mean of other scorers."""

from dataclasses import dataclass

from rarecast_models.arrays import Floats
from rarecast_models.scoring.scorer import Scorer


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
