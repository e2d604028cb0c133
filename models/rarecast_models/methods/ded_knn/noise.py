"""DBSCAN's noise, found without forming its clusters."""

import numpy as np

from rarecast_models.arrays import Bools, Floats
from rarecast_models.progress import Progress, unwatched
from rarecast_models.scoring.search import Index


def find_noise(
    points: Floats,
    min_samples: int,
    eps: float | None,
    eps_quantile: float,
    progress: Progress = unwatched,
) -> tuple[Bools, float]:
    """Return which points are noise, and the radius used. There are `min_samples` points or more.

    A point is core if its `min_samples` nearest, itself among them, lie within the radius. Any
    other has fewer than that within it, so the same list shows whether a core point is near.
    """
    distances, nearest = Index(points).query(points, min_samples, progress)
    if eps is None:
        eps = float(np.quantile(distances[:, -1], eps_quantile, method="higher"))
    core = distances[:, -1] <= eps
    return np.asarray(~(core[nearest] & (distances <= eps)).any(axis=1)), eps
