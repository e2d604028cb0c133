"""Finding rows that hold the same values."""

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Floats, Ints
from rarecast_models.scoring.kernel import inline, kernel


def duplicate_groups(matrix: Floats) -> Ints:
    """Number the rows from 0, in order of first appearance. Equal rows share a number.

    NaN equals NaN, and -0.0 equals 0.0.
    """
    values = np.ascontiguousarray(matrix, dtype=np.float64)
    return _number_rows(values, values.view(np.uint64))


@kernel
def _number_rows(values: Floats, bits: NDArray[np.uint64]) -> Ints:
    size = 2
    while size < 2 * len(values):
        size *= 2
    first_rows = np.full(size, -1, dtype=np.int64)
    groups = np.empty(len(values), dtype=np.int64)
    count = 0
    for row in range(len(values)):
        slot = _hash(values, bits, row) & (size - 1)
        while first_rows[slot] >= 0 and not _equal(values, first_rows[slot], row):
            slot = (slot + 1) & (size - 1)
        if first_rows[slot] < 0:
            first_rows[slot] = row
            groups[row] = count
            count += 1
        else:
            groups[row] = groups[first_rows[slot]]
    return groups


@inline
def _hash(values: Floats, bits: NDArray[np.uint64], row: int) -> np.int64:
    state = np.uint64(1)
    for column in range(values.shape[1]):
        value = values[row, column]
        # Zero and NaN each have several bit patterns.
        if value != value:
            state += np.uint64(1)
        elif value != 0:
            state ^= bits[row, column]
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(state ^ (state >> np.uint64(32)))


@inline
def _equal(values: Floats, one: int, other: int) -> bool:
    for column in range(values.shape[1]):
        a, b = values[one, column], values[other, column]
        if a != b and (a == a or b == b):
            return False
    return True
