"""All that is reported about a trained model."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from rarecast_models.encoding.schema import Feature
from rarecast_models.errors import Notice
from rarecast_models.evaluation.decisions import check_goal
from rarecast_models.evaluation.goals import Goal
from rarecast_models.evaluation.held_out import GOAL_WARNINGS, GoalReport, HeldOut
from rarecast_models.model import Model


class Validation(BaseModel):
    scheme: Literal["stratified", "grouped", "time"]
    folds: int
    training_rows: int = Field(description="The served model learnt from all of these.")
    class_counts: dict[str, int]


class Importance(BaseModel):
    feature: str
    importance: float = Field(description="The rise in held-out log loss when it is shuffled.")


class Provenance(BaseModel):
    data_sha256: str | None = Field(description="Of the file as it was uploaded.")
    seed: int
    libraries: dict[str, str]
    fit_seconds: float = Field(description="Elapsed time for all fits, validation included.")
    microseconds_per_row: float = Field(description="To score a batch, once it is encoded.")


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
    validation: Validation
    importance: list[Importance]
    provenance: Provenance


def with_goal(
    model: Model, report: ModelReport, held_out: HeldOut, goal: Goal
) -> tuple[Model, ModelReport]:
    """Return the same fit under another decision rule."""
    check_goal(goal, model.classes, model.schema)
    rule, found = held_out.report(goal)
    kept: list[Notice] = [w for w in report.warnings if w.code not in GOAL_WARNINGS]
    changes = dict(found) | {"warnings": kept + found.warnings}
    return replace(model, rule=rule), report.model_copy(update=changes)
