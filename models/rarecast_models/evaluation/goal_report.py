"""The rules that a goal and its actions give, and how they did on held-out rows."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.cells.text import listed, shown
from rarecast_models.errors import Notice
from rarecast_models.evaluation import goals
from rarecast_models.evaluation.classes import Classes, class_targets
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.metrics import Metrics, Scored, measure
from rarecast_models.evaluation.report import Evaluation, evaluate
from rarecast_models.evaluation.rules import Action, CostRule, PerClassRule, Rule, ThresholdRule
from rarecast_models.evaluation.wilson import wilson

# The codes of the warnings that a change of goal replaces.
GOAL_WARNINGS = ("goal_not_met", "undefined_metric", "no_signal")
_ALTERNATIVES: tuple[goals.NamedGoal, ...] = ("native", "f1")


class Decision(BaseModel):
    goal: goals.Goal
    threshold: float | None = Field(
        description="The positive class is predicted from this probability up, for such rules."
    )
    thresholds: dict[str, float] = Field(
        default={}, description="The same for each class that the goal is about."
    )
    costs: list[list[float]] | None = Field(
        description="The cost of each mistake (true by predicted), for rules that minimise cost."
    )
    met: bool | None = Field(description="Whether held-out rows bear out a minimum or a limit.")


class Outcome(BaseModel):
    decision: Decision
    metrics: Metrics


class GoalReport(Evaluation):
    headline: str | None = Field(
        default=None, description="The result in words, a line a rare class."
    )
    decision: Decision
    action_rules: dict[str, Decision] = Field(default={}, description="The rule of each action.")
    alternatives: dict[str, Outcome] = Field(
        description="What the method's own rule (native) and the best F1 (f1) give."
    )


class Decided(NamedTuple):
    rule: Rule
    actions: list[Action]
    report: GoalReport


def decide(held_out: HeldOut, goal: goals.Goal, actions: goals.Actions) -> Decided:
    rule, tiers, rows = held_out.rule(goal), held_out.actions(actions), held_out.reported
    subgroups = [grouping.take(rows) for grouping in held_out.subgroups]
    scored = held_out.scored(goal, actions)
    found = evaluate(scored, goal, rule, tiers, held_out.amounts_of(rows), subgroups)
    decision, shortfalls = _judged(goal, rule, scored)
    action_rules = {}
    for tier, aim in zip(tiers, actions.values(), strict=True):
        action_rules[tier.name], missed = _judged(aim, tier.rule, held_out.scored(aim, strict=True))
        shortfalls += [f"Action {shown(tier.name)}: {message}" for message in missed]

    own = Outcome(decision=decision, metrics=found.metrics)
    others = {name: own if name == goal else outcome(held_out, name) for name in _ALTERNATIVES}
    with_signal = held_out.tunings[-1].with_signal
    warnings = _no_signal(held_out.classes, with_signal)
    warnings += [Notice("goal_not_met", message) for message in shortfalls]
    report = GoalReport(
        **dict(found) | {"warnings": warnings + found.warnings},
        headline=_headline(found.metrics, held_out.classes, with_signal),
        decision=decision,
        action_rules=action_rules,
        alternatives=others,
    )
    return Decided(rule, tiers, report)


def outcome(held_out: HeldOut, goal: goals.Goal) -> Outcome:
    """Return the figures that a version with this goal would report."""
    scored = held_out.scored(goal)
    return Outcome(decision=_judged(goal, held_out.rule(goal), scored)[0], metrics=measure(scored))


def _headline(metrics: Metrics, classes: Classes, with_signal: list[int]) -> str:
    if not with_signal:
        return (
            "Nothing beats chance: on held-out rows, the model tells the classes apart no better "
            "than guessing would. Add rows, or columns that bear on the label."
        )
    names = [classes.names[k] for k in sorted(classes.rare, key=lambda k: k != classes.positive)]
    return "\n".join(
        _result(metrics, name, "It" if place else "On held-out rows the model")
        for place, name in enumerate(names)
    )


def _result(metrics: Metrics, name: str, subject: str) -> str:
    found, rows = metrics.per_class[name], sum(c.support for c in metrics.per_class.values())
    if found.average_precision is None:
        return f"Too few rows of {shown(name)} were tested to say how well the model finds them."
    alerts = f"raises no alert for {shown(name)}"
    if found.precision is not None:
        alerts = (
            f"finds {found.recall:.0%} of {shown(name)}, with {found.precision:.0%} of alerts right"
        )
    return (
        f"{subject} {alerts} (average precision {found.average_precision:.3f}, where chance gives "
        f"{found.support / rows:.3f})."
    )


def _no_signal(classes: Classes, with_signal: list[int]) -> list[Notice]:
    if not (names := [classes.names[k] for k in classes.rare if k not in with_signal]):
        return []
    message = (
        f"Held-out rows do not show that {listed(names)} can be found better than by chance. "
        "Unless a goal says otherwise, it is predicted only where it is the likeliest class."
    )
    return [Notice("no_signal", message)]


def _judged(goal: goals.Goal, rule: Rule, scored: Scored) -> tuple[Decision, list[str]]:
    """Describe the rule, and say how the held-out rows fall short of its goal."""
    classes, thresholds = scored.classes, {}
    if isinstance(rule, ThresholdRule):
        thresholds = {rule.positive: rule.threshold}
    elif isinstance(rule, PerClassRule):
        thresholds = {k: t for k, t in enumerate(rule.thresholds.tolist()) if not np.isnan(t)}
    checked = isinstance(goal, goals.MinRecall | goals.MinPrecision | goals.AlertRate)
    targets = class_targets(goal, classes) if checked else {}
    shortfalls = list(filter(None, (_shortfall(goal, scored, *pair) for pair in targets.items())))
    decision = Decision(
        goal=goal,
        threshold=thresholds.get(classes.positive),
        thresholds={classes.names[k]: threshold for k, threshold in thresholds.items()},
        costs=rule.costs.tolist() if isinstance(rule, CostRule) else None,
        met=not shortfalls if checked else None,
    )
    return decision, shortfalls


def _shortfall(goal: goals.Goal, scored: Scored, k: int, wanted: float) -> str | None:
    confusion, name = scored.confusion(), shown(scored.classes.names[k])
    if isinstance(goal, goals.AlertRate):
        rate = confusion[:, k].sum() / confusion.sum()
        if rate > 0 and wilson(rate, confusion.sum())[0] <= wanted:
            return None
        return (
            f"An alert rate of {wanted:g} for {name} cannot be kept: held-out rows gave "
            f"{rate:.3g}, since too many rows share a score or too few would be flagged. Raise it."
        )
    is_recall = isinstance(goal, goals.MinRecall)
    reached = confusion[k, k] / max(confusion[k].sum() if is_recall else confusion[:, k].sum(), 1)
    if reached >= wanted:
        return None
    return (
        f"A {'recall' if is_recall else 'precision'} of {wanted:g} for {name} was not reached: the "
        f"threshold chosen for it gave {reached:.3g} on held-out rows. Ask for less, or add data."
    )
