"""95% intervals, by a bootstrap over rows or whole groups."""

from dataclasses import dataclass
from math import exp, factorial

import numpy as np
from pydantic import BaseModel

from rarecast_models.arrays import Floats
from rarecast_models.evaluation.metrics import Figures, Scored, figures, resampled_figures
from rarecast_models.evaluation.wilson import Z, wilson

Interval = tuple[float, float]

FEWEST_RESAMPLES = 100
# Resamples are taken together, as many as make this many weights: 64 MB.
_WEIGHTS_AT_ONCE = 8_000_000

# A random byte looked up here is a Poisson(1) count, many times quicker than drawing one.
_POISSON = np.searchsorted(
    np.cumsum([exp(-1) / factorial(k) for k in range(8)]), (np.arange(256) + 0.5) / 256
).astype(np.float64)


class Intervals(BaseModel):
    per_class: dict[str, dict[str, Interval | None]]
    overall: dict[str, Interval | None]


@dataclass(frozen=True)
class Replicates:
    """Each metric on each resample. Two models' replicates on the same rows are paired."""

    per_class: Figures
    overall: Figures


def bootstrap(scored: Scored, most: int = 400) -> Replicates:
    rows = len(scored.labels)
    groups = None if scored.groups is None else np.unique(scored.groups, return_inverse=True)[1]
    units = rows if groups is None else int(groups.max()) + 1
    count = int(np.clip(1e8 / scored.probabilities.size, FEWEST_RESAMPLES, most))
    rng, step, parts = np.random.default_rng(0), max(_WEIGHTS_AT_ONCE // rows, 1), []
    for done in range(0, count, step):
        shape = units, min(step, count - done)
        if scored.weights is None:
            weights = _POISSON[rng.integers(256, size=shape, dtype=np.uint8)]
        else:
            weights = rng.poisson(scored.weights[:, None], shape).astype(np.float64)
        of_rows = weights if groups is None else weights[groups]
        parts.append(resampled_figures(scored, scored.reweighted(of_rows)))
    per_class, overall = (
        {metric: np.hstack([part[kind][metric] for part in parts]).T for metric in parts[0][kind]}
        for kind in (0, 1)
    )
    return Replicates(per_class, overall)


def percentile_interval(replicates: Floats) -> Interval | None:
    known = replicates[np.isfinite(replicates)]
    if len(known) == 0:
        return None
    low, high = np.quantile(known, [0.025, 0.975])
    return float(low), float(high)


def intervals(scored: Scored, replicates: Replicates) -> Intervals:
    """Resampling five cases, all caught, always catches all. So Wilson's interval is a floor."""
    per_class, overall = figures(scored)
    confusion = scored.confusion(scored.tested)
    found = Intervals(
        per_class={
            name: {
                metric: _hull(
                    values[k],
                    percentile_interval(replicates.per_class[metric][:, k]),
                    _counting_interval(metric, values[k], confusion, k),
                )
                for metric, values in per_class.items()
            }
            for k, name in enumerate(scored.classes.names)
        },
        overall={
            metric: _hull(float(value), percentile_interval(replicates.overall[metric]))
            for metric, value in overall.items()
        },
    )
    if len(scored.classes.rare) == 1:
        # The mean over the rare classes is then that class's own figure.
        own = found.per_class[scored.classes.names[scored.classes.positive]]
        found.overall |= {"average_precision": own["average_precision"], "rare_f1": own["f1"]}
    return found


def _counting_interval(metric: str, value: float, confusion: Floats, k: int) -> Interval | None:
    if not np.isfinite(value):
        return None
    hits, support, alerts = confusion[k, k], confusion[k].sum(), confusion[:, k].sum()
    others, passed = confusion.sum() - support, confusion.sum() - alerts
    if metric == "f1":
        # F1 is 2J / (1 + J), where J is the share of hits among cases and alerts.
        low, high = wilson(value / (2 - value), support + alerts - hits)
        return 2 * low / (1 + low), 2 * high / (1 + high)
    if metric == "roc_auc":
        return wilson(value, min(support, others)) if value == 1 else None
    if metric == "positive_likelihood_ratio":
        return _ratio_interval((hits, support), (alerts - hits, others))
    if metric == "negative_likelihood_ratio":
        return _ratio_interval((support - hits, support), (others - alerts + hits, others))
    trials = {"precision": alerts, "ppv": alerts, "specificity": others, "npv": passed}
    return wilson(value, trials.get(metric, support))


def _ratio_interval(*shares: tuple[float, float]) -> Interval:
    """Katz's interval for the ratio of two shares, with half a row added so that 0 has one too."""
    (a, of_a), (b, of_b) = np.array(shares) + 0.5
    ratio, reach = a / of_a * of_b / b, np.exp(Z * np.sqrt(1 / a - 1 / of_a + 1 / b - 1 / of_b))
    return ratio / reach, ratio * reach


def _hull(value: float, *found: Interval | None) -> Interval | None:
    if not np.isfinite(value):
        return None
    ends = [value, *(end for interval in found if interval for end in interval)]
    return float(min(ends)), float(max(ends))
