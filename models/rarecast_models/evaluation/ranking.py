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

    def areas(self, weights: Floats) -> tuple[float, float]:
        """Return average precision and the area under the ROC curve; NaN where undefined."""
        return _areas(self.order, self.is_case, self._ends, weights)


@kernel
def _areas(order: Ints, is_case: Bools, ends: Ints, weights: Floats) -> tuple[float, float]:
    caught = false = precision_sum = pairs = 0.0
    row = 0
    for end in ends:
        new_caught = new_false = 0.0
        while row < end:
            weight = weights[order[row]]
            new_caught += weight * is_case[row]
            new_false += weight * (not is_case[row])
            row += 1
        pairs += new_false * (caught + new_caught / 2)
        caught, false = caught + new_caught, false + new_false
        if new_caught > 0:
            precision_sum += new_caught * caught / (caught + false)
    if caught == 0 or false == 0:
        return np.nan, np.nan
    return precision_sum / caught, pairs / (caught * false)
