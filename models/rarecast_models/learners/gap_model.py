"""Fitting the gap model: LightGBM on copies of the rows, with cells blanked at random."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.evaluation.plan import Folds
from rarecast_models.gaps import MATTERS, MOST_MISSED, Gaps, needs_gap_model
from rarecast_models.learners.boosting import Boosting
from rarecast_models.learners.cross_fit import Task
from rarecast_models.learners.early_stopping import fit_in_step
from rarecast_models.learners.fit import COMMON_ROWS, Prepared, Run
from rarecast_models.sample import Sample
from rarecast_models.scoring.blend import Blend

ENOUGH_CASES, COMMON_GAPS = 10, 0.05
# Small tables are copied until they have about this many rows, each copy with other gaps.
ROWS, MOST_COPIES = 20_000, 6
MAX_STEPS = 15
# Exact splits suit sharp limits, and random ones smooth effects. The model is the mean of both.
_SETTINGS = {"num_leaves": 12, "learning_rate": 0.2, "max_bin": 127}
_MEMBERS = (_SETTINGS, _SETTINGS | {"extra_trees": True, "learning_rate": 0.35})


def fit_gaps(task: Task, importance: Floats, owners: Ints) -> tuple[Gaps, Bools, Floats]:
    """Return the gap handling, which held-out rows need the gap model, and its scores for those.

    `importance` is by feature, and `owners` has the feature of each column.
    """
    plan, useful = task.plan, np.maximum(importance, 0) + 1e-12
    shares = (useful / useful.sum())[owners]
    weights = shares / np.bincount(owners)[owners] * ~_has_learnt_gaps(plan.sample)
    needed = needs_gap_model(plan.sample.matrix, weights)[plan.test_rows]
    scores = np.empty((0, len(plan.sample.classes)))
    if weights.sum() <= MOST_MISSED:
        return Gaps(weights, shares >= MATTERS, None), needed, scores
    if not needed.any():
        task = replace(task, plan=replace(plan, splits=plan.splits[-2:], folds=Folds(2, False)))
    odds = np.bincount(owners, weights).astype(np.float64)

    def start(settings: dict[str, Any], number: int, run: Run) -> Boosting:
        rng, test = np.random.default_rng(run.seed), task.test_rows(number, run.seed, COMMON_ROWS)
        rows = _blanked(task.thinned_rows(number, run.seed), odds, owners, rng)
        return Boosting(
            rows, test and _blanked(test, odds, owners, rng, ROWS // 4), settings, run.seed
        )

    members = [
        fit_in_step(task.part(n / 2, (n + 1) / 2), partial(start, settings), MAX_STEPS)
        for n, settings in enumerate(_MEMBERS)
    ]
    if needed.any():
        scores = np.mean([task.held_out_scores(m.fold_scorers)[needed] for m in members], axis=0)
    scorer = Blend([member.fit.scorer for member in members], [0.5, 0.5])
    return Gaps(weights, shares >= MATTERS, scorer), needed, scores


def _has_learnt_gaps(sample: Sample) -> Bools:
    """A method learns what a column's gaps mean if they are common, or cover enough rare cases.

    An unseen category is a gap too. The rows of one seen only once have shown what that means.
    """
    share, cases = np.isnan(sample.matrix).mean(axis=0), len(sample) - sample.counts.max()
    for column in np.flatnonzero(sample.categorical):
        codes = sample.matrix[:, column]
        share[column] += (np.bincount(codes[codes >= 0].astype(int)) == 1).sum() / len(sample)
    common = (share >= COMMON_GAPS) & (share * len(sample) >= ENOUGH_CASES)
    return np.asarray(common | (share * cases >= ENOUGH_CASES))


def _blanked(
    rows: Prepared, odds: Floats, owners: Ints, rng: np.random.Generator, wanted: int = ROWS
) -> Prepared:
    """Each row loses one feature, the more useful the likelier. Some lose many more, or all."""
    copies = int(np.clip(wanted // len(rows.sample), 1, MOST_COPIES))
    chosen = np.tile(np.arange(len(rows.sample)), copies)
    blank = rng.random((len(chosen), len(odds))) < 1.2 * rng.random((len(chosen), 1)) ** 12
    blank[np.arange(len(chosen)), rng.choice(len(odds), len(chosen), p=odds / odds.sum())] = True
    sample = rows.sample.take(chosen)
    sample.matrix[blank[:, owners]] = np.nan
    return Prepared(sample, rows.row_weights[chosen] / copies)
