"""Arranging points for the neighbour search.

Equal points are merged. The rest are cut, as in a k-d tree, into groups of up to `LANES` leaves of
up to `LANES` points. Only those two levels are kept, each with its bounding boxes, in float32 and
one axis after another, so that one pass measures a leaf's points or a group's leaves all at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Floats, Ints, Singles
from rarecast_models.kernels.compiling import kernel
from rarecast_models.kernels.lanes import LANES

# The frame and each cut need only be good, so they are judged on this many evenly spread points.
FRAME_SAMPLE = 2048
CUT_SAMPLE = 128
# Wider tables take longer to rotate than the search would gain.
MAX_ROTATED_AXES = 256
# The largest coordinate in the frame. Squares of much larger and much smaller ones fit float32.
FRAME_SIZE = 2.0**40


class Frame(NamedTuple):
    """Coordinates that keep distances, times `scale`, and put the widest axis first.

    They are the centred point times `rotation`, or, if that is empty, its axes in `order`.
    """

    centre: Floats
    rotation: Floats
    order: Ints
    scale: float


class Layout(NamedTuple):
    """Spare lanes hold NaN, which is never within any distance.

    Group g has the leaves from `first_leaf[g]` on. Lane t of leaf i stands for the points
    `members[bounds[p]:bounds[p + 1]]`, in rising order, where p is `distinct[i, t]`.
    """

    group_boxes: Singles  # block of groups, axis, low or high, lane
    leaf_boxes: Singles  # group, axis, low or high, lane
    leaves: Singles  # leaf, axis, lane
    first_leaf: Ints
    distinct: Ints
    bounds: Ints
    members: Ints
    points: Floats
    scale: float


def fit_frame(points: Floats) -> Frame:
    some = points[:: 1 + len(points) // FRAME_SAMPLE]
    # Not the mean: one wild value would move every point away from where float32 is precise.
    centre = np.sort(some, axis=0)[len(some) // 2]
    size = max(float((points.max(axis=0) - points.min(axis=0)).max()), 1e-100)
    unit = (some - some.mean(axis=0)) / size
    spread = (unit**2).sum(axis=0)
    rotation = np.empty((0, 0))
    if len(points) > LANES**2 and len(spread) <= MAX_ROTATED_AXES:
        principal, axes = np.linalg.eigh(unit.T @ unit)
        # Boxes fit flags and counts best as they are, so rotate only for a clear gain.
        if _axes_in_use(principal) < 0.5 * _axes_in_use(spread):
            rotation = np.ascontiguousarray(axes[:, ::-1])
    return Frame(centre, rotation, np.argsort(-spread, kind="stable"), FRAME_SIZE / size)


def _axes_in_use(variances: Floats) -> float:
    """Return how many equally wide axes would spread the variance as evenly."""
    shares = variances[variances > 0] / variances[variances > 0].sum()
    return float(np.exp(-(shares * np.log(shares)).sum()))


@kernel
def to_frame(
    points: Floats, centre: Floats, rotation: Floats, order: Ints, scale: float
) -> Singles:
    """An odd number of axes gains one of zeros, because the search takes them in pairs."""
    axes = len(centre)
    placed = np.empty((len(points), axes + axes % 2), np.float32)
    turned = np.empty(axes)
    for i in range(len(points)):
        for j in range(axes):
            turned[j] = 0.0 if len(rotation) else points[i, order[j]] - centre[order[j]]
        for axis in range(len(rotation)):
            value = points[i, axis] - centre[axis]
            for j in range(axes):
                turned[j] += value * rotation[axis, j]
        placed[i, -1] = 0.0
        for j in range(axes):
            placed[i, j] = turned[j] * scale
    return placed


def lay_out(points: Floats, frame: Frame) -> Layout:
    first_equal = _first_equal(points.view(np.uint64), np.full(2 * len(points), -1))
    members = np.argsort(first_equal, kind="stable")
    bounds = np.flatnonzero(np.diff(first_equal[members], prepend=-1, append=-1))
    placed = to_frame(points, *frame)[members[bounds[:-1]]]

    order = np.arange(len(placed))
    groups = _cut(placed, order, np.array([0, len(order)]), LANES**2, 1)
    first_leaf, slots = _spread(groups, LANES)
    _cut(placed, order, groups, LANES, LANES)
    distinct = np.full(first_leaf[-1] * LANES, -1)
    distinct[slots] = order
    leaves = _in_lanes(placed[order], slots)

    low, high = np.fmin.reduce(leaves, axis=2), np.fmax.reduce(leaves, axis=2)
    leaf_boxes = _in_lanes(np.stack([low, high], axis=2), _spread(first_leaf, LANES)[1])
    low, high = (
        np.minimum.reduceat(low, first_leaf[:-1]),
        np.maximum.reduceat(high, first_leaf[:-1]),
    )
    group_boxes = _in_lanes(np.stack([low, high], axis=2), np.arange(len(low)))
    return Layout(
        group_boxes,
        leaf_boxes,
        leaves,
        first_leaf,
        distinct.reshape(-1, LANES),
        bounds,
        members,
        points,
        frame.scale,
    )


def _spread(runs: Ints, width: int) -> tuple[Ints, Ints]:
    """Start each run on a new block. Return each run's first block and each item's slot."""
    sizes = np.diff(runs)
    first_block = np.append(0, np.cumsum(-(-sizes // width)))
    return first_block, np.arange(runs[-1]) + np.repeat(first_block[:-1] * width - runs[:-1], sizes)


def _in_lanes(items: Singles, slots: Ints) -> Singles:
    shape = (int(slots[-1]) // LANES + 1, *items.shape[1:], LANES)
    size = int(np.prod(shape))
    # A load that straddles two cache lines costs double, so start on a line.
    spare = np.full(size + 16, np.nan, np.float32)
    blocks = spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(shape)
    blocks[slots // LANES, ..., slots % LANES] = items
    return blocks


@kernel
def _first_equal(bits: NDArray[np.uint64], table: Ints) -> Ints:
    """Return the first row with the same bits as each row. `table` is an empty hash table."""
    first = np.empty(len(bits), np.int64)
    for i in range(len(bits)):
        code = np.uint64(0)
        for axis in range(bits.shape[1]):
            code = (code ^ bits[i, axis]) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
        slot = np.int64(code % np.uint64(len(table)))
        while table[slot] >= 0:
            axis = 0
            while axis < bits.shape[1] and bits[table[slot], axis] == bits[i, axis]:
                axis += 1
            if axis == bits.shape[1]:
                break
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
    return first


def _cut(placed: Singles, order: Ints, runs: Ints, most: int, unit: int) -> Ints:
    """Reorder each run of `order` into parts of at most `most` points. Return the parts' bounds.

    Every cut is a whole number of `unit` points from the start of its run.
    """
    keys = np.empty(len(order), np.float32)
    while len(large := np.flatnonzero(np.diff(runs) > most)):
        cuts = _halve(placed, order, keys, runs[large], runs[large + 1], unit)
        runs = np.insert(runs, large + 1, cuts)
    return runs


@kernel
def _halve(
    placed: Singles, order: Ints, keys: Singles, starts: Ints, stops: Ints, unit: int
) -> Ints:
    """Cut each run near the mean of its widest axis, which keeps clusters and flags together."""
    cuts = np.empty(len(starts), np.int64)
    moments = np.empty((2, placed.shape[1]))
    for run in range(len(starts)):
        start, size = starts[run], stops[run] - starts[run]
        axis, mean = _widest_axis(placed, order[start : start + size], moments)
        below = 0
        for i in range(start, start + size):
            keys[i] = placed[order[i], axis]
            below += keys[i] < mean
        # A long tail would otherwise be peeled off a few points at a time.
        below = min(max(below, size // 16), size - size // 16)
        cuts[run] = start + unit * min(max((below + unit // 2) // unit, 1), (size - 1) // unit)
        _select(keys, order, start, start + size - 1, cuts[run])
    return cuts


@kernel
def _widest_axis(placed: Singles, rows: Ints, moments: Floats) -> tuple[int, float]:
    for axis in range(placed.shape[1]):
        moments[0, axis] = moments[1, axis] = 0.0
    some = range(0, len(rows), 1 + len(rows) // CUT_SAMPLE)
    for i in some:
        for axis in range(placed.shape[1]):
            value = np.float64(placed[rows[i], axis] - placed[rows[0], axis])
            moments[0, axis] += value
            moments[1, axis] += value * value
    widest, most = 0, 0.0
    for axis in range(placed.shape[1]):
        spread = moments[1, axis] - moments[0, axis] * moments[0, axis] / len(some)
        if spread > most:
            widest, most = axis, spread
    return widest, placed[rows[0], widest] + moments[0, widest] / len(some)


@kernel
def _select(keys: Singles, order: Ints, low: int, high: int, cut: int) -> None:
    """Move the smallest keys, and their rows, in front of `cut` (Hoare's selection)."""
    while low < high:
        # A scattered choice of pivot, so that sorted and patterned keys are no slower.
        pivot = keys[low + (low * 7919 + high * 104729) % (high - low + 1)]
        i, j = low, high
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j] = keys[j], keys[i]
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        if j < cut:
            low = i
        if cut < i:
            high = j
