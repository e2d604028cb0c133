"""Trying another rule. The figures shown are worked out just as the saved version's will be."""

from typing import Any

from fastapi import APIRouter, Response

from rarecast.api import heavy
from rarecast.api.dependencies import TheService, Trainer
from rarecast.api.forms import json_object
from rarecast.console import fields
from rarecast.console.access import Text, go_to
from rarecast.console.fields import NAMED_GOALS, SHARES, Submitted, text
from rarecast.console.version_tabs import Tabs
from rarecast.registry import model_files, versions
from rarecast.registry.views import VersionView
from rarecast.training import publishing
from rarecast.training.publishing import RuleChange
from rarecast_models.evaluation.classes import check_goals, class_targets
from rarecast_models.evaluation.goal_report import outcome
from rarecast_models.evaluation.goals import Goal, goal_name
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.report import held_out_for
from rarecast_models.request import parse

router = APIRouter(prefix="/console/models/{name}/versions/{number}/threshold")


@router.get("")
def threshold_page(tabs: Tabs, service: TheService, caller: Trainer) -> Response:
    return _show(tabs, service, tabs.version.positive_class, tabs.version, {})


def _show(tabs: Tabs, service: TheService, label: str, found: Any, change: Any) -> Response:
    classes = service.models.get(tabs.label).model.classes
    own = tabs.version.prevalence
    return tabs.show(
        "threshold",
        label=label,
        rare=[classes.names[k] for k in classes.rare],
        found=found,
        change=change,
        prevalence=fields.as_percent(own) if isinstance(own, float) else "",
    )


@router.post("/effect")
@heavy.route
def effect(tabs: Tabs, service: TheService, caller: Trainer, form: Submitted) -> Response:
    version, change = tabs.version, dict[str, Any]()
    label = (
        text(form, "label") if text(form, "label") in version.classes else version.positive_class
    )
    prevalence = fields.prevalence(text(form, "prevalence"))
    if prevalence != version.prevalence and (prevalence or isinstance(version.prevalence, float)):
        change["prevalence"] = prevalence
    with service.db.begin() as session:
        stored = versions.get(session, version.model, version.version)
    held_out = held_out_for(
        version,
        model_files.read_held_out(service.storage, stored),
        version.options.get("positive_class"),
        change.get("prevalence", version.prevalence),
    )
    if kind := text(form, "goal"):
        change["goal"] = _goal(version, held_out, label, kind, text(form, "goal_value"))
    goal = _checked(change.get("goal")) or version.decision.goal
    check_goals(goal, {}, held_out.classes, service.models.get(tabs.label).model.schema)
    return _show(tabs, service, label, outcome(held_out, goal) if change else version, change)


def _checked(goal: Any) -> Goal | None:
    return parse(RuleChange, {"goal": goal}, "").goal


def _goal(version: VersionView, held_out: HeldOut, label: str, kind: str, typed: str) -> Any:
    """Set one class's goal, and leave the other classes theirs."""
    if kind in NAMED_GOALS:
        return kind
    value, names = fields.goal_number(kind, typed, "goal_value"), version.classes
    if kind not in SHARES or len(names) == 2:
        return {kind: value}
    targets = class_targets(version.decision.goal, held_out.classes)
    others = {names[k]: own for k, own in targets.items() if names[k] != label}
    if not others or goal_name(version.decision.goal) == kind:
        return {kind: others | {label: value}}
    # A goal is of one kind, so goals of two kinds are kept as the thresholds that they give.
    alone = outcome(held_out, _checked({kind: {label: value}}) or "f1").decision.thresholds
    thresholds = {name: version.decision.thresholds[name] for name in others} | alone
    return {"threshold": {name: min(own, 1.0) for name, own in thresholds.items()}}


@router.post("")
@heavy.route
def save(tabs: Tabs, service: TheService, caller: Trainer, change: Text) -> Response:
    """`change` comes with the figures on the page, so it is always the one that they show."""
    old, wanted = tabs.version, parse(RuleChange, json_object(change), "")
    new = publishing.change_rules(service, caller, old.model, old.version, wanted)
    return go_to(f"/console/models/{new.model}/versions/{new.version}")
