"""The neighbours scorer: the nearest training rows vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.scoring.embedding import Embedding
from rarecast_models.scoring.links import share
from rarecast_models.scoring.search import Index

# Bounds the memory for candidates. Batches stay large, since the search is quicker on those.
CANDIDATES_AT_ONCE = 4_000_000
# What closeness counts for. Below one vote, it can settle a tie but never overturn a majority.
CLOSENESS_VOTE = 0.9


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The `k` nearest of `points`, which are already embedded, each vote for their label.

    With `reach`, point i votes only for queries within `reach[i]` of it, unless that would leave
    no voter. With `smooth`, part of one more vote is shared among the classes by the inverse
    square of the mean distance to each one's k nearest points. That ranks rows with equal votes,
    even those with no rare neighbour.
    """

    embedding: Embedding
    points: Floats
    labels: Ints
    n_classes: int
    k: int
    reach: Floats | None = None
    smooth: bool = False

    holds_rows = True

    @cached_property
    def _parts(self) -> list[tuple[Ints, Index]]:
        """The rows of each set that is searched on its own, and its index."""
        if not self.smooth:
            return [(np.arange(len(self.labels)), Index(self.points))]
        classes = (np.flatnonzero(self.labels == label) for label in np.unique(self.labels))
        return [(rows, Index(self.points[rows])) for rows in classes]

    def predict(self, matrix: Floats) -> Floats:
        return self.predict_each(matrix, [self.k])[0]

    def predict_each(self, matrix: Floats, ks: Sequence[int]) -> list[Floats]:
        """Return what `predict` would with each of `ks` for k, from a single search."""
        reach = np.empty(0) if self.reach is None else self.reach
        results = [np.zeros((len(matrix), self.n_classes)) for _ in ks]
        step = max(CANDIDATES_AT_ONCE // (max(ks) * len(self._parts)), 1)
        for start in range(0, len(matrix), step):
            batch = slice(start, start + step)
            distances, rows, bounds = self._candidates(matrix[batch], max(ks))
            for k, scores in zip(ks, results, strict=True):
                _add_votes(scores[batch], distances, rows, bounds, self.labels, reach, k)
                if self.smooth:
                    _add_closeness(scores[batch], distances, rows, bounds, self.labels, k)
        return [share(scores) for scores in results]

    def _candidates(self, matrix: Floats, k: int) -> tuple[Floats, Ints, Ints]:
        """Put each part's k nearest side by side: distances, rows, and the parts' bounds."""
        queries = self.embedding.apply(matrix)
        distances, rows, bounds = [], [], [0]
        for members, index in self._parts:
            found, nearest = index.query(queries, min(k, len(members)))
            distances.append(found)
            rows.append(members[nearest])
            bounds.append(bounds[-1] + found.shape[1])
        return np.concatenate(distances, axis=1), np.concatenate(rows, axis=1), np.array(bounds)


@kernel
def _add_votes(
    scores: Floats, distances: Floats, rows: Ints, bounds: Ints, labels: Ints, reach: Floats, k: int
) -> None:
    heads, voters = np.empty(len(bounds) - 1, np.int64), np.empty(min(k, bounds[-1]), np.int64)
    for q in range(len(scores)):
        _merge(distances[q], rows[q], bounds, heads, voters)
        reached = 0
        for at in voters:
            if len(reach) and distances[q, at] <= reach[rows[q, at]]:
                scores[q, labels[rows[q, at]]] += 1
                reached += 1
        if not reached:
            for at in voters:
                scores[q, labels[rows[q, at]]] += 1


@kernel
def _merge(distances: Floats, rows: Ints, bounds: Ints, heads: Ints, nearest: Ints) -> None:
    """Fill `nearest` with the positions of the nearest candidates of all the parts."""
    for part in range(len(heads)):
        heads[part] = bounds[part]
    for j in range(len(nearest)):
        best, least = 0, (np.inf, 0)
        for part in range(len(heads)):
            at = heads[part]
            if at < bounds[part + 1] and (distances[at], rows[at]) < least:
                best, least = part, (distances[at], rows[at])
        nearest[j] = heads[best]
        heads[best] += 1


@kernel
def _add_closeness(
    scores: Floats, distances: Floats, rows: Ints, bounds: Ints, labels: Ints, k: int
) -> None:
    values = np.empty(len(bounds) - 1)
    for q in range(len(scores)):
        least = np.inf
        for part in range(len(values)):
            count, total = min(k, bounds[part + 1] - bounds[part]), 0.0
            for j in range(count):
                total += distances[q, bounds[part] + j]
            values[part] = total / count
            least = min(least, values[part])
        total = 0.0
        for part in range(len(values)):
            # Relative to the closest class, so that a distance of zero needs no division.
            values[part] = (least / values[part]) ** 2 if values[part] > least else 1.0
            total += values[part]
        for part in range(len(values)):
            scores[q, labels[rows[q, bounds[part]]]] += CLOSENESS_VOTE * values[part] / total
