"""Finding rows that hold the same values."""

from collections.abc import Sequence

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


def count_duplicates(columns: Sequence[Floats]) -> int:
    """Count the rows that repeat an earlier one, without building the whole matrix.

    Groups are split column by column. Rows left without a twin drop out, and a column in which
    every row agrees with a member of its group needs no regrouping.
    """
    rows = np.arange(len(columns[0]) if columns else 0)
    leaders = np.zeros_like(rows)
    for place, values in enumerate(columns):
        if _agree(values, rows, leaders):
            continue
        # One column seldom tells rows apart, so the next comes along to save a pass.
        pair = [column[rows] for column in columns[place : place + 2]]
        groups = duplicate_groups(np.column_stack([leaders, *pair]))
        members = np.empty(groups.max() + 1, dtype=np.int64)
        members[groups] = rows
        twins = np.bincount(groups)[groups] > 1
        rows, leaders = rows[twins], members[groups[twins]]
    return int(np.count_nonzero(rows != leaders))


@kernel
def _agree(values: Floats, rows: Ints, others: Ints) -> bool:
    for place in range(len(rows)):
        if _differ(values[rows[place]], values[others[place]]):
            return False
    return True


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
        if _differ(values[one, column], values[other, column]):
            return False
    return True


@inline
def _differ(a: float, b: float) -> bool:
    return a != b and (a == a or b == b)
