"""Removing decisions for good: on request, by age, or with their model."""

import math
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from rarecast.auth import audit
from rarecast.auth.keys import LogReader
from rarecast.decisions import remembered
from rarecast.decisions.counting import older_than
from rarecast.decisions.outcomes import Value
from rarecast.decisions.scanning import Condition, decode_all, scan
from rarecast.history import memory as memories
from rarecast.history import store
from rarecast.history.memory import Memory
from rarecast.infra.db import Database, one_turn
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import Decision, Log, Version
from rarecast.registry import log_settings
from rarecast_models.cells.dates import DAY
from rarecast_models.cells.hashes import stored_id
from rarecast_models.cells.text import fold, key_of, spell
from rarecast_models.model import Model
from rarecast_models.profiling.roles import find_column

DELETED_AT_ONCE = 1000
# Where time starts again for each entity, nothing says when its last event has come.
LONGEST_STAY_DAYS = 90


class Erasure(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[Value] = Field(default=[], examples=[["P1"]])
    entities: dict[str, Annotated[list[Value], Field(min_length=1)]] = Field(
        default={}, description="Values of a logged column, such as a card or a patient."
    )


class Erased(BaseModel):
    decisions: int = Field(description="How many were deleted.")
    histories: int = Field(default=0, description="How many entities' histories were deleted.")
    versions_holding_rows: list[int] = Field(
        description="Neighbour models trained from the log. They hold its rows until deleted."
    )


def erase(db: Database, caller: LogReader, name: str, model: Model, wanted: Erasure) -> Erased:
    if not (wanted.ids or wanted.entities):
        raise ServiceError(422, "invalid_request", 'Give "ids", or "entities" by column.')
    with db.begin() as session:
        log = log_settings.find(session, name)
        in_log, memory = Decision.log == log.id, memories.memory_of(log)
        oldest = sa.select(Decision.record).where(in_log).order_by(Decision.scored_at).limit(1)
        logged = {*model.schema.kept_names, *next(iter(decode_all(session.scalars(oldest))), {})}
        logged |= set(memory.tracking.entities if memory else ())
        for column in wanted.entities:
            find_column(column, sorted(logged), "entities")
        holders = session.scalars(sa.select(Version).filter_by(model=name, holds_rows=True))
        holding = [v.version for v in holders if v.report["provenance"].get("log_rows")]
        # Audited first, so that an erasure which is cut short still leaves its trace.
        counts = {
            "ids": len(wanted.ids),
            "entities": {c: len(v) for c, v in wanted.entities.items()},
        }
        audit.record(session, caller.actor, "decisions.erase", name, **counts)
    histories = remembered.erase(db, memory, wanted.ids, wanted.entities) if memory else 0
    deleted = sum(_delete(db, in_log & which, memory) for which in _chosen(db, in_log, wanted))
    db.forget_deleted()
    return Erased(decisions=deleted, histories=histories, versions_holding_rows=holding)


def _chosen(db: Database, in_log: Condition, wanted: Erasure) -> Iterator[Condition]:
    for start in range(0, len(wanted.ids), DELETED_AT_ONCE):
        yield Decision.id.in_(map(stored_id, wanted.ids[start : start + DELETED_AT_ONCE]))
    if not wanted.entities:
        return
    keys = [
        (fold(c), {key_of(spell(v)) for v in found} - {""}) for c, found in wanted.entities.items()
    ]
    key = lru_cache(maxsize=100_000, typed=True)(lambda value: key_of(spell(value)))

    def belongs(record: dict[str, Any], columns: list[tuple[str, set[str]]]) -> bool:
        return any(key(record.get(name)) in values for name, values in columns)

    for numbers, ids, texts in scan(db, [Decision.number, Decision.id, Decision.record], in_log):
        records = decode_all(texts)
        names = set[str]().union(*records)
        columns = [(name, values) for name in names for c, values in keys if fold(name) == c]
        if found := {numbers[n]: ids[n] for n, r in enumerate(records) if belongs(r, columns)}:
            # With the numbers alone, SQLite would walk the whole log for each part.
            yield Decision.id.in_(found.values()) & Decision.number.in_(found)


def remove_expired(db: Database) -> None:
    """Delete the decisions that are past their retention, and the logs of deleted models."""
    with db.begin() as session:
        logs = session.scalars(sa.select(Log).where(Log.retention_days.is_not(None))).all()
    if sum([remove_unowned(db), *(_expire(db, log) for log in logs)]):
        db.forget_deleted()


def _expire(db: Database, log: Log) -> int:
    """Retention spares whatever a history feature can still reach."""
    in_log, memory, days = Decision.log == log.id, memories.memory_of(log), log.retention_days or 0
    outside: Condition = sa.true()
    until = -math.inf
    if memory and memory.is_relative:
        days = max(days, LONGEST_STAY_DAYS)
    elif memory:
        with db.begin() as session:
            outside, until = older_than(session, in_log, memory.tracking.reach, memory.is_date)
        outside |= Decision.event_time.is_(None)
    too_old = Decision.scored_at < time.time() - days * DAY
    return _delete(db, in_log & too_old & outside, memory, until)


def remove_unowned(db: Database) -> int:
    """Delete the logs of deleted models, and the remembered rows of deleted data sets.

    Return 0 if there were none.
    """
    with db.begin() as session:
        logs = session.scalars(sa.select(Log.id).where(Log.model.is_(None))).all()
    deleted = int(remembered.finish_unseeding(db))
    for log in logs:
        deleted += 1 + _delete(db, Decision.log == log)
        store.delete_all(db, log)
        with db.begin() as session:
            session.execute(sa.delete(Log).where(Log.id == log))
    return deleted


def _delete(
    db: Database, which: Condition, memory: Memory | None = None, expired_until: float | None = None
) -> int:
    some, total = sa.select(Decision.number).where(which).limit(DELETED_AT_ONCE), 0
    while True:
        # Looking first keeps an idle sweep from taking SQLite's write lock.
        with db.begin() as session:
            if not session.scalar(sa.select(some.exists())):
                return total
        with one_turn(db) as session:
            latest = memory and memories.locked(session, memory.log)
            chosen = Decision.number.in_(session.scalars(some).all())
            if latest:
                remembered.forget(session, latest, chosen, expired_until)
            total += session.connection().execute(sa.delete(Decision).where(chosen)).rowcount
