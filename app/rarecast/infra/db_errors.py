"""Telling a database's outages, which pass, from its faults, which need someone."""

import sqlalchemy as sa

from rarecast.infra.errors import ServiceError, disk_full, unavailable

READ_ONLY = "25006"
# Of connections, rolled-back transactions, resources, locks, operators and the system.
_PASSING: tuple[str, ...] = ("08", "40", "53", "55P03", "57", "58", "25P03", READ_ONLY)
_PASSING += tuple(f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "IOERR", "CANTOPEN", "PROTOCOL"))


def as_database_error(error: sa.exc.SQLAlchemyError) -> ServiceError:
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if code in ("SQLITE_FULL", "53100"):
        return disk_full()
    is_lost = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError) or not cause
    if code.startswith(_PASSING) if code else is_lost:
        return unavailable("database")
    # The database's own message may quote a value.
    detail = (
        f"The database refused a statement ({code}, {type(cause).__name__}). Trying again will not "
        "help: check that its tables are whole, and that rarecast's user may use them."
    )
    return ServiceError(500, "database_error", detail)
