"""Spotting a column that gives the label away by itself."""

import numpy as np

from rarecast_models.arrays import Floats, Ints

_ROWS = 4000
# With fewer rows outside the commonest class, a perfect match can be luck.
_FEWEST_RARE = 5
_TOLERANCE = 0.02


def rows_to_check(labels: Ints, classes: int) -> Ints:
    """Choose evenly spaced rows of each class, so that a rare class is fully represented."""
    members = (np.flatnonzero(labels == label) for label in range(classes))
    return np.concatenate([rows[:: len(rows) * classes // _ROWS + 1] for rows in members])


def gives_label_away(values: Floats, labels: Ints, ordered: bool) -> bool:
    """Say whether equal values, or for `ordered` values a few ranges, almost fix the label."""
    totals = np.bincount(labels)
    rare = len(labels) - totals.max()
    if rare < _FEWEST_RARE:
        return False
    _, groups = np.unique(values, return_inverse=True)
    table = np.bincount(groups * len(totals) + labels, minlength=(groups.max() + 1) * len(totals))
    table = table.reshape(-1, len(totals))
    sizes, winners = table.sum(axis=1), table.argmax(axis=1)
    wrong = len(labels) - table.max(axis=1).sum()
    # A value seen once fits its label trivially, so it earns nothing unless it lies in a range.
    unearned = int(np.count_nonzero((sizes == 1) & (winners != totals.argmax())))
    if ordered:
        changes = np.count_nonzero(np.diff(winners))
        unearned = min(unearned, max(0, int(changes) - (len(totals) - 1)))
    # Values seen twice also agree by luck, when there are nearly as many values as rows.
    crowded = not ordered and len(sizes) > len(labels) / 4
    return bool(wrong + unearned <= _TOLERANCE * rare) and not crowded
