"""LightGBM, with defaults that hold up on rare classes."""

from typing import Any

import lightgbm
import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.evaluation.calibration import fit_calibration
from rarecast_models.learners.early_stopping import Losses
from rarecast_models.learners.fit import Fit, Prepared
from rarecast_models.learners.lightgbm_trees import lightgbm_forest
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import medians

ROUNDS_PER_STEP = 10
MAX_STEPS = 200
QUICK_ROUNDS = 30
# Enough rows to find bin edges and medians; more only slows the start.
ROWS_FOR_BINS = 50_000


def settings_for(sample: Sample, seed: int) -> dict[str, Any]:
    # A leaf of rare rows has a tiny second derivative, so the stock Newton step overshoots and
    # wrecks the ranking. The L2 penalty and the cap on the step prevent that.
    n_classes = len(sample.classes)
    leaf_rows = int(np.clip(min(len(sample) // 20, np.sort(sample.counts)[-2] // 2), 1, 20))
    return {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "lambda_l2": 1.0,
        "max_delta_step": 2.0,
        "min_data_in_leaf": leaf_rows,
        "min_data_in_bin": min(leaf_rows, 3),
        "min_data_per_group": 2 * leaf_rows,
        "cat_smooth": min(leaf_rows, 10),
        "feature_fraction_bynode": 0.5 if sample.matrix.shape[1] > 8 else 1.0,
        "bin_construct_sample_cnt": ROWS_FOR_BINS,
        # Without this, a table with no column to split on cannot be fitted at all.
        "feature_pre_filter": False,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }


def _quieten_this_thread() -> None:
    # LightGBM keeps its log level per thread, and sets it only when it reads parameters.
    lightgbm.Dataset(np.zeros((1, 1)), params={"verbosity": -1, "num_threads": 1}).construct()


def _calibrated_loss(scores: Floats, test: lightgbm.Dataset) -> tuple[str, float, bool]:
    labels = np.asarray(test.get_label(), dtype=np.int64)
    scores = np.column_stack([1 - scores, scores] if scores.ndim == 1 else [scores])
    right = fit_calibration(scores, labels).apply(scores)[np.arange(len(labels)), labels]
    return "calibrated", float(-np.log(right + 1e-15).mean()), False


class Boosting:
    """A `Learner`. `settings` are LightGBM's parameters, over ours."""

    def __init__(
        self,
        prepared: Prepared,
        test: Prepared | None,
        settings: dict[str, Any],
        seed: int,
        rebalanced: bool = False,
    ) -> None:
        sample = prepared.sample
        settings = settings_for(sample, seed) | settings
        rows = lightgbm.Dataset(
            sample.matrix,
            sample.labels,
            weight=prepared.weights,
            categorical_feature=np.flatnonzero(sample.categorical).tolist(),
            params=settings,
        )
        self.booster = lightgbm.Booster(settings, rows)
        self._judge = _calibrated_loss if rebalanced else None
        self._test_rows = test.row_weights.sum() if test else 0
        if test:
            tested = test.sample.matrix, test.sample.labels, test.weights
            self.booster.add_valid(rows.create_valid(*tested, params=rows.params), "test")
        self._typical = medians(sample.matrix[:: -(-len(sample) // ROWS_FOR_BINS)])
        self._n_classes = len(sample.classes)
        self._details, self._warnings = prepared.details, prepared.warnings

    def boost(self, rounds: int) -> None:
        _quieten_this_thread()
        for _ in range(rounds):
            self.booster.update()

    def step(self) -> Losses:
        self.boost(ROUNDS_PER_STEP)
        if not self._test_rows:
            return Losses.both(0.0)
        means = [result[2] for result in self.booster.eval_valid(self._judge)]
        return Losses(means[0] * self._test_rows, means[-1] * self._test_rows)

    def fit_at(self, steps: int) -> Fit:
        return self.fit_after(steps * ROUNDS_PER_STEP)

    def fit_after(self, rounds: int) -> Fit:
        scorer = lightgbm_forest(self.booster, self._n_classes, self._typical, rounds)
        kept = min(rounds, self.booster.current_iteration())
        return Fit(scorer, self._details | {"n_estimators": kept}, self._warnings)


def quick_boosting(sample: Sample, seed: int) -> Boosting:
    """A rough model, which only has to say which rows are hard."""
    settings = {"num_leaves": 12, "learning_rate": 0.2, "max_bin": 63, "lambda_l2": 5.0}
    learner = Boosting(Prepared(sample), None, settings, seed)
    learner.boost(QUICK_ROUNDS)
    return learner
