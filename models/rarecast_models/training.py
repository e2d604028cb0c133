"""A table and a request go in; a model and its report come out."""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from time import monotonic

import numpy as np
from threadpoolctl import threadpool_limits

from rarecast_models.arrays import Bools, Floats
from rarecast_models.catalogue.listing import DEFAULT_METHOD
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import Notice
from rarecast_models.evaluation.calibration import fit_calibration
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.drift import fit_reference
from rarecast_models.evaluation.goal_report import decide
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.importance import loss_increases
from rarecast_models.evaluation.plan import Plan
from rarecast_models.evaluation.prevalence import class_weights
from rarecast_models.evaluation.scheme import Chosen
from rarecast_models.features.features import Features
from rarecast_models.features.training_data import TrainingData, training_data
from rarecast_models.gaps import Gaps
from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.fit import Run
from rarecast_models.learners.gap_model import fit_gaps
from rarecast_models.learners.history_features import once_settled, with_history
from rarecast_models.learners.word_features import with_words
from rarecast_models.methods.builders import BUILDERS
from rarecast_models.model import Model
from rarecast_models.profiling.cohort import describe_cohort
from rarecast_models.profiling.table import Table
from rarecast_models.progress import part_of
from rarecast_models.report import (
    Importance,
    ModelReport,
    Provenance,
    Trained,
    Validation,
    about,
)
from rarecast_models.request import TrainOptions, choose, prepare
from rarecast_models.scoring.scorer import Scorer

# Takes the share of the work that is done, and the name of the stage.
StageProgress = Callable[[float, str], None]

LIBRARIES = ("rarecast", "numpy", "numba", "scikit-learn", "imbalanced-learn", "lightgbm")
# The share of a time budget by which the gap model must be done.
GAP_MODEL_UNTIL = 0.85
HISTORY_SHARE = 0.2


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
    chosen, classes = prepare(data, options)
    plan, features = chosen.plan, data.features
    budget = getattr(choice.parameters, "time_budget", None) or np.inf

    def task(start: float, stop: float, stage: str) -> Task:
        progress(start, stage)
        own = part_of(lambda share: progress(share, stage), start, stop)
        run = Run(options.seed, features.names, features.category_names, own, features.dates)
        return Task(plan, run, threads or os.cpu_count() or 1, started or began)

    # The fits run side by side, each on one thread.
    with threadpool_limits(1):
        if data.texts.size:
            plan, features = with_words(task(0, 0, "reading"), table, features)
        first = HISTORY_SHARE if table.schema.history_columns else 0
        if first:
            plan, history = with_history(task(0, first, "history"), table, options.time_gap)
            features = replace(features, history=history)
        fitted = BUILDERS[choice.method](task(first, 0.8, "fitting"), choice.parameters)
        fit_seconds, later = monotonic() - began, task(0.8, 0.85, "calibrating")
        held_out = _hold_out(later, fitted, data, classes)
        importance = _importance(later, fitted, held_out, features)
        if plan.columns:
            importance = importance[np.unique(np.take(features.owners, plan.columns[-1]))]
            features, plan = features.only(plan.columns[-1]), plan.narrowed()
        later = task(0.85, 0.95, "calibrating")
        later = replace(later, deadline=later.started + GAP_MODEL_UNTIL * budget)
        gaps, gap_rows, scores = fit_gaps(later, importance, np.array(features.owners))
        held_out = _with_gap_rows(held_out, gaps, gap_rows, scores, plan)
        held_out = _with_served(held_out, fitted.fit.scorer, gaps, plan)
        progress(0.95, "reporting")
        # A method's own rule flags many rows even when it knows nothing.
        goal = choice.goal if options.goal or held_out.tunings[-1].with_signal else "f1"
        weights = class_weights(options.prevalence, classes, held_out.labels)
        held_out = held_out if weights is None else replace(held_out, class_weights=weights)
        rule, actions, found = decide(held_out, goal, options.actions)
    reference = fit_reference(plan.sample, classes).with_scores(held_out)
    if features.history:
        features, reference = once_settled(features, reference, plan.sample, data.times)
    scorer, calibration = fitted.fit.scorer, held_out.calibrations[-1]
    model = Model(features, classes, scorer, calibration, rule, reference, actions, gaps, weights)
    seconds = model.seconds_per_row(table.rows(np.arange(min(table.profile.rows, 1000))))
    warnings = [*_table_warnings(table, chosen), *fitted.fit.warnings, *found.warnings]
    report = ModelReport(
        **dict(found) | {"warnings": warnings} | about(model),
        importance=_ranked(importance, model.features.titles),
        method=choice.method,
        parameters=choice.parameters.in_use(),
        details=fitted.fit.details,
        validation=_validation(chosen, model.schema),
        cohort=describe_cohort(table),
        intended_use=options.intended_use,
        prevalence=options.prevalence,
        provenance=Provenance(
            data_sha256=data_sha256,
            seed=options.seed,
            libraries={name: version(name) for name in LIBRARIES},
            fit_seconds=round(fit_seconds, 3),
            microseconds_per_row=round(1e6 * seconds, 2),
        ),
    )
    return Trained(model, report, held_out)


