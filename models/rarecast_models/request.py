"""A training request, and every check that can be made before any fitting."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rarecast_models.catalogue.entry import Parameters
from rarecast_models.catalogue.listing import PUBLISHED, find_method
from rarecast_models.cells.text import fold
from rarecast_models.errors import InputError, describe_invalid
from rarecast_models.evaluation.classes import Classes, check_goals, find_classes
from rarecast_models.evaluation.goals import Actions, Goal, Label
from rarecast_models.evaluation.prevalence import Prevalence, class_weights
from rarecast_models.evaluation.scheme import Chosen, Scheme, Wanted, choose_validation
from rarecast_models.features.training_data import TrainingData
from rarecast_models.reading.options import READING_OPTIONS, TableOptions

IntendedUse = Annotated[
    str, Field(max_length=5000, description="What the model is for, printed atop its report.")
]

_OPPOSITES = {
    "missing": (),
    "ignore": ("keep", "required"),
    "keep": ("ignore",),
    "required": ("ignore",),
    "categorical": ("numeric",),
    "numeric": ("categorical",),
}


class TrainOptions(TableOptions):
    """How to read the table, and how to train on it."""

    parameters: dict[str, Any] = Field(default={}, description="The method's parameters.")
    seed: int = Field(default=0, ge=0, lt=2**31 - 1000, description="Same seed, same model.")
    goal: Goal | None = Field(
        default=None,
        description="What the decision rule aims for. By default native for the four published "
        "methods and f1 for the rest.",
    )
    actions: Actions = Field(
        default={},
        description="Named tiers with a goal each, the strictest first. A prediction's action is "
        "the first that it reaches.",
    )
    validation: Scheme | Literal["auto"] = Field(
        default="auto",
        description="auto validates in time order if there is an event time, else by group if "
        "there is a repeated identifier, else on rows drawn at random.",
    )
    positive_class: Label | None = Field(
        default=None, description="The class that an alert is for. By default the rarest."
    )
    prevalence: Prevalence | None = Field(
        default=None,
        description="The positive class's share where the model will be used, or a share by class, "
        "if that differs from the table's.",
    )
    intended_use: IntendedUse | None = None
    folds: int | None = Field(
        default=None, ge=2, le=20, description="Validation folds: 5, or 3 above 100,000 rows."
    )
    time_gap: float = Field(
        default=0,
        ge=0,
        allow_inf_nan=False,
        description="How long a label takes to arrive, in time_column's own unit, or in seconds "
        "for a datetime. It is left out between training and test rows, and history uses no "
        "younger label.",
    )

    @property
    def counts_in_days(self) -> bool:
        # No label arrives within minutes, so such a gap is not meant in seconds.
        return 0 < self.time_gap < 1000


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


def parse[M: BaseModel](model: type[M], values: Any, where: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = describe_invalid(error.errors(), where, list(model.model_fields))
        raise InputError("invalid_option", problems) from None


def merge_options(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Later options win, but lists add up. Only the opposite option takes a column off a list."""
    given, merged = parse(TrainOptions, later, "options"), earlier | later
    for name, opposites in _OPPOSITES.items():
        own = getattr(given, name)
        settled = {fold(text) for option in (name, *opposites) for text in getattr(given, option)}
        if name in earlier:
            merged[name] = [*(text for text in earlier[name] if fold(text) not in settled), *own]
    return merged


def refuse_ineffective(given: dict[str, Any], trained: dict[str, Any], *honoured: str) -> None:
    """A trained model takes only options that say how to read a file, or repeat its own."""
    for name, value in given.items():
        if name not in (*READING_OPTIONS, *honoured) and value and value != trained.get(name):
            raise InputError(
                "invalid_option",
                f"options.{name} is fixed when a version is made, and has no effect here. Leave "
                "it out, or make a new version with it.",
            )


def choose(method_name: str, parameters: Any, goal: Goal | None) -> Choice:
    method = find_method(method_name)
    checked = parse(method.parameters, parameters, "parameters")
    return Choice(method.name, checked, goal or ("native" if method in PUBLISHED else "f1"))


def prepare(data: TrainingData, options: TrainOptions) -> tuple[Chosen, Classes]:
    """Raise `InputError` if these options cannot be used on this table."""
    classes = find_classes(data.sample.classes, data.sample.counts, options.positive_class)
    check_goals(options.goal or "f1", options.actions, classes, data.features.schema)
    class_weights(options.prevalence, classes, data.sample.labels)
    named = options.time_column is not None, options.group_column is not None
    wanted = Wanted(options.validation, *named, options.folds, options.seed, options.time_gap)
    return choose_validation(data, wanted), classes
