"""Timelines in the database, one row each. So a record costs one read and one write an entity."""

from collections.abc import Callable
from functools import lru_cache
from itertools import chain, repeat

import numpy as np
import sqlalchemy as sa

from rarecast.history.memory import Memory, lock
from rarecast.infra.db import Database, one_turn
from rarecast.infra.direct import Sql, sql_of
from rarecast.infra.tables import Timeline
from rarecast_models.arrays import Ints
from rarecast_models.cells.hashes import hash_text
from rarecast_models.features.history.packing import pack, unpack
from rarecast_models.features.history.timelines import Timelines, words_for

SCANNED_AT_ONCE = 1000

_UPSERT = (
    "INSERT INTO timelines (log, key, entries) {} "
    "ON CONFLICT (key) DO UPDATE SET entries = excluded.entries"
)
_ARRAYS = "SELECT %s, * FROM unnest(%b::bigint[], %b::bytea[])"


@lru_cache(maxsize=1024)
def _salt(log: int) -> int:
    """Mixed into an entity's key, so that one number names a row for any model."""
    return hash_text(str(log))


def _among(sql: Sql, keys: list[int]) -> tuple[str, list[int] | list[list[int]]]:
    if sql.is_sqlite:
        return f"key IN ({'?,' * (len(keys) - 1)}?)", keys
    return "key = ANY(%b::bigint[])", [keys]


def fetch(sql: Sql, memory: Memory, keys: Ints) -> Timelines:
    salted = (keys ^ _salt(memory.log)).tolist()
    condition, values = _among(sql, salted)
    found = sql.execute(f"SELECT key, entries FROM timelines WHERE {condition}", values)
    parts = list(map(dict(found.fetchall()).get, salted, repeat(b"")))
    return unpack(parts, words_for(len(memory.tracking.values)))


def save(sql: Sql, memory: Memory, keys: Ints, timelines: Timelines) -> None:
    """An empty timeline is deleted."""
    parts = pack(timelines)
    by_key = dict(zip((keys ^ _salt(memory.log)).tolist(), parts, strict=True))
    if not all(parts):
        condition, values = _among(sql, [key for key, part in by_key.items() if not part])
        sql.execute(f"DELETE FROM timelines WHERE {condition}", values)
        by_key = {key: part for key, part in by_key.items() if part}
    if by_key and sql.is_sqlite:
        rows = f"VALUES {'(?1,?,?),' * len(by_key)}"[:-1]
        sql.execute(_UPSERT.format(rows), [memory.log, *chain(*by_key.items())])
    elif by_key:
        sql.execute(_UPSERT.format(_ARRAYS), [memory.log, [*by_key], [*by_key.values()]])


def edit_all(db: Database, memory: Memory, edit: Callable[[Timelines], Timelines]) -> None:
    """Apply an edit to every timeline, a part at a time. Only the parts it changes are locked."""
    query = sa.select(Timeline.key).where(Timeline.log == memory.log).order_by(Timeline.key)
    last = -1
    while True:
        with db.begin() as session:
            salted = session.scalars(query.where(Timeline.key > last).limit(SCANNED_AT_ONCE)).all()
            if not salted:
                return
            last, keys = salted[-1], np.array(salted) ^ _salt(memory.log)
            before = fetch(sql_of(session), memory, keys)
        if not np.array_equal(before.words, edit(before).words):
            with one_turn(db) as session:
                lock(sql := sql_of(session), memory.log)
                save(sql, memory, keys, edit(fetch(sql, memory, keys)))


def delete_all(db: Database, log: int) -> None:
    some = sa.select(Timeline.key).where(Timeline.log == log).limit(SCANNED_AT_ONCE)
    deleted = SCANNED_AT_ONCE
    while deleted == SCANNED_AT_ONCE:
        with one_turn(db) as session:
            chosen = sa.delete(Timeline).where(Timeline.key.in_(some.correlate(None)))
            deleted = session.connection().execute(chosen).rowcount
