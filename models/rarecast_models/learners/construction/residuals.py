"""What a quick model of the plain columns gets wrong. A new feature must explain some of it."""

from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.evaluation.calibration import fit_calibration
from rarecast_models.evaluation.splits import stratified_folds
from rarecast_models.learners.boosting import quick_boosting
from rarecast_models.learners.fit import drawn_by_class
from rarecast_models.sample import Sample

FOLDS = 3
COMMON_ROWS, RARE_ROWS = 10_000, 4000


class Residuals(NamedTuple):
    """Each row's derivatives of held-out log loss, and each column's use to the model.

    `drawn` are enough of the rows to judge a formula by.
    """

    slope: Floats
    curvature: Floats
    usefulness: Floats
    drawn: Ints


def find_residuals(sample: Sample, seed: int) -> Residuals | None:
    """All rare classes count as one. Return None if the rows cannot be cross-validated."""
    both = sample.against(int(sample.counts.argmax()))
    labels, drawn = both.labels, drawn_by_class(sample, COMMON_ROWS, RARE_ROWS, seed)
    chances, usefulness = np.full(len(labels), np.nan), np.zeros(sample.matrix.shape[1])
    for train, test in stratified_folds(both, FOLDS, seed):
        rows = both.take(np.intersect1d(train, drawn))
        if not rows.counts.all():
            return None
        learner = quick_boosting(rows, seed)
        chances[test] = learner.booster.predict(sample.matrix[test], num_threads=1)
        usefulness += learner.booster.feature_importance("gain")
    if np.isnan(chances).any():
        return None
    scores = np.column_stack([1 - chances, chances])
    chances = fit_calibration(scores, labels).apply(scores)[:, 1]
    return Residuals(labels - chances, chances * (1 - chances), usefulness, drawn)
