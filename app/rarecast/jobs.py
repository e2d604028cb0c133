"""Jobs. The row here is the truth about a job; the DBOS queue only sees that it gets run."""

from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast import audit, datasets, loose_files
from rarecast.db import Database, Page, Window, changed, page
from rarecast.errors import ServiceError, not_found
from rarecast.tables import Candidate, Job, LooseFolder, new_id, now

if TYPE_CHECKING:
    from dbos import DBOSClient

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")

# Queued jobs find their workflow by these names after an upgrade. Never change them.
APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW = "rarecast", "1", "jobs", "run_job"


def queue_client(db: Database) -> "DBOSClient":
    # A process that only ever scores never pays for this import.
    from dbos import DBOSClient

    return DBOSClient(
        system_database_engine=db.engine,
        application_name=APPLICATION,
        retry_connection_errors=False,
        lazy=True,
    )


def check_room(session: Session, limit: int) -> None:
    if count(session, "queued") >= limit:
        detail = f"The queue is full, with {limit} jobs waiting. Try again when some have run."
        raise ServiceError(429, "queue_full", detail)


def count(session: Session, status: Status) -> int:
    return session.scalar(sa.select(sa.func.count()).where(Job.status == status)) or 0


def submit(session: Session, client: "DBOSClient", job: Job) -> None:
    """The job and its place in the queue commit together."""
    datasets.get(session, job.dataset, locked=True)
    session.add(job)
    session.flush()
    client.enqueue_in_transaction(
        session,
        {
            "workflow_name": WORKFLOW,
            "queue_name": QUEUE,
            "workflow_id": job.id,
            "app_version": APPLICATION_VERSION,
        },
        job.id,
    )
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


def listing(session: Session, window: Window, **equal: str | None) -> Page[Job]:
    query = sa.select(Job).filter_by(**{k: v for k, v in equal.items() if v is not None})
    return page(session, query.order_by(Job.created_at.desc(), Job.id), window)


def active(session: Session, which: sa.ColumnElement[bool]) -> list[str]:
    return list(session.scalars(sa.select(Job.id).where(which, Job.status.in_(ACTIVE))))


def get_candidate(session: Session, job_id: str, entry: str) -> Candidate:
    get(session, job_id)
    candidate = session.get(Candidate, (job_id, entry), options=[sa.orm.undefer(Candidate.report)])
    if candidate is None:
        remedy = f"GET /jobs/{job_id} lists a comparison's entries once it has succeeded."
        raise not_found("entry", entry, remedy)
    return candidate


def cancel(session: Session, actor: str, job_id: str) -> Job:
    """A job that has already ended stays as it is."""
    if _update(session, Job.id == job_id, **_ending("cancelled")):
        audit.record(session, actor, "job.cancel", job_id)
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
