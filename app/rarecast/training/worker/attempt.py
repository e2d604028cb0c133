"""One attempt at a job, from taking it to publishing its result.

A job may be attempted again after a crash, even while a stalled earlier attempt lives on. Each
attempt writes to folders of its own, and only the latest can commit anything.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.datasets import datasets
from rarecast.decisions import seeding
from rarecast.infra import loose_files
from rarecast.infra.db import Database, lock
from rarecast.infra.errors import ServiceError
from rarecast.infra.memory import available_memory
from rarecast.infra.settings import Settings
from rarecast.infra.tables import Candidate, Dataset, Job, Version, new_id
from rarecast.infra.telemetry import log_event
from rarecast.registry import log_settings, model_files, versions
from rarecast.registry.model_files import FittedColumns
from rarecast.training import jobs
from rarecast.training.job_request import JobRequest
from rarecast.training.worker.child import (
    DiedError,
    FailedError,
    ResourceLimits,
    as_failure,
    run_in_child,
)
from rarecast.training.worker.retry import retry
from rarecast_models.comparison import Entry
from rarecast_models.request import MethodChoice

SHARE_OF_MEMORY = 0.8


class StoppingError(Exception):
    """The worker is shutting down."""


class _SupersededError(Exception):
    """The job was cancelled, or another attempt has it."""


def run_job(job_id: str, settings: Settings, db: Database, stopping: threading.Event) -> None:
    """Return once the job needs nothing more from this worker. Safe to call again."""
    while job := _commit(db, lambda session: jobs.start_attempt(session, job_id)):
        log_event("job started", job=job.id, crashes=job.crashes)
        try:
            _Attempt(job, settings, db, stopping).run()
            return
        except DiedError:
            log_event("training process died", job=job.id)


def _commit[T](db: Database, change: Callable[[Session], T]) -> T:
    def once() -> T:
        with db.begin() as session:
            return change(session)

    return retry(once, ("disk_full",))


class _Attempt:
    def __init__(
        self, job: Job, settings: Settings, db: Database, stopping: threading.Event
    ) -> None:
        self._job, self._settings, self._db, self._stopping = job, settings, db, stopping
        self._folders: list[str] = []
        self._progress = 0.0
        self._seeded: str | None = None

    def run(self) -> None:
        try:
            self._work()
        except _SupersededError:
            log_event("job cancelled or taken over", job=self._job.id)
        except StoppingError:
            with suppress(ServiceError), self._db.begin() as session:
                jobs.update_attempt(session, self._job, status="queued", stage="queued", progress=0)
            raise
        except DiedError:
            raise
        except Exception as error:
            self._fail(as_failure(error))
        finally:
            with suppress(ServiceError), self._db.begin() as session:
                self._discard_unpublished(session)

    def _discard_unpublished(self, session: Session) -> None:
        """A sweep may have passed while the child still wrote, so the folders are listed anew."""
        owned = [
            session.scalars(sa.select(t.folder).where(t.folder.in_(self._folders)))
            for t in (Version, Candidate)
        ]
        for folder in set(self._folders).difference(*owned):
            loose_files.discard(session, folder)
        if self._seeded and not jobs.active(session, Job.model == self._seeded):
            log_settings.detach_if_unowned(session, self._seeded)

    def _fail(self, failure: FailedError) -> None:
        reason = {"error": failure.message.replace("\0", ""), "error_code": failure.code}
        _commit(self._db, lambda session: jobs.end_attempt(session, self._job, "failed", **reason))
        log_event("job failed", job=self._job.id, code=failure.code)

    def _work(self) -> None:
        if self._job.crashes >= self._settings.job_max_crashes:
            raise FailedError(
                "crashed",
                f"The job was given up after its process died {self._job.crashes} times. The "
                "machine may be short of memory: try fewer rows or another method.",
            )
        request = JobRequest.model_validate(self._job.request)
        if request.model is None:
            self._compare(request)
        else:
            self._train(request, request.model)
        log_event("job succeeded", job=self._job.id)

    def _train(self, request: JobRequest, name: str) -> None:
        has_history = bool(request.options.get("entity_columns"))
        job, columns = self._job, self._fit(request, request.methods[0], 0, 1 - 0.1 * has_history)
        if has_history:
            self._seeded = name
            self._in_child("seed", (name, columns), 0.9, 1, None)

        def publish(session: Session) -> None:
            # A deletion that holds the data set must see either this version or the running job.
            lock(session, Dataset.id, job.dataset)
            versions.lock_name(session, name)
            self._succeed(session)
            version = versions.add_version(
                session, job.actor, name, columns, job.id, request.promote
            )
            if has_history:
                seeding.turn_on(session, job.actor, name, job.dataset)
            jobs.get(session, job.id).version = version.version

        _commit(self._db, publish)

    def _compare(self, request: JobRequest) -> None:
        fitted, failed = {}, []
        share = 0.97 / len(request.methods)
        for number, entry in enumerate(request.methods):
            name = entry.name or entry.method
            try:
                fitted[name] = self._fit(request, entry, number * share, (number + 1) * share)
            except FailedError as error:
                failed.append(Entry(name=name, method=entry.method, error=error.message))
            except DiedError:
                error_text = "Its process died, perhaps for lack of memory."
                failed.append(Entry(name=name, method=entry.method, error=error_text))
        if not fitted:
            raise FailedError(
                "all_methods_failed", f"Every method failed. The first: {failed[0].error}"
            )
        ranking = self._in_child("rank", (fitted, failed), 0.97, 1, None)

        def publish(session: Session) -> None:
            lock(session, Dataset.id, self._job.dataset)
            self._succeed(session, comparison=ranking)
            for name, columns in fitted.items():
                loose_files.keep(session, columns["folder"])
                session.add(Candidate(job=self._job.id, entry=name, **columns))

        _commit(self._db, publish)

    def _succeed(self, session: Session, **values: Any) -> None:
        if not jobs.end_attempt(session, self._job, "succeeded", **values):
            raise _SupersededError

    def _fit(
        self, request: JobRequest, entry: MethodChoice, start: float, stop: float
    ) -> FittedColumns:
        folder = f"{model_files.KIND}/{new_id()}"
        self._folders.append(folder)
        seconds = self._settings.job_timeout_seconds * (len(request.methods) + 1)
        dataset = _commit(self._db, lambda session: datasets.get(session, self._job.dataset))
        _commit(
            self._db, lambda session: loose_files.reserve(session, folder, self._job.id, seconds)
        )
        arguments = (dataset, request, entry, folder)
        columns: FittedColumns = self._in_child("fit", arguments, start, stop, entry.name)
        return columns

    def _in_child(
        self, function: str, arguments: tuple[Any, ...], start: float, stop: float, name: str | None
    ) -> Any:
        def watch(share: float, stage: str) -> None:
            self._report(start + share * (stop - start), f"{name}: {stage}" if name else stage)

        memory = self._settings.job_memory_bytes or int(SHARE_OF_MEMORY * available_memory())
        limits = ResourceLimits(self._settings.job_timeout_seconds, memory)
        try:
            return run_in_child(function, (self._settings, *arguments), limits, watch)
        except DiedError:
            # A signal to the whole group may reach the fork server a moment before it reaches us.
            if self._stopping.wait(0.5):
                raise StoppingError from None
            raise

    def _report(self, progress: float, stage: str) -> None:
        if self._stopping.is_set():
            raise StoppingError
        self._progress = max(self._progress, round(progress, 3))
        # The fit goes on through an outage of the database.
        with suppress(ServiceError), self._db.begin() as session:
            if not jobs.update_attempt(session, self._job, progress=self._progress, stage=stage):
                raise _SupersededError
