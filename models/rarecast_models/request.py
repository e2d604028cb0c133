"""A training request, and every check that can be made before any fitting."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rarecast_models.catalogue.entry import Parameters
from rarecast_models.catalogue.listing import PUBLISHED, find_method
from rarecast_models.errors import InputError, describe_invalid
from rarecast_models.evaluation.decisions import Classes, check_goal
from rarecast_models.evaluation.goals import Goal
from rarecast_models.evaluation.plan import Plan, make_plan
from rarecast_models.features.training_data import TrainingData
from rarecast_models.profiling.labels import match_label
from rarecast_models.reading.options import TableOptions

M = TypeVar("M", bound=BaseModel)


class TrainOptions(TableOptions):
    """How to read the table, and how to train on it."""

    parameters: dict[str, Any] = Field(default={}, description="The method's parameters.")
    seed: int = Field(default=0, ge=0, lt=2**31 - 1000, description="Same seed, same model.")
    goal: Goal | None = Field(
        default=None,
        description="What the decision rule aims for. By default native for the four published "
        "methods and f1 for the rest.",
    )
    positive_class: str | bool | int | float | None = Field(
        default=None, description="The class that an alert is for. By default the rarest."
    )
    folds: int | None = Field(
        default=None, ge=2, le=20, description="Validation folds: 5, or 3 above 100,000 rows."
    )
    time_gap: float = Field(
        default=0,
        ge=0,
        allow_inf_nan=False,
        description="Time left out between training and test rows, in time_column's own unit, or "
        "in seconds for a datetime.",
    )


class MethodChoice(BaseModel):
    """A method to fit, as the user gave it. `name` tells apart the entries of a comparison."""

    model_config = ConfigDict(extra="forbid")

    method: str
    parameters: dict[str, Any] = {}
    name: str | None = Field(default=None, pattern=r"^[\w.-]{1,64}$")


@dataclass(frozen=True)
class Choice:
    """A method with its checked parameters."""

    method: str
    parameters: Parameters
    goal: Goal


def parse(model: type[M], values: Any, where: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = describe_invalid(error.errors(), where, list(model.model_fields))
        raise InputError("invalid_option", problems) from None


def choose(method_name: str, parameters: Any, goal: Goal | None) -> Choice:
    method = find_method(method_name)
    checked = parse(method.parameters, parameters, "parameters")
    return Choice(method.name, checked, goal or ("native" if method in PUBLISHED else "f1"))


def prepare(data: TrainingData, options: TrainOptions) -> tuple[Plan, Classes]:
    """Raise `InputError` if these options cannot be used on this table."""
    counts, names = data.sample.counts, data.sample.classes
    commonest = int(counts.argmax())
    # Of two equal classes the later is the positive one: 1 rather than 0, yes rather than no.
    positive = len(names) - 1 - int(counts[::-1].argmin())
    if options.positive_class is not None:
        positive = match_label(options.positive_class, names)
    if positive == commonest:
        commonest = max((k for k in range(len(names)) if k != positive), key=lambda k: counts[k])
    classes = Classes(names, commonest, positive)
    check_goal(options.goal or "f1", classes, data.features.schema)
    if options.time_gap and data.times is None:
        raise InputError("invalid_option", "time_gap needs the option time_column.")
    plan = make_plan(data.sample, options.folds, options.seed, data.times, options.time_gap)
    return plan, classes
