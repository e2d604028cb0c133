"""Scoring many small trees without walking them.

Number a tree's leaves from left to right, a bit each. A split that sends a row right rules out the
leaves of its left branch, and the row ends in the first leaf that no split rules out (the idea of
QuickScorer). What the splits on one feature rule out depends only on which two thresholds the value
lies between, so it is worked out in advance. Scoring is then one table row per feature, ANDed
together for a block of trees at a time with vector instructions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Bools, Floats, Int32s, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.kernels.instructions import lowest_bit
from rarecast_models.scoring.nodes import LEAF, Nodes, goes_left

BLOCK = 64
MAX_LEAVES = 64
# A few trees are quicker to walk, and tables beyond the processor's cache gain little.
MIN_TREES = 8
MAX_SPLITS = 200_000
ROWS_AT_ONCE = 1024

Masks = NDArray[np.unsignedinteger[Any]]
Indices = NDArray[np.uint32]


def masks_fit(nodes: Nodes, roots: Int32s) -> bool:
    splits = len(nodes) // 2 + len(nodes.set_codes)
    small = _most_leaves(nodes, roots) <= MAX_LEAVES
    return small and len(roots) >= MIN_TREES and splits <= MAX_SPLITS


def _most_leaves(nodes: Nodes, roots: Int32s) -> int:
    return int(np.diff(roots, append=len(nodes)).max() + 1) // 2


class LeafMasks:
    def __init__(self, nodes: Nodes, roots: Int32s, first_class: Int32s) -> None:
        slots, block_class = _assign_slots(first_class)
        slot = np.repeat(slots, np.diff(roots, append=len(nodes)))
        first_leaf, left_leaves = _number_leaves(nodes.left, nodes.right)
        width = 32 if _most_leaves(nodes, roots) <= 32 else 64

        leaves = np.flatnonzero(nodes.left == LEAF)
        values = np.zeros((nodes.values.shape[1], len(block_class) * BLOCK, width))
        values[:, slot[leaves], first_leaf[leaves]] = nodes.values[leaves].T

        splits = np.flatnonzero(nodes.left != LEAF)
        columns, edges, edge_bounds = _bin_edges(nodes, splits)
        tables = _tables(
            nodes, splits, slot, (~left_leaves).astype(f"u{width // 8}"), len(block_class),
            columns, edges, edge_bounds,
        )  # fmt: skip
        self._arrays = (columns, edges, edge_bounds, *tables, values, block_class)

    def add_scores(self, matrix: Floats, scores: Floats) -> None:
        _add_scores(matrix, scores, *self._arrays)


def _assign_slots(first_class: Int32s) -> tuple[Ints, Ints]:
    """Place the trees in blocks that each add to one class. Spare slots score zero."""
    slots = np.empty(len(first_class), np.int64)
    block_class: list[int] = []
    for k in np.unique(first_class):
        trees = np.flatnonzero(first_class == k)
        slots[trees] = len(block_class) * BLOCK + np.arange(len(trees))
        block_class += [int(k)] * -(-len(trees) // BLOCK)
    return slots, np.array(block_class)


@kernel
def _number_leaves(left: Int32s, right: Int32s) -> tuple[Ints, NDArray[np.uint64]]:
    """Return the number of each node's first leaf, and the bits of its left branch's leaves."""
    count = np.ones(len(left), np.int64)
    for node in range(len(left) - 1, -1, -1):
        if left[node] != LEAF:
            count[node] = count[left[node]] + count[right[node]]
    first, bits = np.zeros(len(left), np.int64), np.zeros(len(left), np.uint64)
    for node in range(len(left)):
        if left[node] != LEAF:
            first[left[node]] = first[node]
            first[right[node]] = first[node] + count[left[node]]
            bits[node] = ((1 << count[left[node]]) - 1) << first[node]
    return first, bits


def _bin_edges(nodes: Nodes, splits: Ints) -> tuple[Ints, Floats, Ints]:
    """Cut each column that is split on into bins whose values all go the same way.

    A bin's edge is its largest value and stands for the rest. A column's last two edges are
    infinity and NaN. A category with code c gets the bin from c - 1 to c to itself.
    """
    set_sizes = np.diff(nodes.set_bounds)
    set_feature = np.repeat(nodes.feature, set_sizes)
    numeric = splits[set_sizes[splits] == 0]
    feature = np.concatenate([nodes.feature[numeric], set_feature, set_feature])
    cuts = np.concatenate([nodes.threshold[numeric], nodes.set_codes - 1, nodes.set_codes])
    columns = np.unique(feature).astype(np.int64)
    edges = [np.append(np.unique(cuts[feature == column]), [np.inf, np.nan]) for column in columns]
    return columns, np.concatenate([[], *edges]), np.cumsum([0, *map(len, edges)])


def _tables(
    nodes: Nodes,
    splits: Ints,
    slot: Ints,
    keeps: Masks,
    blocks: int,
    columns: Ints,
    edges: Floats,
    edge_bounds: Ints,
) -> tuple[Masks, Indices, Indices, Ints]:
    """Return the mask rows, the row for each block and bin, and the columns each block reads."""
    pair = slot[splits] // BLOCK * len(columns) + np.searchsorted(columns, nodes.feature[splits])
    order = np.argsort(pair, kind="stable")
    pairs, starts = np.unique(pair[order], return_index=True)
    pair_block, pair_column = np.divmod(pairs, max(len(columns), 1))

    most_rows = 1 + len(splits) + 2 * len(nodes.set_codes) + 2 * len(pairs)
    masks = np.full((most_rows + 1, BLOCK), np.iinfo(keeps.dtype).max, keeps.dtype)
    mask_row = np.zeros((blocks, len(edges)), np.uint32)
    rows = _fill_masks(
        masks, mask_row, splits[order], np.append(starts, len(splits)), pair_block,
        edges, edge_bounds[pair_column], edge_bounds[pair_column + 1], slot % BLOCK, keeps,
        nodes.threshold, nodes.missing_left, nodes.set_codes, nodes.set_bounds,
    )  # fmt: skip
    block_bounds = np.searchsorted(pair_block, np.arange(blocks + 1))
    return masks[:rows].copy(), mask_row, pair_column.astype(np.uint32), block_bounds


@kernel
def _fill_masks(
    masks: Masks,
    mask_row: Indices,
    splits: Ints,
    split_bounds: Ints,
    pair_block: Ints,
    edges: Floats,
    first_bin: Ints,
    stop_bin: Ints,
    lane: Ints,
    keeps: Masks,
    threshold: Floats,
    missing_left: Bools,
    codes: Int32s,
    set_bounds: Int32s,
) -> int:
    """Write a row per pair of block and column, and per bin that differs from the one before."""
    rows = 1
    for pair in range(len(pair_block)):
        for b in range(first_bin[pair], stop_bin[pair]):
            for node in splits[split_bounds[pair] : split_bounds[pair + 1]]:
                start, stop = set_bounds[node], set_bounds[node + 1]
                if not goes_left(edges[b], threshold[node], missing_left[node], codes, start, stop):
                    masks[rows, lane[node]] &= keeps[node]
            same = True
            for t in range(BLOCK):
                same &= masks[rows, t] == masks[rows - 1, t]
            if same:
                for t in range(BLOCK):
                    masks[rows, t] = masks[0, t]
            else:
                rows += 1
            mask_row[pair_block[pair], b] = rows - 1
    return rows


@kernel
def _find_bins(
    bins: Indices, matrix: Floats, columns: Ints, edges: Floats, edge_bounds: Ints
) -> None:
    """Bisect for all rows in step: one row's search is a chain of waits, and they overlap."""
    rows = len(matrix)
    values, found = np.empty(rows), np.empty(rows, np.uint32)
    for c in range(len(columns)):
        start, stop = edge_bounds[c], edge_bounds[c + 1]
        for row in range(rows):
            values[row], found[row] = matrix[row, columns[c]], start
        size = stop - 1 - start
        while size > 1:
            half = np.uint32(size >> 1)
            for row in range(rows):
                found[row] += half * (edges[np.uint32(found[row] + half - 1)] < values[row])
            size -= size >> 1
        for row in range(rows):
            bins[row, c] = stop - 1 if np.isnan(values[row]) else found[row]


