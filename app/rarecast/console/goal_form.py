"""The goal and the actions as controls."""

from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import FormData

from rarecast.console import fields
from rarecast.console.fields import NAMED_GOALS, SHARES, text, texts
from rarecast.infra.tables import Json
from rarecast_models.cells.text import spell
from rarecast_models.evaluation.classes import Classes

_FEWEST_ACTION_ROWS = 3


@dataclass
class GoalChoice:
    kind: str = ""
    value: str = ""
    by_class: dict[str, str] = field(default_factory=dict)


def _missing_costs(cost: float, classes: Classes) -> Json:
    """The one number says how many false alarms a missed case is as bad as."""
    return {classes.names[k]: {classes.commonest_name: cost} for k in classes.rare}


def goal_options(form: FormData, classes: Classes | None) -> Json:
    """`classes` are needed for the goal `costs` only."""
    options, kind = Json(), text(form, "goal")
    if kind:
        options["goal"] = kind if kind in NAMED_GOALS else {kind: _numbers(form, kind, classes)}
    rows = zip(*(texts(form, f"action_{part}") for part in ("name", "goal", "value")), strict=False)
    for row, (name, own, value) in enumerate(rows):
        if value.strip() and not name.strip():
            raise fields.refusal(f"action-name-{row}", "Give this action a name.")
        if name.strip() in options.get("actions", ()):
            raise fields.refusal(f"action-name-{row}", "Two actions have this name.")
        if name.strip():
            number = fields.goal_number(own, value, f"action-value-{row}")
            options.setdefault("actions", {})[name.strip()] = {own: number}
    return options


def _numbers(form: FormData, kind: str, classes: Classes | None) -> Any:
    pairs = zip(texts(form, "goal_class"), texts(form, "goal_class_value"), strict=False)
    by_class = {
        name: fields.goal_number(kind, value, f"goal-class-{place}")
        for place, (name, value) in enumerate(pairs)
        if value.strip() and kind in SHARES
    }
    if by_class and not text(form, "goal_value").strip():
        return by_class
    number = fields.goal_number(kind, text(form, "goal_value"), "goal_value")
    if by_class:
        return dict.fromkeys(texts(form, "goal_class"), number) | by_class
    return _missing_costs(number, classes) if kind == "costs" and classes else number


def _as_choice(goal: Any, classes: Classes | None) -> GoalChoice | None:
    if not isinstance(goal, dict):
        return GoalChoice(goal or "")
    ((kind, value),) = goal.items()
    if kind in SHARES and isinstance(value, dict):
        return GoalChoice(kind, "", {n: fields.as_percent(float(v)) for n, v in value.items()})
    if kind != "costs":
        return GoalChoice(kind, fields.as_percent(float(value)) if kind in SHARES else spell(value))
    cost = next((cost for row in value.values() for cost in row.values()), 1)
    is_simple = classes and value == _missing_costs(cost, classes)
    return GoalChoice(kind, spell(cost)) if is_simple else None


def take_goal(options: Json, classes: Classes | None) -> GoalChoice:
    """Remove the goal from `options`, if the controls can show it."""
    if (choice := _as_choice(options.get("goal"), classes)) is not None:
        options.pop("goal", None)
    return choice or GoalChoice()


def take_actions(options: Json) -> list[tuple[str, GoalChoice]]:
    rows = [(name, _as_choice(goal, None)) for name, goal in options.get("actions", {}).items()]
    shown = [(name, choice) for name, choice in rows if choice and choice.value]
    if len(shown) == len(rows):
        options.pop("actions", None)
    else:
        shown = []
    return shown + [("", GoalChoice())] * max(1, _FEWEST_ACTION_ROWS - len(shown))
