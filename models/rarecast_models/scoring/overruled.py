"""The overruled scorer: one scorer ranks the rows, and another has the last word on the class."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.scoring.links import share
from rarecast_models.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Overruled:
    """The largest score is always that of the `decider`'s class."""

    ranker: Scorer
    decider: Scorer

    @property
    def holds_rows(self) -> bool:
        return self.ranker.holds_rows or self.decider.holds_rows

    def predict(self, matrix: Floats) -> Floats:
        scores = self.ranker.predict(matrix)
        decided = np.arange(len(matrix)), self.decider.predict(matrix).argmax(axis=1)
        own, scores[decided] = scores[decided], 0
        scores[decided] = own + scores.max(axis=1) * (1 + 1e-8)
        return share(scores)
