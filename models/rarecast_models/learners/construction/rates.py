"""Class rates and counts for large categories, and for the sets of columns that earn them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Floats, Ints, Singles
from rarecast_models.evaluation.splits import deal_groups, group_numbers
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.construction.residuals import Residuals
from rarecast_models.learners.fit import Prepared
from rarecast_models.sample import Sample
from rarecast_models.scoring.constructed import NO_COLUMN, keys_for

LARGE_CATEGORY, MOST_LARGE = 12, 20
MOST_COLUMNS, MOST_PAIRS, MOST_TRIPLES, BEST_TO_COMBINE = 20, 24, 8, 4
# In standard errors.
LEAST_EVIDENCE = 3.5
PARTS, PRIOR_ROWS, MOST_CLASSES = 10, 3.0, 3


class Rates(NamedTuple):
    """As in `Construction`. `held_out` has the statistics for the rows they were taken from."""

    bounds: Ints
    keys: Ints
    statistics: Singles
    held_out: Singles


def find_sets(sample: Sample, residuals: Residuals) -> Ints:
    """Return rows of three columns, some of which may be NO_COLUMN."""
    ranked = np.argsort(-residuals.usefulness, kind="stable")[: 5 * MOST_COLUMNS].tolist()
    distinct = {c: len(np.unique(sample.matrix[:, c])) for c in ranked}
    categories = [c for c in ranked if sample.categorical[c] and distinct[c] > 1]
    large = [(c,) for c in categories if distinct[c] >= LARGE_CATEGORY][:MOST_LARGE]
    # A number that repeats, such as a day of the month, may act as a category.
    repeating = [c for c in ranked if c in categories or 1 < distinct[c] <= len(sample) // 10]
    columns, groups = repeating[:MOST_COLUMNS], group_numbers(sample)

    def best(candidates: list[tuple[int, ...]], most: int) -> list[tuple[int, ...]]:
        keys = (keys_for(sample.matrix, np.array(own)) for own in candidates)
        found = np.array([_evidence(own, groups, *residuals[:2]) for own in keys])
        order = np.argsort(-found, kind="stable")[:most]
        return [candidates[n] for n in order if found[n] > LEAST_EVIDENCE]

    numbers = [(c,) for c in columns if c not in categories and distinct[c] >= LARGE_CATEGORY]
    pairs = best([*numbers, *combinations(columns, 2)], MOST_PAIRS)
    wider = {tuple(sorted({*pair, c})) for pair in pairs[:BEST_TO_COMBINE] for c in columns}
    triples = best(sorted(own for own in wider if len(own) == 3), MOST_TRIPLES)
    padded = [(*own, NO_COLUMN, NO_COLUMN)[:3] for own in (*large, *pairs, *triples)]
    return np.array(padded, np.int64).reshape(-1, 3)


@kernel
def _numbered(keys: Ints) -> Ints:
    """Number equal keys alike, below twice their count. The keys are hashes already."""
    size = 2 * len(keys)
    owner, numbers = np.full(size, -1), np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        slot = np.int64((np.uint64(keys[row]) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32))
        while owner[slot] >= 0 and keys[owner[slot]] != keys[row]:
            slot = (slot + 1) % size
        owner[slot], numbers[row] = row, slot
    return numbers


def _evidence(keys: Ints, groups: Ints, slope: Floats, curvature: Floats) -> float:
    """How far rows with one key agree in their residuals, leaving aside those of one group."""
    has_groups = groups.max() + 1 < len(groups)
    units = _numbered(_with_groups(keys, groups)) if has_groups else np.arange(len(keys))
    return _agreement(_numbered(keys), units, slope, curvature)


def _with_groups(keys: Ints, groups: Ints) -> Ints:
    return keys + groups * np.int64(0x61C8864680B583EB)


@kernel
def _agreement(numbers: Ints, units: Ints, slope: Floats, curvature: Floats) -> float:
    own, sums = np.zeros(2 * len(slope)), np.zeros((2 * len(slope), 4))
    for row in range(len(slope)):
        own[units[row]] += slope[row]
        sums[numbers[row], 0] += slope[row]
        sums[numbers[row], 1] += curvature[row]
    for row in range(len(slope)):
        sums[numbers[row], 2] += own[units[row]] ** 2
        sums[numbers[row], 3] += own[units[row]] ** 4
        own[units[row]] = 0
    products = variance = 0.0
    for n in range(len(sums)):
        weight = 1 / (sums[n, 1] + 1)
        products += weight * (sums[n, 0] ** 2 - sums[n, 2])
        variance += 2 * weight**2 * (sums[n, 2] ** 2 - sums[n, 3])
    return float(products / np.sqrt(max(variance, 1e-12)))


def fit_rates(rows: Prepared, sets: Ints, seed: int) -> Rates:
    """A row's own label, and those of its group, never reach its `held_out` statistics."""
    sample, weights = rows.sample, rows.row_weights
    groups, classes = group_numbers(sample), np.argsort(-sample.counts)[1 : 1 + MOST_CLASSES]
    parts = deal_groups(sample, groups, PARTS, np.random.default_rng(seed))[groups]
    amounts = [weights, *((sample.labels == k) * weights for k in classes)]
    shares = np.sum(amounts[1:], axis=1) / weights.sum()

    def statistics(count: Floats | Ints, sums: Floats) -> Singles:
        rates = (sums[:, 1:] + PRIOR_ROWS * shares) / (sums[:, :1] + PRIOR_ROWS)
        return np.column_stack([np.log1p(count), np.log(rates / (1 - rates))]).astype(np.float32)

    keys, tables, held_out = list[Ints](), [], [np.empty((len(sample), 0), np.float32)]
    for columns in sets:
        hashes = keys_for(sample.matrix, columns)
        distinct, number = np.unique(hashes, return_inverse=True)
        cells, size = number * PARTS + parts, len(distinct) * PARTS
        by_part = np.column_stack([np.bincount(cells, own, size) for own in amounts])
        sums, counts = by_part.reshape(len(distinct), PARTS, -1).sum(axis=1), np.bincount(number)
        alike = _numbered(_with_groups(hashes, groups))
        others = counts[number] - np.bincount(alike)[alike]
        held_out.append(statistics(others, np.maximum(sums[number] - by_part[cells], 0)))
        keys.append(distinct)
        tables.append(statistics(counts, sums))
    tables.append(statistics(np.zeros(1), np.zeros((1, len(amounts)))))
    bounds, joined = np.cumsum([0, *map(len, keys)]), np.concatenate([np.empty(0, int), *keys])
    return Rates(bounds, joined, np.vstack(tables), np.hstack(held_out))
