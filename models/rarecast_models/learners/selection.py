"""Choosing among many candidate features, for each fit on that fit's own rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.learners.boosting import Boosting
from rarecast_models.learners.cross_fit import Task
from rarecast_models.learners.fit import Prepared, drawn_by_class
from rarecast_models.sample import Sample

COMMON_ROWS, RARE_ROWS = 40_000, 8000
# Candidates meet in heats of this size, and the winners meet again.
HEAT = 400
ROUNDS = 80
# A candidate is kept only with this share of all that the trees gained.
LEAST_GAIN = 3e-4
_SETTINGS = {"num_leaves": 16, "learning_rate": 0.15, "max_bin": 63, "feature_fraction": 0.5}

# Takes candidates and rows of the plan's sample, and gives a matrix.
Values = Callable[[Ints, Ints], Floats]


def select(task: Task, count: int, values: Values, most: int) -> list[Ints]:
    """Return each fit's candidates. They must add to what the sample's own columns tell."""
    share = min(max(HEAT / count, 0.25), 1)
    sizes = int(COMMON_ROWS * share), int(RARE_ROWS * share)
    rows = drawn_by_class(task.plan.sample, *sizes, task.run.seed)
    entered = [np.arange(count)] * task.fits
    while True:
        everyone = np.unique(np.concatenate(entered))
        is_final = max(map(len, entered)) <= HEAT
        heats = np.array_split(everyone, 1 if is_final else -(-len(everyone) // HEAT))
        won = [_heat(task, rows, heat, values(heat, rows), entered, most) for heat in heats]
        entered = [np.concatenate(own) for own in zip(*won, strict=True)]
        if is_final:
            return entered


def _heat(
    task: Task, rows: Ints, heat: Ints, matrix: Floats, entered: Sequence[Ints], most: int
) -> list[Ints]:
    # All rare classes count as one, so the cost does not grow with their number.
    drawn = task.plan.sample.take(rows).against(int(task.plan.sample.counts.argmax()))

    def winners(number: int) -> Ints:
        own = np.flatnonzero(np.isin(heat, entered[number]))
        trains = np.flatnonzero(np.isin(rows, task.rows_of(number)))
        plain = drawn.part(trains, task.columns_of(number))
        gains = _gains(plain, matrix[np.ix_(trains, own)], task.run.seed)
        best = np.argsort(-gains, kind="stable")[:most]
        return np.sort(heat[own[best[: max(int((gains > LEAST_GAIN).sum()), 1)]]])

    return task.map(winners)


def _gains(sample: Sample, candidates: Floats, seed: int) -> Floats:
    if not sample.counts.all():
        return np.zeros(candidates.shape[1])
    kinds = np.append(sample.categorical, np.zeros(candidates.shape[1], np.bool_))
    both = replace(sample, matrix=np.hstack([sample.matrix, candidates]), categorical=kinds)
    learner = Boosting(Prepared(both), None, _SETTINGS, seed)
    learner.boost(ROUNDS)
    gains = learner.booster.feature_importance("gain")
    return np.asarray(gains[sample.matrix.shape[1] :] / (gains.sum() + 1e-300))
