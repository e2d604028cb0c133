"""Which values of a number are usual, judged on its own scale and despite faulty training rows."""

import numpy as np

from rarecast_models.arrays import Floats

# At most this share of the values at either end can be taken for mistakes.
_TAIL = 0.005
# Fewer rows than this say little about a column's sign or scale.
_ENOUGH_ROWS = 50


def usual_range(values: Floats) -> tuple[float, float, bool]:
    """Return the least and the greatest usual value, and whether 0 is usual besides."""
    ordered = np.sort(values[~np.isnan(values)])
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = _widened(_without_outliers(ordered), 0.25)
        positive = ordered[np.searchsorted(ordered, 0, side="right") :]
        tail = int(_TAIL * len(ordered))
        if len(positive) < _ENOUGH_ROWS or ordered[tail] < 0:
            return low, high, False
        bottom, middle, top = np.quantile(positive, [0.01, 0.5, 0.99])
        logs = _without_outliers(np.log(positive))
        # Amounts and concentrations vary by factors, and a wrong unit is a factor too.
        if top - middle > 4 * (middle - bottom) and top > 10 * bottom:
            low, high = np.exp(_widened(logs, 0.0, np.log(1.5)))
            return float(low), float(high), bool((ordered == 0).any())
        return max(low, float(np.exp(logs[0])) / 10), high, low <= 0


def _without_outliers(ordered: Floats) -> Floats:
    """Drop the extremes that lie further from the rest than the rest is wide."""
    tail = max(int(_TAIL * len(ordered)), int(len(ordered) >= _ENOUGH_ROWS))
    width = ordered[-1 - tail] - ordered[tail]
    breaks = np.flatnonzero(np.diff(ordered) > width) if width > 0 else np.empty(0, np.int64)
    start = breaks[breaks < tail].max(initial=-1) + 1
    return ordered[start : breaks[breaks >= tail].min(initial=len(ordered)) + 1]


def _widened(ordered: Floats, share: float, least: float = 0.0) -> tuple[float, float]:
    """The fewer the rows, the further new values may lie beyond them."""
    width = ordered[-1] - ordered[0] or abs(ordered[-1]) or 1.0
    margin = max(width * max(share, 2 / np.sqrt(len(ordered))), least)
    return float(ordered[0] - margin), float(ordered[-1] + margin)
