"""The report on scored rows, the same after training and on a new labelled file."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Floats
from rarecast_models.errors import Notice
from rarecast_models.evaluation.calibration_line import CalibrationLine, calibration_line
from rarecast_models.evaluation.curves import Curves, curves
from rarecast_models.evaluation.goals import Goal, has_costs
from rarecast_models.evaluation.intervals import FEWEST_RESAMPLES, Intervals, bootstrap, intervals
from rarecast_models.evaluation.metrics import Metrics, Scored, measure, undefined_warnings
from rarecast_models.evaluation.rules import Action, AmountRule, CostRule, Rule
from rarecast_models.profiling.subgroups import Grouping

MAX_SUBGROUPS = 50


class Money(BaseModel):
    """Totals over the tested rows."""

    cost: float
    cost_without_model: float = Field(description="The cost of raising no alert at all.")
    saved: float


class ActionOutcome(BaseModel):
    """Cases are the rows of the classes that the action's goal is about."""

    rows: int = Field(description="The rows that got this action.")
    cases: int = Field(description="The cases among them.")
    precision: float | None = Field(description="Of this action and the stricter ones together.")
    recall: float | None = Field(description="Of this action and the stricter ones together.")


class SubgroupResult(BaseModel):
    rows: int
    metrics: Metrics
    intervals: Intervals


class Evaluation(BaseModel):
    rows: int = Field(description="How many rows the metrics come from.")
    metrics: Metrics
    intervals: Intervals = Field(description="95% intervals for the metrics.")
    curves: dict[str, Curves] = Field(description="For each rare class that the rows hold.")
    calibration: dict[str, CalibrationLine] = Field(default={}, description="For the same classes.")
    money: Money | None = Field(description="Given when the goal has costs.")
    actions: dict[str, ActionOutcome] = {}
    by_subgroup: dict[str, dict[str, SubgroupResult]] = Field(
        default={}, description=f"For each subgroup column, its {MAX_SUBGROUPS} commonest values."
    )
    subgroups: dict[str, Metrics] | None = Field(description="The first column's metrics alone.")
    warnings: list[Notice]


def evaluate(
    scored: Scored,
    goal: Goal,
    rule: Rule,
    actions: Sequence[Action],
    amounts: Floats | None,
    groupings: Sequence[Grouping],
) -> Evaluation:
    rows, metrics = len(scored.labels), measure(scored)
    names, rankings = scored.classes.names, scored.rankings
    tested = [k for k in scored.classes.rare if rankings[k].cases and rankings[k].others]
    split = {grouping.column: _by_subgroup(scored, grouping) for grouping in groupings}
    first = next(iter(split.values()), None)
    return Evaluation(
        rows=rows,
        metrics=metrics,
        warnings=undefined_warnings(metrics),
        intervals=intervals(scored, bootstrap(scored)),
        curves={names[k]: curves(rankings[k]) for k in tested},
        calibration={names[k]: calibration_line(scored, k) for k in tested},
        money=money(scored, rule, amounts) if has_costs(goal) else None,
        actions={a.name: _action_outcome(scored, a, at) for at, a in enumerate(actions)},
        by_subgroup=split,
        subgroups=first and {name: result.metrics for name, result in first.items()},
    )


def _action_outcome(scored: Scored, action: Action, position: int) -> ActionOutcome:
    assert scored.reached is not None
    is_case = np.isin(scored.labels, action.classes)
    own, so_far = scored.reached == position, scored.reached <= position
    counts = scored.counts
    caught = counts @ (is_case & so_far)
    return ActionOutcome(
        rows=round(counts @ own),
        cases=round(counts @ (is_case & own)),
        precision=caught / (counts @ so_far) if so_far.any() else None,
        recall=caught / (counts @ is_case) if is_case.any() else None,
    )


def money(scored: Scored, rule: Rule, amounts: Floats | None) -> Money:
    if isinstance(rule, CostRule):
        cost = rule.costs[scored.labels, scored.decided] @ scored.counts
        without = rule.costs[scored.labels, scored.classes.commonest] @ scored.counts
    else:
        assert isinstance(rule, AmountRule)
        assert amounts is not None
        at_stake = rule.at_stake(amounts) * (scored.labels == rule.positive) * scored.counts
        flagged = scored.decided == rule.positive
        cost = rule.review_cost * scored.counts[flagged].sum() + at_stake[~flagged].sum()
        without = at_stake.sum()
    return Money(cost=cost, cost_without_model=without, saved=without - cost)


def _by_subgroup(scored: Scored, grouping: Grouping) -> dict[str, SubgroupResult]:
    present, counts = np.unique(grouping.codes, return_counts=True)
    found = {}
    for code in np.sort(present[np.argsort(-counts, kind="stable")[:MAX_SUBGROUPS]]):
        own = scored.take(grouping.codes == code)
        found[grouping.names[code]] = SubgroupResult(
            rows=len(own.labels),
            metrics=measure(own),
            intervals=intervals(own, bootstrap(own, FEWEST_RESAMPLES)),
        )
    return found