def _ranked(importance: Floats, names: list[str]) -> list[Importance]:
    ranked = np.argsort(-importance, kind="stable")
    return [Importance(feature=names[f], importance=importance[f]) for f in ranked]


def _table_warnings(table: Table, chosen: Chosen) -> list[Notice]:
    """The reader promises to keep duplicates together, which the plan may have had to give up."""
    apart = any(notice.code == "few_distinct_rows" for notice in chosen.plan.warnings)
    kept = [n for n in table.profile.warnings if not (apart and n.code == "duplicate_rows")]
    return kept + chosen.plan.warnings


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
        subgroups=tuple(grouping.take(rows) for grouping in data.subgroups),
        native_weights=fitted.native_weights,
        training_hashes=np.sort(data.hashes),
    )


def _with_gap_rows(held_out: HeldOut, gaps: Gaps, rows: Bools, own: Floats, plan: Plan) -> HeldOut:
    of_method = np.empty_like(held_out.scores)
    for fold in np.unique(held_out.fold[rows]):
        some = rows & (held_out.fold == fold)
        of_method[some] = held_out.probabilities(some, fold)
    held_out.scores[rows] = gaps.mix(plan.sample.matrix[plan.test_rows[rows]], own, of_method[rows])
    return replace(held_out, gap_rows=rows)


def _with_served(held_out: HeldOut, scorer: Scorer, gaps: Gaps, plan: Plan) -> HeldOut:
    matrix = plan.sample.matrix[plan.test_rows[held_out.served_rows]]
    served = held_out.calibrations[-1].apply(scores := scorer.predict(matrix))
    if gaps.any_notable(matrix):
        gaps.rescore(matrix, scores, served)
    return replace(held_out, served=served)


def _importance(task: Task, fitted: CrossFit, held_out: HeldOut, features: Features) -> Floats:
    folds = task.plan.folds.reported

    def in_fold(fold: int) -> Floats:
        sample, rows = task.plan.sample, task.plan.splits[fold][1]
        scorer, calibration = fitted.fold_scorers[fold], held_out.calibrations[fold]
        return loss_increases(
            lambda matrix: calibration.apply(scorer.predict(matrix)),
            sample,
            rows,
            features.owners,
            len(features.titles),
            1 / len(folds),
            np.random.default_rng([task.run.seed, fold]),
        )

    return np.asarray(np.sum(task.map(in_fold, folds), axis=0) / held_out.reported.sum())


def _validation(chosen: Chosen, schema: Schema) -> Validation:
    return Validation(
        scheme=chosen.scheme,
        reason=chosen.reason,
        time_column=schema.time_column if chosen.scheme == "time" else None,
        group_columns=list(schema.entity_columns[: chosen.plan.grouped_by]),
        folds=chosen.plan.folds.count,
        training_rows=len(chosen.plan.sample),
        class_counts=chosen.plan.sample.counts_by_class(),
    )
