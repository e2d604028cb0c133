"""The `ksid` method."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rarecast_models.catalogue.ksid import KSIDParameters
from rarecast_models.errors import Notice
from rarecast_models.learners.fit import Fit, Run
from rarecast_models.methods.ksid.estimator import KSID, Stage, balanced_counts, fit_ksid
from rarecast_models.sample import Sample


def build(sample: Sample, parameters: KSIDParameters, run: Run) -> Fit:
    fitted = fit_ksid(sample, parameters, run.seed, run.progress)
    common = sample.classes[fitted.scorer.common]
    others = [name for name in sample.classes if name != common]
    sides = (common, others[0] if len(others) == 1 else f"not {common}")
    passed = fitted.second.counts
    details = {
        "pass_rate": float(passed.sum() / len(sample)),
        "pass_rate_by_class": dict(
            zip(sample.classes, (passed / sample.counts).tolist(), strict=True)
        ),
        "C": fitted.c,
        "n_neighbors": fitted.k,
        "gate": _describe(fitted.gate, sides, "log_loss_by_C"),
        "knn": _describe(fitted.second, sample.classes, "f1_by_n_neighbors"),
    }
    warnings = [
        *_smote_warnings("the gate", fitted.gate, sides, parameters),
        *_smote_warnings("kNN", fitted.second, sample.classes, parameters),
        *_stage_warnings(sample, parameters, fitted),
    ]
    return Fit(fitted.scorer, details, warnings)


def _describe(stage: Stage, names: Sequence[str], tried: str) -> dict[str, Any]:
    return {
        "counts_before": dict(zip(names, stage.counts.tolist(), strict=True)),
        "counts_after": dict(zip(names, stage.grown_counts.tolist(), strict=True)),
        tried: {f"{setting:g}": score for setting, score in stage.tried.items()},
    }


def _smote_warnings(
    name: str, stage: Stage, classes: Sequence[str], parameters: KSIDParameters
) -> Iterator[Notice]:
    few = (stage.grown_counts > stage.counts) & (stage.counts <= parameters.k_neighbors)
    for k in np.flatnonzero(few).tolist():
        yield Notice(
            "fewer_neighbours",
            f"Class {classes[k]!r} has {stage.counts[k]} rows for {name}, so new rows were made "
            f"with {stage.counts[k] - 1} neighbours instead of {parameters.k_neighbors}.",
        )
    wanted, made = balanced_counts(stage.counts, parameters.multiplier), stage.grown_counts
    if made.sum() < wanted.sum():
        yield Notice(
            "sampling_capped",
            f"To bound memory, {name} got {made.sum():,} rows instead of {wanted.sum():,}.",
        )


def _stage_warnings(sample: Sample, parameters: KSIDParameters, fitted: KSID) -> Iterator[Notice]:
    if parameters.C is None and not fitted.gate.tried:
        yield Notice("not_tuned", f"Too few rows to cross-validate C, so it is {fitted.c:g}.")
    if fitted.k is None:
        yield Notice(
            "gate_only",
            "The gate passed training rows of fewer than two classes, so it answers without kNN.",
        )
    elif parameters.n_neighbors is None and not fitted.second.tried:
        yield Notice("not_tuned", f"Too few rows passed to cross-validate k, so it is {fitted.k}.")
    elif fitted.k < (parameters.n_neighbors or 0):
        yield Notice(
            "fewer_neighbours", f"Only {fitted.k} rows can vote, not {parameters.n_neighbors}."
        )
    for k in np.flatnonzero(fitted.second.counts == 0):
        if k != fitted.scorer.common and fitted.second.counts.any():
            yield Notice(
                "class_stopped",
                f"The gate stopped every training row of class {sample.classes[k]!r}, "
                "so that class is never predicted.",
            )
