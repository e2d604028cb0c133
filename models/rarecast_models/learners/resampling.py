"""imbalanced-learn's samplers on a `Sample`: safe for gaps, categories and tiny classes."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from imblearn.under_sampling import EditedNearestNeighbours, RandomUnderSampler, TomekLinks
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.progress import Progress, unwatched
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import NUMBER, Embedding, fit_embedding
from rarecast_models.scoring.search import Index

# Fifty classes each grown to the size of the commonest would exhaust any memory.
MAX_ADDED_CELLS = 30_000_000


class ScaledNeighbours(BaseEstimator):
    """Our search in the shape that the samplers accept.

    The scaling happens in here so that a sampler interpolates the user's own numbers: between two
    rows that both hold 5 it gives exactly 5, where a round trip through scaling would not.
    """

    def __init__(
        self,
        n_neighbors: int,
        scale: Floats | float = 1.0,
        n_jobs: None = None,
        progress: Progress = unwatched,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_clone__(self) -> Self:
        # The usual deep copy would leave the callback reporting to a copy.
        return copy(self)

    def fit(self, X: Floats, y: None = None) -> Self:
        self.index_, self.rows_, self.asked_ = Index(X * self.scale), len(X), 0
        return self

    def kneighbors(self, X: Floats, return_distance: bool = True) -> Any:
        def report(share: float) -> None:
            # A cleaner asks about each row once, a class at a time.
            self.progress((self.asked_ + share * len(X)) / self.rows_)

        distances, indices = self.index_.query(X * self.scale, self.n_neighbors, report)
        self.asked_ += len(X)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Floats) -> Any:
        indices = self.kneighbors(X, return_distance=False).ravel()
        bounds = np.arange(len(X) + 1) * self.n_neighbors
        return csr_array((np.ones(len(indices)), indices, bounds), shape=(len(X), self.rows_))


# Takes the labels, the unscaled points, one class, its wanted size and the search among its rows.
Interpolate = Callable[[Ints, Floats, int, int, ScaledNeighbours], Floats]


def within_memory(sample: Sample, counts: Ints) -> Ints:
    """Scale back the wanted class sizes if they would add too many rows."""
    added = counts - sample.counts
    room = max(MAX_ADDED_CELLS // sample.matrix.shape[1], len(sample))
    return counts if added.sum() <= room else sample.counts + added * room // added.sum()


def smote(
    sample: Sample, counts: Ints, neighbours: int, seed: int, origins: Bools | None = None
) -> Sample:
    """Append synthetic rows until each class has `counts` rows.

    With `origins`, new rows lie between those rows only, and a class with none gains nothing.
    """

    def interpolate(y: Ints, X: Floats, k: int, size: int, search: ScaledNeighbours) -> Floats:
        sampler = SMOTE(sampling_strategy={k: size}, k_neighbors=search, random_state=seed + k)
        # The sampler insists on a second class, but reads only this one.
        X, y = np.vstack([X[y == k], X[:1]]), np.append(y[y == k], -1)
        return np.asarray(sampler.fit_resample(X, y)[0][len(X) :])

    return _grow(sample, counts, neighbours, interpolate, origins)


def borderline_smote(
    sample: Sample, counts: Ints, neighbours: int, seed: int, danger_neighbours: int
) -> Sample:
    """Like `smote`, from the rows that have other classes around them. There may be none."""

    def interpolate(y: Ints, X: Floats, k: int, size: int, search: ScaledNeighbours) -> Floats:
        around = ScaledNeighbours(min(danger_neighbours + 1, len(X)), search.scale)
        sampler = BorderlineSMOTE(
            sampling_strategy={k: size}, k_neighbors=search, m_neighbors=around, random_state=seed
        )
        return np.asarray(sampler.fit_resample(X, y)[0][len(X) :])

    return _grow(sample, counts, neighbours, interpolate)


def adasyn(sample: Sample, counts: Ints, neighbours: int, seed: int) -> Sample:
    """Like `smote`, with more new rows where other classes are close. There may be none."""

    def interpolate(y: Ints, X: Floats, k: int, size: int, search: ScaledNeighbours) -> Floats:
        sampler = ADASYN(sampling_strategy={k: size}, n_neighbors=search, random_state=seed)
        try:
            return np.asarray(sampler.fit_resample(X, y)[0][len(X) :])
        except (RuntimeError, ValueError) as error:
            # It raises when the class is well apart, or when every row's share rounds to zero.
            if not str(error).startswith(("Not any neigbours", "No samples will be generated")):
                raise
            return X[:0]

    return _grow(sample, counts, neighbours, interpolate)


def random_over(sample: Sample, counts: Ints, seed: int) -> Sample:
    return _pick(sample, RandomOverSampler, np.maximum(counts, sample.counts), seed)


def random_under(sample: Sample, counts: Ints, seed: int) -> Sample:
    return _pick(sample, RandomUnderSampler, np.minimum(counts, sample.counts), seed)


def _pick(sample: Sample, sampler_class: Any, counts: Ints, seed: int) -> Sample:
    sampler = sampler_class(sampling_strategy=dict(enumerate(counts.tolist())), random_state=seed)
    rows, _ = sampler.fit_resample(np.arange(len(sample))[:, None], sample.labels)
    return sample.take(rows[:, 0])


def drop_tomek_links(
    sample: Sample, embedding: Embedding, progress: Progress = unwatched
) -> Sample:
    """Remove each pair of rows of two classes that are one another's nearest."""
    points = embedding.apply(sample.matrix)
    # `TomekLinks` takes no search of ours, but its rule is public.
    first, second = Index(points).query(points, 2, progress)[1].T
    nearest = np.where(first == np.arange(len(sample)), second, first)
    linked = TomekLinks.is_tomek(sample.labels, nearest, range(len(sample.classes)))
    return _keep(sample, ~linked)


