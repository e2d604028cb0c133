"""Permutation importance: how much held-out log loss rises when one feature is shuffled."""

from collections.abc import Callable, Sequence

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.sample import Sample

# Rows scored in all, however many features there are.
BUDGET = 60_000
MIN_ROWS, MAX_ROWS = 40, 3000


def loss_increases(
    predict: Callable[[Floats], Floats],
    sample: Sample,
    tested: Ints,
    feature_of_column: Sequence[int],
    features: int,
    share_of_budget: float,
    rng: np.random.Generator,
) -> Floats:
    """Return the rise in summed log loss over the tested rows, for each feature."""
    source = np.array(feature_of_column)
    size = int(max(min(BUDGET / features, MAX_ROWS) * share_of_budget, MIN_ROWS))
    drawn, weights = _balanced_draw(sample.labels[tested], size, rng)
    rows = tested[drawn]
    kept, truth = sample.matrix[rows], (np.arange(len(rows)), sample.labels[rows])
    # Replacements come from all rows: the draw above holds far more rare cases than real data.
    donors = sample.matrix[tested[rng.integers(len(tested), size=len(rows))]]

    def loss(changed: Floats) -> float:
        return float(-np.log(np.maximum(predict(changed)[truth], 1e-15)) @ weights)

    before = loss(kept)
    return np.array([loss(np.where(source == f, donors, kept)) - before for f in range(features)])


def _balanced_draw(labels: Ints, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw about as many rows from each class, with weights that undo the balancing."""
    classes = np.unique(labels)
    rows, weights = [], []
    for k in classes:
        own = np.flatnonzero(labels == k)
        drawn = rng.permutation(own)[: -(-size // len(classes))]
        rows.append(drawn)
        weights.append(np.full(len(drawn), len(own) / len(drawn)))
    return np.concatenate(rows), np.concatenate(weights)