@kernel
def _add_scores(
    matrix: Floats,
    scores: Floats,
    columns: Ints,
    edges: Floats,
    edge_bounds: Ints,
    masks: Masks,
    mask_row: Indices,
    block_columns: Indices,
    block_bounds: Ints,
    values: Floats,
    block_class: Ints,
) -> None:
    bins = np.empty((min(len(matrix), ROWS_AT_ONCE), len(columns)), np.uint32)
    alive = np.empty(BLOCK, masks.dtype)
    for first in range(0, len(matrix), ROWS_AT_ONCE):
        rows = min(ROWS_AT_ONCE, len(matrix) - first)
        _find_bins(bins, matrix[first : first + rows], columns, edges, edge_bounds)
        for block in range(len(block_class)):
            for row in range(rows):
                for t in range(BLOCK):
                    alive[t] = masks[0, t]
                # Four columns a pass, since storing the result costs as much as reading one.
                last = block_bounds[block + 1] - 1
                for i in range(block_bounds[block], last + 1, 4):
                    a = mask_row[block, bins[row, block_columns[i]]]
                    b = mask_row[block, bins[row, block_columns[min(i + 1, last)]]]
                    c = mask_row[block, bins[row, block_columns[min(i + 2, last)]]]
                    d = mask_row[block, bins[row, block_columns[min(i + 3, last)]]]
                    for t in range(BLOCK):
                        alive[t] &= masks[a, t] & masks[b, t] & masks[c, t] & masks[d, t]
                for j in range(len(values)):
                    leaves, even, odd = values[j, block * BLOCK : (block + 1) * BLOCK], 0.0, 0.0
                    for t in range(0, BLOCK, 2):
                        even += leaves[t, np.uint64(lowest_bit(np.uint64(alive[t])))]
                        odd += leaves[t + 1, np.uint64(lowest_bit(np.uint64(alive[t + 1])))]
                    scores[first + row, block_class[block] + j] += even + odd
