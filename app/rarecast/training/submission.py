"""Taking in a table and a request to train on it. Whatever can be refused is refused here."""

import asyncio
import hashlib
from contextlib import nullcontext, suppress
from time import monotonic

import sqlalchemy as sa
from pydantic import BaseModel

from rarecast.auth import audit
from rarecast.auth.keys import Trainer
from rarecast.datasets import datasets, uploads
from rarecast.datasets.uploads import TableInput, Upload
from rarecast.decisions import seeding
from rarecast.decisions.retraining import training_table
from rarecast.infra.errors import ServiceError
from rarecast.infra.storage import file_sha256
from rarecast.infra.tables import Dataset, Job
from rarecast.service import Service
from rarecast.training import jobs
from rarecast.training.job_request import JobRequest
from rarecast_models.features.training_data import training_data
from rarecast_models.profiling.profile import Profile
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import TrainOptions, choose, parse, prepare


def submit(
    service: Service,
    caller: Trainer,
    table: TableInput,
    request: JobRequest,
    retry_key: str | None = None,
) -> Job:
    """Queue a job, or return the one that an earlier try with this `retry_key` queued."""
    if request.promote:
        caller.require("admin")
    if request.from_log:
        caller.require("log")
    options = parse(TrainOptions, request.options, "options")
    for entry in request.methods:
        choose(entry.method, entry.parameters, options.goal)
    job = _new_job(caller, table.source, request, retry_key)
    if earlier := _earlier(service, job):
        return earlier
    with service.db.begin() as session:
        jobs.check_room(session, service.settings.max_queued_jobs)
    profile = _check_table(service, table, request, options)
    try:
        _enqueue(service, caller, table.source, job, request, profile)
    except sa.exc.IntegrityError:
        # Two tries at once: the other one won.
        if earlier := _earlier(service, job):
            return earlier
        raise
    return job


def _check_table(
    service: Service, table: TableInput, request: JobRequest, options: TrainOptions
) -> Profile:
    with table.open(service) as file:
        found = training_table(service, file, request.target, options, request.log_of).table
        classes = prepare(training_data(found), options)[1]
        commonest = classes.commonest_name if options.time_gap else None
        with service.db.begin() as session:
            seeding.check_fits(session, request.model or "", found.schema, commonest)
        # A new data set is the file alone.
        if request.from_log and isinstance(table.source, Upload):
            found = read_table(file, request.target, options, service.settings.limits)
    return found.profile


def _new_job(
    caller: Trainer, source: Upload | Dataset, request: JobRequest, retry_key: str | None
) -> Job:
    job = Job(
        kind="train" if request.model else "compare",
        model=request.model,
        method=request.methods[0].method if request.model else None,
        request=request.model_dump(mode="json"),
        actor=caller.actor,
    )
    if retry_key:
        data = file_sha256(source.file) if isinstance(source, Upload) else source.id
        job.idempotency_key = _digest(caller.key_id, retry_key)
        job.fingerprint = _digest(data, request)
    return job


def _digest(prefix: str, content: str | BaseModel) -> str:
    text = content if isinstance(content, str) else content.model_dump_json()
    return hashlib.sha256(f"{prefix} {text}".encode()).hexdigest()


def _earlier(service: Service, job: Job) -> Job | None:
    if job.idempotency_key is None or job.fingerprint is None:
        return None
    with service.db.begin() as session:
        return jobs.find_retried(session, job.idempotency_key, job.fingerprint)


def _enqueue(
    service: Service,
    caller: Trainer,
    source: Upload | Dataset,
    job: Job,
    request: JobRequest,
    profile: Profile,
) -> None:
    """An uploaded table becomes a data set only together with its job."""
    reading = {k: v for k, v in request.options.items() if k in TableOptions.model_fields}
    is_new = isinstance(source, Upload)
    stored = (
        uploads.stored(service, source, reading, profile)
        if isinstance(source, Upload)
        else nullcontext(source)
    )
    with stored as dataset, service.db.begin() as session:
        if is_new:
            datasets.add(session, caller.actor, dataset)
            session.flush()
        job.dataset = dataset.id
        jobs.submit(session, service.queue, job)
        if request.from_log:
            audit.record(
                session, caller.actor, "decisions.retrain", request.model or "", job=job.id
            )


async def wait_for(service: Service, caller: Trainer, job: Job, seconds: float) -> jobs.JobView:
    """Return the job once it has ended, or the time is up."""
    started = monotonic()
    while job.status in jobs.ACTIVE and monotonic() < started + seconds and not service.draining:
        waited = monotonic() - started
        await asyncio.sleep(min(0.03 + waited / 30, 0.5, seconds - waited))
        # The job was accepted; an outage while waiting must not read as a refusal.
        with suppress(ServiceError):
            job = await asyncio.to_thread(jobs.read, service.db, caller, job.id)
    if job.status == "succeeded" and job.model:
        # Whoever hears of a promoted version expects the next prediction to come from it.
        with suppress(ServiceError):
            await asyncio.to_thread(service.models.refresh, job.model)
    return jobs.JobView.model_validate(job)
