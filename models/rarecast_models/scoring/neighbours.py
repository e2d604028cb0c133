"""The neighbours scorer: the nearest training rows vote."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.scoring.embedding import Embedding
from rarecast_models.scoring.search import Index


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The `k` nearest of `points`, which are already embedded, each vote for their label."""

    embedding: Embedding
    points: Floats
    labels: Ints
    n_classes: int
    k: int

    holds_rows = True

    @cached_property
    def _index(self) -> Index:
        return Index(self.points)

    def predict(self, matrix: Floats) -> Floats:
        _, nearest = self._index.query(self.embedding.apply(matrix), self.k)
        votes = self.labels[nearest][:, :, None] == np.arange(self.n_classes)
        return np.asarray(votes.mean(axis=1))
