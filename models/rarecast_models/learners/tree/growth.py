"""Growing a decision tree on sorted columns.

Every node owns one stretch of each column's entries. Splitting it deals that stretch out to its
children in order, so nothing is ever sorted again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Bools, Floats, Int32s, Ints
from rarecast_models.kernels.compiling import inline, kernel
from rarecast_models.learners.tree.columns import FIRST_LEVEL, RANK_SHIFT, ROW_MASK, Columns, Labels
from rarecast_models.learners.tree.merit import ROWS, WEIGHT, Parent, describe, x_log_x
from rarecast_models.learners.tree.splits import (
    POOL,
    best_cut,
    best_subset,
    branch_per_level,
    tally_levels,
)

NO_PARENT = -1


class GrowthLimits(NamedTuple):
    """With `gini`, CART's merit and two sets of categories; without, C4.5's and one per value."""

    gini: bool
    max_depth: int
    min_split: int
    min_leaf: int


@dataclass(frozen=True, eq=False)
class Tree:
    """Node i has `branches[i]` children from `first_child[i]` on, and none if it is a leaf.

    A number up to `threshold[i]` takes branch 0 and a larger one branch 1. A category takes the
    child that `routes`, a line of (child, level) in order of parent, gives for its level. Anything
    else takes the branch `fallback[i]`. `leaf_of_row` includes the rows that had no weight.
    """

    parent: Ints
    column: Ints
    first_child: Ints
    branches: Ints
    fallback: Ints
    threshold: Floats
    routes: Ints
    leaf_of_row: Ints


# The fields of a node while it grows. START and STOP bound its entries, which are the rows with
# weight; ALL_START and ALL_STOP bound its place in the list of all rows.
_PARENT, _COLUMN, _FIRST_CHILD, _BRANCHES, _FALLBACK = range(5)
_DEPTH, _START, _STOP, _ALL_START, _ALL_STOP = range(5, 10)


class _Space(NamedTuple):
    """Memory that one tree after another works in."""

    entries: Ints
    spare: Ints
    rows: Ints
    branch_of_row: Int32s
    total: Floats
    pair: Floats
    tally: Floats
    sizes: Ints
    levels: Ints
    branch_of_line: Ints
    branch_of_level: Ints
    places: Ints


class Grower:
    """Grows trees on one set of columns under changing weights."""

    def __init__(self, columns: Columns, limits: GrowthLimits) -> None:
        (width, size), classes = columns.entries.shape, columns.n_classes
        lines = FIRST_LEVEL + max(map(len, columns.codes.values()), default=0)
        self.columns = columns
        self._limits = limits
        self._labels = columns.labels.astype(np.uint32)
        self._logs = x_log_x(size)
        self._most_nodes = min(
            2 * size, 2 ** min(limits.max_depth + 1, 62) if limits.gini else 2 * size
        )
        self._space = _Space(
            entries=np.empty((width, size + 1), np.int64),
            spare=np.empty(size, np.int64),
            rows=np.empty(size, np.int64),
            branch_of_row=np.empty(size, np.int32),
            total=np.empty((classes, 2)),
            pair=np.empty((2, classes, 2)),
            tally=np.empty((lines, classes, 2)),
            sizes=np.empty(lines, np.int64),
            levels=np.empty(lines, np.int64),
            branch_of_line=np.empty(lines, np.int64),
            branch_of_level=np.empty(lines, np.int64),
            places=np.empty(lines, np.int64),
        )

    def grow(self, weights: Floats, order: Ints | None = None) -> Tree:
        """Grow a tree on the rows that have weight. Of equal splits, the first in `order` wins."""
        columns = self.columns
        nodes = np.zeros((self._most_nodes, 10), np.int64)
        thresholds = np.zeros(self._most_nodes)
        leaf_of_row = np.empty(len(weights), np.int64)
        nodes[0, _PARENT], nodes[0, _ALL_STOP] = NO_PARENT, len(weights)
        nodes[0, _STOP] = _keep_weighted(columns.entries, weights > 0, self._space.entries)
        count, routes = _grow(
            columns.values, columns.categorical, self._labels, weights,
            np.arange(len(columns.values)) if order is None else order,
            self._limits, self._logs, self._space, nodes, thresholds, leaf_of_row,
        )  # fmt: skip
        parent, column, first_child, branches, fallback = nodes[:count, :_DEPTH].T.copy()
        return Tree(
            parent, column, first_child, branches, fallback, thresholds[:count].copy(),
            np.array(routes, dtype=np.int64).reshape(-1, 2), leaf_of_row,
        )  # fmt: skip


@kernel
def _keep_weighted(entries: Ints, has_weight: Bools, kept: Ints) -> int:
    count = 0
    for j in range(len(entries)):
        count = 0
        for i in range(entries.shape[1]):
            kept[j, np.uint64(count)] = entries[j, i]
            count += has_weight[entries[j, i] & ROW_MASK]
    return count


@kernel
def _grow(
    values: Floats,
    categorical: Bools,
    labels: Labels,
    weights: Floats,
    order: Ints,
    limits: GrowthLimits,
    logs: Floats,
    space: _Space,
    nodes: Ints,
    thresholds: Floats,
    leaf_of_row: Ints,
) -> tuple[int, list[int]]:
    for row in range(len(labels)):
        space.rows[row] = row
    routes = [0 for _ in range(0)]
    index, count = 0, 1
    while index < count:
        node = nodes[index]
        rows = space.rows[node[_ALL_START] : node[_ALL_STOP]]
        column, cut, lines = -1, 0, 0
        if node[_DEPTH] < limits.max_depth and node[_STOP] - node[_START] >= limits.min_split:
            parent = _sum_up(rows, labels, weights, space.total, logs)
            if parent.information > 0:
                column, cut, lines = _choose(
                    node, categorical, labels, weights, order, parent, limits, logs, space
                )
        if column < 0:
            for row in rows:
                leaf_of_row[row] = index
        else:
            node[_COLUMN], node[_FIRST_CHILD] = column, count
            if categorical[column]:
                _route_levels(node, rows, values[column], lines, space, routes)
            else:
                entries = space.entries[column, node[_START] + cut - 1 :]
                thresholds[index] = _route_numbers(node, rows, values[column], entries, space)
            _add_children(nodes, index, rows, weights, limits, space)
            count += node[_BRANCHES]
        index += 1
    return count, routes


@inline
def _sum_up(rows: Ints, labels: Labels, weights: Floats, total: Floats, logs: Floats) -> Parent:
    for k in range(len(total)):
        total[k, ROWS] = total[k, WEIGHT] = 0.0
    for row in rows:
        total[labels[row], ROWS] += weights[row] > 0
        total[labels[row], WEIGHT] += weights[row]
    return describe(total, logs)


@inline
def _is_constant(entries: Ints) -> bool:
    return bool(entries[0] >> RANK_SHIFT == entries[-1] >> RANK_SHIFT)


@kernel
def _choose(
    node: Ints,
    categorical: Bools,
    labels: Labels,
    weights: Floats,
    order: Ints,
    parent: Parent,
    limits: GrowthLimits,
    logs: Floats,
    space: _Space,
) -> tuple[int, int, int]:
    """Return the best column (-1 if none), with its cut or the number of its tally's lines."""
    tally, total, pair, branch = space.tally, space.total, space.pair, space.branch_of_line
    all_entries, all_sizes, levels, least = (
        space.entries,
        space.sizes,
        space.levels,
        limits.min_leaf,
    )
    best, column, cut, lines = 0.0, -1, 0, 0
    for j in order:
        entries = all_entries[j, node[_START] : node[_STOP]]
        if _is_constant(entries):
            continue
        if categorical[j]:
            sizes = all_sizes[
                : tally_levels(entries, labels, weights, least, tally, all_sizes, levels)
            ]
            if limits.gini:
                merit = best_subset(tally, sizes, total, parent, least, pair, branch, best)
            else:
                merit = branch_per_level(tally, sizes, parent, least, logs, branch, best)
        else:
            merit, at, missing_left = best_cut(
                entries, labels, weights, total, parent, limits.gini, least, logs, pair, best
            )
            if merit > best:
                cut, node[_FALLBACK] = at, not missing_left
        if merit > best:
            best, column = merit, j
    if column >= 0 and categorical[column]:
        # Later columns have overwritten the winner's levels.
        entries = all_entries[column, node[_START] : node[_STOP]]
        lines = tally_levels(entries, labels, weights, least, tally, all_sizes, levels)
    return column, cut, lines


