"""Connecting to SQLite or PostgreSQL.

SQLite takes its write lock at a transaction's first write, and PostgreSQL locks the rows written.
So a transaction that must read and then write begins with `lock`, which is right on both.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, Session

from rarecast.infra.errors import ServiceError, disk_full, unavailable
from rarecast.infra.settings import Settings
from rarecast.infra.tables import Base

T = TypeVar("T")
U = TypeVar("U")

BUSY_SECONDS = 30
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
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _set_up_sqlite)

    @contextmanager
    def begin(self) -> Iterator[Session]:
        """Commit on leaving, or roll back on an error."""
        try:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                yield session
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", None)
            codes = (getattr(cause, "sqlite_errorname", ""), getattr(cause, "sqlstate", ""))
            full = not {"SQLITE_FULL", "53100"}.isdisjoint(codes)
            raise (disk_full() if full else unavailable("database")) from error

    def forget_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows."""
        if self.is_sqlite:
            with self.begin() as session:
                session.execute(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))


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
class Page(Generic[T]):
    items: list[T]
    total: int

    def map(self, convert: Callable[[T], U]) -> "Page[U]":
        return Page(list(map(convert, self.items)), self.total)


def page(session: Session, query: sa.Select[T], window: Window) -> Page[T]:
    total = session.scalar(sa.select(sa.func.count()).select_from(query.order_by(None).subquery()))
    return Page(list(session.scalars(query.limit(window.limit).offset(window.offset))), total or 0)
