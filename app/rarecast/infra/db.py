"""Connecting to SQLite or PostgreSQL.

SQLite takes its write lock at a transaction's first write, and PostgreSQL locks the rows written.
So a transaction that must read and then write begins with `lock`, which is right on both.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, Session

from rarecast.infra.db_errors import READ_ONLY, as_database_error
from rarecast.infra.errors import ServiceError
from rarecast.infra.reserve import Reserve
from rarecast.infra.settings import Settings
from rarecast.infra.tables import Base, Worker

BUSY_SECONDS, CHECKPOINT_WAIT_MS = 30, 25
# Without these, a database that has gone silent holds a request for many minutes.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 2,
}


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.make_data_dir() / "rarecast.db"))
    scheme, _, rest = settings.database_url.get_secret_value().partition("://")
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        return sa.make_url(f"postgresql+psycopg://{rest}")
    if scheme == "sqlite" and rest.strip("/") not in ("", ":memory:"):
        return sa.make_url(f"sqlite://{rest}")
    detail = "RARECAST_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE."
    raise ServiceError(500, "invalid_setting", detail)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = database_url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        timeouts = {k: v for k, v in _POSTGRESQL_TIMEOUTS.items() if k not in url.query}
        self.engine = sa.create_engine(
            url,
            connect_args={"timeout": BUSY_SECONDS} if self.is_sqlite else timeouts,
            pool_pre_ping=not self.is_sqlite,
            max_overflow=15,
            pool_timeout=10,
            hide_parameters=True,
        )
        # A process that stopped may have left deleted rows in the write-ahead log.
        self._has_deleted = self.is_sqlite
        self._reserve = Reserve(Path(f"{url.database}.reserve")) if self.is_sqlite else None
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            sa.event.listen(self.engine, "handle_error", _leave_if_read_only)

    @contextmanager
    def begin(self) -> Iterator[Session]:
        """Commit on leaving, or roll back on an error."""
        try:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                yield session
        except sa.exc.DataError, sa.exc.IntegrityError:
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise as_database_error(error) from error

    def even_if_full[T](self, change: Callable[[Session], T]) -> T:
        """Commit a deletion or a revocation, with the room that is kept for them if need be."""
        try:
            with self.begin() as session:
                return change(session)
        except ServiceError as error:
            if error.code != "disk_full" or not (self._reserve and self._reserve.release()):
                raise
        return self.even_if_full(change)

    def check_writable(self) -> None:
        with self.begin() as session:
            # On SQLite, a write would wait for the one writer.
            none = sa.update(Worker).where(sa.false()).values(id=Worker.id)
            session.execute(sa.select(Worker.id).limit(1) if self.is_sqlite else none)

    def forget_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows.

        A reader, such as a backup, prevents that. Writers would have to wait with us, so it is
        then left to `tidy_up`.
        """
        if not self.is_sqlite:
            return
        self._has_deleted = True
        with self.begin() as session:
            run = session.connection().exec_driver_sql
            run(f"PRAGMA busy_timeout={CHECKPOINT_WAIT_MS}")
            try:
                for _ in range(3):
                    self._has_deleted = False
                    if not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                        return
                    self._has_deleted = True
                    time.sleep(2 * CHECKPOINT_WAIT_MS / 1000)
            finally:
                run(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")

    def tidy_up(self) -> None:
        if self._reserve:
            self._reserve.fill()
        if self._has_deleted:
            self.forget_deleted()


@contextmanager
def one_turn(db: Database) -> Iterator[Session]:
    """A transaction among many. SQLite has one writer, who must stand back for others to get in."""
    started = time.monotonic()
    with db.begin() as session:
        yield session
    if db.is_sqlite:
        time.sleep(min(time.monotonic() - started, 0.1))


def _set_up_sqlite(connection: Any, record: Any) -> None:
    connection.isolation_level = "IMMEDIATE"
    for pragma in ("foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


@sa.event.listens_for(sa.Pool, "connect")
def _prepare_nothing_behind_a_pooler(connection: Any, record: Any) -> None:
    """PgBouncer may give each transaction another session. This covers DBOS's engines too."""
    if hasattr(connection, "prepare_threshold"):
        # A pooler makes up the process id that it tells its clients.
        if (
            connection.execute("SELECT pg_backend_pid()").fetchone()[0]
            != connection.info.backend_pid
        ):
            connection.prepare_threshold = None
        connection.rollback()


def _leave_if_read_only(context: Any) -> None:
    """After a failover, only a new connection reaches the new primary."""
    context.is_disconnect |= getattr(context.original_exception, "sqlstate", None) == READ_ONLY


def changed(session: Session, statement: sa.Update | sa.Delete) -> bool:
    return session.connection().execute(statement).rowcount > 0


def lock(session: Session, key: InstrumentedAttribute[str], value: str) -> bool:
    """Hold one row until the transaction ends. Return whether it exists."""
    return changed(session, sa.update(key.class_).where(key == value).values({key: key}))


def insert(session: Session, table: type[Base]) -> Any:
    """Return the INSERT of the database in use, which has `on_conflict_do_*`."""
    return import_module(f"sqlalchemy.dialects.{session.get_bind().dialect.name}").insert(table)


@dataclass(frozen=True)
class Window:
    limit: int = 100
    offset: int = 0


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    total: int

    def map[U](self, convert: Callable[[T], U]) -> Page[U]:
        return Page(list(map(convert, self.items)), self.total)


def page[T](session: Session, query: sa.Select[T], window: Window) -> Page[T]:
    total = session.scalar(sa.select(sa.func.count()).select_from(query.order_by(None).subquery()))
    return Page(list(session.scalars(query.limit(window.limit).offset(window.offset))), total or 0)
