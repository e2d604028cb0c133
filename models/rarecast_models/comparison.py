"""Ranking methods that were validated on the same folds."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from rarecast_models.errors import Notice
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.intervals import Interval, bootstrap
from rarecast_models.evaluation.metrics import Metrics
from rarecast_models.evaluation.paired import Difference, differences
from rarecast_models.report import ModelReport, Validation

BASELINE = "none"
RANKED_BY = "average_precision"


class Entry(BaseModel):
    """A failed entry has only its name, method and error."""

    name: str
    method: str
    error: str | None = None
    rank: int | None = None
    metrics: Metrics | None = None
    intervals: dict[str, Interval | None] | None = None
    against_baseline: dict[str, Difference] | None = None
    against_best: dict[str, Difference] | None = None
    fit_seconds: float | None = Field(default=None, description="All fits, validation included.")
    microseconds_per_row: float | None = Field(default=None, description="To score a batch.")


class Comparison(BaseModel):
    ranked_by: str = RANKED_BY
    summary: str
    entries: list[Entry]
    validation: Validation | None = None
    warnings: list[Notice] = Field(default=[], description="Those that every entry shares.")


@dataclass(frozen=True)
class Finished:
    name: str
    report: ModelReport
    held_out: HeldOut


def rank(finished: Iterable[Finished], failed: list[Entry]) -> Comparison:
    """Takes the finished entries one at a time, so that one set of scores is in memory."""
    reports, paired = {}, {}
    for entry in finished:
        scored = entry.held_out.scored(entry.report.decision.goal)
        reports[entry.name] = entry.report
        paired[entry.name] = entry.report.metrics, bootstrap(scored)
    order = sorted(reports, key=lambda name: -(reports[name].metrics.average_precision or 0))

    def against(name: str, other: str) -> dict[str, Difference] | None:
        return (
            differences(paired[name], paired[other]) if other != name and other in paired else None
        )

    entries = [
        Entry(
            name=name,
            method=reports[name].method,
            rank=place,
            metrics=reports[name].metrics,
            intervals=reports[name].intervals.overall,
            against_baseline=against(name, BASELINE),
            against_best=against(name, order[0]),
            fit_seconds=reports[name].provenance.fit_seconds,
            microseconds_per_row=reports[name].provenance.microseconds_per_row,
        )
        for place, name in enumerate(order, 1)
    ]
    best = reports[order[0]]
    shared = [w for w in best.warnings if all(w in report.warnings for report in reports.values())]
    return Comparison(
        summary=_summary(entries),
        entries=entries + failed,
        validation=best.validation,
        warnings=shared,
    )


def _summary(entries: list[Entry]) -> str:
    best, *others = entries
    if not others:
        return f"Only {best.name!r} finished."
    tied = [repr(e.name) for e in others if e.against_best and e.against_best[RANKED_BY].is_noise]
    lead = f"{best.name!r} has the highest average precision"
    if not tied:
        return f"{lead}, by more than noise."
    return f"{lead}, but its lead over {', '.join(tied)} is within noise."
