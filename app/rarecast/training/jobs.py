"""Jobs. The row here is the truth about a job; the DBOS queue only sees that it gets run."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from dbos import DBOSClient
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.auth.keys import Trainer
from rarecast.datasets import datasets
from rarecast.infra import job_queue, loose_files
from rarecast.infra.db import Database, Page, Window, changed, page
from rarecast.infra.errors import ServiceError, not_found
from rarecast.infra.tables import Candidate, Job, LooseFolder, new_id, now
from rarecast_models.comparison import Comparison

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")


class JobSummary(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    kind: Literal["train", "compare"]
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str
    dataset: str
    model: str | None
    method: str | None
    version: int | None = Field(description="The version that it made, once it has succeeded.")
    error: str | None = Field(description="Why it failed.")
    error_code: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobView(JobSummary):
    comparison: Comparison | None = Field(description="The ranking, once a comparison succeeds.")


def check_room(session: Session, limit: int) -> None:
    if count(session, "queued") >= limit:
        detail = f"The queue is full, with {limit} jobs waiting. Try again when some have run."
        raise ServiceError(429, "queue_full", detail)


def count(session: Session, status: Status) -> int:
    return session.scalar(sa.select(sa.func.count()).where(Job.status == status)) or 0


def submit(session: Session, queue: DBOSClient, job: Job) -> None:
    """The job and its place in the queue commit together."""
    datasets.get(session, job.dataset, locked=True)
    session.add(job)
    session.flush()
    job_queue.enqueue(session, queue, job.id)
    audit.record(
        session, job.actor, f"job.{job.kind}", job.id, dataset=job.dataset, model=job.model
    )


def find_retried(session: Session, idempotency_key: str, fingerprint: str) -> Job | None:
    job = session.scalar(sa.select(Job).where(Job.idempotency_key == idempotency_key))
    if job is not None and job.fingerprint != fingerprint:
        detail = (
            f"This Idempotency-Key was used for a different request (job {job.id}). Use a new one."
        )
        raise ServiceError(409, "idempotency_key_reused", detail)
    return job


def get(session: Session, job_id: str) -> Job:
    job = session.get(Job, job_id, populate_existing=True)
    if job is None:
        raise not_found("job", job_id, "GET /jobs lists them.")
    return job


def read(db: Database, caller: Trainer, job_id: str) -> Job:
    with db.begin() as session:
        return get(session, job_id)


def list_jobs(
    db: Database, caller: Trainer, window: Window, **equal: str | None
) -> Page[JobSummary]:
    query = sa.select(Job).filter_by(**{k: v for k, v in equal.items() if v is not None})
    with db.begin() as session:
        found = page(session, query.order_by(Job.created_at.desc(), Job.id), window)
    return found.map(JobSummary.model_validate)


def active(session: Session, which: sa.ColumnElement[bool]) -> list[str]:
    return list(session.scalars(sa.select(Job.id).where(which, Job.status.in_(ACTIVE))))


def get_candidate(session: Session, job_id: str, entry: str) -> Candidate:
    get(session, job_id)
    candidate = session.get(Candidate, (job_id, entry), options=[sa.orm.undefer(Candidate.report)])
    if candidate is None:
        remedy = f"GET /jobs/{job_id} lists a comparison's entries once it has succeeded."
        raise not_found("entry", entry, remedy)
    return candidate


def cancel(session: Session, caller: Trainer, job_id: str) -> Job:
    """A job that has already ended stays as it is."""
    if _update(session, Job.id == job_id, **_ending("cancelled")):
        audit.record(session, caller.actor, "job.cancel", job_id)
    return get(session, job_id)


def start_attempt(session: Session, job_id: str) -> Job | None:
    """Take the job from any earlier attempt. One that still holds it must have died."""
    crashes = Job.crashes + sa.case((Job.status == "running", 1), else_=0)
    values = {"attempt": new_id(), "crashes": crashes, "started_at": now(), "progress": 0.0}
    started = _update(session, Job.id == job_id, status="running", stage="starting", **values)
    loose_files.abandon(session, LooseFolder.job == job_id)
    return get(session, job_id) if started else None


def update_attempt(session: Session, job: Job, **values: Any) -> bool:
    """Return False, and change nothing, if the job was cancelled or taken over."""
    return _update(session, (Job.id == job.id) & (Job.attempt == job.attempt), **values)


def end_attempt(session: Session, job: Job, status: Status, **values: Any) -> bool:
    return update_attempt(session, job, **_ending(status), **values)


def _ending(status: Status) -> dict[str, Any]:
    done = {"progress": 1.0} if status == "succeeded" else {}
    return {"status": status, "stage": status, "finished_at": now(), **done}


def _update(session: Session, which: sa.ColumnElement[bool], **values: Any) -> bool:
    return changed(session, sa.update(Job).where(which, Job.status.in_(ACTIVE)).values(values))