def edit_by_neighbours(
    sample: Sample, embedding: Embedding, neighbours: int, progress: Progress = unwatched
) -> Sample:
    """Remove each row that has another class among its nearest rows."""
    points = embedding.apply(sample.matrix)
    search = ScaledNeighbours(min(neighbours + 1, len(sample)), progress=progress)
    sampler = EditedNearestNeighbours(sampling_strategy="all", n_neighbors=search)
    sampler.fit_resample(points, sample.labels)
    return _keep(sample, np.isin(np.arange(len(sample)), sampler.sample_indices_))


def _keep(sample: Sample, kept: Bools) -> Sample:
    """Take the kept rows, and all rows of a class that would otherwise vanish."""
    emptied = np.bincount(sample.labels[kept], minlength=len(sample.classes)) == 0
    return sample.take(kept | emptied[sample.labels])


def _grow(
    sample: Sample,
    counts: Ints,
    neighbours: int,
    interpolate: Interpolate,
    origins: Bools | None = None,
) -> Sample:
    embedding = fit_embedding(sample)
    source = sample if origins is None else sample.take(origins)
    points = embedding.unscaled(source.matrix)
    copied = sample.categorical | _two_valued(sample.matrix)
    matrices, labels = [sample.matrix], [sample.labels]
    for k in np.flatnonzero((counts > sample.counts) & (source.counts > 0)).tolist():
        own, wanted = source.labels == k, int(counts[k] - sample.counts[k])
        real, size = source.matrix[own], int(own.sum())
        if size == 1:
            rows = np.repeat(real, wanted, axis=0)
        else:
            search = ScaledNeighbours(min(neighbours + 1, size), embedding.scale)
            new = interpolate(source.labels, points, k, size + wanted, search)
            rows = _as_rows(new, embedding, real, points[own], copied)
        matrices.append(rows)
        labels.append(np.full(len(rows), k))
    return replace(sample, matrix=np.vstack(matrices), labels=np.hstack(labels), groups=None)


def _as_rows(
    new: Floats, embedding: Embedding, real: Floats, real_points: Floats, copied: Bools
) -> Floats:
    """Give each new point the categories, flags and gaps of the nearest real row of its class."""
    is_number = embedding.kind == NUMBER
    rows = np.zeros((len(new), len(copied)))
    rows[:, embedding.column[is_number]] = new[:, is_number]
    if len(new) == 0 or not (copied.any() or np.isnan(real).any()):
        return rows
    search = ScaledNeighbours(1, embedding.scale).fit(real_points)
    nearest = real[search.kneighbors(new, return_distance=False)[:, 0]]
    return np.where(copied | np.isnan(nearest), nearest, rows)


def _two_valued(matrix: Floats) -> Bools:
    """Find the columns such as 0/1, where a value in between would mean nothing."""
    low, high = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    return np.asarray(((matrix == low) | (matrix == high) | np.isnan(matrix)).all(axis=0))
