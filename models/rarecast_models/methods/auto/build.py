"""Fitting the members within the time budget, and blending them."""

from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.catalogue.auto import AutoParameters
from rarecast_models.errors import Notice
from rarecast_models.footprint import array_bytes
from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.fit import Fit
from rarecast_models.methods.auto.members import members_for
from rarecast_models.methods.auto.weights import blend_weights
from rarecast_models.scoring.blend import Blend
from rarecast_models.scoring.scorer import Scorer

# Kept back from the budget for scoring, calibrating and reporting: a share, and seconds per score.
RESERVED_SHARE, RESERVED_PER_SCORE = 0.3, 1e-5


@dataclass(frozen=True)
class _Fitted:
    """`right` is the probability that each held-out row's true class was given."""

    name: str
    fits: CrossFit
    right: Floats


def cross_fit(task: Task, parameters: AutoParameters) -> CrossFit:
    members, warnings = _fit_members(task, parameters.time_budget)
    right = np.column_stack([member.right for member in members])
    sizes = np.array([array_bytes(member.fits.fit.scorer) for member in members], dtype=float)
    fold, folds = task.plan.test_folds, task.plan.folds
    *by_fold, served = task.map(
        lambda n: blend_weights(right[np.isin(fold, folds.tuning_folds(n))], sizes)
    )
    details = {
        member.name: {
            "weight": float(weight),
            "log_loss": float(-np.log(member.right + 1e-9).mean()),
        }
        | member.fits.fit.details
        for member, weight in zip(members, served, strict=True)
    }
    return CrossFit(
        [_blend([m.fits.fold_scorers[f] for m in members], w) for f, w in enumerate(by_fold)],
        Fit(_blend([m.fits.fit.scorer for m in members], served), {"members": details}, warnings),
    )


def _fit_members(task: Task, budget: float | None) -> tuple[list[_Fitted], list[Notice]]:
    sample, deadline = task.plan.sample, np.inf
    if budget is not None:
        reserved = RESERVED_SHARE * budget + RESERVED_PER_SCORE * len(sample) * len(sample.classes)
        deadline = task.started + budget - reserved
    members, truth = members_for(sample), sample.labels[task.plan.test_rows]
    fitted: list[_Fitted] = []
    first_took, cut_short = 0.0, False
    for number, member in enumerate(members):
        began = monotonic()
        if fitted and deadline - began < member.needs * first_took:
            cut_short = True
            continue
        own = replace(
            task.part(number / len(members), (number + 1) / len(members)), deadline=deadline
        )
        fits = member.cross_fit(own, task.run.seed + number)
        scores = task.held_out_scores(fits.fold_scorers)
        fitted.append(_Fitted(member.name, fits, scores[np.arange(len(truth)), truth]))
        first_took = first_took or monotonic() - began
        cut_short |= fits.ran_out_of_time
    message = f"To keep the time budget of {budget} seconds, members were cut short or left out."
    return fitted, [Notice("time_budget_reached", message)] if cut_short else []


def _blend(scorers: list[Scorer], weights: Floats) -> Scorer:
    kept = np.flatnonzero(weights)
    return Blend([scorers[member] for member in kept], weights[kept].tolist())
