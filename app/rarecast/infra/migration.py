"""Bringing the database up to date. Any number of processes may try at once."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS
from sqlalchemy.orm import Session

from rarecast.infra.db import Database
from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import Settings

_ADVISORY_LOCK = int.from_bytes(b"rarecast") >> 1
_SCRIPTS = files("rarecast_migrations")


def migrate_database(
    settings: Settings, then: Callable[[Session, Settings], None] = lambda *_: None
) -> None:
    """`then` runs in the same transaction, while no other process can."""
    db = Database(settings)
    with _one_at_a_time(db):
        with db.begin() as session:
            connection = session.connection()
            if db.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                # The driver would commit each CREATE alone, and a crash would leave half a schema.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            _upgrade(connection)
            then(session, settings)
        _migrate_queue(db)
    db.engine.dispose()


def _migrate_queue(db: Database) -> None:
    """DBOS takes a session's lock, which a pooler would leave held. Ours does its job already."""

    def unlocked(_: Any, cursor: Any, statement: str, values: Any, *more: Any) -> tuple[str, Any]:
        return statement.replace("pg_try_advisory_lock", "pg_try_advisory_xact_lock"), values

    sa.event.listen(sa.Engine, "before_cursor_execute", unlocked, retval=True)
    try:
        DBOS.migrate(db.engine.url.render_as_string(hide_password=False))
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", unlocked)


def _upgrade(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        detail = f"The database was written by a newer rarecast ({error}). Upgrade rarecast."
        raise ServiceError(500, "newer_format", detail) from error


@contextmanager
def _one_at_a_time(db: Database) -> Iterator[None]:
    if db.is_sqlite:
        with Path(f"{db.engine.url.database}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    # The lock is a transaction's, since a pooler may give a session's next one to another client.
    # A waiter inside a transaction would block the indexes that DBOS builds concurrently.
    while True:
        with db.begin() as session:
            if session.scalar(sa.text(f"SELECT pg_try_advisory_xact_lock({_ADVISORY_LOCK})")):
                yield
                return
        time.sleep(0.1)
