"""Committing decisions. Requests that wait at the same moment share one transaction."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from sqlalchemy.pool import PoolProxiedConnection

from rarecast.infra.db import Database
from rarecast.infra.errors import ServiceError

COLUMNS = (
    *("log", "version", "scored_at", "key_id", "id", "digest"),
    *("label", "action", "alert", "score", "event_time", "answer", "record"),
)
# sqlite3 binds int, float, str and bytearray several times faster than bool, None and bytes.
_AS_STORED = {"action": "NULLIF(?, '')", "alert": "? = 1"}
Row = tuple[Any, ...]
# One statement for many rows, since the driver lets go of the GIL, and must win it back, for each.
_ROWS_A_STATEMENT = 500


def not_stored() -> ServiceError:
    detail = (
        "The decision could not be stored in the model's log, so it was not answered. Send it "
        "again soon: a retry with the same id is counted once."
    )
    return ServiceError(503, "log_unavailable", detail)


@dataclass(slots=True)
class _Pending:
    rows: Iterable[Row]
    done: bool = False
    error: Exception | None = None


class LogWriter:
    def __init__(self, db: Database) -> None:
        self._db, self._lock = db, threading.Lock()
        self._waiting: deque[_Pending] = deque()
        self._own: PoolProxiedConnection | None = None

    def write(self, rows: Iterable[Row]) -> None:
        """Return once all of the rows are committed, or raise with none of them stored."""
        self._waiting.append(own := _Pending(rows))
        with self._lock:
            if not own.done:
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        if own.error:
            raise not_stored() from own.error

    def _commit(self, group: list[_Pending]) -> None:
        failure = None
        try:
            self._insert(chain.from_iterable(pending.rows for pending in group))
        except Exception as error:
            failure = error
        for pending in group:
            pending.done, pending.error = True, failure

    def _insert(self, rows: Iterable[Row]) -> None:
        """Uses the driver itself, since SQLAlchemy's work per statement costs more than scoring."""
        if not self._db.is_sqlite:
            with closing(self._db.engine.raw_connection()) as connection:
                return _insert_all(connection, iter(rows), "%s")
        # SQLite forgets a connection's cached pages when another one writes, so this one is kept.
        self._own = self._own or self._db.bulk_connection()
        try:
            return _insert_all(self._own, iter(rows), "?")
        except BaseException:
            self._own.rollback()
            raise


def _insert_all(connection: PoolProxiedConnection, rows: Iterator[Row], mark: str) -> None:
    cursor = connection.cursor()
    while some := list(islice(rows, _ROWS_A_STATEMENT)):
        cursor.execute(_statement(len(some), mark), list(chain.from_iterable(some)))
    connection.commit()


@lru_cache(maxsize=128)
def _statement(rows: int, mark: str) -> str:
    row = ",".join(_AS_STORED.get(column, "?") for column in COLUMNS).replace("?", mark)
    values = ",".join([f"({row})"] * rows)
    return f"INSERT INTO decisions ({','.join(COLUMNS)}) VALUES {values} ON CONFLICT DO NOTHING"
