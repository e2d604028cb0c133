"""A data set's form, to options and back. What it has no control for is carried along unchanged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from starlette.datastructures import FormData

from rarecast.api.forms import json_object
from rarecast.console import fields
from rarecast.console.column_form import ColumnChoice, column_options, take_column_choices
from rarecast.console.fields import text, texts
from rarecast.console.goal_form import GoalChoice, goal_options, take_actions, take_goal
from rarecast.infra.tables import Json
from rarecast_models.catalogue.listing import find_method
from rarecast_models.cells.dates import DAY
from rarecast_models.cells.text import spell
from rarecast_models.evaluation.classes import Classes, find_classes
from rarecast_models.profiling.profile import Profile
from rarecast_models.reading.options import READING_OPTIONS
from rarecast_models.request import TrainOptions, parse

# Each of these is one control, which holds the option's own value.
_PLAIN = (*READING_OPTIONS, "validation", "folds", "seed", "positive_class", "intended_use")


def plain_options(form: FormData) -> Json:
    given: Json = {name: text(form, name).strip() for name in _PLAIN}
    given["missing"] = list(filter(None, map(str.strip, given["missing"].splitlines())))
    checked = parse(TrainOptions, {name: own for name, own in given.items() if own}, "options")
    return checked.model_dump(mode="json", exclude_unset=True)


def table_options(form: FormData) -> Json:
    """Those that say how the table is read."""
    return json_object(text(form, "carried")) | plain_options(form) | column_options(form)


def training_options(form: FormData, read: Callable[[Json], Profile]) -> Json:
    """`read` is called only for what depends on the table's classes, or on its clock."""
    options, delay = table_options(form), text(form, "time_gap").strip()
    profile = read(options) if delay or text(form, "goal") == "costs" else None
    if profile and delay:
        options["time_gap"] = fields.number(delay, "time_gap") * delay_unit(profile)
    if prevalence := fields.prevalence(text(form, "prevalence")):
        options["prevalence"] = prevalence
    return options | goal_options(form, classes_of(profile, options) if profile else None)


def method_parameters(form: FormData) -> Json:
    method = find_method(text(form, "method"))
    given = {
        name: text(form, f"parameter.{name}").strip() for name in method.parameters.model_fields
    }
    checked = parse(method.parameters, {k: v for k, v in given.items() if v}, "parameters")
    return checked.model_dump(mode="json", exclude_unset=True)


def compared_methods(form: FormData) -> list[Any]:
    if not (chosen := texts(form, "methods")):
        raise fields.refusal("compare", "Tick the methods to compare.")
    return [json_object(entry) if entry.startswith("{") else entry for entry in chosen]


def delay_unit(profile: Profile) -> float:
    """A delay is typed in days, unless the time is a number in a unit of its own."""
    is_number = any(
        column.name == profile.event_time and isinstance(column.median, float)
        for column in profile.columns
    )
    return 1 if is_number else DAY


def classes_of(profile: Profile, options: Json) -> Classes | None:
    if not profile.classes:
        return None
    counts = np.array([*profile.classes.values()])
    return find_classes([*profile.classes], counts, options.get("positive_class"))


@dataclass
class Controls:
    """What each control shows. `carried` has the options that none can."""

    plain: dict[str, str]
    columns: dict[str, ColumnChoice]
    goal: GoalChoice
    actions: list[tuple[str, GoalChoice]]
    rare_classes: list[str]
    carried: Json


def controls_for(given: Json, profile: Profile) -> Controls:
    options: Json = {name: value for name, value in given.items() if value not in (None, [])}
    classes = classes_of(profile, options)
    options["missing"] = "\n".join(options.get("missing", ()))
    options["delimiter"] = {"\t": "tab", " ": "space"}.get(own := options.get("delimiter", ""), own)
    plain = {name: spell(options.pop(name, None)) for name in _PLAIN}
    if delay := options.pop("time_gap", 0):
        plain["time_gap"] = spell(float(delay) / delay_unit(profile))
    if isinstance(options.get("prevalence"), float):
        plain["prevalence"] = fields.as_percent(options.pop("prevalence"))
    options.pop("parameters", None)
    return Controls(
        plain,
        take_column_choices(options, [column.name for column in profile.columns]),
        take_goal(options, classes),
        take_actions(options),
        [classes.names[k] for k in classes.rare] if classes else [],
        options,
    )
