"""Finding the sums, differences, products and ratios that explain the residuals."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.construction.residuals import Residuals
from rarecast_models.sample import Sample
from rarecast_models.scoring.constructed import SIGNS, combine

# Formulas of two columns, and then those of a formula and a column.
MOST_FIRST, MOST_SECOND, BEST_TO_COMBINE = 20, 6, 5
# Candidates times rows. Where that is too few for all pairs, the most useful columns are paired.
BUDGET = 40_000_000
SHORTLIST = 120
# On the scale of chi-squared. It is low, since the plain members make up for a poor choice.
LEAST_GAIN = 4.0
BINS = 32
_MISSING, _ZERO, _ONE = range(BINS, BINS + 3)
_VALUES_FOR_EDGES, _PENALTY = 4 * BINS, 3.0


def find_formulas(sample: Sample, residuals: Residuals, is_date: Bools, effort: float) -> Ints:
    """Return rows of an operation and two columns. Formula `n` is the column `width + n`."""
    rows, width = residuals.drawn, sample.matrix.shape[1]
    most = int(np.sqrt(2 * effort * BUDGET / len(SIGNS) / len(rows)))
    ranked = np.lexsort((-residuals.usefulness, ~is_date)).tolist()
    numbers = [c for c in ranked if not sample.categorical[c] and _varies(sample.matrix[rows, c])]
    numbers = numbers[:most]
    columns = np.ascontiguousarray(sample.matrix[np.ix_(rows, numbers)].T)
    # The rare rows were drawn more often, so the residuals no longer add up to nothing.
    slope, curvature = residuals.slope[rows], residuals.curvature[rows]
    curvature = np.maximum(curvature, 0.5 * (curvature + slope**2))
    slope = slope - curvature * slope.sum() / curvature.sum()
    places, operations = range(len(numbers)), range(len(SIGNS))
    pairs = [(operation, *pair) for pair in combinations(places, 2) for operation in operations]
    first = _best(columns, pairs, slope, curvature, MOST_FIRST)
    made = [_values(columns, formula) for formula in first[:BEST_TO_COMBINE]]
    again = list(product(operations, range(len(numbers), len(numbers) + len(made)), places))
    second = _best(np.vstack([columns, *made]), again, slope, curvature, MOST_SECOND)
    formulas = np.array([*first, *second], np.int64).reshape(-1, 3)
    formulas[:, 1:] = np.array([*numbers, *range(width, width + len(made))], int)[formulas[:, 1:]]
    return formulas


def _varies(values: Floats) -> bool:
    """Trees combine two-valued columns well enough themselves."""
    return len(np.unique(values[~np.isnan(values)])) > 2


def _best(
    columns: Floats,
    candidates: Sequence[tuple[int, ...]],
    slope: Floats,
    curvature: Floats,
    most: int,
) -> list[Ints]:
    """Each choice takes what it explains out of `slope`, so that the next one is different."""
    formulas, chosen = np.array(candidates, np.int64).reshape(-1, 3), list[Ints]()
    gains = _gains(columns, formulas, slope, curvature)
    formulas = formulas[np.argsort(-gains, kind="stable")[:SHORTLIST]]
    bins = np.array([_binned(_values(columns, formula)) for formula in formulas])
    left = list(range(len(formulas)))
    while left and len(chosen) < most:
        splits = [_best_split(bins[n], slope, curvature) for n in left]
        best = int(np.argmax([gain for gain, _ in splits]))
        gain, side = splits[best]
        if gain < LEAST_GAIN:
            break
        chosen.append(formulas[number := left.pop(best)])
        sides = side[bins[number]]
        steps = np.bincount(sides, slope) / (np.bincount(sides, curvature) + _PENALTY)
        slope -= 0.5 * curvature * steps[sides]
    return chosen


@kernel
def _values(columns: Floats, formula: Ints) -> Floats:
    operation, a, b = formula[0], columns[formula[1]], columns[formula[2]]
    values = np.empty(len(a))
    for row in range(len(a)):
        values[row] = combine(operation, a[row], b[row])
    return values


@kernel
def _binned(values: Floats) -> Ints:
    """Exactly 0 or 1 means that two columns are equal, which gets a bin of its own."""
    some = values[:: max(len(values) // _VALUES_FOR_EDGES, 1)]
    some, edges = np.sort(some[~np.isnan(some)]), np.zeros(BINS)
    for edge in range(BINS if len(some) else 0):
        edges[edge] = some[edge * len(some) // BINS]
    bins = np.empty(len(values), np.int64)
    for row in range(len(values)):
        value, found = values[row], 0
        for step in (16, 8, 4, 2, 1):
            found += step * (edges[np.uint64(found + step)] < value)
        found = _ZERO if value == 0 else _ONE if value == 1 else found
        bins[row] = _MISSING if np.isnan(value) else found
    return bins


@kernel
def _best_split(bins: Ints, slope: Floats, curvature: Floats) -> tuple[float, Ints]:
    """Return the gain and each bin's side, of a cut or of a special bin against all others."""
    sums = np.zeros((BINS + 3, 2))
    for row in range(len(bins)):
        sums[np.uint64(bins[row]), 0] += slope[row]
        sums[np.uint64(bins[row]), 1] += curvature[row]
    total, weight = sums[:, 0].sum(), sums[:, 1].sum()
    most, best, g, h = 0.0, 0, 0.0, 0.0
    for b in range(BINS + 3):
        g, h = g * (b < BINS) + sums[b, 0], h * (b < BINS) + sums[b, 1]
        gain = g**2 / (h + _PENALTY) + (total - g) ** 2 / (weight - h + _PENALTY)
        if gain > most:
            most, best = gain, b
    sides = np.zeros(BINS + 3, np.int64)
    sides[best * (best >= BINS) : best + 1] = 1
    return most - total**2 / (weight + _PENALTY), sides


@kernel
def _gains(columns: Floats, formulas: Ints, slope: Floats, curvature: Floats) -> Floats:
    gains = np.empty(len(formulas))
    for n in range(len(formulas)):
        gains[n] = _best_split(_binned(_values(columns, formulas[n])), slope, curvature)[0]
    return gains
