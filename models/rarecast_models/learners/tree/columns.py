"""A sample's columns, sorted once for every tree that is grown on it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.sample import Sample

# An entry is `rank << RANK_SHIFT | row`, so one read tells a scan the row and whether it is a tie.
RANK_SHIFT = 32
ROW_MASK = (1 << RANK_SHIFT) - 1
# The rank of a missing number.
LAST_RANK = (1 << 31) - 1

# A category's rank is its level: one of these two, or FIRST_LEVEL + its place in `codes`.
OTHER = 0
MISSING = 1
FIRST_LEVEL = 2

# Small and unsigned, because a scan reads them in no order and indexes by them.
Labels = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Columns:
    """Row j of `values` holds column j's numbers or levels, and of `entries` their order.

    `codes[j]` lists, in rising order, the categories of column j that have a level of their own.
    """

    values: Floats
    entries: Ints
    categorical: Bools
    codes: dict[int, Ints]
    labels: Ints
    n_classes: int


def sort_columns(sample: Sample, max_categories: int) -> Columns:
    """Sort every column. Categories beyond the `max_categories` commonest become `OTHER`."""
    values = np.array(sample.matrix.T, dtype=np.float64, order="C")
    entries = np.empty(values.shape, np.int64)
    codes = {}
    for j, column in enumerate(values):
        if sample.categorical[j]:
            codes[j] = _to_levels(column, max_categories)
        _pack(column, _order(column), sample.categorical[j], entries[j])
    labels = np.array(sample.labels, dtype=np.int64)
    return Columns(values, entries, sample.categorical.copy(), codes, labels, len(sample.classes))


def _to_levels(column: Floats, max_categories: int) -> Ints:
    """Overwrite codes with levels, and return the codes that kept a level."""
    missing = np.isnan(column)
    present = column[~missing]
    codes, counts = np.unique(present, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:max_categories])
    levels = np.full(len(codes), OTHER)
    levels[kept] = FIRST_LEVEL + np.arange(len(kept))
    column[~missing] = levels[np.searchsorted(codes, present)]
    column[missing] = MISSING
    return codes[kept].astype(np.int64)


def _order(column: Floats) -> Ints:
    # NumPy's vectorised sort gives way to a slow one when it meets NaN.
    missing = np.isnan(column)
    return np.argsort(np.where(missing, np.inf, column) if missing.any() else column)


@kernel
def _pack(column: Floats, order: Ints, is_category: bool, entries: Ints) -> None:
    rank, previous = 0, column[order[0]]
    for i, row in enumerate(order):
        value = column[row]
        if is_category:
            rank = int(value)
        elif np.isnan(value):
            rank = LAST_RANK
        else:
            rank += value != previous
        previous = value
        entries[i] = rank << RANK_SHIFT | row
