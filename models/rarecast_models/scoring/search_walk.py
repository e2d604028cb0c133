"""The kernels that search a `Layout`. A "square" is a squared distance."""

from typing import Any, NamedTuple

import numpy as np

from rarecast_models.arrays import Floats, Ints, Singles
from rarecast_models.kernels import lanes
from rarecast_models.kernels.compiling import kernel
from rarecast_models.kernels.instructions import lowest_bit
from rarecast_models.kernels.lanes import LANES
from rarecast_models.scoring.search_layout import Layout

# This many queries visit a group in turn, while its leaves are in the cache.
BATCH = 128
# After every so many axes, a leaf whose points are all too far already is given up.
AXES_PER_CHECK = 8

# Twice the largest relative error of one rounding to float32.
_ROUNDING = 2.0**-23
# Distances below this may vanish when squared in float64, and then tie.
_UNDERFLOW = 1e-150
# The most remote that a group can be rated, since infinity marks it as done.
_REMOTE = np.finfo(np.float32).max


class Work(NamedTuple):
    """A row per query. `squares` and `indices` hold its nearest points so far, in order."""

    queries: Floats
    placed: Singles  # the query in the layout's frame
    squares: Floats
    indices: Ints
    limits: Singles  # no point with a larger float32 square can be among the nearest
    margins: Floats  # how far rounding to the frame may have moved the query and points near it


@kernel
def nearest_leaves(placed: Singles, group_boxes: Singles, leaf_boxes: Singles) -> Ints:
    places = np.empty(len(placed), np.int64)
    to_groups = np.empty(len(group_boxes) * LANES, np.float32)
    to_leaves = np.empty(LANES, np.float32)
    for row in range(len(placed)):
        group = _nearest_group(group_boxes, placed, row, to_groups)
        lanes.store(to_leaves, 0, _box_squares(leaf_boxes, group, placed, row))
        places[row] = group * LANES + _smallest(to_leaves)
    return places


@kernel
def search(rows: Ints, work: Work, layout: Layout) -> None:
    """Search each query's nearest group, then the others that may still hold a nearer point."""
    to_groups = np.empty((min(BATCH, len(rows)), len(layout.group_boxes) * LANES), np.float32)
    remoteness = np.empty(to_groups.shape[1], np.float32)
    visitors = np.empty(BATCH, np.int64)
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        for q in range(len(batch)):
            _begin(work, batch[q])
            home = _nearest_group(layout.group_boxes, work.placed, batch[q], to_groups[q])
            _visit(home, batch[q : q + 1], work, layout)
            to_groups[q, home] = np.nan
        for _ in range(_rank_groups(to_groups, batch, work.limits, remoteness)):
            group, count = _smallest(remoteness), 0
            remoteness[group] = np.inf
            for q in range(len(batch)):
                visitors[count] = batch[q]
                count += to_groups[q, group] <= work.limits[batch[q]]
            _visit(group, visitors[:count], work, layout)


@kernel
def _begin(work: Work, row: int) -> None:
    for j in range(work.squares.shape[1]):
        work.squares[row, j] = np.inf
    size = 0.0
    for axis in range(work.placed.shape[1]):
        size += abs(work.placed[row, axis])
    # The constant keeps limits clear of the smallest float32 numbers, which round coarsely.
    work.limits[row], work.margins[row] = np.inf, 2 * _ROUNDING * size + 1e-15


@kernel
def _nearest_group(boxes: Singles, placed: Singles, row: int, to_groups: Singles) -> int:
    for block in range(len(boxes)):
        lanes.store(to_groups, block * LANES, _box_squares(boxes, block, placed, row))
    return _smallest(to_groups)


@kernel
def _rank_groups(to_groups: Singles, batch: Ints, limits: Singles, remoteness: Singles) -> int:
    """Rate the groups that any query still needs, and count them. Near ones tighten limits most."""
    needed = 0
    for start in range(0, len(remoteness), LANES):
        total, wanted = lanes.zeros(), 0
        for q in range(len(batch)):
            squares = lanes.load(to_groups, q * len(remoteness) + start)
            wanted |= lanes.at_most(squares, limits[batch[q]])
            total = lanes.add(total, squares)
        lanes.store(remoteness, start, total)
        for lane in range(LANES):
            if wanted >> lane & 1:
                # The sum is NaN for a group that some query began in, which is as near as any.
                value = remoteness[start + lane]
                remoteness[start + lane] = min(value, _REMOTE) if value > 0 else 0
                needed += 1
            else:
                remoteness[start + lane] = np.inf
    return needed


