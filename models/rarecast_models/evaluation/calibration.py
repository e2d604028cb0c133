"""Turning a method's scores into probabilities that match how often each class occurs."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.scoring.links import softmax

# A positive slope keeps the order of the scores, even where they carry no information.
MIN_SLOPE = 0.02
# Precisions of the Gaussian priors, which matter only when a class has a handful of rows:
# slopes near 1, slopes near one another, offsets near 0.
_SLOPE_PRIOR, _AGREEMENT_PRIOR, _OFFSET_PRIOR = 0.5, 4.0, 0.02


@dataclass(frozen=True, eq=False)
class Calibration:
    """`softmax(slope * log(score + floor) + offset)`. For two classes it is beta calibration."""

    slope: Floats
    offset: Floats
    floor: float

    def apply(self, scores: Floats) -> Floats:
        return _calibrate(scores, self.slope, self.offset, self.floor)


@kernel
def _calibrate(scores: Floats, slope: Floats, offset: Floats, floor: float) -> Floats:
    logits = np.empty_like(scores)
    for row in range(len(scores)):
        for k in range(len(slope)):
            logits[row, k] = slope[k] * np.log(scores[row, k] + floor) + offset[k]
    return softmax(logits)


def fit_calibration(scores: Floats, labels: Ints) -> Calibration:
    """Minimise the log loss of held-out `scores`, by Newton's method."""
    n_classes = scores.shape[1]
    floor = _floor(scores)
    loss = _Loss(np.log(scores + floor), labels)
    is_slope = np.arange(2 * n_classes) < n_classes
    point = loss.prior_mean
    value, probabilities = loss.at(point)
    for _ in range(100):
        gradient, hessian = loss.derivatives(point, probabilities)
        free = ~(is_slope & (point <= MIN_SLOPE) & (gradient > 0))
        step = np.zeros(len(point))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if step @ gradient < 1e-4:
            break
        for length in 0.5 ** np.arange(30):
            trial = np.maximum(point - length * step, np.where(is_slope, MIN_SLOPE, -np.inf))
            trial_value, trial_probabilities = loss.at(trial)
            if trial_value < value:
                point, value, probabilities = trial, trial_value, trial_probabilities
                break
        else:
            break
    return Calibration(point[is_slope], point[~is_slope], floor)


def _floor(scores: Floats) -> float:
    """Votes can be exactly 0, which has no logarithm: count that as half the smallest vote."""
    smallest = scores.min(where=scores > 0, initial=1.0)
    return float(np.clip(smallest / 2, 1e-12, 0.05)) if (scores == 0).any() else 1e-12


class _Loss:
    """The penalised log loss as a function of the slopes followed by the offsets."""

    def __init__(self, logs: Floats, labels: Ints) -> None:
        n_classes = logs.shape[1]
        self.logs, self.truth = logs, (np.arange(len(labels)), labels)
        self.prior_mean = np.repeat([1.0, 0.0], n_classes)
        self.prior = np.diag(np.repeat([_SLOPE_PRIOR, _OFFSET_PRIOR], n_classes))
        self.prior[:n_classes, :n_classes] += _AGREEMENT_PRIOR * (np.eye(n_classes) - 1 / n_classes)

    def at(self, point: Floats) -> tuple[float, Floats]:
        slope, offset = np.split(point, 2)
        probabilities = softmax(self.logs * slope + offset)
        away = point - self.prior_mean
        fit = -np.log(probabilities[self.truth] + 1e-300).sum()
        return float(fit + away @ self.prior @ away / 2), probabilities

    def derivatives(self, point: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        residual = probabilities.copy()
        residual[self.truth] -= 1
        gradient = np.append(
            np.einsum("nk,nk->k", residual, self.logs), np.einsum("nk->k", residual)
        )
        weighted = probabilities * self.logs
        both = np.hstack([weighted, probabilities])
        squares = np.diag(np.einsum("nk,nk->k", weighted, self.logs))
        cross = np.diag(np.einsum("nk->k", weighted))
        mass = np.diag(np.einsum("nk->k", probabilities))
        hessian = np.block([[squares, cross], [cross, mass]]) - both.T @ both
        return gradient + self.prior @ (point - self.prior_mean), hessian + self.prior
