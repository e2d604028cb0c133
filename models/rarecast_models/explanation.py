"""Reasons for a prediction: Shapley values against a typical record, for any model.

Start from the typical record and switch its features to the scored record's, one at a time. Each
feature is credited with the change that it makes to the log odds of the predicted class. The mean
over a fixed set of orders, each also run backwards, estimates the Shapley value. It is exact where
features interact at most in pairs, and always adds up to the whole change.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.interruption import checkpoint
from rarecast_models.kernels.compiling import kernel

# Records scored per explanation. Narrow tables get more orders for it.
BUDGET = 200
MIN_PAIRS, MAX_PAIRS = 2, 12
CELLS_AT_ONCE = 1_000_000


def contributions(
    probabilities: Callable[[Floats], Floats],
    matrix: Floats,
    explained: Ints,
    typical: Floats,
    feature_of_column: Sequence[int],
    features: int,
) -> tuple[Floats, Floats]:
    """Return each row's contribution per feature, and the log odds that they start from."""
    source = np.array(feature_of_column, dtype=np.int64)
    orders = _orders(features)
    found = np.zeros((len(matrix), orders.shape[1]))
    start = _log_odds(probabilities(typical[None]).repeat(len(matrix), axis=0), explained)
    cells = orders.size * len(source)
    at_once = max(CELLS_AT_ONCE // cells, 1)
    # On a wide table, even one row's paths are too many to hold together.
    groups = [orders] if cells <= CELLS_AT_ONCE else np.split(orders, len(orders))
    for first, some in product(range(0, len(matrix), at_once), groups):
        checkpoint(3 * 8 * at_once * some.size * len(source))
        rows = slice(first, first + at_once)
        mixed, row, feature, is_first = _paths(matrix[rows], typical, source, some)
        after = _log_odds(probabilities(mixed), explained[rows][row])
        before = np.where(is_first, start[rows][row], np.roll(after, 1))
        np.add.at(found[rows], (row, feature), (after - before) / len(orders))
    return found, start


def rows_to_explain(features: int) -> int:
    """Return how many records one explanation scores, at most."""
    return _orders(features).size


@cache
def _orders(features: int) -> Ints:
    pairs = int(np.clip(BUDGET // (2 * features), MIN_PAIRS, MAX_PAIRS))
    rng = np.random.default_rng(0)
    forwards = np.array([rng.permutation(features) for _ in range(pairs)])
    return np.vstack([forwards, forwards[:, ::-1]])


def _log_odds(probabilities: Floats, classes: Ints) -> Floats:
    # Adding up the other classes keeps the digits that 1 - p would lose.
    is_own = classes[:, None] == np.arange(probabilities.shape[1])
    own, others = probabilities[is_own], np.where(is_own, 0, probabilities).sum(axis=1)
    return np.asarray(np.log(np.maximum(own, 1e-300)) - np.log(np.maximum(others, 1e-300)))


@kernel
def _paths(
    matrix: Floats, typical: Floats, source: Ints, orders: Ints
) -> tuple[Floats, Ints, Ints, Ints]:
    """Return each record on the way, with its row, the feature just switched and if it is first.

    A feature that already has its typical value changes nothing, and is passed over.
    """
    most = len(matrix) * orders.size
    mixed, about = np.empty((most + 1, len(source))), np.empty((3, most), np.int64)
    place = np.empty(orders.shape[1], np.int64)
    size = 0
    for row in range(len(matrix)):
        differs = np.zeros(orders.shape[1], np.bool_)
        for column in range(len(source)):
            differs[source[column]] |= matrix[row, column] != typical[column]
        for order in orders:
            for step in range(len(order)):
                place[order[step]] = step
            path_start = size
            for step in range(len(order)):
                if differs[order[step]]:
                    for column in range(len(source)):
                        switched = place[source[column]] <= step
                        mixed[size, column] = matrix[row, column] if switched else typical[column]
                    about[0, size], about[1, size] = row, order[step]
                    about[2, size] = size == path_start
                    size += 1
    return mixed[:size], about[0, :size], about[1, :size], about[2, :size]
