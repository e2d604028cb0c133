"""Turning raw class scores into probabilities, in place."""

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.kernels.compiling import kernel


@kernel
def share(scores: Floats) -> Floats:
    """Divide each row by its sum. A row of zeros becomes equal shares."""
    rows, classes = scores.shape
    for row in range(rows):
        total = 0.0
        for k in range(classes):
            total += scores[row, k]
        for k in range(classes):
            scores[row, k] = scores[row, k] / total if total > 0 else 1 / classes
    return scores


@kernel
def softmax(scores: Floats) -> Floats:
    rows, classes = scores.shape
    for row in range(rows):
        top = scores[row, 0]
        for k in range(1, classes):
            top = max(top, scores[row, k])
        for k in range(classes):
            scores[row, k] = np.exp(scores[row, k] - top)
    return share(scores)


LINKS = {"share": share, "softmax": softmax}
