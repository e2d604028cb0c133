"""Bringing the database up to date. Any number of processes may try at once.

Alembic and DBOS are imported only when they have work, which an API process that restarts to score
never gives them. That makes it start sooner and stay smaller.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa

from rarecast import keys
from rarecast.db import Database
from rarecast.errors import ServiceError
from rarecast.settings import Settings

_ADVISORY_LOCK = int.from_bytes(b"rarecast") >> 1
_SCRIPTS = files("rarecast_migrations")


def migrate_database(settings: Settings, for_api: bool) -> None:
    """An API process registers the first key, and migrates the queue when it first needs it."""
    db = Database(settings)
    with _one_at_a_time(db), db.begin() as session:
        connection = session.connection()
        if db.is_sqlite:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # The driver would commit each CREATE alone, and a crash would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        if not _is_current(connection):
            _upgrade(connection)
        if for_api:
            keys.set_first_key(session, settings)
    if not for_api:
        migrate_queue(db)
    db.engine.dispose()


def migrate_queue(db: Database) -> None:
    from dbos import DBOS

    with _one_at_a_time(db):
        DBOS.migrate(db.engine.url.render_as_string(hide_password=False))


def _is_current(connection: sa.Connection) -> bool:
    """Each script's name starts with its revision."""
    names = (script.name for script in (_SCRIPTS / "versions").iterdir())
    newest = max(name.partition("_")[0] for name in names if name[0].isdigit())
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    return bool(connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == newest)


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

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
    # A waiter inside a transaction would block the indexes that DBOS builds concurrently.
    with db.begin() as session:
        connection = session.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_ADVISORY_LOCK))):
            time.sleep(0.1)
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(_ADVISORY_LOCK)))
