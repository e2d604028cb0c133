"""The reweighted scorer: another scorer's votes, each class's counted more or less."""

from dataclasses import dataclass

from rarecast_models.arrays import Floats
from rarecast_models.scoring.links import share
from rarecast_models.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Reweighted:
    scorer: Scorer
    class_weights: Floats

    @property
    def holds_rows(self) -> bool:
        return self.scorer.holds_rows

    def predict(self, matrix: Floats) -> Floats:
        return share(self.scorer.predict(matrix) * self.class_weights)
