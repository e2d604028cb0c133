"""A sample as small whole numbers, for trees that try every cut of every column."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Bytes, Floats, Int32s, Ints
from rarecast_models.sample import Sample

MAX_BINS = 64
MAX_ORDERED_LEVELS = MAX_BINS - 1
# A category's rate is pulled towards its class's as if by this many more rows.
RATE_PRIOR_ROWS = 20
# A category column is ordered once for each of this many classes, the rarest first.
MAX_ORDERINGS = 4


@dataclass(frozen=True, eq=False)
class Binning:
    """One way to order a column. Bins up to and including a cut go left.

    A number's bin is how many `edges` lie below it. A category's is its place among `levels`; any
    other comes last. Gaps in numbers come first or last.
    """

    column: int
    edges: Floats
    levels: Int32s
    gaps_first: bool = False
    gaps_at: float | None = None

    @property
    def cuts(self) -> int:
        return len(self.levels) or len(self.edges)

    def apply(self, matrix: Floats) -> Bytes:
        values = matrix[:, self.column]
        if len(self.levels):
            order = np.argsort(self.levels)
            place = order[np.searchsorted(self.levels, values, sorter=order) % len(order)]
            return np.where(self.levels[place] == values, place, len(order)).astype(np.uint8)
        bins = np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), self.gap_bin, bins).astype(np.uint8)

    @property
    def gap_bin(self) -> int:
        if self.gaps_at is not None:
            return int(np.searchsorted(self.edges, self.gaps_at))
        return 0 if self.gaps_first else self.cuts


def fit_binnings(sample: Sample) -> list[Binning]:
    binnings = []
    for column, is_category in enumerate(sample.categorical):
        values = sample.matrix[:, column]
        known = ~np.isnan(values)
        if is_category:
            binnings += _by_rate(
                column, values[known].astype(np.int64), sample.labels[known], sample
            )
        elif known.any():
            binnings += _by_value(
                column, values[known], sample.labels[known], not known.all(), sample
            )
    return [binning for binning in binnings if binning.cuts]


def _by_value(
    column: int, values: Floats, labels: Ints, has_gaps: bool, sample: Sample
) -> list[Binning]:
    distinct, place = np.unique(values, return_inverse=True)
    after = np.arange(len(distinct) - 1)
    if len(distinct) > MAX_BINS - 1:
        # Each class gets an equal say in where the cuts go, or a rare one would lie in one bin.
        mass = np.cumsum(np.bincount(place, 1 / sample.counts[labels] + 1 / len(values)))
        wanted = np.searchsorted(mass, mass[-1] * np.arange(1, MAX_BINS - 1) / (MAX_BINS - 1))
        after = np.unique(np.minimum(wanted, len(distinct) - 2))
    edges, no_levels = distinct[after] / 2 + distinct[after + 1] / 2, np.empty(0, np.int32)
    if not has_gaps:
        return [Binning(column, edges, no_levels, gaps_at=float(np.median(values)))]
    return [
        Binning(column, np.append(edges, np.inf), no_levels),
        Binning(column, np.append(-np.inf, edges), no_levels, gaps_first=True),
    ]


def _by_rate(column: int, codes: Ints, labels: Ints, sample: Sample) -> list[Binning]:
    """Target encoding: order the commonest categories by how often a class occurs in them."""
    rows = np.bincount(codes, minlength=1)
    levels = np.argsort(-rows, kind="stable")[:MAX_ORDERED_LEVELS]
    levels = levels[rows[levels] > 0]
    orderings = 1 if len(levels) < 3 else min(len(sample.classes) - 1, MAX_ORDERINGS)
    binnings = []
    for k in np.argsort(sample.counts, kind="stable")[:orderings]:
        prior = RATE_PRIOR_ROWS * sample.counts[k] / len(sample)
        rate = (np.bincount(codes, labels == k, len(rows)) + prior) / (rows + RATE_PRIOR_ROWS)
        ordered = levels[np.argsort(-rate[levels], kind="stable")]
        binnings.append(Binning(column, np.empty(0), ordered.astype(np.int32)))
    return binnings
