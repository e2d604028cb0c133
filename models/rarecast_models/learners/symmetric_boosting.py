"""Gradient boosting of symmetric trees, in which all nodes at one depth make the same split.

So few choices per tree overfit a small rare class far less than free-growing trees do (the idea of
CatBoost), and they err differently, which is what a blend needs.
"""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Bytes, Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.binned_columns import MAX_BINS, Binning, fit_binnings
from rarecast_models.sample import Sample
from rarecast_models.scoring.forest import Forest
from rarecast_models.scoring.links import softmax
from rarecast_models.scoring.nodes import LEAF, Nodes


@dataclass(frozen=True)
class Growth:
    """`noise` is the spread, in logs, of a random factor on each column's gain."""

    depth: int = 6
    rate: float = 0.08
    penalty: float = 3.0
    noise: float = 0.2
    column_share: float = 0.5
    row_share: float = 0.4


class SymmetricBoosting:
    def __init__(
        self, sample: Sample, weights: Floats, test: Sample | None, growth: Growth, seed: int
    ) -> None:
        self._binnings = fit_binnings(sample) or [
            Binning(0, np.array([np.inf]), np.empty(0, np.int32))
        ]
        self._cuts = np.array([binning.cuts for binning in self._binnings])
        # Test rows ride along with weight 0: they are scored, and teach nothing.
        both = [sample, test] if test else [sample]
        self._bins = np.hstack(
            [np.array([b.apply(s.matrix) for b in self._binnings]) for s in both]
        )
        self._labels = np.concatenate([s.labels for s in both])
        self._weights, self._growth = weights, growth
        self._start = np.log(np.bincount(sample.labels, weights))
        self._scores = np.tile(self._start, (len(self._labels), 1))
        self._rng = np.random.default_rng(seed)
        self._trees: list[tuple[Ints, Floats]] = []

    def boost(self, rounds: int) -> None:
        g, rng, columns = self._growth, self._rng, len(self._cuts)
        for _ in range(rounds):
            factors = np.exp(g.noise * rng.standard_normal((g.depth, columns)))
            luck = rng.random((g.depth, columns))
            factors[(luck > g.column_share) & (luck > luck.min(axis=1, keepdims=True))] = 0
            tree = _boost(
                self._bins, self._cuts, self._labels, self._weights, self._scores, factors,
                rng.random(len(self._weights)), g.row_share, g.penalty, g.rate,
            )  # fmt: skip
            self._trees.append(tree)

    def test_probabilities(self) -> Floats:
        return softmax(self._scores[len(self._weights) :].copy())

    def forest(self, rounds: int) -> Forest:
        n_classes = len(self._start)
        # With two classes a leaf holds one value: the second class's score over the first's.
        first = int(n_classes == 2)
        start = self._start[first:] - self._start[0]
        trees = [
            self._nodes(splits, values + (start if number == 0 else 0))
            for number, (splits, values) in enumerate(self._trees[:rounds])
        ]
        return Forest.from_trees(trees, n_classes, "softmax", [first] * len(trees))

    def _nodes(self, splits: Ints, values: Floats) -> Nodes:
        """Write out the full binary tree, level by level."""
        inner, cuts = len(values) - 1, splits[:, 1].tolist()
        binnings = [self._binnings[column] for column in splits[:, 0]]
        widths = 2 ** np.arange(len(splits) + 1)
        pairs = list(zip(binnings, cuts, strict=True))
        sets = [np.sort(binning.levels[: cut + 1]) for binning, cut in pairs]
        left = np.append(2 * np.arange(inner) + 1, np.full(len(values), LEAF))
        return Nodes(
            feature=np.repeat([b.column for b in binnings] + [0], widths),
            threshold=np.repeat(
                [b.edges[c] if len(b.edges) else 0.0 for b, c in pairs] + [0.0], widths
            ),
            missing_left=np.repeat([b.gap_bin <= c for b, c in pairs] + [False], widths),
            left=left,
            right=np.where(left == LEAF, LEAF, left + 1),
            set_bounds=np.append(0, np.repeat([*map(len, sets), 0], widths).cumsum()),
            set_codes=np.concatenate([np.tile(s, w) for s, w in zip(sets, widths, strict=False)]),
            values=np.vstack([np.zeros((inner, values.shape[1])), values]),
        )


@kernel
def _derivatives(scores: Floats, labels: Ints, weights: Floats) -> Floats:
    """Return each row's gradient and curvature, for each class that a leaf has a value for."""
    rows, classes = len(weights), scores.shape[1]
    if classes == 2:
        found = np.empty((rows, 1, 2))
        for row in range(rows):
            p = 1 / (1 + np.exp(scores[row, 0] - scores[row, 1]))
            found[row, 0, 0] = (labels[row] - p) * weights[row]
            found[row, 0, 1] = p * (1 - p) * weights[row]
        return found
    probabilities, found = softmax(scores[:rows].copy()), np.empty((rows, classes, 2))
    for row in range(rows):
        for k in range(classes):
            p = probabilities[row, k]
            found[row, k, 0] = ((labels[row] == k) - p) * weights[row]
            found[row, k, 1] = p * (1 - p) * weights[row]
    return found


