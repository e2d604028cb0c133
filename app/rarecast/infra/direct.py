"""The database driver's own connections, for scoring. SQLAlchemy's work costs more than a score."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

from sqlalchemy import text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from rarecast.infra.db import BUSY_SECONDS, Database

# A commit that is quicker than this may run on the event loop, as handing it over costs as much.
QUICK_SECONDS = 0.002


class Sql(NamedTuple):
    """`execute` takes a statement in which each parameter is a `mark`, and gives a cursor."""

    execute: Callable[[str, Sequence[Any]], Any]
    is_sqlite: bool

    @property
    def mark(self) -> str:
        return "?" if self.is_sqlite else "%s"


def sql_of(session: Session) -> Sql:
    connection = session.connection()
    return Sql(
        lambda statement, values: connection.exec_driver_sql(statement, tuple(values)),
        connection.dialect.name == "sqlite",
    )


class Direct:
    """One transaction at a time. Whoever writes holds `lock`."""

    def __init__(self, db: Database) -> None:
        self._db, self.lock = db, threading.Lock()
        self._is_quick, self._has_written, self._holder = False, False, 0
        self.errors = (db.engine.dialect.loaded_dbapi.Error, SQLAlchemyError)

    @cached_property
    def _own(self) -> Any:
        """SQLite forgets a connection's cached pages when another one writes, so this is kept."""
        pooled = self._db.engine.raw_connection()
        pooled.detach()
        self._keep_open, connection = pooled, pooled.cursor().connection
        # To check foreign keys, SQLite copies each page that a statement changes. Writers check.
        pragmas = (
            "foreign_keys=OFF",
            "cache_size=-65536",
            "busy_timeout=0",
            "wal_autocheckpoint=0",
        )
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @property
    def is_held(self) -> bool:
        """Whether this thread is inside `without_waiting`."""
        return self._holder == threading.get_ident()

    def without_waiting(self, work: Callable[[], None]) -> bool:
        """Do work that writes, if SQLite is free and its disk is quick. Return whether it ran."""
        if not self._is_quick or not self.lock.acquire(blocking=False):
            return False
        try:
            self._own.execute("BEGIN IMMEDIATE")
        except sqlite3.Error:
            self.lock.release()
            return False
        self._holder = threading.get_ident()
        try:
            work()
        finally:
            self._holder = 0
            try:
                self._own.rollback()
            finally:
                self.lock.release()
        return True

    @contextmanager
    def reading(self) -> Iterator[Sql]:
        if self.is_held:
            yield Sql(self._own.execute, True)
            return
        with closing(self._db.engine.raw_connection()) as connection:
            yield Sql(connection.cursor().execute, self._db.is_sqlite)

    @contextmanager
    def writing(self) -> Iterator[Sql]:
        """Commit on leaving, or roll back on an error."""
        if not self._db.is_sqlite:
            with closing(self._db.engine.raw_connection()) as connection:
                yield Sql(connection.cursor().execute, False)
                connection.commit()
            return
        own, self._is_quick = self._own, False
        try:
            if not self.is_held:
                self._begin_when_free()
            yield Sql(own.execute, True)
            started = time.monotonic()
            own.commit()
            self._is_quick, self._has_written = time.monotonic() - started < QUICK_SECONDS, True
        finally:
            own.rollback()

    def checkpoint(self) -> None:
        """Copy SQLite's write-ahead log into the database, while commits go on.

        The log starts afresh only once all of it has been copied, so they wait for the last part.
        """
        if self._has_written:
            with self._db.begin() as session:
                copy = partial(session.execute, text("PRAGMA wal_checkpoint(PASSIVE)"))
                for _ in range(2):
                    copy()
                with self.lock:
                    self._has_written = False
                    copy()

    def _begin_when_free(self) -> None:
        # SQLite's own waiting sleeps up to 100 ms at a time, and would lose every turn to others.
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._own.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > give_up:
                    raise
                time.sleep(0.0005)
