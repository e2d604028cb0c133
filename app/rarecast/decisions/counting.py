"""Which decisions count: those whose label has had time to arrive, each once."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from rarecast.decisions.scanning import Condition
from rarecast.infra.tables import Decision, Json, ModelName
from rarecast.registry import log_settings
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.model import Model

_RECENT = 1000


@dataclass(frozen=True)
class Counting:
    """`truth` is a decision's outcome, or what it counts as without one."""

    in_log: Condition
    old_enough: Condition
    truth: sa.ColumnElement[Any]

    @property
    def labelled(self) -> Condition:
        return self.in_log & self.old_enough & self.truth.is_not(None)


def counting(session: Session, name: str, model: Model, options: Json) -> Counting:
    """`model` and its training `options` give the label delay and the commonest class."""
    log, commonest = log_settings.find(session, name), model.classes.commonest_name
    in_log = Decision.log == log.id
    old_enough = _old_enough(session, in_log, model, float(options.get("time_gap") or 0))
    if session.get_one(ModelName, name).last_version > 1:
        in_log &= ~_answered_before()
    assumed = commonest if log.unreported == "commonest" else None
    return Counting(in_log, old_enough, sa.func.coalesce(Decision.outcome, assumed))


def _answered_before() -> Condition:
    """A record that two versions answered is logged for each, but is one case."""
    other = aliased(Decision)
    same = (getattr(other, name) == getattr(Decision, name) for name in ("log", "id", "digest"))
    return sa.exists().where(*same, other.number < Decision.number)


def _old_enough(session: Session, in_log: Condition, model: Model, gap: float) -> Condition:
    schema = model.schema
    if not gap or schema.time_column is None:
        return sa.true()
    is_date = isinstance(schema.inputs[schema.positions[schema.time_column]], DateColumn)
    return older_than(session, in_log, gap, is_date)[0]


def older_than(
    session: Session, in_log: Condition, age: float, is_date: bool
) -> tuple[Condition, float]:
    """Return the condition, and the event time that is of that age.

    Time passes by the clock, and by the events themselves, as when a past month is replayed.
    """
    now = time.time()
    by_clock = Decision.scored_at <= now - age if is_date else sa.false()
    recent = sa.select(Decision.event_time).where(in_log).order_by(Decision.scored_at.desc())
    times = np.array(session.scalars(recent.limit(_RECENT)).all(), dtype=np.float64)
    times = times[times <= (now if is_date else np.inf)]
    if not len(times):
        return by_clock, -np.inf
    # One mistyped time must not make everything look old.
    early, late = np.quantile(times, [0.1, 0.9], method="lower")
    until = float(times[times <= late + max(age, late - early)].max()) - age
    return by_clock | (Decision.event_time.is_not(None) & (Decision.event_time <= until)), until
