"""Filling a model's memory before a version with history goes live.

The training table goes in, and then whatever the log holds. An event that is there already only
gains the values that it lacked, so all of this may be done again after a crash.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.datasets import datasets
from rarecast.decisions.remembered import EVENT_COLUMNS, logged_events
from rarecast.decisions.scanning import scan
from rarecast.history import changes
from rarecast.history import memory as memories
from rarecast.history.memory import Memory
from rarecast.infra.db import Database, one_turn
from rarecast.infra.direct import sql_of
from rarecast.infra.errors import ServiceError
from rarecast.infra.resources import Resources
from rarecast.infra.tables import Decision, Json, Log
from rarecast.registry import versions
from rarecast.serving.model_cache import SEEN_BY_ALL_SECONDS
from rarecast_models.cells.text import fold, shown
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.schema import Schema
from rarecast_models.features.history.events import table_events
from rarecast_models.features.history.recall import Recall
from rarecast_models.features.history.replay import NO_RETRIES, Adding, Arrival
from rarecast_models.model import Model
from rarecast_models.profiling.table import read_table
from rarecast_models.request import TrainOptions, parse


def check_fits(session: Session, name: str, schema: Schema, commonest: str | None) -> None:
    """`commonest` is the label that is no case, if the version counts labels."""
    memory = memories.memory_of(session.scalar(sa.select(Log).where(Log.model == name)))
    if memory is None:
        return
    column = memory.tracking.time_column
    dates = _dates_named(schema, column)
    is_same = fold(column) == fold(schema.time_column or "") and memory.is_date == bool(dates)
    if schema.history_columns and not is_same:
        problem = f"is ordered by the {'dates' if memory.is_date else 'numbers'} in {shown(column)}"
    elif memory.is_date and dates and dates.in_utc not in (None, memory.in_utc):
        # A version without history feeds the memory too, and its times would be hours off.
        zones = "with offsets or a time_zone" if memory.in_utc else "as local times, with no zone"
        problem = f"has {shown(column)} {zones}"
    elif schema.history_columns and commonest not in (None, memory.commonest):
        problem = f"counts every label but {shown(memory.commonest)} as a case"
    else:
        return
    detail = (
        f"The history of {name} {problem}, and its versions share it. Make the table agree, or "
        "train under another name."
    )
    raise ServiceError(409, "history_conflict", detail)


def _dates_named(schema: Schema, name: str) -> DateColumn | None:
    dates = (column for column in schema.inputs if isinstance(column, DateColumn))
    return next((column for column in dates if fold(column.name) == fold(name)), None)


def seed(
    resources: Resources,
    name: str,
    model: Model,
    dataset_id: str,
    options: Json,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    db = resources.db
    with db.begin() as session:
        dataset = datasets.get(session, dataset_id, locked=True)
        memory, is_live = _extended(session, name, model, dataset_id)
    tracking, started = memory.tracking, time.monotonic()
    shape = f"{len(tracking.entities)}x{len(tracking.values)}"
    if (source := f"{dataset_id} {shape}") not in memory.complete:
        checked = parse(TrainOptions, options, "options")
        with datasets.open_file(resources.storage, dataset) as file:
            table = read_table(file, model.schema.target, checked, resources.settings.limits)
        origin = memory.seeds[dataset_id]
        events = table_events(table, tracking, origin << 32, memory.commonest)
        progress(0.4)
        adding = Adding(Arrival.TABLE.value, tracking.reach, origin, NO_RETRIES)
        for step in changes.additions(memory, events, adding):
            with one_turn(db) as session:
                _lock(session, memory, dataset_id)
                step(sql_of(session))
        _note_complete(db, memory, dataset_id, source)
    progress(0.8)
    if (source := f"log {shape}") not in memory.complete:
        # Until they hear of it, API processes log decisions without remembering all of them.
        time.sleep(max(started + SEEN_BY_ALL_SECONDS * is_live - time.monotonic(), 0))
        _add_logged(db, memory, model, dataset_id)
        _note_complete(db, memory, dataset_id, source)


def start_empty(session: Session, name: str, model: Model) -> None:
    """For a version whose training table is not here. It remembers from its first record on."""
    _extended(session, name, model, None)


def _extended(
    session: Session, name: str, model: Model, dataset: str | None
) -> tuple[Memory, bool]:
    """Make the memory track what this version needs. Also return whether the log is on."""
    history, commonest = model.features.history, model.classes.commonest_name
    assert history is not None
    versions.lock_name(session, name)
    clock = history.clock
    check_fits(session, name, model.schema, commonest if clock.label_delay else None)
    log = session.scalar(sa.select(Log).where(Log.model == name))
    if log is None:
        session.add(log := Log(model=name, enabled=False, unreported="unknown"))
        session.flush()
    in_utc = bool((dates := _dates_named(model.schema, clock.column)) and dates.in_utc)
    new = Memory(log.id, history.tracking, clock.is_date, in_utc, clock.is_relative, commonest)
    memory = memories.locked(session, log.id) or new
    memory = replace(memory, tracking=memory.tracking.joined(history.tracking))
    if dataset and dataset not in memory.seeds:
        number = memory.last_seed + 1
        memory = replace(memory, seeds=memory.seeds | {dataset: number}, last_seed=number)
    memories.save(session, memory)
    return memory, log.enabled


def _lock(session: Session, memory: Memory, dataset: str) -> Memory:
    latest = memories.locked(session, memory.log)
    if latest is None or dataset not in latest.seeds:
        raise _withdrawn()
    return latest


def _withdrawn() -> ServiceError:
    detail = "The model or its data set was deleted while its history was filled. Train again."
    return ServiceError(409, "history_conflict", detail)


def _note_complete(db: Database, memory: Memory, dataset: str, source: str) -> None:
    with db.begin() as session:
        latest = _lock(session, memory, dataset)
        memories.save(session, replace(latest, complete=(*latest.complete, source)))


def _add_logged(db: Database, memory: Memory, model: Model, dataset: str) -> None:
    recall = Recall(model.features, memory.tracking)
    adding = Adding(Arrival.TABLE.value, memory.tracking.reach, 0, NO_RETRIES)
    for (numbers,) in scan(db, [Decision.number], Decision.log == memory.log):
        with one_turn(db) as session:
            # Read under the lock, so that no outcome or erasure slips in between.
            _lock(session, memory, dataset)
            query = sa.select(*EVENT_COLUMNS).where(Decision.number.in_(numbers))
            if found := session.execute(query.order_by(Decision.number)).all():
                for step in changes.additions(memory, logged_events(model, recall, found), adding):
                    step(sql_of(session))


def turn_on(session: Session, actor: str, name: str, dataset: str | None) -> None:
    """Call in the transaction that adds the version, with the data set that has just seeded it."""
    log = session.scalar(sa.select(Log).where(Log.model == name))
    memory = memories.memory_of(log)
    if log is None or memory is None:
        raise _withdrawn()
    if dataset and not any(source.startswith(dataset) for source in memory.complete):
        raise _withdrawn()
    if not log.enabled:
        log.enabled = True
        audit.record(session, actor, "model.configure", name, log=True)
