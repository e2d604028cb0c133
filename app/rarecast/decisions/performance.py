"""Live performance: the report's metrics for what was really answered, once outcomes are in."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from rarecast.auth.keys import Analyst
from rarecast.decisions.counting import Counting, counting
from rarecast.decisions.gathering import Gathered, PeriodLength, gather
from rarecast.decisions.lookup import Period
from rarecast.decisions.scanning import Condition
from rarecast.infra.db import Database
from rarecast.infra.tables import Decision, Version
from rarecast.serving.model_cache import LoadedModel, ModelCache
from rarecast_models.cells.dates import DAY
from rarecast_models.errors import InputError, Notice
from rarecast_models.evaluation.goals import has_costs
from rarecast_models.evaluation.intervals import Intervals, Replicates, bootstrap, intervals
from rarecast_models.evaluation.metrics import Metrics, Scored, measure, undefined_warnings
from rarecast_models.evaluation.paired import Difference, differences
from rarecast_models.evaluation.report import Money, money

MOST_PERIODS = 62


class PerformanceQuery(Period):
    against: str | None = Field(default=None, description="A version to score the same records.")
    period: PeriodLength | Literal["auto"] = "auto"


class Figures(BaseModel):
    rows: int = Field(default=0, description="The decisions that the metrics come from.")
    metrics: Metrics | None = None
    money: Money | None = Field(default=None, description="By the live version's costs, if any.")


class PeriodFigures(Figures):
    start: datetime


class VersionFigures(Figures):
    version: int
    promised: Metrics | None = Field(description="By its validation; null once it is deleted.")


class Challenger(Figures):
    model: str
    version: int
    intervals: Intervals | None = None


class Performance(Figures):
    model: str
    classes: list[str]
    positive_class: str
    intervals: Intervals | None = None
    promised: Metrics | None = Field(description="By the live version's validation.")
    too_recent: int = Field(description="Decisions left out as younger than the label delay.")
    without_outcome: int = Field(description="Older ones that have no outcome.")
    period: PeriodLength
    periods: list[PeriodFigures] = []
    versions: list[VersionFigures] = []
    against: Challenger | None = None
    differences: dict[str, Difference] | None = Field(
        default=None, description="What was answered, less what the challenger would have."
    )
    warnings: list[Notice] = []


def performance(
    db: Database, models: ModelCache, caller: Analyst, name: str, query: PerformanceQuery
) -> Performance:
    live = models.current(name)
    challenger = models.get(query.against) if query.against else None
    classes = live.model.classes
    if challenger and challenger.model.classes.names != classes.names:
        raise InputError("not_comparable", "The two models have different classes.")
    with db.begin() as session:
        counted = counting(session, name, live.model, live.options)
        too_recent, without_outcome, span = _totals(session, counted, query.conditions())
        promised = _promised(session, name, live.version)
    found = Performance(
        model=name,
        classes=list(classes.names),
        positive_class=classes.names[classes.positive],
        promised=promised,
        too_recent=too_recent,
        without_outcome=without_outcome,
        period=_period_for(span) if query.period == "auto" else query.period,
        against=challenger and Challenger(model=challenger.name, version=challenger.version),
    )
    if rows := gather(db, counted, query.conditions(), live.model, challenger, found.period):
        _fill(found, rows, live, db)
    return found


def _totals(session: Session, counted: Counting, where: list[Condition]) -> tuple[int, int, float]:
    query = sa.select(
        sa.func.count().filter(~counted.old_enough),
        sa.func.count().filter(counted.old_enough, Decision.outcome.is_(None)),
        sa.func.max(Decision.scored_at) - sa.func.min(Decision.scored_at),
    )
    too_recent, without_outcome, span = session.execute(query.where(counted.in_log, *where)).one()
    return too_recent, without_outcome, span or 0.0


def _period_for(seconds: float) -> PeriodLength:
    days = seconds / DAY / MOST_PERIODS
    return "day" if days <= 1 else "week" if days <= 7 else "month"


def _promised(session: Session, name: str, number: int) -> Metrics | None:
    report = session.scalar(sa.select(Version.report).filter_by(model=name, version=number))
    return Metrics.model_validate(report["metrics"]) if report else None


def _fill(found: Performance, rows: Gathered, live: LoadedModel, db: Database) -> None:
    def figures(scored: Scored, chosen: np.ndarray) -> Figures:
        some, priced = scored.take(chosen), has_costs(live.options.get("goal"))
        spent = money(some, live.model.rule, rows.amounts[chosen]) if priced else None
        return Figures(rows=round(some.counts.sum()), metrics=measure(some), money=spent)

    def in_full(view: Performance | Challenger, scored: Scored) -> tuple[Metrics, Replicates]:
        whole, replicates = figures(scored, np.ones(len(scored.labels), bool)), bootstrap(scored)
        view.rows, view.metrics, view.money = whole.rows, whole.metrics, whole.money
        view.intervals = intervals(scored, replicates)
        assert whole.metrics is not None
        return whole.metrics, replicates

    answered = in_full(found, rows.answered)
    found.warnings = rows.warnings + undefined_warnings(answered[0])
    if found.against and rows.challenger:
        found.differences = differences(answered, in_full(found.against, rows.challenger))
    for start in np.unique(rows.periods).tolist():
        of_period = dict(figures(rows.answered, rows.periods == start))
        found.periods.append(PeriodFigures(**of_period, start=datetime.fromtimestamp(start, UTC)))
    for number in np.unique(rows.versions).tolist():
        with db.begin() as session:
            promised = _promised(session, found.model, number)
        of_version = dict(figures(rows.answered, rows.versions == number))
        found.versions.append(VersionFigures(**of_version, version=number, promised=promised))