@inline
def _route_numbers(node: Ints, rows: Ints, values: Floats, entries: Ints, space: _Space) -> float:
    """Give each row its branch at the cut between the first two entries. Return the threshold."""
    below, above = values[entries[0] & ROW_MASK], values[entries[1] & ROW_MASK]
    threshold = np.inf if np.isnan(above) else below / 2 + above / 2
    if threshold >= above or threshold < below:
        # Neighbouring floats have no midpoint.
        threshold = below
    node[_BRANCHES] = 2
    for row in rows:
        value = values[row]
        space.branch_of_row[row] = node[_FALLBACK] if np.isnan(value) else value > threshold
    return float(threshold)


@inline
def _route_levels(
    node: Ints, rows: Ints, levels: Floats, lines: int, space: _Space, routes: list[int]
) -> None:
    node[_FALLBACK] = space.branch_of_line[POOL]
    node[_BRANCHES] = node[_FALLBACK] + 1
    for level in range(len(space.branch_of_level)):
        space.branch_of_level[level] = node[_FALLBACK]
    for line in range(1, lines):
        branch = space.branch_of_level[space.levels[line]] = space.branch_of_line[line]
        node[_BRANCHES] = max(node[_BRANCHES], branch + 1)
        if branch != node[_FALLBACK]:
            routes.append(node[_FIRST_CHILD] + branch)
            routes.append(space.levels[line])
    for row in rows:
        space.branch_of_row[row] = space.branch_of_level[int(levels[row])]


