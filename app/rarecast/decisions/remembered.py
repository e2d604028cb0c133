"""Keeping a model's memory in step with its log, as outcomes come and decisions go."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.decisions.scanning import Condition, decode_all
from rarecast.history import changes, store
from rarecast.history import memory as memories
from rarecast.history.memory import Memory
from rarecast.infra.db import Database, one_turn
from rarecast.infra.direct import sql_of
from rarecast.infra.tables import Decision, Log
from rarecast_models.arrays import Bools
from rarecast_models.cells.hashes import marks_of
from rarecast_models.cells.text import fold
from rarecast_models.features.history import timelines as lines
from rarecast_models.features.history.events import Events, entity_hasher
from rarecast_models.features.history.recall import Recall
from rarecast_models.features.history.timelines import Timelines
from rarecast_models.model import Model

EVENT_COLUMNS = (Decision.id, Decision.event_time, Decision.record, Decision.outcome)


def is_rare(labels: Iterable[str | None], commonest: str) -> Bools:
    return np.array([label not in (None, commonest) for label in labels], np.bool_)


def _located(memory: Memory, decisions: Sequence[Sequence[Any]]) -> Events:
    """Just enough of each decision's event to find it. Its values would take a model to read."""
    ids, times, texts, outcomes = zip(*decisions, strict=True)
    records, tracking = decode_all(texts), memory.tracking
    names = set[str]().union(*records)

    def cells(column: str) -> list[Any]:
        spellings = [name for name in names if fold(name) == fold(column)]
        return [next((r[name] for name in spellings if name in r), None) for r in records]

    cached = lru_cache(None, typed=True)
    keys = [list(map(cached(entity_hasher(name)), cells(name))) for name in tracking.entities]
    numbers = cells(tracking.time_column)
    moments = [n if type(n) is float else time for n, time in zip(numbers, times, strict=True)]
    return Events(
        np.array(keys, np.int64).T.copy(),
        np.array(moments, np.float64),
        marks_of(ids),
        np.empty((len(ids), 0), np.float32),
        is_rare(outcomes, memory.commonest),
    )


def logged_events(model: Model, recall: Recall, decisions: Sequence[Sequence[Any]]) -> Events:
    """Read decisions' EVENT_COLUMNS as a model with history does, whichever version answered."""
    ids, _, texts, outcomes = zip(*decisions, strict=True)
    blank = dict.fromkeys(model.schema.kept_names)
    rows = model.logged_records.from_records([blank | r for r in decode_all(texts)], lenient=True)
    events, marks = recall.read(rows), marks_of(ids)
    rare = is_rare(outcomes, model.classes.commonest_name)
    return events._replace(marks=np.where(events.marks == marks, marks, -marks), rare=rare)


def relabel(session: Session, memory: Memory, which: Condition, label: str) -> None:
    """Call before the decisions get the label. Several versions may have answered one event."""
    found = session.connection().execute(sa.select(*EVENT_COLUMNS).where(which)).all()
    once = {(row[0], row[1]): row for row in sorted(found, key=lambda row: row[3] is not None)}
    events = _located(memory, list(once.values()))
    now_rare = np.full(len(once), label != memory.commonest)
    changes.relabel(sql_of(session), memory, events._replace(rare=now_rare), events.rare)


def forget(session: Session, memory: Memory, which: Condition, expired_until: float | None) -> None:
    """Call before the decisions are deleted."""
    if found := session.connection().execute(sa.select(*EVENT_COLUMNS).where(which)).all():
        changes.forget(sql_of(session), memory, _located(memory, found), expired_until)


def erase(db: Database, memory: Memory, ids: list[Any], entities: dict[str, list[Any]]) -> int:
    """Reach the training table's rows too, which are in no log. Return how many entities went.

    A card's payments are also in its terminals' timelines, so all timelines are gone through.
    """
    own = set(map(fold, memory.tracking.entities))
    hashes = {
        entity_hasher(name)(v) for name in entities if fold(name) in own for v in entities[name]
    }
    keys, found, erased = np.array(sorted(hashes - {0}), np.int64), [np.empty(0, complex)], 0
    parts = [
        keys[at : at + store.SCANNED_AT_ONCE] for at in range(0, len(keys), store.SCANNED_AT_ONCE)
    ]
    for some in parts:
        with db.begin() as session:
            timelines = store.fetch(sql_of(session), memory, some)
        found.append(changes.identities_in(timelines))
        erased += int(np.count_nonzero(np.diff(timelines.starts)))
    theirs, marks = np.concatenate(found), marks_of(ids)

    def edit(timelines: Timelines) -> Timelines:
        every = changes.identities_in(timelines)
        removed = (np.isin(every.real, marks) | np.isin(every, theirs)) & (every.real != 0)
        return lines.without(timelines, removed, whole=False)

    if len(theirs) or len(marks):
        store.edit_all(db, memory, edit)
    # Their own timelines go last, so that an erasure which was cut short can be sent again.
    for some in parts:
        with one_turn(db) as session:
            memories.lock(sql := sql_of(session), memory.log)
            store.save(sql, memory, some, lines.no_timelines(len(some), 0))
    return erased


def seeded_by(session: Session, dataset: str) -> list[Log]:
    logs = session.scalars(sa.select(Log).where(Log.memory.is_not(None), Log.model.is_not(None)))
    return [log for log in logs if (memory := memories.memory_of(log)) and dataset in memory.seeds]


def start_unseeding(session: Session, log: int, dataset: str) -> None:
    """A memory may be too large for one transaction, so the rows go in `finish_unseeding`."""
    if (memory := memories.locked(session, log)) and dataset in memory.seeds:
        seeds = {name: number for name, number in memory.seeds.items() if name != dataset}
        unseeding = (*memory.unseeding, memory.seeds[dataset])
        memories.save(session, replace(memory, seeds=seeds, unseeding=unseeding))


def finish_unseeding(db: Database) -> bool:
    """Return whether there was anything to do."""
    with db.begin() as session:
        logs = session.scalars(sa.select(Log).where(Log.memory.is_not(None)))
        waiting = [m for m in map(memories.memory_of, logs) if m and m.unseeding]
    for memory in waiting:
        _unseed(db, memory)
    return bool(waiting)


def _unseed(db: Database, memory: Memory) -> None:
    def edit(timelines: Timelines) -> Timelines:
        seeded = np.isin(lines.column(timelines, lines.ORIGIN), memory.unseeding)
        return lines.without(timelines, seeded, whole=True)

    store.edit_all(db, memory, edit)
    with db.begin() as session:
        if latest := memories.locked(session, memory.log):
            left = tuple(n for n in latest.unseeding if n not in memory.unseeding)
            memories.save(session, replace(latest, unseeding=left))
