"""Small samples for the tests of the tree methods."""

import numpy as np

from rarecast_models.learners.fit import Run
from rarecast_models.sample import Sample


def sample_of(columns, labels, categorical=()):
    matrix = np.array(np.array(columns, dtype=float).T, order="C")
    labels = np.array(labels, dtype=np.int64)
    classes = tuple("abcdef"[: labels.max() + 1])
    return Sample(matrix, labels, classes, np.isin(np.arange(matrix.shape[1]), categorical))


def mixed_sample(seed, rows=120, classes=2):
    """Numbers with ties and gaps, categories with rare values and gaps, and noisy labels."""
    rng = np.random.default_rng(seed)
    smooth, tied, gappy = rng.normal(size=rows), rng.integers(6, size=rows), rng.normal(size=rows)
    few, many = rng.integers(3, size=rows) * 1.0, rng.geometric(0.35, size=rows) * 3.0
    gappy[rng.random(rows) < 0.25] = many[rng.random(rows) < 0.15] = np.nan
    signal = smooth + tied / 3 + (few == 1) + np.isnan(gappy) + (many == 6) + rng.normal(size=rows)
    labels = np.digitize(signal, np.quantile(signal, np.linspace(0.7, 1, classes)[:-1]))
    return sample_of([smooth, few, tied, many, gappy], labels, categorical=[1, 3])


def run_for(sample, **options):
    width = sample.matrix.shape[1]
    return Run(0, tuple(f"x{j}" for j in range(width)), ((),) * width, **options)
