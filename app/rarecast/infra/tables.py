"""The database's tables. Migrations create them; a test keeps the two alike."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    TypeDecorator,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return secrets.token_hex(12)


class UtcTime(TypeDecorator[datetime]):
    """SQLite forgets the zone, so times go in as UTC and come out marked as UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        Json: JSON(none_as_null=True),
        list[str]: JSON,
        datetime: UtcTime,
    }


class Created:
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class Dataset(Created, Base):
    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(primary_key=True)
    filename: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    sha256: Mapped[str]
    rows: Mapped[int] = mapped_column(BigInteger)
    options: Mapped[Json]
    profile: Mapped[Json] = mapped_column(deferred=True)


class Job(Created, Base):
    """`attempt` names the run that may write to the job; `crashes` counts the runs that died."""

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[str]
    status: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str] = mapped_column(default="queued")
    dataset: Mapped[str] = mapped_column(index=True)
    model: Mapped[str | None] = mapped_column(index=True)
    method: Mapped[str | None]
    version: Mapped[int | None]
    error: Mapped[str | None]
    error_code: Mapped[str | None]
    request: Mapped[Json | None]
    comparison: Mapped[Json | None]
    actor: Mapped[str]
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    fingerprint: Mapped[str | None]
    attempt: Mapped[str | None]
    crashes: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class ModelName(Base):
    """Outlives its versions, so that their numbers are never given out again."""

    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int] = mapped_column(default=0)


class Fitted(Created):
    """A model's files in `folder`, with what is known about them."""

    method: Mapped[str]
    dataset: Mapped[str] = mapped_column(index=True)
    folder: Mapped[str]
    model_sha256: Mapped[str]
    held_out_sha256: Mapped[str]
    holds_rows: Mapped[bool]
    average_precision: Mapped[float | None]
    rare_f1: Mapped[float | None]
    options: Mapped[Json]
    rule: Mapped[Json] = mapped_column(server_default="{}")
    report: Mapped[Json] = mapped_column(deferred=True)


class Version(Fitted, Base):
    __tablename__ = "versions"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    job: Mapped[str | None]

    @property
    def label(self) -> str:
        return f"{self.model}:{self.version}"


class Candidate(Fitted, Base):
    """An entry of a comparison, kept so that it can become a version without refitting."""

    __tablename__ = "candidates"

    job: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    entry: Mapped[str] = mapped_column(primary_key=True)


def _of_version() -> tuple[ForeignKeyConstraint]:
    target = ["versions.model", "versions.version"]
    return (ForeignKeyConstraint(["model", "version"], target, ondelete="CASCADE"),)


class Alias(Base):
    __tablename__ = "aliases"
    __table_args__ = _of_version()

    model: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


class DriftCount(Base):
    """Each process has its own rows, so processes never write over one another."""

    __tablename__ = "drift_counts"
    __table_args__ = _of_version()

    model: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    writer: Mapped[str] = mapped_column(primary_key=True)
    counts: Mapped[bytes] = mapped_column(LargeBinary)


class Log(Base):
    """A model's decision log. `model` is null once that is deleted, until the rows are gone too."""

    __tablename__ = "logs"
    # A process that has not yet heard of a deletion must not write into a new model's log.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    model: Mapped[str | None] = mapped_column(unique=True)
    enabled: Mapped[bool]
    retention_days: Mapped[float | None] = mapped_column(Double)
    unreported: Mapped[str]
    memory: Mapped[Json | None]


class Timeline(Base):
    """One entity's remembered events, packed. `key` is a hash."""

    __tablename__ = "timelines"
    __table_args__ = (Index("ix_timelines_log", "log", "key"),)

    key: Mapped[int] = mapped_column(
        BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    )
    log: Mapped[int] = mapped_column(ForeignKey("logs.id", ondelete="CASCADE"))
    entries: Mapped[bytes] = mapped_column(LargeBinary)


class Decision(Base):
    """Times are seconds since 1970, `answer` and `record` are JSON, and `digest` hashes `record`.

    `history` has the history features that were scored, as single-precision numbers.
    Every index slows each answer down, so there are three: by id, by time, and the open alerts.
    """

    __tablename__ = "decisions"
    __table_args__ = (
        Index("ix_decisions_id", "log", "id", "digest", "version", unique=True),
        Index("ix_decisions_time", "log", "scored_at", "number"),
        Index(
            "ix_decisions_queue",
            *("log", "score", "number", "label", "action", "alert", "outcome"),
            sqlite_where=text("alert = 1 AND outcome IS NULL"),
            postgresql_where=text("alert AND outcome IS NULL"),
        ),
    )

    number: Mapped[int] = mapped_column(
        BigInteger().with_variant(Integer, "sqlite"), primary_key=True
    )
    log: Mapped[int] = mapped_column(ForeignKey("logs.id", ondelete="CASCADE"))
    id: Mapped[str]
    digest: Mapped[int] = mapped_column(BigInteger)
    version: Mapped[int]
    scored_at: Mapped[float] = mapped_column(Double)
    key_id: Mapped[str]
    label: Mapped[str]
    action: Mapped[str | None]
    alert: Mapped[bool]
    score: Mapped[float] = mapped_column(Double)
    event_time: Mapped[float | None] = mapped_column(Double)
    outcome: Mapped[str | None]
    outcome_at: Mapped[float | None] = mapped_column(Double)
    answer: Mapped[bytes] = mapped_column(LargeBinary)
    record: Mapped[bytes] = mapped_column(LargeBinary)
    history: Mapped[bytes | None] = mapped_column(LargeBinary)


class ApiKey(Created, Base):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    sha256: Mapped[str] = mapped_column(unique=True)
    scopes: Mapped[list[str]]
    revoked_at: Mapped[datetime | None]


class SignIn(Base):
    __tablename__ = "sign_ins"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    key_sha256: Mapped[str]
    expires_at: Mapped[datetime]


class AuditEvent(Created, Base):
    __tablename__ = "audit_events"

    id: Mapped[int] = mapped_column(primary_key=True)
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    detail: Mapped[Json]


class LooseFolder(Base):
    """Stored files that no row owns: being written, or waiting to be deleted."""

    __tablename__ = "loose_folders"

    folder: Mapped[str] = mapped_column(primary_key=True)
    job: Mapped[str | None]
    sweep_after: Mapped[datetime]


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    beat_at: Mapped[datetime]
