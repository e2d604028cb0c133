"""Exact nearest-neighbour search.

Boxes and float32 distances only rule points out, with a margin for their rounding. Whatever they
let through is measured again in float64, one axis after another. So the answer is that of a plain
scan of all points, to the last bit, whichever way the search went.
"""

import numpy as np

from rarecast_models.arrays import Floats, Ints, Singles
from rarecast_models.kernels.compiling import kernel
from rarecast_models.progress import Progress, unwatched
from rarecast_models.scoring.search_layout import fit_frame, lay_out, to_frame
from rarecast_models.scoring.search_walk import BATCH, Work, nearest_leaves, search

QUERIES_PER_REPORT = 64 * BATCH
# Beyond this, squared distances could overflow.
MAX_MAGNITUDE = 1e150


class Index:
    """Keeps `points` itself, not a copy, so they must not change afterwards."""

    def __init__(self, points: Floats) -> None:
        points = _checked(points)
        if points.size == 0:
            raise ValueError("An index needs at least one point and one axis.")
        self._frame = fit_frame(points)
        self._layout = lay_out(points, self._frame)

    def query(self, queries: Floats, k: int, progress: Progress = unwatched) -> tuple[Floats, Ints]:
        """Return the Euclidean distances and the indices of each query's k nearest points.

        The nearest comes first, and of two at the same distance the one with the lower index.
        `progress` is told the share of queries done.
        """
        queries = _checked(queries)
        count, axes = self._layout.points.shape
        if queries.shape[1] != axes:
            raise ValueError(f"The points have {axes} axes, but the queries {queries.shape[1]}.")
        if not 1 <= k <= count:
            raise ValueError(f"k must be from 1 to the number of points, {count}, not {k}.")
        placed, layout = to_frame(queries, *self._frame), self._layout
        if len(queries) <= BATCH:
            found = self._search(queries, placed, k)
            progress(1.0)
            return found
        # In this order, the queries of a batch need much the same leaves.
        order = np.argsort(nearest_leaves(placed, layout.group_boxes, layout.leaf_boxes))
        distances, indices = np.empty((len(order), k)), np.empty((len(order), k), np.int64)
        for start in range(0, len(order), QUERIES_PER_REPORT):
            rows = order[start : start + QUERIES_PER_REPORT]
            distances[rows], indices[rows] = self._search(queries[rows], placed[rows], k)
            progress((start + len(rows)) / len(order))
        return distances, indices

    def _search(self, queries: Floats, placed: Singles, k: int) -> tuple[Floats, Ints]:
        work = Work(
            queries=queries,
            placed=placed,
            squares=np.empty((len(queries), k)),
            indices=np.empty((len(queries), k), np.int64),
            limits=np.empty(len(queries), np.float32),
            margins=np.empty(len(queries)),
        )
        search(np.arange(len(queries)), work, self._layout)
        return np.sqrt(work.squares), work.indices


def _checked(points: Floats) -> Floats:
    points = np.ascontiguousarray(points, dtype=np.float64)
    if points.ndim != 2:
        raise ValueError("Points must be a matrix with a row for each.")
    if not points.flags.writeable:
        # numba would compile every kernel again for a read-only array.
        points = points.copy()
    if not _in_range(points):
        raise ValueError(f"Coordinates must be numbers no larger than {MAX_MAGNITUDE:g}.")
    return points


@kernel
def _in_range(points: Floats) -> bool:
    good = True
    for i in range(len(points)):
        for axis in range(points.shape[1]):
            good &= abs(points[i, axis]) <= MAX_MAGNITUDE
    return good
