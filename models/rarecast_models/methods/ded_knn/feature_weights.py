"""Weights for the axes of points that are scaled from 0 to 1. They add up to 1."""

import numpy as np
from scipy.special import entr
from sklearn.feature_selection import mutual_info_classif

from rarecast_models.arrays import Floats, Ints

# Mutual information is estimated from at most this many rows of a class, which bounds its cost.
INFORMATION_ROWS = 10_000


def entropy_weights(points: Floats) -> Floats:
    """The entropy weight method: an axis counts by how unevenly its total is spread over rows."""
    unevenness = np.zeros(points.shape[1])
    for axis, values in enumerate(points.T):
        if (total := values.sum()) > 0:
            unevenness[axis] = 1 - entr(values / total).sum() / np.log(len(values))
    return _shares(unevenness)


def information_weights(points: Floats, labels: Ints, seed: int) -> Floats:
    """An axis counts by its mutual information with the class."""
    if np.bincount(labels).max() < 2:
        # The estimate compares rows of one class, and there are no two.
        return _shares(np.zeros(points.shape[1]))
    rng = np.random.default_rng(seed)
    classes = (np.flatnonzero(labels == label) for label in np.unique(labels))
    rows = np.concatenate([rng.permutation(own)[:INFORMATION_ROWS] for own in classes])
    some = points[rows]
    at_least = some == some.min(axis=0)
    is_flag = (at_least | (some == some.max(axis=0))).all(axis=0)
    some[:, is_flag] = at_least[:, is_flag]
    return _shares(
        mutual_info_classif(some, labels[rows], discrete_features=is_flag, random_state=seed)
    )


def _shares(merits: Floats) -> Floats:
    """Where no axis has any merit, all count the same."""
    merits = np.maximum(merits, 0.0)
    return merits / merits.sum() if merits.any() else np.full(len(merits), 1 / len(merits))
