"""Small samples for the tests of KSID and ded-kNN."""

import numpy as np

from rarecast_models.learners.fit import Run
from rarecast_models.sample import Sample


def make_sample(matrix, labels, categorical=()):
    matrix = np.array(matrix, dtype=float).reshape(len(labels), -1)
    classes = tuple("abcdefgh"[: max(labels) + 1])
    return Sample(matrix, np.array(labels), classes, np.isin(range(matrix.shape[1]), categorical))


def blobs(counts, gap=2.0, seed=0):
    """Class 0 lies round the origin, and class k is `gap` away along axis k - 1."""
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = gap * np.eye(4, 3, k=-1)
    return make_sample(
        centres[labels] + np.random.default_rng(seed).normal(size=(len(labels), 3)), labels
    )


def with_gaps_and_categories(rows=600, seed=0):
    """Class 1 is category 2 of the first column. The numbers are noise, and one has no value."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(4, rows, p=[0.3, 0.3, 0.1, 0.3])
    numbers = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))
    matrix = np.column_stack([codes, numbers, np.full(rows, np.nan)])
    return make_sample(matrix, (codes == 2).astype(int), categorical=[0])


def run_for(sample, seed=0, progress=lambda share: None):
    columns = range(sample.matrix.shape[1])
    return Run(seed, tuple(f"x{i}" for i in columns), tuple(() for _ in columns), progress)
