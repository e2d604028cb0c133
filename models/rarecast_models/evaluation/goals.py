"""What a user can ask of the decision rule."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

NamedGoal = Literal["f1", "balanced_accuracy", "native"]
Label = str | bool | int | float
_Share = Annotated[float, Field(gt=0, le=1)]
_Probability = Annotated[float, Field(ge=0, le=1)]


def _form(value: Any) -> str:
    return "by class" if isinstance(value, dict) else "number"


# One number, or one for each class that is named.
Share = Annotated[
    Annotated[_Share, Tag("number")]
    | Annotated[dict[str, _Share], Field(min_length=1), Tag("by class")],
    Discriminator(_form),
]
Probability = Annotated[
    Annotated[_Probability, Tag("number")]
    | Annotated[dict[str, _Probability], Field(min_length=1), Tag("by class")],
    Discriminator(_form),
]


class _Goal(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MinRecall(_Goal):
    """Catch at least this share of a class, with the fewest alerts."""

    min_recall: Share


class MinPrecision(_Goal):
    """Catch the most of a class while at least this share of alerts is right."""

    min_precision: Share


class AlertRate(_Goal):
    """Flag at most this share of the rows as the positive class."""

    alert_rate: Share


class FixedThreshold(_Goal):
    """Flag the positive class from this probability up."""

    threshold: Probability


class CostMatrix(_Goal):
    """Lowest expected cost. `costs[true][predicted]`; a mistake left out costs 1."""

    costs: dict[str, dict[str, Annotated[float, Field(ge=-1e15, le=1e15)]]]


class ReviewCost(_Goal):
    """Lowest expected cost, where an alert costs this and a missed case costs its amount."""

    review_cost: Annotated[float, Field(ge=0, le=1e15)]


PER_CLASS = (MinRecall, MinPrecision, AlertRate, FixedThreshold)


def goal_name(goal: Any) -> str | None:
    """Return the goal's name, or its one key. Works before and after validation."""
    if isinstance(goal, str):
        return goal
    return next(iter(dict(goal)), None) if isinstance(goal, dict | BaseModel) else None


def has_costs(goal: Any) -> bool:
    return goal_name(goal) in ("costs", "review_cost")


def _tag(goal: Any) -> str | None:
    return "name" if isinstance(goal, str) else goal_name(goal)


Goal = Annotated[
    Annotated[NamedGoal, Tag("name")]
    | Annotated[MinRecall, Tag("min_recall")]
    | Annotated[MinPrecision, Tag("min_precision")]
    | Annotated[AlertRate, Tag("alert_rate")]
    | Annotated[FixedThreshold, Tag("threshold")]
    | Annotated[CostMatrix, Tag("costs")]
    | Annotated[ReviewCost, Tag("review_cost")],
    Discriminator(
        _tag,
        custom_error_type="goal",
        custom_error_message='give "f1", "balanced_accuracy", "native", or an object with one of '
        "min_recall, min_precision, alert_rate, threshold, costs and review_cost",
    ),
]
Actions = Annotated[
    dict[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,64}$")], Goal],
    Field(
        max_length=10, examples=[{"block": {"min_precision": 0.9}, "review": {"min_recall": 0.9}}]
    ),
]
