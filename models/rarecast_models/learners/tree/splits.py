"""The best split of one node on one column.

Each search takes the node's entries in the column's order and the merit to beat, and returns that
merit unchanged if it finds nothing better.
"""

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import inline, kernel
from rarecast_models.learners.tree.columns import LAST_RANK, OTHER, RANK_SHIFT, ROW_MASK, Labels
from rarecast_models.learners.tree.merit import (
    ROWS,
    WEIGHT,
    Parent,
    beats,
    gain_ratio,
    gini_drop,
    ratio_ceiling,
    weight_reduction,
)

# The line of a category tally that gathers the levels too rare for a line of their own.
POOL = 0


@inline
def _start_all_right(pair: Floats, total: Floats) -> None:
    for k in range(len(total)):
        for field in (ROWS, WEIGHT):
            pair[0, k, field], pair[1, k, field] = 0.0, total[k, field]


@inline
def _move_left(pair: Floats, k: int, rows: float, weight: float) -> None:
    pair[0, k, ROWS] += rows
    pair[0, k, WEIGHT] += weight
    pair[1, k, ROWS] -= rows
    pair[1, k, WEIGHT] -= weight


@kernel
def best_cut(
    entries: Ints,
    labels: Labels,
    weights: Floats,
    total: Floats,
    parent: Parent,
    gini: bool,
    min_leaf: int,
    logs: Floats,
    pair: Floats,
    best: float,
) -> tuple[float, int, bool]:
    """Return the merit, how many present numbers go left, and whether missing ones do."""
    size = present = len(entries)
    while entries[present - 1] >> RANK_SHIFT == LAST_RANK:
        present -= 1
    cut, missing_left = 0, False
    for side in range(1 + (present < size)):
        _start_all_right(pair, total)
        moved = side * (size - present)
        for i in range(present, present + moved):
            row = entries[i] & ROW_MASK
            _move_left(pair, labels[row], 1.0, weights[row])
        i, stop = 0, min(present, size - min_leaf - moved)
        # No cut can beat the best until `slack` more weight has crossed or `horizon` rows have.
        slack, horizon, ceiling = 0.0, min_leaf - moved, 1.0
        while True:
            i = _advance(entries, labels, weights, pair, i, slack, min(horizon, stop))
            if i > stop:
                break
            if moved + i < min_leaf:
                continue
            if i >= horizon:
                horizon = i + min(i, (stop - i + 1) // 2)
                ceiling = ratio_ceiling(moved + i, moved + horizon, parent, logs)
            # Moving weight w across adds at most 2w to the Gini drop and w to the reduction.
            if gini:
                merit = gini_drop(pair, 2, parent)
                slack = (best - merit) / 2
            else:
                reduction = weight_reduction(pair, 2, parent)
                slack = best / ceiling - reduction
                merit = reduction * gain_ratio(pair, 2, parent, logs) if slack < 0 else 0.0
            if beats(merit, best):
                best, cut = merit, i
                missing_left = side == 1 if present < size else 2 * cut >= size
    return best, cut, missing_left


@inline
def _advance(
    entries: Ints, labels: Labels, weights: Floats, pair: Floats, i: int, slack: float, limit: int
) -> int:
    """Move rows left from entry i, to the first gap between values past the slack or the limit."""
    while i < len(entries) - 1:
        entry = entries[np.uint64(i)]
        row = entry & ROW_MASK
        _move_left(pair, labels[row], 1.0, weights[row])
        slack -= weights[row]
        i += 1
        if (slack <= 0 or i >= limit) and (entry ^ entries[np.uint64(i)]) >> RANK_SHIFT:
            return i
    return len(entries)


@kernel
def tally_levels(
    entries: Ints,
    labels: Labels,
    weights: Floats,
    min_leaf: int,
    tally: Floats,
    sizes: Ints,
    levels: Ints,
) -> int:
    """Fill in a line for `POOL` and for each level with `min_leaf` rows. Return how many lines."""
    lines, start = 1, 0
    _clear(tally, POOL)
    sizes[POOL] = 0
    while start < len(entries):
        level, stop = entries[start] >> RANK_SHIFT, start + 1
        while stop < len(entries) and entries[stop] >> RANK_SHIFT == level:
            stop += 1
        line = POOL
        if level != OTHER and stop - start >= min_leaf:
            line, lines = lines, lines + 1
            _clear(tally, line)
            sizes[line], levels[line] = 0, level
        sizes[line] += stop - start
        for i in range(start, stop):
            row = entries[np.uint64(i)] & ROW_MASK
            tally[line, labels[row], ROWS] += 1
            tally[line, labels[row], WEIGHT] += weights[row]
        start = stop
    return lines


@inline
def _clear(tally: Floats, line: int) -> None:
    for k in range(tally.shape[1]):
        tally[line, k, ROWS] = tally[line, k, WEIGHT] = 0.0


@kernel
def branch_per_level(
    tally: Floats,
    sizes: Ints,
    parent: Parent,
    min_leaf: int,
    logs: Floats,
    branch: Ints,
    best: float,
) -> float:
    """Return the C4.5 merit of a branch per line, and write each line's branch if it is the best.

    A pool too small for a branch joins the largest.
    """
    lines, first, largest = len(sizes), 0, POOL
    if sizes[POOL] < min_leaf:
        first = largest = 1
        for line in range(2, lines):
            if sizes[line] > sizes[largest]:
                largest = line
        for k in range(tally.shape[1]):
            for field in (ROWS, WEIGHT):
                tally[largest, k, field] += tally[POOL, k, field]
    tally, branches = tally[first:], lines - first
    merit = weight_reduction(tally, branches, parent) * gain_ratio(tally, branches, parent, logs)
    if not beats(merit, best):
        return best
    for line in range(lines):
        branch[line] = line - first
    branch[POOL] = largest - first
    return merit


@kernel
def best_subset(
    tally: Floats,
    sizes: Ints,
    total: Floats,
    parent: Parent,
    min_leaf: int,
    pair: Floats,
    branch: Ints,
    best: float,
) -> float:
    """Return the best Gini drop of two sets of lines, and write each line's branch.

    Lines are ordered by one class's share and cut in two. That finds the best of all subsets for
    two classes; with more, each class gives an order. An empty pool joins the larger side.
    """
    lines, classes = len(sizes), len(total)
    first = int(sizes[POOL] == 0)
    for by in range(1 if classes == 2 else classes):
        order = _by_share(tally, first, lines, by)
        _start_all_right(pair, total)
        moved, cut, left_is_larger = 0, 0, False
        for i in range(len(order) - 1):
            for k in range(classes):
                _move_left(pair, k, tally[order[i], k, ROWS], tally[order[i], k, WEIGHT])
            moved += sizes[order[i]]
            merit = gini_drop(pair, 2, parent)
            allowed = min(moved, parent.rows - moved) >= min_leaf
            if allowed and beats(merit, best):
                best, cut, left_is_larger = merit, i + 1, 2 * moved >= parent.rows
        if cut:
            branch[POOL] = not left_is_larger
            for i in range(len(order)):
                branch[order[i]] = i >= cut
    return best


@inline
def _by_share(tally: Floats, first: int, lines: int, by: int) -> Ints:
    """Order lines by class `by`'s share. A Shell sort: numba's argsort takes seconds to compile."""
    order, share = np.empty(lines - first, np.int64), np.empty(lines)
    for line in range(first, lines):
        weight = 0.0
        for k in range(tally.shape[1]):
            weight += tally[line, k, WEIGHT]
        order[line - first], share[line] = line, tally[line, by, WEIGHT] / weight
    gap = len(order)
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, len(order)):
            while i >= gap and share[order[i - gap]] > share[order[i]]:
                order[i - gap], order[i] = order[i], order[i - gap]
                i -= gap
    return order
