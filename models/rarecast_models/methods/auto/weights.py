"""Choosing the weights of a blend from its members' held-out scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rarecast_models.arrays import Floats, Ints
from rarecast_models.scoring.blend import FLOOR

# The pull towards equal weights, in rows per member. A few dozen rare rows cannot tell good members
# apart, so they share; the pull fades for a member that is clearly worse than the best.
PULL = 5.0
CLEARLY_WORSE = 1.75
# A member stays if its weight is at least this, plus this much of its share of the blend's size.
MIN_WEIGHT, COST_FACTOR = 0.025, 0.05


def blend_weights(scores: Floats, labels: Ints, counts: Floats, sizes: Floats) -> Floats:
    """Weigh `scores[member, row, class]` in log odds. Each row stands for `counts` rows.

    `sizes` stand for what the members cost to serve.
    """
    logs = np.log(scores + FLOOR)
    right, flat = logs[:, np.arange(len(labels)), labels] * counts, logs.reshape(len(logs), -1)
    totals, pull = right.sum(axis=1), _pull(right)

    def loss(point: Floats) -> tuple[float, Floats]:
        """The last number sharpens the blend, as calibration will afterwards."""
        weights, scale = softmax(point[:-1]), np.exp(point[-1])
        odds = np.exp(scale * weights @ flat).reshape(scores.shape[1:])
        sums = odds @ np.ones(odds.shape[1])
        fit = np.log(sums) @ counts - scale * weights @ totals
        slope = scale * weights * (flat @ (odds * (counts / sums)[:, None]).ravel() - totals)
        value = fit - pull @ np.log(weights + 1e-300) + 2 * point[-1] ** 2
        of_weights = slope - pull - weights * (slope - pull).sum()
        return float(value), np.append(of_weights, slope.sum() + 4 * point[-1])

    start, bounds = np.zeros(len(sizes) + 1), [*[(-30, 30)] * len(sizes), (-3, 1)]
    weights = softmax(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[:-1])
    worth_it = weights >= np.minimum(MIN_WEIGHT + COST_FACTOR * sizes / sizes.sum(), weights.max())
    return np.asarray(weights * worth_it / weights[worth_it].sum())


def _pull(right: Floats) -> Floats:
    behind = right[right.sum(axis=1).argmax()] - right
    errors = behind.sum(axis=1) / (behind.std(axis=1) * np.sqrt(right.shape[1]) + 1e-9)
    return np.asarray(PULL * np.exp(-0.5 * (errors / CLEARLY_WORSE) ** 2) + 0.01)