@kernel
def _add_children(
    nodes: Ints, index: int, rows: Ints, weights: Floats, limits: GrowthLimits, space: _Space
) -> None:
    node, branch_of_row, spare, places = (
        nodes[index],
        space.branch_of_row,
        space.spare,
        space.places,
    )
    children = nodes[node[_FIRST_CHILD] : node[_FIRST_CHILD] + node[_BRANCHES]]
    for row in rows:
        children[branch_of_row[row], _STOP] += weights[row] > 0
        children[branch_of_row[row], _ALL_STOP] += 1
    start, all_start = node[_START], node[_ALL_START]
    for b in range(len(children)):
        children[b, _PARENT], children[b, _DEPTH] = index, node[_DEPTH] + 1
        children[b, _START], children[b, _ALL_START] = start, all_start
        start = children[b, _STOP] = start + children[b, _STOP]
        all_start = children[b, _ALL_STOP] = all_start + children[b, _ALL_STOP]
    _deal(rows, branch_of_row, children[:, _ALL_START], places, spare)
    if node[_DEPTH] + 1 == limits.max_depth:
        return
    for j in range(len(space.entries)):
        entries = space.entries[j, node[_START] : node[_STOP]]
        # A constant stretch stays constant in every child, so its rows are never read again.
        if not _is_constant(entries):
            _deal(entries, branch_of_row, children[:, _START], places, spare)


@kernel
def _deal(entries: Ints, branch_of_row: Int32s, starts: Ints, places: Ints, spare: Ints) -> None:
    """Group entries by branch, keeping their order."""
    if len(starts) == 2:
        left = right = np.uint64(0)
        for i in range(len(entries)):
            entry = entries[left] = spare[right] = entries[i]
            branch = np.uint64(branch_of_row[entry & ROW_MASK])
            left, right = left + np.uint64(1) - branch, right + branch
        for i in range(right):
            entries[left + np.uint64(i)] = spare[i]
        return
    for b in range(len(starts)):
        places[b] = starts[b] - starts[0]
    for entry in entries:
        b = branch_of_row[entry & ROW_MASK]
        spare[places[b]] = entry
        places[b] += 1
    for i in range(len(entries)):
        entries[i] = spare[i]
