"""Removing decisions for good: on request, by age, or with their model."""

import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from rarecast.auth import audit
from rarecast.auth.keys import LogReader
from rarecast.decisions.logging import stored_id
from rarecast.decisions.outcomes import Value
from rarecast.decisions.scanning import Condition, decode_all, one_turn, scan
from rarecast.infra.db import Database
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import Decision, Log, Version
from rarecast.registry import log_settings
from rarecast_models.cells.dates import DAY
from rarecast_models.cells.text import fold, key_of, spell
from rarecast_models.model import Model
from rarecast_models.profiling.roles import find_column

DELETED_AT_ONCE = 1000


class Erasure(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[Value] = Field(default=[], examples=[["P1"]])
    entities: dict[str, Annotated[list[Value], Field(min_length=1)]] = Field(
        default={}, description="Values of a logged column, such as a card or a patient."
    )


class Erased(BaseModel):
    decisions: int = Field(description="How many were deleted.")
    versions_holding_rows: list[int] = Field(
        description="Neighbour models trained from the log. They hold its rows until deleted."
    )


def erase(db: Database, caller: LogReader, name: str, model: Model, wanted: Erasure) -> Erased:
    if not (wanted.ids or wanted.entities):
        raise ServiceError(422, "invalid_request", 'Give "ids", or "entities" by column.')
    with db.begin() as session:
        in_log = Decision.log == log_settings.find(session, name).id
        oldest = sa.select(Decision.record).where(in_log).order_by(Decision.scored_at).limit(1)
        logged = {*model.schema.kept_names, *next(iter(decode_all(session.scalars(oldest))), {})}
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
    deleted = sum(_delete(db, in_log & which) for which in _chosen(db, in_log, wanted))
    db.forget_deleted()
    return Erased(decisions=deleted, versions_holding_rows=holding)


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
    deleted = remove_unowned(db)
    for log in logs:
        too_old = Decision.scored_at < time.time() - (log.retention_days or 0) * DAY
        deleted += _delete(db, (Decision.log == log.id) & too_old)
    if deleted:
        db.forget_deleted()


def remove_unowned(db: Database) -> int:
    """Delete the logs of deleted models. Return how many decisions they held."""
    with db.begin() as session:
        logs = session.scalars(sa.select(Log.id).where(Log.model.is_(None))).all()
    deleted = 0
    for log in logs:
        deleted += _delete(db, Decision.log == log)
        with db.begin() as session:
            session.execute(sa.delete(Log).where(Log.id == log))
    return deleted


def _delete(db: Database, which: Condition) -> int:
    some, total = sa.select(Decision.number).where(which).limit(DELETED_AT_ONCE), 0
    while True:
        # Looking first keeps an idle sweep from taking SQLite's write lock.
        with db.begin() as session:
            if not session.scalar(sa.select(some.exists())):
                return total
        with one_turn(db) as session:
            chosen = sa.delete(Decision).where(Decision.number.in_(some.correlate(None)))
            total += session.connection().execute(chosen).rowcount