@kernel
def _draw_rows(derivatives: Floats, luck: Floats, share: float) -> tuple[Ints, Floats]:
    """Draw the rows that choose the splits: the worst fitted surely, the rest by chance."""
    rows, outputs = derivatives.shape[:2]
    size, curvature = np.zeros(rows), 0.0
    for row in range(rows):
        for k in range(outputs):
            size[row] += abs(derivatives[row, k, 0])
            curvature += derivatives[row, k, 1]
    # Splits are judged as if all rows had the mean curvature. That favours large groups of rows,
    # and ranked rare classes as well as the true curvature did.
    flat = curvature / (rows * outputs)
    mean = size.mean() + 1e-300
    drawn, scaled, count = np.empty(rows, np.int64), np.empty((rows, 2 * outputs)), 0
    for row in range(rows):
        chance = min(share * (size[row] / mean + 0.25), 0.9)
        if luck[row] < chance:
            drawn[count] = row
            for k in range(outputs):
                scaled[count, 2 * k] = derivatives[row, k, 0] / chance
                scaled[count, 2 * k + 1] = flat / chance
            count += 1
    return drawn[:count], scaled[:count]


@kernel
def _best_cut(
    bins: Bytes,
    cuts: int,
    drawn: Ints,
    scaled: Floats,
    leaf: Bytes,
    leaves: int,
    penalty: float,
    sums: Floats,
) -> tuple[int, float]:
    """Return the best cut of one column, made in every leaf at once, and its gain."""
    width, stride = scaled.shape[1], np.uint64(cuts + 1)
    for i in range(leaves * (cuts + 1) * width):
        sums[i] = 0.0
    for i in range(len(drawn)):
        cell = (leaf[i] * stride + bins[np.uint64(drawn[i])]) * np.uint64(width)
        sums[cell] += scaled[i, 0]
        sums[cell + np.uint64(1)] += scaled[i, 1]
        for j in range(2, width):
            sums[cell + np.uint64(j)] += scaled[i, j]
    gains, slope, curve = np.zeros(cuts + 1), np.empty(cuts + 1), np.empty(cuts + 1)
    for node in range(leaves):
        for k in range(0, width, 2):
            g = h = 0.0
            for b in range(cuts + 1):
                at = np.uint64((node * (cuts + 1) + b) * width + k)
                g, h = g + sums[at], h + sums[at + np.uint64(1)]
                slope[b], curve[b] = g, h
            if h > 0:
                for b in range(cuts + 1):
                    gains[b] += slope[b] ** 2 / (curve[b] + penalty)
                    gains[b] += (g - slope[b]) ** 2 / (h - curve[b] + penalty)
    best = int(np.argmax(gains[:cuts]))
    return best, gains[best] - gains[cuts]


@kernel
def _boost(
    bins: Bytes,
    cuts: Ints,
    labels: Ints,
    weights: Floats,
    scores: Floats,
    factors: Floats,
    luck: Floats,
    row_share: float,
    penalty: float,
    rate: float,
) -> tuple[Ints, Floats]:
    """Add one tree to `scores`. Return each level's column and cut, and the leaves' values."""
    derivatives, depth = _derivatives(scores, labels, weights), len(factors)
    drawn, scaled = _draw_rows(derivatives, luck, row_share)
    splits, leaf = np.zeros((depth, 2), np.int64), np.zeros(len(labels), np.uint8)
    sums = np.empty(2 ** (depth - 1) * (MAX_BINS + 1) * scaled.shape[1])
    for level in range(depth):
        most, drawn_leaf = -np.inf, leaf[drawn]
        for c in range(len(cuts)):
            if factors[level, c] > 0:
                cut, gain = _best_cut(
                    bins[c], cuts[c], drawn, scaled, drawn_leaf, 2**level, penalty / 10, sums
                )
                if gain * factors[level, c] > most:
                    most, splits[level, 0], splits[level, 1] = gain * factors[level, c], c, cut
        column, cut = bins[splits[level, 0]], splits[level, 1]
        for row in range(len(leaf)):
            leaf[row] = 2 * leaf[row] + (column[row] > cut)
    return splits, _add_leaves(derivatives, leaf, 2**depth, penalty, rate, scores)


@kernel
def _add_leaves(
    derivatives: Floats, leaf: Bytes, leaves: int, penalty: float, rate: float, scores: Floats
) -> Floats:
    outputs = derivatives.shape[1]
    values, curvature = np.zeros((leaves, outputs)), np.zeros((leaves, outputs))
    for row in range(len(derivatives)):
        for k in range(outputs):
            values[leaf[row], k] += derivatives[row, k, 0]
            curvature[leaf[row], k] += derivatives[row, k, 1]
    for node in range(leaves):
        for k in range(outputs):
            values[node, k] = rate * min(
                max(values[node, k] / (curvature[node, k] + penalty), -3), 3
            )
    first = scores.shape[1] - outputs
    for row in range(len(leaf)):
        for k in range(outputs):
            scores[row, first + k] += values[leaf[row], k]
    return values
