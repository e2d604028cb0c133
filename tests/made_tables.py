"""Small generated tables, and short ways to train on them."""

import io

import numpy as np

from rarecast.synthetic import as_csv
from rarecast_models import TrainOptions, read_table, train
from rarecast_models.sample import Sample


def rows_of(**columns):
    lists = [np.asarray(column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def blobs(common, rare, distance=2.0, seed=0, labels=("common", "rare")):
    """Two numbers that tell the classes apart by `distance` deviations each, and one of noise."""
    rng = np.random.default_rng(seed)
    is_rare = rng.permutation(np.arange(common + rare) >= common)
    a, b, noise = rng.normal(size=(3, common + rare))
    return rows_of(
        a=(a + distance * is_rare).round(4),
        b=(b - distance * is_rare).round(4),
        noise=noise.round(4),
        y=np.array(labels)[is_rare.astype(int)],
    )


def fit(rows, method="none", threads=2, **options):
    options = TrainOptions(**options)
    table = read_table(io.BytesIO(as_csv(rows)), "y", options)
    return train(table, method, options, threads=threads)


def codes(report):
    return [warning.code for warning in report.warnings]


def chance_of(model, rows, label):
    return np.array([answer["probabilities"][label] for answer in model.predict(rows)])


def mixed_sample(rows=600, classes=2, seed=0, gaps=True):
    """Two numbers, a category of 40 values and one of 3, all of which bear on the label."""
    rng = np.random.default_rng(seed)
    matrix = np.column_stack(
        [
            rng.normal(size=rows),
            rng.lognormal(size=rows),
            rng.integers(40, size=rows),
            rng.integers(3, size=rows),
        ]
    )
    signal = matrix[:, 0] + np.log(matrix[:, 1]) + 2 * (matrix[:, 2] % 3 == 0) + (matrix[:, 3] == 1)
    cuts = np.quantile(signal, np.linspace(0.7, 1, classes)[:-1])
    labels = np.digitize(signal + rng.normal(0, 0.5, rows), cuts)
    if gaps:
        matrix[rng.random(matrix.shape) < 0.08] = np.nan
    return Sample(matrix, labels, tuple("abcdefgh"[:classes]), np.array([False, False, True, True]))
