"""Choosing the weights of a blend from its members' held-out scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rarecast_models.arrays import Floats

# The pull towards equal weights, in rows per member. A few dozen rare rows cannot tell good members
# apart, so they share; the pull fades for a member that is clearly worse than the best.
PULL = 10.0
CLEARLY_WORSE = 1.75
# A member stays if its weight is at least this, plus this much of its share of the blend's size.
MIN_WEIGHT, COST_FACTOR = 0.02, 0.08


def blend_weights(right: Floats, sizes: Floats) -> Floats:
    """`right[row, member]` is the probability given to the row's true class.

    `sizes` stand for what the members cost to serve.
    """
    right = right + 1e-9
    losses = -np.log(right)
    behind = losses - losses[:, [losses.sum(axis=0).argmin()]]
    errors = behind.sum(axis=0) / (behind.std(axis=0) * np.sqrt(len(behind)) + 1e-9)
    pull = PULL * np.exp(-0.5 * (errors / CLEARLY_WORSE) ** 2) + 0.01

    def loss(logits: Floats) -> tuple[float, Floats]:
        weights = softmax(logits)
        blended = right @ weights
        slope = -(1 / blended) @ right * weights - pull
        value = -np.log(blended).sum() - pull @ np.log(weights + 1e-300)
        return float(value), slope - weights * slope.sum()

    weights = softmax(minimize(loss, np.zeros(len(sizes)), jac=True, method="L-BFGS-B").x)
    worth_it = weights >= np.minimum(MIN_WEIGHT + COST_FACTOR * sizes / sizes.sum(), weights.max())
    return np.asarray(weights * worth_it / weights[worth_it].sum())
