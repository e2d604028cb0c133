"""Logistic regression, fitted by scikit-learn and kept as a dense scorer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from rarecast_models.arrays import Floats
from rarecast_models.sample import Sample
from rarecast_models.scoring.dense import Dense
from rarecast_models.scoring.embedding import Embedding, fit_embedding

# Newton's method needs few passes over many rows, but its cost grows with the coefficients cubed.
MAX_NEWTON_COEFFICIENTS = 400
WARM_START_FROM = 10_000


def fit_logistic(
    sample: Sample,
    c: float = 1.0,
    weights: Floats | None = None,
    embedding: Embedding | None = None,
) -> Dense:
    """`c` is the inverse of the L2 penalty. `embedding` defaults to one fitted on `sample`."""
    embedding = embedding or fit_embedding(sample)
    points = embedding.apply(sample.matrix)
    small = len(sample.classes) == 2 and points.shape[1] <= MAX_NEWTON_COEFFICIENTS
    model = LogisticRegression(C=c, solver="newton-cholesky" if small else "lbfgs", max_iter=500)
    if sample.counts.min() >= WARM_START_FROM:
        # A tenth of the rows, under a tenth of the penalty, lands close to the answer.
        tenth = np.argsort(sample.labels, kind="stable")[::10]
        model.set_params(C=10 * c, warm_start=True)
        model.fit(points[tenth], sample.labels[tenth], None if weights is None else weights[tenth])
    model.set_params(C=c).fit(points, sample.labels, weights)
    return dense_scorer(embedding, [model.coef_.T], [model.intercept_])


def dense_scorer(
    embedding: Embedding, weights: Sequence[NDArray[Any]], biases: Sequence[NDArray[Any]]
) -> Dense:
    """Wrap scikit-learn's layers, whose last has a single output when there are two classes."""
    if len(biases[-1]) == 1:
        weights = [*weights[:-1], np.pad(weights[-1], ((0, 0), (1, 0)))]
        biases = [*biases[:-1], np.pad(biases[-1], (1, 0))]
    return Dense(
        embedding,
        [np.array(layer, dtype=np.float64, order="C") for layer in weights],
        [np.array(bias, dtype=np.float64) for bias in biases],
    )
