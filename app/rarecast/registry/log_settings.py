"""Whether a model logs its decisions, for how long, and what silence about one means."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, StrictBool
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.auth.keys import Admin
from rarecast.infra.db import lock
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import Log, ModelName, Timeline, Version
from rarecast.registry import versions


class LogSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    log: StrictBool = Field(default=False, description="Store each decision before answering it.")
    retention_days: float | None = Field(
        default=None, gt=0, le=100_000, description="Older decisions are deleted. null keeps all."
    )
    unreported: Literal["unknown", "commonest"] = Field(
        default="unknown",
        description="What a decision with no outcome counts as, once it is older than time_gap.",
    )


def find(session: Session, name: str) -> Log:
    """A model that was never given a log has one that is off, empty and not stored."""
    versions.require_model(session, name)
    found = session.scalar(sa.select(Log).where(Log.model == name))
    return found or Log(model=name, enabled=False, unreported="unknown")


def settings_of(log: Log) -> LogSettings:
    values = {"retention_days": log.retention_days, "unreported": log.unreported}
    return LogSettings.model_validate({"log": log.enabled} | values)


def change(session: Session, caller: Admin, name: str, wanted: LogSettings) -> bool:
    """Change the fields that were given. Return whether the log was turned on or off."""
    lock(session, ModelName.name, name)
    log, given = find(session, name), wanted.model_dump(exclude_unset=True)
    was_enabled, new = log.enabled, settings_of(log).model_copy(update=given)
    if log.memory and was_enabled and not new.log:
        _give_up_memory(session, log, name)
    log.enabled, log.retention_days, log.unreported = new.log, new.retention_days, new.unreported
    if given:
        session.add(log)
        audit.record(session, caller.actor, "model.configure", name, **given)
    return was_enabled != log.enabled


def _give_up_memory(session: Session, log: Log, name: str) -> None:
    """With the log off, the memory would miss events and mislead a later version."""
    owned = session.scalars(sa.select(Version).where(Version.model == name))
    if users := [v.label for v in owned if v.options.get("entity_columns")]:
        detail = (
            f"The log is the memory of {', '.join(users[:20])}, so it stays on while they exist."
        )
        raise ServiceError(409, "in_use", detail, dependants=users)
    log.memory = None
    session.execute(sa.delete(Timeline).where(Timeline.log == log.id))


def enabled_logs(session: Session, models: set[str]) -> dict[str | None, Log]:
    found = session.scalars(sa.select(Log).where(Log.model.in_(models), Log.enabled))
    return {log.model: log for log in found}


def detach_if_unowned(session: Session, name: str) -> None:
    """A log may be too large for one transaction, so it loses its model now, its rows later."""
    if not session.scalar(sa.select(sa.exists().where(Version.model == name))):
        session.execute(sa.update(Log).where(Log.model == name).values(model=None, enabled=False))
