"""Constructed features: formulas over numbers, and class rates and counts for sets of columns."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints, Singles
from rarecast_models.kernels.compiling import inline, kernel
from rarecast_models.scoring.scorer import Scorer

# A formula's operation is a position in this. The numbers are a stored format.
SIGNS = "-/*+"
NO_COLUMN = -1
_LARGEST = 1e30


@dataclass(frozen=True, eq=False)
class Construction:
    """A row of `formulas` has an operation and two columns, which may be earlier formulas.

    A row of `sets` has some columns, and owns sorted `keys` from `bounds[n]` to `bounds[n + 1]`.
    A key is the hash of those columns' values, and its row of `statistics` is what it adds to the
    matrix. The last row is for values that training did not have.
    """

    formulas: Ints
    sets: Ints
    bounds: Ints
    keys: Ints
    statistics: Singles

    def extend(self, matrix: Floats) -> Floats:
        """Return the matrix, then the formulas, then each set's statistics."""
        return _extend(matrix, self.formulas, self.sets, self.bounds, self.keys, self.statistics)


@dataclass(frozen=True, eq=False)
class Constructed:
    """Reasons and importance see only the matrix, and so stay in terms of the user's columns."""

    construction: Construction
    scorer: Scorer

    @property
    def holds_rows(self) -> bool:
        return self.scorer.holds_rows

    def predict(self, matrix: Floats) -> Floats:
        return self.scorer.predict(self.construction.extend(matrix))


@inline
def combine(operation: int, a: float, b: float) -> float:
    """A result that is not finite, as after a division by zero, is missing."""
    value = (a - b, a / b, a * b, a + b)[operation]
    return value if abs(value) < _LARGEST else np.nan


@inline
def _key(row: Floats, columns: Ints) -> int:
    state = np.uint64(1)
    for column in columns:
        if column != NO_COLUMN:
            # All gaps are one value, and adding 0 makes -0.0 the same as 0.0.
            value = np.float64(np.inf if np.isnan(row[column]) else row[column] + 0.0)
            state ^= value.view(np.uint64)
            state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
    return np.int64(state)  # type: ignore[return-value]


@kernel
def keys_for(matrix: Floats, columns: Ints) -> Ints:
    keys = np.empty(len(matrix), np.int64)
    for row in range(len(matrix)):
        keys[row] = _key(matrix[row], columns)
    return keys


@kernel
def _extend(
    matrix: Floats, formulas: Ints, sets: Ints, bounds: Ints, keys: Ints, statistics: Singles
) -> Floats:
    (rows, width), each = matrix.shape, statistics.shape[1]
    first = width + len(formulas)
    wide = np.empty((rows, first + each * len(sets)))
    for row in range(rows):
        for column in range(width):
            wide[row, column] = matrix[row, column]
        for n in range(len(formulas)):
            a, b = wide[row, formulas[n, 1]], wide[row, formulas[n, 2]]
            wide[row, width + n] = combine(formulas[n, 0], a, b)
    for n in range(len(sets)):
        for row in range(rows):
            key, at, size = _key(matrix[row], sets[n]), bounds[n], bounds[n + 1] - bounds[n]
            while size > 1:
                at += (size >> 1) * (keys[at + (size >> 1)] <= key)
                size -= size >> 1
            at = at if keys[at] == key else len(keys)
            for j in range(each):
                wide[row, first + each * n + j] = statistics[at, j]
    return wide
