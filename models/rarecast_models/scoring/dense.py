"""The dense scorer: logistic regression, or a small network."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.kernels.compiling import kernel
from rarecast_models.scoring.embedding import Embedding
from rarecast_models.scoring.links import softmax


@dataclass(frozen=True, eq=False)
class Dense:
    """Layers of `weights[i]` (inputs by outputs), with ReLU between them and softmax at the end."""

    embedding: Embedding
    weights: list[Floats]
    biases: list[Floats]

    holds_rows = False

    def predict(self, matrix: Floats) -> Floats:
        values = _layer(self.embedding.apply(matrix), self.weights[0], self.biases[0])
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            values = _layer(np.maximum(values, 0.0), weights, bias)
        return softmax(values)


@kernel
def _layer(inputs: Floats, weights: Floats, bias: Floats) -> Floats:
    # Not BLAS: its order of summing, and so a row's last bits, changes with the batch's size.
    outputs = np.empty((len(inputs), len(bias)))
    for row in range(len(inputs)):
        for j in range(len(bias)):
            outputs[row, j] = bias[j]
        for i in range(len(weights)):
            value = inputs[row, i]
            for j in range(len(bias)):
                outputs[row, j] += value * weights[i, j]
    return outputs
