"""The DBOS queue, which sees that each job gets run."""

from dbos import DBOSClient
from sqlalchemy.orm import Session

from rarecast.infra.db import Database

# Queued jobs find their workflow by these names after an upgrade. Never change them.
APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW = "rarecast", "1", "jobs", "run_job"


def client(db: Database) -> DBOSClient:
    return DBOSClient(
        system_database_engine=db.engine,
        application_name=APPLICATION,
        retry_connection_errors=False,
        lazy=True,
    )


def enqueue(session: Session, queue: DBOSClient, job_id: str) -> None:
    queue.enqueue_in_transaction(
        session,
        {
            "workflow_name": WORKFLOW,
            "queue_name": QUEUE,
            "workflow_id": job_id,
            "app_version": APPLICATION_VERSION,
        },
        job_id,
    )
