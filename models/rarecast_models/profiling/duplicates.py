"""Finding rows that hold the same values, by a 64-bit hash of each."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel

Hashes = NDArray[np.uint64]


def row_hashes(columns: Iterable[Floats], rows: int) -> Hashes:
    """NaN equals NaN, and -0.0 equals 0.0."""
    hashes = np.ones(rows, np.uint64)
    for values in map(np.ascontiguousarray, columns):
        _mix(hashes, values, values.view(np.uint64))
    return hashes


def duplicate_groups(matrix: Floats) -> Ints:
    """Number the rows from 0, in order of first appearance. Equal rows share a number."""
    hashes = row_hashes(matrix.T, len(matrix))
    _, first_rows, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[groups]


def count_duplicates(hashes: Hashes) -> int:
    """Count the rows that repeat an earlier one."""
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))


@kernel
def _mix(hashes: Hashes, values: Floats, bits: Hashes) -> None:
    odd, half = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for row in range(len(hashes)):
        value = values[row]
        state = hashes[row] ^ (np.uint64(value != 0) if value == 0 or value != value else bits[row])
        state = (state ^ (state >> half)) * odd
        hashes[row] = (state ^ (state >> half)) * odd + np.uint64(1)
