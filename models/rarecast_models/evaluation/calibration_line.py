"""Calibration slope and intercept: the logistic regression of the outcome on the log odds."""

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Floats
from rarecast_models.evaluation.intervals import Interval
from rarecast_models.evaluation.metrics import Scored
from rarecast_models.evaluation.wilson import Z

_NEAREST, _MOST_STEPS, _LONGEST_STEP = 1e-9, 50, 2.0


class CalibrationLine(BaseModel):
    """A figure is null where the rows cannot settle it, as when the classes do not overlap."""

    slope: float | None = Field(description="1 is ideal. Below it, probabilities are too extreme.")
    slope_interval: Interval | None
    intercept: float | None = Field(
        description="With the slope held at 1. 0 is ideal. Above it, probabilities are too low."
    )
    intercept_interval: Interval | None


def calibration_line(scored: Scored, k: int) -> CalibrationLine:
    chances = np.clip(scored.probabilities[:, k], _NEAREST, 1 - _NEAREST)
    odds, ones = np.log(chances / (1 - chances)), np.ones(len(chances))
    slope, slope_interval = _correction(scored, k, odds, np.array([ones, odds]), 1.0)
    intercept, intercept_interval = _correction(scored, k, odds, ones[None], 0.0)
    return CalibrationLine(
        slope=slope,
        slope_interval=slope_interval,
        intercept=intercept,
        intercept_interval=intercept_interval,
    )


def _correction(
    scored: Scored, k: int, odds: Floats, terms: Floats, ideal: float
) -> tuple[float | None, Interval | None]:
    """Fit what must be added to the log odds, by Newton's method. Return the last term's factor."""
    counts, is_case, point = scored.counts, scored.labels == k, np.zeros(len(terms))
    for _ in range(_MOST_STEPS):
        fitted = 0.5 + 0.5 * np.tanh((odds + point @ terms) / 2)
        pulls = terms * (counts * (is_case - fitted))
        curvature = (terms * (counts * fitted * (1 - fitted))) @ terms.T
        if np.linalg.det(curvature) <= 1e-9 * curvature.diagonal().prod():
            break
        inverse = np.linalg.inv(curvature)
        step = inverse @ pulls.sum(axis=1)
        if np.abs(step).max() < 1e-7:
            value, reach = ideal + point[-1], Z * _standard_error(inverse[-1] @ pulls, scored)
            return value, (value - reach, value + reach)
        point += step / max(1, np.abs(step).max() / _LONGEST_STEP)
    return None, None


def _standard_error(influences: Floats, scored: Scored) -> float:
    """The sandwich estimate, in which the rows of a group count together."""
    if scored.groups is None:
        return float(np.linalg.norm(influences))
    places = np.unique(scored.groups, return_inverse=True)[1]
    return float(np.linalg.norm(np.bincount(places, influences)))
