"""A table and a request go in; a model and its report come out."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from time import monotonic

import numpy as np
from threadpoolctl import threadpool_limits

from rarecast_models.arrays import Floats
from rarecast_models.catalogue.listing import DEFAULT_METHOD
from rarecast_models.errors import Notice
from rarecast_models.evaluation.calibration import fit_calibration
from rarecast_models.evaluation.decisions import Classes
from rarecast_models.evaluation.drift import fit_reference
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.importance import loss_increases
from rarecast_models.evaluation.plan import Plan
from rarecast_models.features.training_data import TrainingData, training_data
from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.fit import Run
from rarecast_models.methods.builders import BUILDERS
from rarecast_models.model import Model
from rarecast_models.profiling.table import Table
from rarecast_models.report import Importance, ModelReport, Provenance, Validation
from rarecast_models.request import TrainOptions, choose, prepare

# Takes the share of the work that is done, and the name of the stage.
StageProgress = Callable[[float, str], None]

LIBRARIES = ("rarecast", "numpy", "numba", "scikit-learn", "imbalanced-learn", "lightgbm")


@dataclass(frozen=True)
class Trained:
    model: Model
    report: ModelReport
    held_out: HeldOut


def train(
    table: Table,
    method: str = DEFAULT_METHOD,
    options: TrainOptions | None = None,
    progress: StageProgress = lambda share, stage: None,
    threads: int | None = None,
    data_sha256: str | None = None,
    started: float | None = None,
) -> Trained:
    """Validate `method` on the table and fit it on all rows. `threads` never changes the result.

    `started` is the reading of `time.monotonic` from which a time budget counts.
    """
    began, options = monotonic(), options or TrainOptions()
    choice = choose(method, options.parameters, options.goal)
    data = training_data(table)
    plan, classes = prepare(data, options)
    features, schema = data.features, data.features.schema
    run = Run(
        options.seed,
        features.names,
        features.category_names,
        lambda share: progress(0.9 * share, "fitting"),
    )
    task = Task(plan, run, threads or os.cpu_count() or 1, started or began)
    run.progress(0.0)
    # The fits run side by side, each on one thread.
    with threadpool_limits(1):
        fitted = BUILDERS[choice.method](task, choice.parameters)
        fit_seconds = monotonic() - began
        progress(0.9, "calibrating")
        held_out = _hold_out(task, fitted, data, classes)
        progress(0.95, "reporting")
        rule, found = held_out.report(choice.goal)
        importance = _importance(task, fitted, held_out, data)
    calibration = held_out.calibrations[-1]
    reference = fit_reference(plan.sample, calibration.apply(held_out.scores), classes)
    model = Model(features, classes, fitted.fit.scorer, calibration, rule, reference)
    first_rows = table.rows(np.arange(min(table.profile.rows, 1000)))
    warnings = [
        *_table_warnings(table, plan),
        *plan.warnings,
        *fitted.fit.warnings,
        *found.warnings,
    ]
    report = ModelReport(
        **dict(found) | {"warnings": warnings},
        method=choice.method,
        parameters=choice.parameters.in_use(),
        target=schema.target,
        classes=list(classes.names),
        positive_class=classes.names[classes.positive],
        features=schema.describe(),
        id_column=schema.id_column,
        example=schema.example(),
        details=fitted.fit.details,
        holds_training_rows=fitted.fit.scorer.holds_rows,
        validation=_validation(task, options),
        importance=importance,
        provenance=Provenance(
            data_sha256=data_sha256,
            seed=options.seed,
            libraries={name: version(name) for name in LIBRARIES},
            fit_seconds=round(fit_seconds, 3),
            microseconds_per_row=round(1e6 * model.seconds_per_row(first_rows), 2),
        ),
    )
    return Trained(model, report, held_out)


def _table_warnings(table: Table, plan: Plan) -> list[Notice]:
    """The reader promises to keep duplicates together, which the plan may have had to give up."""
    apart = any(notice.code == "few_distinct_rows" for notice in plan.warnings)
    return [n for n in table.profile.warnings if not (apart and n.code == "duplicate_rows")]


def _hold_out(task: Task, fitted: CrossFit, data: TrainingData, classes: Classes) -> HeldOut:
    plan, scores = task.plan, task.held_out_scores(fitted.fold_scorers)
    rows, fold = plan.test_rows, plan.test_folds
    labels = plan.sample.labels[rows]
    # A fit that never saw a class says nothing of how the served one, which did, scores it.
    fair = np.concatenate(
        [np.isin(labels[fold == n], task.known_classes(n)) for n in range(task.fits - 1)]
    )
    tuning = [fair & np.isin(fold, plan.folds.tuning_folds(n)) for n in range(task.fits)]
    return HeldOut(
        classes=classes,
        folds=plan.folds,
        fold=fold,
        labels=labels,
        scores=scores,
        calibrations=task.map(lambda n: fit_calibration(scores[tuning[n]], labels[tuning[n]])),
        groups=None if plan.sample.groups is None else plan.sample.groups[rows],
        amounts=None if data.amounts is None else data.amounts[rows],
        subgroups=data.subgroups and (data.subgroups[0][rows], data.subgroups[1]),
        native_weights=fitted.native_weights,
    )


def _importance(
    task: Task, fitted: CrossFit, held_out: HeldOut, data: TrainingData
) -> list[Importance]:
    folds = task.plan.folds.reported

    def in_fold(fold: int) -> Floats:
        test = task.plan.sample.take(task.plan.splits[fold][1])
        scorer, calibration = fitted.fold_scorers[fold], held_out.calibrations[fold]
        return loss_increases(
            lambda matrix: calibration.apply(scorer.predict(matrix)),
            test.matrix,
            test.labels,
            data.features.owners,
            1 / len(folds),
            np.random.default_rng([task.run.seed, fold]),
        )

    rises = np.sum(task.map(in_fold, folds), axis=0) / held_out.reported.sum()
    return [
        Importance(feature=data.features.schema.feature_names[f], importance=rises[f])
        for f in np.argsort(-rises, kind="stable")
    ]


def _validation(task: Task, options: TrainOptions) -> Validation:
    grouped = options.group_column is not None
    return Validation(
        scheme="time" if options.time_column else "grouped" if grouped else "stratified",
        folds=task.plan.folds.count,
        training_rows=len(task.plan.sample),
        class_counts=task.plan.sample.counts_by_class(),
    )
