"""How good a split is.

A tally has a line per branch. `tally[b, k, ROWS]` is the number of class k's rows in branch b, and
`tally[b, k, WEIGHT]` their weight. The merits read the first two classes outside their loops, since
starting a loop costs more than the arithmetic.
"""

from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.kernels.compiling import inline, kernel

ROWS = 0
WEIGHT = 1

# Differences below this share are rounding: they neither make a split nor break a tie.
TOLERANCE = 1e-9
# The same for information, in nats summed over rows.
LEAST_GAIN = 1e-7


class Parent(NamedTuple):
    """What the merits need to know of the node that is being split."""

    rows: int
    weight: float
    heaviest: float
    squares: float
    information: float


@kernel
def x_log_x(largest: int) -> Floats:
    table = np.zeros(largest + 1)
    for x in range(2, largest + 1):
        table[x] = x * np.log(x)
    return table


@inline
def describe(total: Floats, logs: Floats) -> Parent:
    """Sum up a node from its one line of a tally."""
    rows, weight, heaviest, squares, information = 0, 0.0, 0.0, 0.0, 0.0
    for k in range(len(total)):
        rows += int(total[k, ROWS])
        weight += total[k, WEIGHT]
        heaviest = max(heaviest, total[k, WEIGHT])
        squares += total[k, WEIGHT] ** 2
        information -= logs[int(total[k, ROWS])]
    return Parent(rows, weight, heaviest, squares / weight, information + logs[rows])


@inline
def gini_drop(tally: Floats, branches: int, parent: Parent) -> float:
    """Return the fall in Gini impurity times weight."""
    drop = -parent.squares
    for b in range(branches):
        weight = tally[b, 0, WEIGHT] + tally[b, 1, WEIGHT]
        squares = tally[b, 0, WEIGHT] ** 2 + tally[b, 1, WEIGHT] ** 2
        for k in range(2, tally.shape[1]):
            weight += tally[b, k, WEIGHT]
            squares += tally[b, k, WEIGHT] ** 2
        drop += squares / weight
    return drop * (drop > TOLERANCE * parent.weight)


@inline
def weight_reduction(tally: Floats, branches: int, parent: Parent) -> float:
    """Return the fall in misclassified weight, which is the rise in the heaviest classes'."""
    reduction = -parent.heaviest
    for b in range(branches):
        heaviest = max(tally[b, 0, WEIGHT], tally[b, 1, WEIGHT])
        for k in range(2, tally.shape[1]):
            heaviest = max(heaviest, tally[b, k, WEIGHT])
        reduction += heaviest
    return reduction * (reduction > TOLERANCE * parent.weight)


@inline
def gain_ratio(tally: Floats, branches: int, parent: Parent, logs: Floats) -> float:
    """Return information gain over split information, both counted in rows."""
    gain, split = parent.information, logs[parent.rows]
    for b in range(branches):
        first, second = int(tally[b, 0, ROWS]), int(tally[b, 1, ROWS])
        rows, information = first + second, logs[first] + logs[second]
        for k in range(2, tally.shape[1]):
            rows += int(tally[b, k, ROWS])
            information += logs[int(tally[b, k, ROWS])]
        gain += information - logs[rows]
        split -= logs[rows]
    return gain / split if gain > LEAST_GAIN else 0.0


@inline
def ratio_ceiling(fewest: int, most: int, parent: Parent, logs: Floats) -> float:
    """Bound the gain ratio of every cut that sends from `fewest` to `most` rows left.

    The gain is at most the node's information, and split information is least at one of the ends.
    """
    edge = min(fewest, parent.rows - most)
    split = logs[parent.rows] - logs[edge] - logs[parent.rows - edge]
    return float(min(1.0, parent.information / split))


@inline
def beats(merit: float, best: float) -> bool:
    return merit > best * (1 + TOLERANCE)
