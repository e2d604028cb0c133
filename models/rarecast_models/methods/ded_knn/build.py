"""The `ded_knn` method."""

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.catalogue.ded_knn import DedKNNParameters
from rarecast_models.errors import Notice
from rarecast_models.learners.fit import Fit, Run
from rarecast_models.methods.ded_knn.estimator import DedKNN, fit_ded_knn
from rarecast_models.sample import Sample


def build(sample: Sample, parameters: DedKNNParameters, run: Run) -> Fit:
    fitted = fit_ded_knn(sample, parameters, run.seed, run.progress)
    weights = zip(run.column_names, fitted.column_weights.tolist(), strict=True)
    thresholds = fitted.thresholds
    details = {
        "n_neighbors": fitted.scorer.k,
        "rows_removed": sample.take(fitted.noise).counts_by_class(),
        "rows_kept": dict(
            zip(sample.classes, np.bincount(fitted.scorer.labels).tolist(), strict=True)
        ),
        "eps": _by_class(sample, fitted.radii) if parameters.denoise else None,
        "feature_weights": dict(sorted(weights, key=lambda pair: -pair[1])),
        "density_thresholds": None if thresholds is None else _by_class(sample, thresholds),
    }
    return Fit(fitted.scorer, details, _warnings(sample, parameters, fitted))


def _by_class(sample: Sample, values: Floats) -> dict[str, float | None]:
    pairs = zip(sample.classes, values.tolist(), strict=True)
    return {name: None if np.isnan(value) else value for name, value in pairs}


def _warnings(sample: Sample, parameters: DedKNNParameters, fitted: DedKNN) -> list[Notice]:
    warnings = []
    for k in np.flatnonzero(np.isnan(fitted.radii) & parameters.denoise):
        reason = (
            f"it has fewer rows than min_samples ({parameters.min_samples})"
            if sample.counts[k] < parameters.min_samples
            else f"with eps {parameters.eps} all of it is noise"
        )
        message = f"Class {sample.classes[k]!r} was not denoised: {reason}."
        warnings.append(Notice("class_not_denoised", message))
    rows = len(fitted.scorer.labels)
    if rows < parameters.n_neighbors:
        message = f"Only {rows} rows are left to vote, not {parameters.n_neighbors}."
        warnings.append(Notice("fewer_neighbours", message))
    if fitted.thresholds is not None and rows <= parameters.density_neighbors:
        message = (
            f"Densities were measured with {rows - 1} neighbours "
            f"instead of {parameters.density_neighbors}."
        )
        warnings.append(Notice("fewer_neighbours", message))
    return warnings
