"""Committing decisions. Requests that wait at the same moment share one transaction."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from rarecast.infra.direct import Direct, Sql
from rarecast.infra.errors import log_unavailable

# The rows of one request have these in common.
SHARED_COLUMNS = ("log", "version", "scored_at", "key_id")
OWN_COLUMNS = {
    "id": "text",
    "digest": "bigint",
    "label": "text",
    "action": "text",
    "alert": "int",
    "score": "float8",
    "event_time": "float8",
    "answer": "bytea",
    "record": "bytea",
    "history": "bytea",
}
# sqlite3 binds int, float, str and bytearray several times faster than bool, None and bytes.
_AS_STORED = {"action": "NULLIF({}, '')", "alert": "{} = 1", "event_time": "NULLIF({}, 'NaN')"}
_INTO = f"INTO decisions ({','.join([*SHARED_COLUMNS, *OWN_COLUMNS])})"
# An array for each column keeps the statement short, so that it is parsed and planned once.
_FOR_POSTGRESQL = (
    f"INSERT {_INTO} SELECT {'%s,' * len(SHARED_COLUMNS)}"
    f"{','.join(_AS_STORED.get(column, '{}').format(column) for column in OWN_COLUMNS)} "
    f"FROM unnest({','.join(f'%b::{kind}[]' for kind in OWN_COLUMNS.values())}) "
    f"AS sent({','.join(OWN_COLUMNS)}) ON CONFLICT DO NOTHING"
)
Row = tuple[Any, ...]
# One statement for many rows, since the driver lets go of the GIL, and must win it back, for each.
_ROWS_A_STATEMENT = 500


@dataclass(slots=True)
class _Pending:
    change: Callable[[Sql], None]
    done: bool = False
    error: Exception | None = None


class LogWriter:
    def __init__(self, direct: Direct) -> None:
        self._direct = direct
        self._waiting: deque[_Pending] = deque()

    def write(self, change: Callable[[Sql], None]) -> None:
        """Return once all of the change is committed, or raise with none of it stored."""
        own = _Pending(change)
        if self._direct.is_held:
            self._commit([own])
        else:
            self._waiting.append(own)
            with self._direct.lock:
                if not own.done:
                    self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        if own.error:
            raise log_unavailable() from own.error

    def _commit(self, group: list[_Pending]) -> None:
        failure = None
        try:
            with self._direct.writing() as sql:
                for pending in group:
                    pending.change(sql)
        except Exception as error:
            failure = error
        for pending in group:
            pending.done, pending.error = True, failure


def insert_decisions(sql: Sql, shared: Row, rows: Iterator[Row]) -> int:
    """Return how many were there already."""
    repeated = 0
    if not sql.execute(f"SELECT 1 FROM logs WHERE id = {sql.mark}", shared[:1]).fetchall():
        raise LookupError("the log was deleted with its model")
    while some := list(islice(rows, _ROWS_A_STATEMENT)):
        if sql.is_sqlite:
            done = sql.execute(_for_sqlite(len(some)), [*shared, *chain.from_iterable(some)])
        else:
            done = sql.execute(_FOR_POSTGRESQL, [*shared, *map(list, zip(*some, strict=True))])
        repeated += len(some) - done.rowcount
    return repeated


@lru_cache(maxsize=128)
def _for_sqlite(rows: int) -> str:
    own = (_AS_STORED.get(column, "{}").format("?") for column in OWN_COLUMNS)
    row = ",".join([*(f"?{n + 1}" for n in range(len(SHARED_COLUMNS))), *own])
    # A statement that may be undone alone makes SQLite copy each page that it changes.
    return (
        f"INSERT OR ROLLBACK {_INTO} VALUES {','.join([f'({row})'] * rows)} ON CONFLICT DO NOTHING"
    )
