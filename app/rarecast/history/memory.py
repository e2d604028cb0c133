"""What a model remembers of its events. All of its versions share one memory."""

from dataclasses import dataclass, field

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from rarecast.infra.direct import Sql, sql_of
from rarecast.infra.tables import Log
from rarecast_models.features.history.events import Tracking


@dataclass(frozen=True)
class Memory:
    """`commonest` is the label that does not count as a case.

    `seeds` numbers the data sets whose rows were put in, and `unseeding` has the numbers of those
    that were deleted and are yet to be taken out. `complete` names the sources that are all in.
    """

    log: int
    tracking: Tracking
    is_date: bool
    in_utc: bool
    is_relative: bool
    commonest: str
    seeds: dict[str, int] = field(default_factory=dict)
    last_seed: int = 0
    unseeding: tuple[int, ...] = ()
    complete: tuple[str, ...] = ()


_AS_JSON = TypeAdapter(Memory)


def memory_of(log: Log | None) -> Memory | None:
    return _AS_JSON.validate_python(log.memory) if log and log.memory else None


def save(session: Session, memory: Memory) -> None:
    content = _AS_JSON.dump_python(memory, mode="json")
    session.execute(sa.update(Log).where(Log.id == memory.log).values(memory=content))


def lock(sql: Sql, log: int) -> None:
    """Whoever changes a memory takes this first, so no change is made to an outdated timeline."""
    if sql.is_sqlite:
        sql.execute("UPDATE logs SET enabled = enabled WHERE id = ?", [log])
    else:
        sql.execute("SELECT 1 FROM logs WHERE id = %s FOR NO KEY UPDATE", [log])


def locked(session: Session, log: int) -> Memory | None:
    lock(sql_of(session), log)
    return memory_of(session.get(Log, log, populate_existing=True))
