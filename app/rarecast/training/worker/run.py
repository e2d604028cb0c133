"""The worker process."""

import multiprocessing.forkserver
import signal
import threading
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOS

from rarecast.decisions import erasure
from rarecast.infra import job_queue, loose_files
from rarecast.infra.db import Database
from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import Settings
from rarecast.infra.storage import Storage
from rarecast.infra.tables import new_id
from rarecast.infra.telemetry import log_event, run_periodically
from rarecast.monitoring import drift
from rarecast.training import jobs
from rarecast.training.worker.attempt import StoppingError, run_job
from rarecast.training.worker.heartbeat import Heartbeat

BEAT_SECONDS = 0.5
SWEEP_SECONDS = 5
FORGET_SECONDS = 3600


def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT, then put any running job back in the queue."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    multiprocessing.forkserver.ensure_running()
    db, storage, worker_id = Database(settings), Storage(settings), new_id()
    working = threading.Lock()
    heartbeat = Heartbeat(db, worker_id, settings.worker_timeout_seconds, working.locked)
    heartbeat.beat()
    _register_workflow(settings, db, stopping, working)
    _launch(db, worker_id)

    def sweep_files() -> None:
        loose_files.sweep(db, storage)

    def remove_expired_decisions() -> None:
        erasure.remove_expired(db)

    def queue_dropped_jobs() -> None:
        _queue_again_if_dropped(db)

    def forget_old_counts() -> None:
        with db.begin() as session:
            drift.forget_old(session, settings.drift_retention_days)

    beating = run_periodically(heartbeat.beat_and_take_over, BEAT_SECONDS, stopping)
    run_periodically(sweep_files, SWEEP_SECONDS, stopping)
    run_periodically(remove_expired_decisions, SWEEP_SECONDS, stopping)
    run_periodically(queue_dropped_jobs, SWEEP_SECONDS, stopping)
    run_periodically(db.tidy_up, SWEEP_SECONDS, stopping)
    run_periodically(forget_old_counts, FORGET_SECONDS, stopping)
    log_event("worker ready", worker=worker_id)
    while not stopping.wait(0.2):
        pass
    working.acquire(timeout=5)
    beating.join(timeout=2)
    with suppress(ServiceError):
        heartbeat.sign_off()
    log_event("worker stopped", worker=worker_id)


def _queue_again_if_dropped(db: Database) -> None:
    """An error can end a workflow while its job is unfinished, and DBOS never runs that again."""
    with db.begin() as session:
        unfinished = jobs.active(session, sa.true())
    plain: dict[str, Any] = {"load_input": False, "load_output": False}
    known = DBOS.list_workflows(workflow_ids=unfinished, **plain) if unfinished else []
    alive = {workflow.workflow_id for workflow in known if workflow.status != "ERROR"}
    for job in set(unfinished) - alive:
        log_event("queueing a dropped job again", job=job)
        DBOS.delete_workflow(job)
        with db.begin() as session:
            job_queue.enqueue(session, job_queue.client(db), job)


def _register_workflow(
    settings: Settings, db: Database, stopping: threading.Event, working: threading.Lock
) -> None:
    """A running job holds `working`."""

    @DBOS.step(name="attempt")
    def attempt(job_id: str) -> None:
        with working, suppress(StoppingError):
            if not stopping.is_set():
                return run_job(job_id, settings, db, stopping)
        # To return or to raise would end the workflow. Parked, it stays pending for another worker.
        threading.Event().wait()
        return None

    # Restarts would count against DBOS's limit; the job's own count of crashes decides instead.
    @DBOS.workflow(name=job_queue.WORKFLOW, max_recovery_attempts=None)
    def workflow(job_id: str) -> None:
        attempt(job_id)


def _launch(db: Database, worker_id: str) -> None:
    DBOS(
        config={
            "name": job_queue.APPLICATION,
            "application_version": job_queue.APPLICATION_VERSION,
            "executor_id": worker_id,
            "system_database_engine": db.engine,
            "run_migrations": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    DBOS.register_queue(job_queue.QUEUE, worker_concurrency=1, polling_interval_sec=0.25)
