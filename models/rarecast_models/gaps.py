"""Scoring records with gaps that the method has not learnt from, and naming gaps that matter.

A method that never met a gap reads it as an ordinary value, and is sure of the wrong answer. So
such a record goes to the gap model, which was trained on rows with cells blanked on purpose.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Bools, Floats
from rarecast_models.cells.text import listed
from rarecast_models.encoding.rows import Rows
from rarecast_models.errors import Notice
from rarecast_models.features.features import Features
from rarecast_models.kernels.compiling import kernel
from rarecast_models.scoring.scorer import Scorer

# Shares of all importance: that gaps may cover before the gap model has a say, that they cover
# when it has taken over, and that one feature needs for its gap always to be named.
MOST_MISSED, TAKES_OVER, MATTERS = 0.02, 0.15, 0.05


@dataclass(frozen=True, eq=False)
class Gaps:
    """For each column of the matrix: the importance that its gap loses, and whether it is named.

    `weights` is 0 where training had enough gaps for the method itself to learn what they mean.
    """

    weights: Floats
    matters: Bools
    scorer: Scorer | None

    @cached_property
    def _notable(self) -> Floats:
        return self.weights + self.matters

    def any_notable(self, matrix: Floats) -> bool:
        return _any_over(matrix, self._notable)

    def rescore(self, matrix: Floats, scores: Floats, probabilities: Floats) -> None:
        """Replace the scores and probabilities of the rows that need the gap model."""
        if self.scorer is not None and (rows := needs_gap_model(matrix, self.weights)).any():
            own = self.scorer.predict(matrix[rows])
            scores[rows] = probabilities[rows] = self.mix(matrix[rows], own, probabilities[rows])

    def mix(self, matrix: Floats, own: Floats, of_method: Floats) -> Floats:
        """The gap model is the weaker one, so it counts for less where little is missing."""
        missed = (np.isnan(matrix) * self.weights).sum(axis=1, keepdims=True)
        share = np.minimum(missed / TAKES_OVER, 1)
        return np.asarray(share * own + (1 - share) * of_method)

    def warn(self, rows: Rows, matrix: Floats, features: Features) -> None:
        rescored = needs_gap_model(matrix, self.weights)[:, None] & (self.weights > 0)
        named = np.isnan(matrix) & (self.matters | rescored)
        notices: dict[tuple[str, ...], Notice] = {}
        found: dict[int, dict[str, None]] = {}
        unseen, empty = set(rows.unseen), np.isnan(rows.values)
        order = np.argsort(-self._notable, kind="stable")
        for row, rank in np.argwhere(named[:, order]).tolist():
            for position, name in features.inputs_of[order[rank]]:
                if empty[row, position] and (row, name) not in unseen:
                    found.setdefault(row, {})[name] = None
        for row, names in zip(found, map(tuple, found.values()), strict=True):
            if names not in notices:
                message = f"The score rests on less than usual, as there is no {listed(names)}."
                notices[names] = Notice("missing_value", message)
            rows.warn(row, notices[names])


@kernel
def needs_gap_model(matrix: Floats, weights: Floats) -> Bools:
    found = np.empty(len(matrix), np.bool_)
    for row in range(len(matrix)):
        found[row] = _any_over(matrix[row : row + 1], weights)
    return found


@kernel
def _any_over(matrix: Floats, weights: Floats) -> bool:
    for row in range(len(matrix)):
        missed = 0.0
        for column in range(len(weights)):
            missed += weights[column] if np.isnan(matrix[row, column]) else 0.0
        if missed > MOST_MISSED:
            return True
    return False
