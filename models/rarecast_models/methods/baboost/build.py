"""The `baboost` method."""

from collections.abc import Iterator

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.catalogue.baboost import BABoostParameters
from rarecast_models.errors import Notice
from rarecast_models.learners.fit import Fit, Run
from rarecast_models.methods.baboost.estimator import BABoost, fit_baboost
from rarecast_models.sample import Sample

MAX_ROUNDS_SHOWN = 50


def build(sample: Sample, parameters: BABoostParameters, run: Run) -> Fit:
    fitted = fit_baboost(sample, parameters, run.seed, run.progress)
    rounds = parameters.n_estimators
    shown = np.linspace(0, rounds - 1, min(rounds, MAX_ROUNDS_SHOWN)).round().astype(int)

    def by_class(table: Floats) -> dict[str, list[float | None]]:
        return {
            name: [None if np.isnan(value) else round(value, 6) for value in column]
            for name, column in zip(sample.classes, table[shown].T.tolist(), strict=True)
        }

    details = {
        "factor": fitted.factor,
        "factor_class": sample.classes[sample.counts.argmax()],
        "factor_folds": fitted.folds,
        "rounds": (shown + 1).tolist(),
        "tree_error_by_predicted_class": by_class(fitted.errors),
        "coefficient_by_predicted_class": by_class(fitted.coefficients),
        "training_error_by_class": by_class(fitted.training_errors),
    }
    # Each fold chooses its own factor. Left in the scores, it would put each on another scale, and
    # one calibration would fit none of them.
    votes, weights = fitted.scorer.scorer, fitted.scorer.class_weights
    return Fit(votes, details, list(_warnings(sample, parameters, fitted)), weights)


def _warnings(sample: Sample, parameters: BABoostParameters, fitted: BABoost) -> Iterator[Notice]:
    if parameters.factor is not None:
        return
    rarest = sample.counts.argmin()
    if not fitted.folds:
        yield Notice("not_tuned", "Too few rows to cross-validate the factor, so it is 1.")
    elif sample.counts[rarest] < fitted.folds:
        yield Notice(
            "fewer_folds",
            f"Class {sample.classes[rarest]!r} has {sample.counts[rarest]} rows, too few to be "
            f"tested in each of the {fitted.folds} folds that chose the factor.",
        )