@kernel
def _visit(group: int, rows: Ints, work: Work, layout: Layout) -> None:
    """Offer each query the group's points that pass its limit, which shrinks meanwhile."""
    placed = work.placed
    summing_error = 1 + (placed.shape[1] + 8) * _ROUNDING
    for row in rows:
        limit = work.limits[row]
        boxes = _box_squares(layout.leaf_boxes, group, placed, row)
        near = lanes.at_most(boxes, limit)
        while near:
            lane = _smallest_of(boxes, near) if limit == np.inf else lowest_bit(near)
            near ^= 1 << lane
            leaf = layout.first_leaf[group] + lane
            found = _point_squares(layout.leaves, leaf, placed, row, limit)
            close = lanes.at_most(found, limit)
            while close:
                lane = _smallest_of(found, close)
                last = _offer(layout.distinct[leaf, lane], row, work, layout)
                reach = (np.sqrt(last) + _UNDERFLOW) * layout.scale + work.margins[row]
                limit = np.float32(reach * reach * summing_error)
                close &= lanes.at_most(found, limit) & ~(1 << lane)
                near &= lanes.at_most(boxes, limit)
        work.limits[row] = limit


@kernel
def _offer(distinct: int, row: int, work: Work, layout: Layout) -> float:
    """Measure a point exactly and rank it and its equals. Return the k-th square."""
    start, stop = layout.bounds[distinct], layout.bounds[distinct + 1]
    square = 0.0
    for axis in range(work.queries.shape[1]):
        gap = work.queries[row, axis] - layout.points[layout.members[start], axis]
        square += gap * gap
    squares, indices, k = work.squares, work.indices, work.squares.shape[1]
    for member in range(start, min(stop, start + k)):
        index, at = layout.members[member], k
        while at and (
            square < squares[row, at - 1]
            or (square == squares[row, at - 1] and index < indices[row, at - 1])
        ):
            at -= 1
            if at + 1 < k:
                squares[row, at + 1], indices[row, at + 1] = squares[row, at], indices[row, at]
        if at < k:
            squares[row, at], indices[row, at] = square, index
    return float(squares[row, k - 1])


@kernel
def _box_squares(boxes: Singles, block: int, placed: Singles, row: int) -> Any:
    axes = placed.shape[1]
    total = lanes.zeros()
    for axis in range(axes):
        at, value = (block * axes + axis) * 2 * LANES, lanes.repeat(placed, row * axes + axis)
        inside = lanes.clip(value, lanes.load(boxes, at), lanes.load(boxes, at + LANES))
        total = lanes.add_square(total, value, inside)
    return total


@kernel
def _point_squares(leaves: Singles, leaf: int, placed: Singles, row: int, limit: np.float32) -> Any:
    axes = placed.shape[1]
    # Two sums, so that an addition need not wait for the one before.
    even = odd = lanes.zeros()
    for axis in range(0, axes, 2):
        at, query = (leaf * axes + axis) * LANES, row * axes + axis
        even = lanes.add_square(even, lanes.repeat(placed, query), lanes.load(leaves, at))
        odd = lanes.add_square(odd, lanes.repeat(placed, query + 1), lanes.load(leaves, at + LANES))
        if (axis + 2) % AXES_PER_CHECK == 0 and not lanes.at_most(lanes.add(even, odd), limit):
            break
    return lanes.add(even, odd)


@kernel
def _smallest(values: Singles) -> int:
    """Return the position of the least of whole blocks of values. Some, not all, may be NaN."""
    least = np.float32(np.inf)
    for start in range(0, len(values), LANES):
        block = lanes.load(values, start)
        least = min(least, lanes.least(block, lanes.at_most(block, np.float32(np.inf))))
    start = 0
    while not lanes.at_most(lanes.load(values, start), least):
        start += LANES
    return int(start + lowest_bit(lanes.at_most(lanes.load(values, start), least)))


@kernel
def _smallest_of(values: Any, bits: int) -> int:
    return int(lowest_bit(bits & lanes.at_most(values, lanes.least(values, bits))))
