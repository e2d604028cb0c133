"""A small neural network, trained with dropout, AdamW and a running average of its weights.

scikit-learn's has neither dropout nor averaging, and on a few dozen rare rows both matter.
"""

from itertools import pairwise

import numpy as np

from rarecast_models.arrays import Ints, Singles
from rarecast_models.kernels.compiling import kernel


class Network:
    """All weights sit in one vector: for each layer its matrix, then its biases."""

    def __init__(
        self,
        points: Singles,
        labels: Ints,
        hidden: tuple[int, ...],
        seed: int,
        rate: float = 0.003,
        dropout: float = 0.2,
        decay: float = 0.05,
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._points, self._labels = points, labels
        shares = np.bincount(labels) / len(labels)
        self._sizes = np.array([points.shape[1], *hidden, len(shares)])
        self._batch = int(np.clip(len(labels) // 32, 16, 256))
        self._settings = (rate, dropout, decay)
        parts = []
        for inputs, outputs in pairwise(self._sizes):
            parts += [self._rng.normal(0, inputs**-0.5, inputs * outputs), np.zeros(outputs)]
        # Starting from the class shares spares the first epochs the work of learning them.
        parts[-2:] = parts[-2] / 10, np.log(shares)
        start = np.concatenate(parts).astype(np.float32)
        # The weights, their running average, and Adam's two moments.
        self._state = np.stack([start, start, 0 * start, 0 * start])
        self._updates = 0

    def learn_epoch(self) -> None:
        order = self._rng.permutation(len(self._labels))
        noise = self._rng.random(2 * self._batch * self._sizes[1:].max() + 4099, dtype=np.float32)
        rate, dropout, decay = self._settings
        keep = ((noise >= dropout) / (1 - dropout)).astype(np.float32)
        self._updates = _epoch(
            self._state, self._sizes, self._points, self._labels, order,
            self._batch, keep, self._updates, rate, decay,
        )  # fmt: skip

    def layers(self) -> tuple[list[Singles], list[Singles]]:
        """Return a copy of the averaged matrices and biases."""
        lengths = [n for i, o in pairwise(self._sizes) for n in (i * o, o)]
        parts = np.split(self._state[1].copy(), np.cumsum(lengths)[:-1])
        biases = parts[1::2]
        return [w.reshape(-1, len(b)) for w, b in zip(parts[::2], biases, strict=True)], biases

    def logits(self, points: Singles) -> Singles:
        """Return the averaged network's output."""
        return _forward(self._state[1], self._sizes, points, np.empty(0, np.float32), 0)[-1]


@kernel
def _forward(
    flat: Singles, sizes: Ints, points: Singles, keep: Singles, shift: int
) -> list[Singles]:
    """Return every layer's values. `keep` from `shift` on is the dropout mask, if any."""
    values, at = [points], 0
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        out = np.dot(values[-1], flat[at : at + inputs * outputs].reshape(inputs, outputs))
        bias = flat[at + inputs * outputs : at + (inputs + 1) * outputs]
        at += (inputs + 1) * outputs
        floor = np.float32(0 if layer < len(sizes) - 2 else -np.inf)
        for row in range(len(out)):
            for j in range(outputs):
                out[row, j] = max(out[row, j] + bias[j], floor)
        if len(keep) and floor == 0:
            cells = out.reshape(-1)
            mask = keep[(shift + 1031 * layer) % (len(keep) - len(cells)) :]
            for i in range(len(cells)):
                cells[i] *= mask[i]
        values.append(out)
    return values


@kernel
def _backward(
    flat: Singles, gradient: Singles, values: list[Singles], error: Singles, boost: np.float32
) -> None:
    """`boost` is the factor by which dropout raised the units that it kept."""
    at = len(flat)
    for layer in range(len(values) - 2, -1, -1):
        below = values[layer]
        inputs, outputs = below.shape[1], error.shape[1]
        at -= (inputs + 1) * outputs
        np.dot(below.T, error, gradient[at : at + inputs * outputs].reshape(inputs, outputs))
        of_bias = gradient[at + inputs * outputs : at + (inputs + 1) * outputs]
        for j in range(outputs):
            of_bias[j] = 0
        for row in range(len(error)):
            for j in range(outputs):
                of_bias[j] += error[row, j]
        if layer:
            error = np.dot(error, flat[at : at + inputs * outputs].reshape(inputs, outputs).T)
            for row in range(len(error)):
                for i in range(inputs):
                    error[row, i] *= np.float32(boost) if below[row, i] > 0 else np.float32(0)


@kernel
def _output_error(logits: Singles, rows: Ints, labels: Ints) -> Singles:
    """Overwrite the logits with the gradient of the batch's mean log loss."""
    for i in range(len(rows)):
        top, total = logits[i].max(), 0.0
        for k in range(logits.shape[1]):
            # The floor keeps clear of denormal numbers, which are very slow.
            logits[i, k] = np.exp(max(logits[i, k] - top, -20))
            total += logits[i, k]
        for k in range(logits.shape[1]):
            miss = logits[i, k] / total - (k == labels[rows[i]])
            logits[i, k] = miss / len(rows)
    return logits


@kernel
def _adam(state: Singles, gradient: Singles, updates: int, rate: float, decay: float) -> None:
    single = np.float32
    flat, average, first, second = state[0], state[1], state[2], state[3]
    step = single(rate * np.sqrt(1 - 0.99**updates) / (1 - 0.9**updates))
    shrink, pull = single(1 - rate * decay), single(max(4 / (updates + 3), 0.002))
    for i in range(len(flat)):
        slope = gradient[i] + single(1e-15)
        first[i] += single(0.1) * (slope - first[i])
        second[i] += single(0.01) * (slope * slope - second[i])
        flat[i] = flat[i] * shrink - step * first[i] / (np.sqrt(second[i]) + single(1e-8))
        average[i] += pull * (flat[i] - average[i])


@kernel
def _epoch(
    state: Singles,
    sizes: Ints,
    points: Singles,
    labels: Ints,
    order: Ints,
    batch: int,
    keep: Singles,
    updates: int,
    rate: float,
    decay: float,
) -> int:
    gradient, boost = np.empty(state.shape[1], np.float32), keep.max()
    for start in range(0, max(len(order) - batch, 0) + 1, batch):
        rows = order[start : start + batch]
        updates += 1
        values = _forward(state[0], sizes, points[rows], keep, 7919 * updates)
        error = _output_error(values[-1], rows, labels)
        _backward(state[0], gradient, values, error, boost)
        _adam(state, gradient, updates, rate, decay)
    return updates
