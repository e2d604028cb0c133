"""The ways of weighting or resampling one fit's training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.catalogue import standard
from rarecast_models.errors import Notice
from rarecast_models.learners import resampling
from rarecast_models.learners.fit import Prepared, Run
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import fit_embedding

# One stray label must not shrink every other class to one row.
MIN_KEPT_ROWS = 10


def as_they_are(sample: Sample, parameters: standard.EstimatorParameters, run: Run) -> Prepared:
    return Prepared(sample)


def class_weight(sample: Sample, parameters: standard.EstimatorParameters, run: Run) -> Prepared:
    weights = len(sample) / (len(sample.classes) * sample.counts)
    details = {"class_weights": dict(zip(sample.classes, weights.tolist(), strict=True))}
    return Prepared(sample, weights[sample.labels], details)


def random_over(sample: Sample, parameters: standard.OverParameters, run: Run) -> Prepared:
    counts, warnings = _grown_counts(sample, parameters.ratio)
    return _resampled(sample, resampling.random_over(sample, counts, run.seed), warnings)


def random_under(sample: Sample, parameters: standard.UnderParameters, run: Run) -> Prepared:
    counts = shrunk_counts(sample, parameters.ratio)
    return _resampled(sample, resampling.random_under(sample, counts, run.seed), [])


def smote(sample: Sample, parameters: standard.SmoteParameters, run: Run) -> Prepared:
    return _interpolated(sample, parameters, run, resampling.smote)


def adasyn(sample: Sample, parameters: standard.SmoteParameters, run: Run) -> Prepared:
    return _interpolated(sample, parameters, run, resampling.adasyn)


def borderline_smote(
    sample: Sample, parameters: standard.BorderlineParameters, run: Run
) -> Prepared:
    return _interpolated(
        sample, parameters, run, resampling.borderline_smote, parameters.m_neighbors
    )


def smote_tomek(sample: Sample, parameters: standard.SmoteParameters, run: Run) -> Prepared:
    grown = smote(sample, parameters, run)
    cleaned = resampling.drop_tomek_links(grown.sample, fit_embedding(sample), run.progress)
    return _resampled(sample, cleaned, grown.warnings)


def smote_enn(sample: Sample, parameters: standard.EnnParameters, run: Run) -> Prepared:
    grown, embedding = smote(sample, parameters, run), fit_embedding(sample)
    cleaned = resampling.edit_by_neighbours(
        grown.sample, embedding, parameters.enn_neighbors, run.progress
    )
    return _resampled(sample, cleaned, grown.warnings)


def shrunk_counts(sample: Sample, ratio: float) -> Ints:
    return np.minimum(sample.counts, max(round(sample.counts.min() / ratio), MIN_KEPT_ROWS))


def _grown_counts(sample: Sample, ratio: float) -> tuple[Ints, list[Notice]]:
    wanted = np.maximum(round(ratio * sample.counts.max()), sample.counts)
    counts = resampling.within_memory(sample, wanted)
    message = (
        f"The ratio asks for {wanted.sum():,} rows; to bound memory there are {counts.sum():,}."
    )
    return counts, [Notice("sampling_capped", message)] if counts.sum() < wanted.sum() else []


def _interpolated(
    sample: Sample,
    parameters: standard.SmoteParameters,
    run: Run,
    sampler: Callable[..., Sample],
    *more: Any,
) -> Prepared:
    counts, warnings = _grown_counts(sample, parameters.ratio)
    grown = sampler(sample, counts, parameters.k_neighbors, run.seed, *more)
    for k in np.flatnonzero(counts > sample.counts):
        name, rows = sample.classes[k], sample.counts[k]
        if grown.counts[k] == rows:
            message = f"No rows were added to class {name!r}: none of its rows is on a border."
            warnings.append(Notice("nothing_resampled", message))
        elif rows <= parameters.k_neighbors:
            message = (
                f"Class {name!r} has {rows} rows, so new rows were made with {rows - 1} "
                f"neighbours instead of {parameters.k_neighbors}."
            )
            warnings.append(Notice("fewer_neighbours", message))
    if (counts == sample.counts).all():
        message = f"No rows were added: every class already reaches the ratio {parameters.ratio:g}."
        warnings.append(Notice("nothing_resampled", message))
    return _resampled(sample, grown, warnings)


def _resampled(before: Sample, after: Sample, warnings: list[Notice]) -> Prepared:
    details = {"counts_before": before.counts_by_class(), "counts_after": after.counts_by_class()}
    return Prepared(after, None, details, warnings)
