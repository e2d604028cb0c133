"""Fitting the members within the time budget, and blending them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.catalogue.auto import AutoParameters
from rarecast_models.errors import Notice
from rarecast_models.footprint import array_bytes
from rarecast_models.learners.construction.fitting import FittedConstruction, fit_construction
from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.fit import Fit, thinned
from rarecast_models.learners.hard_rows import with_hard_rows
from rarecast_models.methods.auto.members import Member, members_for
from rarecast_models.methods.auto.weights import blend_weights
from rarecast_models.scoring.blend import Pool
from rarecast_models.scoring.constructed import Constructed
from rarecast_models.scoring.scorer import Scorer

# Kept back from the budget for scoring, calibrating and reporting: a share, and seconds per score.
RESERVED_SHARE, RESERVED_PER_SCORE = 0.3, 1e-5
# How many times as many formulas the thorough effort tries.
THOROUGH_SEARCH = 5


@dataclass(frozen=True)
class FittedMember:
    """`construction` is that of the served fit, if the member uses one."""

    name: str
    fits: CrossFit
    construction: FittedConstruction | None


def cross_fit(task: Task, parameters: AutoParameters) -> CrossFit:
    members = members_for(task.plan.sample, parameters.effort)
    return blend(task, *fit_members(task, members, parameters))


def fit_members(
    task: Task, members: list[Member], parameters: AutoParameters
) -> tuple[list[FittedMember], list[Notice]]:
    sample, budget, deadline = task.plan.sample, parameters.time_budget, np.inf
    if budget is not None:
        reserved = RESERVED_SHARE * budget + RESERVED_PER_SCORE * len(sample) * len(sample.classes)
        deadline = task.started + budget - reserved
    task, fitted = with_hard_rows(task), list[FittedMember]()
    first_took, cut_short, constructions = 0.0, False, None
    for number, member in enumerate(members):
        began = monotonic()
        if fitted and deadline - began < member.needs * first_took:
            cut_short = True
            continue
        own = task.part(number / len(members), (number + 1) / len(members))
        if member.is_constructed:
            constructions = constructions or _construct(task, parameters)
            own = replace(own, constructions=constructions)
        fits = member.cross_fit(replace(own, deadline=deadline), task.run.seed + number)
        served = own.constructions[-1] if own.constructions else None
        fitted.append(FittedMember(member.name, fits, served))
        first_took = first_took or monotonic() - began
        cut_short |= fits.ran_out_of_time
    message = f"To keep the time budget of {budget} seconds, members were cut short or left out."
    return fitted, [Notice("time_budget_reached", message)] if cut_short else []


def _construct(task: Task, parameters: AutoParameters) -> list[FittedConstruction]:
    search = THOROUGH_SEARCH if parameters.effort == "thorough" else 1
    return task.map(
        lambda n: fit_construction(task.thinned_rows(n, task.run.seed), task.run_of(n), search)
    )


def blend(task: Task, members: list[FittedMember], warnings: Sequence[Notice] = ()) -> CrossFit:
    (*by_fold, served), losses = _weigh(task, members)
    details = {
        member.name: {"weight": float(weight), "log_loss": float(loss)} | member.fits.fit.details
        for member, weight, loss in zip(members, served, losses, strict=True)
    }
    scorer, names = _pool([member.fits.fit.scorer for member in members], served), []
    # Members of the plain columns pass over the others, so the features are made only once.
    if made := next(filter(None, (members[n].construction for n in np.flatnonzero(served))), None):
        scorer, names = Constructed(made.construction, scorer), made.names
    return CrossFit(
        [_pool([m.fits.fold_scorers[f] for m in members], w) for f, w in enumerate(by_fold)],
        Fit(scorer, {"members": details, "constructed": names}, list(warnings)),
    )


def _weigh(task: Task, members: list[FittedMember]) -> tuple[list[Floats], Floats]:
    """Return each fit's weights, and each member's held-out log loss."""
    plan, splits, counts = task.plan, [], []
    for train, test in plan.splits:
        kept, weights = thinned(plan.sample.labels[test], task.run.seed)
        splits.append((train, test[kept]))
        counts.append(np.ones(len(kept)) if weights is None else weights)
    plan, count = replace(plan, splits=splits), np.concatenate(counts)
    scores = np.array(
        [replace(task, plan=plan).held_out_scores(m.fits.fold_scorers) for m in members]
    )
    labels, fold = plan.sample.labels[plan.test_rows], plan.test_folds
    sizes = np.array([array_bytes(member.fits.fit.scorer) for member in members], dtype=float)

    def weigh(number: int) -> Floats:
        rows = np.isin(fold, plan.folds.tuning_folds(number))
        return blend_weights(scores.compress(rows, axis=1), labels[rows], count[rows], sizes)

    losses = -np.log(scores[:, np.arange(len(labels)), labels] + 1e-9)
    return task.map(weigh), np.average(losses, axis=1, weights=count)


def _pool(scorers: list[Scorer], weights: Floats) -> Scorer:
    kept = np.flatnonzero(weights)
    return Pool([scorers[member] for member in kept], weights[kept].tolist())
