"""Exact nearest-neighbour search."""

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.scoring.kernel import kernel


class Index:
    def __init__(self, points: Floats) -> None:
        self._points = np.ascontiguousarray(points, dtype=np.float64)

    def query(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Return each query's k nearest points: distances and indices, ties broken by index."""
        if not 1 <= k <= len(self._points):
            raise ValueError(f"k must be from 1 to {len(self._points)}, not {k}.")
        return _scan(self._points, np.ascontiguousarray(queries, dtype=np.float64), k)


@kernel
def _scan(points: Floats, queries: Floats, k: int) -> tuple[Floats, Ints]:
    best = np.full((len(queries), k), np.inf)
    indices = np.zeros((len(queries), k), np.int64)
    for q in range(len(queries)):
        for i in range(len(points)):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (queries[q, axis] - points[i, axis]) ** 2
            if square < best[q, k - 1]:
                at = k - 1
                while at and square < best[q, at - 1]:
                    best[q, at], indices[q, at] = best[q, at - 1], indices[q, at - 1]
                    at -= 1
                best[q, at], indices[q, at] = square, i
    return np.sqrt(best), indices
