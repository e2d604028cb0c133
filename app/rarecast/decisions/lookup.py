"""Reading the log: one decision, or a list such as the review queue. Each reading is audited."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from rarecast.auth import audit
from rarecast.auth.keys import LogReader
from rarecast.decisions.scanning import Condition
from rarecast.infra.db import Database, Page, Window, page
from rarecast.infra.errors import not_found
from rarecast.infra.tables import Decision, Version
from rarecast.registry import log_settings
from rarecast.serving.model_cache import ModelCache
from rarecast_models.cells.hashes import stored_id
from rarecast_models.model import Model, Reason

MOST_EARLIER = 100


class DecisionView(BaseModel):
    id: str | int | float | bool
    version: int
    scored_at: datetime
    key: str = Field(description="The id of the API key that asked.")
    record: dict[str, Any] = Field(description="The columns that the model knows.")
    label: str
    action: str | None
    probabilities: dict[str, float]
    score: float = Field(description="The probability of not being the commonest class.")
    outcome: str | None
    outcome_at: datetime | None


class DecisionDetail(DecisionView):
    earlier: list[DecisionView] = Field(
        description=f"Others with this id, the newest first; up to {MOST_EARLIER}."
    )
    reasons: list[Reason] = Field(
        default=[], description="With explain, unless its version is deleted."
    )
    typical_log_odds: float | None = None
    history: dict[str, float | None] | None = Field(
        default=None,
        description="The history features as they were, unless its version is deleted.",
    )


class Period(BaseModel):
    """Limits on when a decision was made. A time with no zone is UTC."""

    model_config = ConfigDict(extra="forbid")

    since: datetime | None = None
    until: datetime | None = Field(default=None, description="Not included.")

    def conditions(self) -> list[Condition]:
        since, until = (t and t.replace(tzinfo=t.tzinfo or UTC) for t in (self.since, self.until))
        found = [Decision.scored_at >= since.timestamp()] if since else []
        return found + ([Decision.scored_at < until.timestamp()] if until else [])


class Filters(Period):
    version: int | None = Field(default=None, ge=1, lt=2**31)
    label: str | None = Field(default=None, pattern=r"^[^\x00]*$")
    action: str | None = Field(default=None, pattern=r"^[^\x00]*$")
    alert: bool | None = Field(default=None, description="A rare label, or any action.")
    has_outcome: bool | None = None
    order: Literal["time", "score"] = Field(
        default="time", description="The newest or highest first."
    )

    def conditions(self) -> list[Condition]:
        equal = {Decision.version: self.version, Decision.label: self.label}
        found = [
            c == v for c, v in (equal | {Decision.action: self.action}).items() if v is not None
        ]
        # An action is always an alert, and saying so lets the queue's index serve.
        if self.alert or self.action:
            found.append(Decision.alert == sa.true())
        if self.alert is False:
            found.append(Decision.alert == sa.false())
        if self.has_outcome is not None:
            found.append(
                Decision.outcome.is_not(None) if self.has_outcome else Decision.outcome.is_(None)
            )
        return super().conditions() + found


REVIEW_QUEUE = Filters(alert=True, has_outcome=False, order="score")


def list_decisions(
    db: Database, caller: LogReader, name: str, filters: Filters, window: Window
) -> Page[DecisionView]:
    first = Decision.score if filters.order == "score" else Decision.scored_at
    query = sa.select(Decision).order_by(first.desc(), Decision.number.desc())
    with db.begin() as session:
        log = log_settings.find(session, name)
        found = page(session, query.where(Decision.log == log.id, *filters.conditions()), window)
        audit.record(session, caller.actor, "decisions.list", name, decisions=len(found.items))
    return found.map(_view)


def look_up(
    db: Database, models: ModelCache, caller: LogReader, name: str, sent_id: str, reasons: int
) -> DecisionDetail:
    """The audit trail gets the decision's number, since its id may have to be erased."""
    with db.begin() as session:
        same = sa.select(Decision).filter_by(
            log=log_settings.find(session, name).id, id=stored_id(sent_id)
        )
        # Sorted here: asked for the newest, a database may walk the whole log backwards to find it.
        numbers = sorted(session.scalars(same.with_only_columns(Decision.number)), reverse=True)
        if not numbers:
            remedy = f"GET /models/{name} shows whether its log is on, and for how long it is kept."
            raise not_found("decision", sent_id, remedy)
        latest, *earlier = (
            _view(session.get_one(Decision, n)) for n in numbers[: MOST_EARLIER + 1]
        )
        history = session.get_one(Decision, numbers[0]).history
        explainable = session.get(Version, (name, latest.version)) is not None
        audit.record(session, caller.actor, "decisions.read", name, decision=numbers[0])
    detail = DecisionDetail(**dict(latest), earlier=earlier)
    if explainable and (reasons or history):
        _explain(detail, models.get(f"{name}:{latest.version}").model, history, reasons)
    return detail


def _explain(detail: DecisionDetail, model: Model, history: bytes | None, reasons: int) -> None:
    rows = model.records.from_records([detail.record])
    if history and model.features.history:
        rows.history = np.frombuffer(history, "<f4").astype(np.float64)[None]
        values = (value if value == value else None for value in rows.history[0].tolist())
        detail.history = dict(zip(model.features.history.names, values, strict=True))
    if reasons:
        (answer,) = model.answers(model.score(rows), reasons)
        detail.reasons = [Reason(**reason) for reason in answer["reasons"]]
        detail.typical_log_odds = answer["typical_log_odds"]


def _view(decision: Decision) -> DecisionView:
    return DecisionView.model_validate(
        {
            name: getattr(decision, name)
            for name in ("version", "label", "action", "score", "outcome")
        }
        | {"key": decision.key_id, "record": msgspec.json.decode(decision.record)}
        | {"scored_at": _time(decision.scored_at), "outcome_at": _time(decision.outcome_at)}
        | msgspec.json.decode(decision.answer)
    )


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
