"""All that is reported about a trained model."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.encoding.schema import Feature, Schema
from rarecast_models.errors import Notice
from rarecast_models.evaluation.calibration_line import CalibrationLine
from rarecast_models.evaluation.classes import check_goals, find_classes
from rarecast_models.evaluation.goal_report import GOAL_WARNINGS, GoalReport, decide
from rarecast_models.evaluation.goals import Actions, Goal, Label
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.intervals import Intervals
from rarecast_models.evaluation.metrics import Metrics
from rarecast_models.evaluation.prevalence import Prevalence, class_weights
from rarecast_models.evaluation.report import SubgroupResult
from rarecast_models.evaluation.scheme import Scheme
from rarecast_models.features.features import Features
from rarecast_models.model import Model
from rarecast_models.profiling.cohort import Cohort


class Validation(BaseModel):
    scheme: Scheme
    reason: str | None = Field(default=None, description="What was chosen, and why.")
    time_column: str | None = Field(default=None, description="The time that ordered the folds.")
    group_columns: list[str] = Field(default=[], description="Their values were held out.")
    folds: int
    training_rows: int = Field(description="The served model learnt from all of these.")
    class_counts: dict[str, int]


class HistoryReport(BaseModel):
    entity_columns: list[str]
    time_column: str
    label_delay: float = Field(description="time_gap. With 0, no feature uses labels.")
    longest_window: float = Field(description="In time_column's unit, or seconds for a datetime.")
    features: list[str] = Field(description="The history features that were kept.")
    inputs: list[Feature] = Field(description="What history reads beside the record's features.")


def _history_report(features: Features) -> HistoryReport | None:
    if (history := features.history) is None:
        return None
    return HistoryReport(
        entity_columns=list(history.entities),
        time_column=history.clock.column,
        label_delay=history.clock.label_delay,
        longest_window=history.clock.longest_window,
        features=history.names,
        inputs=features.schema.history_inputs(),
    )


def _history_example(schema: Schema) -> dict[str, Any]:
    """A real card or patient has no place in a report, so the example's are made up."""
    known = {column.name: column.example() for column in schema.optional}
    return {field.name: known.get(field.name, "example") for field in schema.history_inputs()}


class Importance(BaseModel):
    feature: str
    importance: float = Field(description="The rise in held-out log loss when it is shuffled.")


class Import(BaseModel):
    origin: str = Field(description="NAME:VERSION, where it was exported.")
    sha256: str = Field(description="Of the bundle.")


class Provenance(BaseModel):
    data_sha256: str | None = Field(description="Of the file as it was uploaded.")
    log_rows: int | None = Field(default=None, description="Rows added from the decision log.")
    seed: int
    libraries: dict[str, str]
    fit_seconds: float = Field(description="Elapsed time for all fits, validation included.")
    microseconds_per_row: float = Field(description="To score a batch, once it is encoded.")
    imported: Import | None = None


class ExternalEvaluation(BaseModel):
    """A test on another table, kept with the version."""

    evaluated_at: datetime
    data_sha256: str
    rows: int
    rows_trained_on: int | None
    metrics: Metrics
    intervals: Intervals
    calibration: dict[str, CalibrationLine]
    by_subgroup: dict[str, dict[str, SubgroupResult]]
    warnings: list[Notice]


class ModelReport(GoalReport):
    method: str
    parameters: dict[str, Any]
    target: str
    classes: list[str]
    positive_class: str
    features: list[Feature]
    id_column: str | None
    example: dict[str, Any] = Field(description="A record to try, made of typical values.")
    details: dict[str, Any] = Field(description="What the method did.")
    holds_training_rows: bool = Field(description="True for neighbour models only.")
    gap_model_for: list[str] = Field(
        default=[], description="Features whose gaps training had too few of for the method."
    )
    history: HistoryReport | None = None
    validation: Validation
    importance: list[Importance]
    provenance: Provenance
    cohort: Cohort | None = None
    intended_use: str | None = None
    prevalence: Prevalence | None = Field(
        default=None, description="If set, probabilities, counts and metrics are weighted to it."
    )
    external_evaluations: dict[str, ExternalEvaluation] = Field(
        default={}, description="Those that /evaluate was asked to keep, by name."
    )


def about(model: Model) -> dict[str, Any]:
    """Return the report's fields that describe the model."""
    schema, classes, names = model.schema, model.classes, model.features.titles
    weights = model.gaps.weights if model.gaps and model.gaps.scorer else np.empty(0)
    rescored = sorted({model.features.owners[column] for column in np.flatnonzero(weights)})
    return {
        "target": schema.target,
        "classes": list(classes.names),
        "positive_class": classes.names[classes.positive],
        "features": schema.describe(),
        "id_column": schema.id_column,
        "example": schema.example() | _history_example(schema),
        "history": _history_report(model.features),
        "holds_training_rows": model.scorer.holds_rows,
        "gap_model_for": [names[f] for f in rescored],
    }


@dataclass(frozen=True)
class Trained:
    model: Model
    report: ModelReport
    held_out: HeldOut


def held_out_for(
    report: ModelReport,
    held_out: HeldOut,
    positive_class: Label | None,
    prevalence: Prevalence | None,
) -> HeldOut:
    counts = np.array([report.validation.class_counts[name] for name in report.classes])
    classes = find_classes(report.classes, counts, positive_class)
    weights = class_weights(prevalence, classes, held_out.labels)
    return replace(held_out, classes=classes, class_weights=weights)


def with_goal(
    fitted: Trained,
    goal: Goal,
    actions: Actions | None = None,
    positive_class: Label | None = None,
    prevalence: Prevalence | None = None,
) -> Trained:
    """Return the same fit under other decision rules. Tests of the old rules do not carry over."""
    model, report, actions = fitted.model, fitted.report, actions or {}
    held_out = held_out_for(report, fitted.held_out, positive_class, prevalence)
    classes = held_out.classes
    check_goals(goal, actions, classes, model.schema)
    rule, tiers, found = decide(held_out, goal, actions)
    changes = {
        "warnings": [w for w in report.warnings if w.code not in GOAL_WARNINGS] + found.warnings,
        "positive_class": classes.names[classes.positive],
        "prevalence": prevalence,
        "external_evaluations": {},
    }
    changed = replace(
        model,
        classes=classes,
        rule=rule,
        actions=tiers,
        class_weights=held_out.class_weights,
        reference=model.reference.with_scores(held_out),
    )
    return Trained(changed, report.model_copy(update=dict(found) | changes), held_out)
