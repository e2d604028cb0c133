"""The cascade scorer: a cheap gate settles most rows, and a second scorer decides the rest."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Bools, Floats
from rarecast_models.scoring.scorer import Scorer

# A passed row's scores are drawn towards equal shares, which never changes the largest: always by
# FLOOR, which leaves room underneath for stopped rows, and by up to DOUBT more as the gate objects.
FLOOR = 0.05
DOUBT = 0.2


def passes(gate_scores: Floats) -> Bools:
    return gate_scores[:, 1] > 0.5


@dataclass(frozen=True, eq=False)
class Cascade:
    """`gate` scores two classes: `common`, and all the rest. The rows it stops are `common`.

    `shares` adds up to 1, with 0 for `common`. It divides the gate's score among the other classes,
    and decides the passed rows when there is no `second`. On each of those classes, every stopped
    row scores below every passed row.
    """

    gate: Scorer
    second: Scorer | None
    common: int
    shares: Floats

    @property
    def holds_rows(self) -> bool:
        return self.gate.holds_rows or (self.second is not None and self.second.holds_rows)

    def predict(self, matrix: Floats) -> Floats:
        gate = self.gate.predict(matrix)
        rest = gate[:, 1] * (FLOOR / len(self.shares))
        scores = rest[:, None] * self.shares
        scores[:, self.common] = 1 - rest
        passed = passes(gate)
        if passed.any():
            scores[passed] = self._decide(matrix[passed], gate[passed, 1])
        return scores

    def _decide(self, matrix: Floats, rest: Floats) -> Floats:
        if self.second is None:
            scores = np.tile(self.shares, (len(matrix), 1))
        else:
            scores = self.second.predict(matrix)
        objection = np.where(scores.argmax(axis=1) == self.common, 2 * rest - 1, 2 - 2 * rest)
        pull = (FLOOR + DOUBT * objection)[:, None]
        return np.asarray((1 - pull) * scores + pull / len(self.shares))
