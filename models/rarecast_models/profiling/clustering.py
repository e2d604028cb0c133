"""Statistics that tell a column which names a subject from one which measures something.

Rows of one subject resemble each other, and subjects with neighbouring numbers do not. Rows with
one measurement resemble those with the next just as much.
"""

from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Floats, Ints

# Standard errors that count as beyond chance. Many columns are tried, so it is strict.
SIGNIFICANT = 5.0


class Clustering(NamedTuple):
    """`share` of the variance lies between groups. If `rough`, neighbouring groups differ too."""

    share: float
    significant: bool
    rough: bool


def clustering(groups: Ints, values: Floats) -> Clustering:
    """`groups` are numbered from 0 in the column's own order, and each has at least two rows."""
    sizes, total = np.bincount(groups), values.var()
    if total == 0 or len(sizes) < 3:
        return Clustering(0.0, False, False)
    means = np.bincount(groups, values) / sizes
    noise = np.sum((values - means[groups]) ** 2) / (len(values) - len(sizes)) * np.mean(1 / sizes)
    between, neighbours = means.var() - noise, np.mean(np.diff(means) ** 2) / 2 - noise
    shuffled = np.bincount(groups, np.random.default_rng(0).permutation(values)) / sizes
    error = max(np.std((shuffled - values.mean()) ** 2), total * np.mean(1 / sizes))
    significant = between > SIGNIFICANT * error / np.sqrt(len(sizes))
    return Clustering(between / total, bool(significant), bool(neighbours > between / 2))


def is_attribute(groups: Ints, values: Floats) -> bool:
    """Whether each group keeps one value throughout, which says nothing of the next group's."""
    known = ~np.isnan(values)
    groups, values = groups[known], values[known]
    same = np.diff(groups) == 0
    agrees = np.diff(values) == 0
    if same.sum() < 10 or (~same).sum() < 10 or agrees[same].mean() < 0.99:
        return False
    own = values[np.append(True, ~same)]
    differ_by_chance = 1 - np.sum((np.unique(own, return_counts=True)[1] / len(own)) ** 2)
    steps = np.abs(np.diff(own)).mean() > np.abs(own - np.median(own)).mean() / 2
    return bool(differ_by_chance > 0.3 and (~agrees[~same]).mean() > differ_by_chance / 2 and steps)


def has_rough_counts(counts: Ints) -> bool:
    """Whether neighbouring values differ in frequency far more than random draws would."""
    neighbours = np.mean(np.diff(counts) ** 2) / 2
    return bool(neighbours > 2 * counts.mean() and neighbours > counts.var() / 2)


def is_even(ordered: Floats, tolerance: float = 0.15) -> bool:
    """Whether sorted values fill their range evenly, as serial numbers and event times do."""
    span = ordered[-1] / 2 - ordered[0] / 2
    if span == 0:
        return False
    gap = np.abs((ordered / 2 - ordered[0] / 2) / span - np.linspace(0, 1, len(ordered))).max()
    return bool(gap < tolerance + 0.5 / np.sqrt(len(ordered)))


def is_sorted(values: Floats) -> bool:
    """Whether the rows run up or down by this column, give or take a few that came late."""
    known = values[~np.isnan(values)]
    some = known[:: len(known) // 200 + 1]
    steps = np.diff(some)
    return bool(len(some) > 2 and steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
