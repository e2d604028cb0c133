"""Keeping files and rows in step, though no transaction covers both.

A folder is listed as loose before it is written, and leaves the list in the transaction that gives
it an owner. Deleting its owner puts it back. The sweep deletes only what is on the list, so a
service pointed at the wrong database can never delete files that it merely does not know.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.infra.db import Database, changed
from rarecast.infra.errors import ServiceError
from rarecast.infra.storage import Storage
from rarecast.infra.tables import LooseFolder, new_id, now

# Longer than any write takes.
GRACE_PERIOD = timedelta(hours=2)
# Clocks differ between machines; a folder that is due by one must be due by all.
_LONG_AGO = timedelta(days=1)


def reserve(session: Session, folder: str, job: str | None = None, seconds: float = 0) -> None:
    later = now() + GRACE_PERIOD + timedelta(seconds=seconds)
    session.merge(LooseFolder(folder=folder, job=job, sweep_after=later))


def keep(session: Session, folder: str) -> None:
    not_due = LooseFolder.sweep_after > now() + timedelta(minutes=5)
    if not changed(session, sa.delete(LooseFolder).where(LooseFolder.folder == folder, not_due)):
        raise ServiceError(503, "write_expired", "The files took too long to store. Try again.")


def discard(session: Session, folder: str) -> None:
    session.merge(LooseFolder(folder=folder, job=None, sweep_after=now() - _LONG_AGO))


def abandon(session: Session, which: sa.ColumnElement[bool]) -> None:
    """Make folders due, unless they have found an owner."""
    session.execute(sa.update(LooseFolder).where(which).values(sweep_after=now() - _LONG_AGO))


@contextmanager
def new_folder(db: Database, storage: Storage, kind: str) -> Iterator[str]:
    """Give a folder to write. Whatever is in it goes again unless `keep` has been committed."""
    folder = f"{kind}/{new_id()}"
    with db.begin() as session:
        reserve(session, folder)
    try:
        yield folder
    finally:
        with suppress(ServiceError):
            with db.begin() as session:
                abandon(session, LooseFolder.folder == folder)
            sweep(db, storage)


def sweep(db: Database, storage: Storage) -> None:
    with db.begin() as session:
        due = list(
            session.scalars(sa.select(LooseFolder.folder).where(LooseFolder.sweep_after < now()))
        )
    for folder in due:
        storage.delete_folder(folder)
        with db.begin() as session:
            session.execute(sa.delete(LooseFolder).where(LooseFolder.folder == folder))
