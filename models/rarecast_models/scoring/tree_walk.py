"""Scoring trees of any size by walking from root to leaf."""

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Floats, Int32s
from rarecast_models.kernels.compiling import kernel
from rarecast_models.scoring.nodes import LEAF, Nodes, goes_left

# Walks that advance in turn, so that one's wait for memory overlaps with the others' work.
LANES = 64

# All that a step reads sits in half a cache line.
_STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("feature", np.uint32),
        ("left", np.int32),
        ("right", np.int32),
        ("set_start", np.int32),
        ("set_stop", np.int32),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class TreeWalk:
    def __init__(self, nodes: Nodes, roots: Int32s, first_class: Int32s) -> None:
        def marked(indices: Int32s) -> Int32s:
            # A leaf is written ~index, so a walk knows that it has ended without reading it.
            return np.where(nodes.left[indices] == LEAF, ~indices, indices)

        steps = np.empty(len(nodes), _STEP)
        steps["threshold"], steps["feature"] = nodes.threshold, nodes.feature
        steps["left"], steps["right"] = marked(nodes.left), marked(nodes.right)
        steps["set_start"], steps["set_stop"] = nodes.set_bounds[:-1], nodes.set_bounds[1:]
        steps["missing_left"] = nodes.missing_left
        self._arrays = (steps, nodes.set_codes, nodes.values, marked(roots), first_class)

    def add_scores(self, matrix: Floats, scores: Floats) -> None:
        _add_scores(matrix, scores, *self._arrays)


@kernel
def _add_scores(
    matrix: Floats,
    scores: Floats,
    steps: NDArray[np.void],
    codes: Int32s,
    values: Floats,
    roots: Int32s,
    first_class: Int32s,
) -> None:
    at, lane_row = np.empty(LANES, np.int32), np.empty(LANES, np.uint32)
    walking = np.empty(LANES, np.uint32)
    # Many rows share one tree's nodes in cache; a few rows fill the lanes with several trees.
    for chunk in range(0, len(matrix), 16 * LANES):
        chunk_stop = min(chunk + 16 * LANES, len(matrix))
        trees_at_once = max(1, LANES // (chunk_stop - chunk))
        for first_tree in range(0, len(roots), trees_at_once):
            trees = range(first_tree, min(first_tree + trees_at_once, len(roots)))
            for first_row in range(chunk, chunk_stop, LANES):
                rows = range(first_row, min(first_row + LANES, chunk_stop))
                lanes = 0
                for tree in trees:
                    for row in rows:
                        at[lanes], lane_row[lanes] = roots[tree], row
                        lanes += 1
                _walk(matrix, steps, codes, at, lane_row, walking, lanes)
                lanes = 0
                for tree in trees:
                    for row in rows:
                        for j in range(values.shape[1]):
                            scores[row, first_class[tree] + j] += values[~at[lanes], j]
                        lanes += 1


@kernel
def _walk(
    matrix: Floats,
    steps: NDArray[np.void],
    codes: Int32s,
    at: Int32s,
    lane_row: NDArray[np.uint32],
    walking: NDArray[np.uint32],
    lanes: int,
) -> None:
    """Move each lane's node in `at` down to its leaf."""
    count = 0
    for lane in range(lanes):
        walking[count] = lane
        count += at[lane] >= 0
    while count:
        kept = 0
        for i in range(count):
            lane = walking[i]
            step = steps[np.uint32(at[lane])]
            left = goes_left(
                matrix[lane_row[lane], step["feature"]],
                step["threshold"],
                step["missing_left"],
                codes,
                step["set_start"],
                step["set_stop"],
            )
            node = step["right"] + left * (step["left"] - step["right"])
            at[lane] = node
            walking[np.uint32(kept)] = lane
            kept += node >= 0
        count = kept
