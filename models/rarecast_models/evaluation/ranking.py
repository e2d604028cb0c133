"""Rows in order of one class's probability: the base of every curve and threshold."""

from functools import cached_property

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.kernels.compiling import kernel


class Ranking:
    """Flagging from `thresholds[i]` up gives `alerts[i]` alerts, `caught[i]` of them right.

    Thresholds are the distinct probabilities, highest first, so tied rows stay together. With
    `rows`, only those are ranked. Each counts once, or `weights` times.
    """

    def __init__(
        self,
        probabilities: Floats,
        is_case: Bools,
        rows: Ints | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.order = (
            np.argsort(-probabilities) if rows is None else rows[np.argsort(-probabilities[rows])]
        )
        self.sorted, self.is_case = probabilities[self.order], is_case[self.order]
        self.weights = np.ones(len(self.order)) if weights is None else weights[self.order]
        self._ends = np.flatnonzero(np.diff(self.sorted, append=-1.0)) + 1
        self.thresholds = self.sorted[self._ends - 1]
        self.cases = float(self.weights[self.is_case].sum())
        self.others = float(self.weights[~self.is_case].sum())

    @cached_property
    def alerts(self) -> Floats:
        return self.weights.cumsum()[self._ends - 1]

    @cached_property
    def caught(self) -> Floats:
        return (self.weights * self.is_case).cumsum()[self._ends - 1]

    def from_threshold(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Return the alerts and the cases caught at any thresholds."""
        steps = np.searchsorted(-self.thresholds, -thresholds, side="right")
        return np.append(0, self.alerts)[steps], np.append(0, self.caught)[steps]

    def areas(self, weights: Floats) -> Floats:
        """Return average precision and the area under the ROC curve; NaN where undefined.

        `weights` and the result have a column per resample.
        """
        return _areas(self.order, self.is_case, self._ends, weights)


@kernel
def _areas(order: Ints, is_case: Bools, ends: Ints, weights: Floats) -> Floats:
    # The resamples are the inner loop, which the processor does several at a time.
    resamples, row = weights.shape[1], 0
    caught, false = np.zeros(resamples), np.zeros(resamples)
    tied, areas = np.zeros((2, resamples)), np.zeros((2, resamples))
    for end in ends:
        cases = 0
        while row < end:
            side, at = 1 if is_case[row] else 0, order[row]
            for r in range(resamples):
                tied[side, r] += weights[at, r]
            cases, row = cases + side, row + 1
        for r in range(resamples):
            areas[1, r] += tied[0, r] * (caught[r] + tied[1, r] / 2)
            false[r] += tied[0, r]
            tied[0, r] = 0
        for r in range(resamples if cases else 0):
            if tied[1, r] > 0:
                caught[r] += tied[1, r]
                areas[0, r] += tied[1, r] * caught[r] / (caught[r] + false[r])
                tied[1, r] = 0
    for r in range(resamples):
        both = caught[r] > 0 and false[r] > 0
        areas[0, r] = areas[0, r] / caught[r] if both else np.nan
        areas[1, r] = areas[1, r] / (caught[r] * false[r]) if both else np.nan
    return areas
