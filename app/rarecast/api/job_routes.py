"""/train, /compare and /jobs"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, File, Header, Query, Response
from starlette.concurrency import run_in_threadpool

from rarecast import job_request, jobs, registry, submission
from rarecast.api.dependencies import Paged, TheService, Trainer, VersionNumber
from rarecast.api.forms import CompareForm, RetrainForm, TableForm, TrainForm
from rarecast.api.json_fields import json_object
from rarecast.api.views import JobSummary, JobView
from rarecast.errors import ServiceError
from rarecast.job_request import JobRequest
from rarecast.keys import Caller
from rarecast.service import Service
from rarecast.tables import Job, Json

router = APIRouter(tags=["jobs"])

Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Seconds to hold the reply until the job ends.")
]
RetryKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A retry with the same key gets the same job."),
]


@router.post("/train", status_code=202)
async def train(
    service: TheService,
    caller: Trainer,
    form: Annotated[TrainForm, File()],
    response: Response,
    wait: Wait = 0,
    retry_key: RetryKey = None,
) -> JobView:
    """Train a new version of a model in the background."""

    def request(target: str | None, options: Json) -> JobRequest:
        return job_request.to_train(form.name, target, form.method, options, form.promote)

    job = await run_in_threadpool(submit_form, service, caller, form, request, retry_key)
    return await _accepted(service, job, response, wait)


@router.post("/compare", status_code=202)
async def compare(
    service: TheService,
    caller: Trainer,
    form: Annotated[CompareForm, File()],
    response: Response,
    wait: Wait = 0,
    retry_key: RetryKey = None,
) -> JobView:
    """Run several methods on the same folds, and rank them."""

    def request(target: str | None, options: Json) -> JobRequest:
        return job_request.to_compare(target, form.entries(), options)

    job = await run_in_threadpool(submit_form, service, caller, form, request, retry_key)
    return await _accepted(service, job, response, wait)


@router.post("/models/{name}/versions/{number}/retrain", status_code=202)
async def retrain(
    service: TheService,
    caller: Trainer,
    name: str,
    number: VersionNumber,
    form: Annotated[RetrainForm, File()],
    response: Response,
    wait: Wait = 0,
    retry_key: RetryKey = None,
) -> JobView:
    """Train on new data with this version's method, target and options, or those given."""

    def request(target: str | None, options: Json) -> JobRequest:
        with service.db.begin() as session:
            version = registry.get_version(session, name, number)
        target = target or version.report["target"]
        options = job_request.carried_over(version.options) | options
        return job_request.to_train(name, target, version.method, options, form.promote)

    job = await run_in_threadpool(submit_form, service, caller, form, request, retry_key)
    return await _accepted(service, job, response, wait)


def submit_form(
    service: Service,
    caller: Caller,
    form: TableForm,
    request: Callable[[str | None, Json], JobRequest],
    retry_key: str | None,
) -> Job:
    source = submission.pick_source(service, form.upload, form.dataset)
    target, options = submission.inherit(source, form.target, json_object(form.options))
    return submission.submit(service, caller, source, request(target, options), retry_key)


async def _accepted(service: Service, job: Job, response: Response, wait: float) -> JobView:
    response.headers["Location"] = f"/jobs/{job.id}"
    return await _after_waiting(service, job, wait)


def _read(service: Service, job_id: str) -> Job:
    with service.db.begin() as session:
        return jobs.get(session, job_id)


async def _after_waiting(service: Service, job: Job, wait: float) -> JobView:
    started = monotonic()
    while job.status in jobs.ACTIVE and monotonic() < started + wait and not service.draining:
        waited = monotonic() - started
        await asyncio.sleep(min(0.03 + waited / 30, 0.5, wait - waited))
        # The job was accepted; an outage while waiting must not read as a refusal.
        with suppress(ServiceError):
            job = await run_in_threadpool(_read, service, job.id)
    if job.status == "succeeded" and job.model:
        # Whoever hears of a promoted version expects the next prediction to come from it.
        with suppress(ServiceError):
            await run_in_threadpool(service.models.refresh, job.model)
    return JobView.model_validate(job)


@router.get("/jobs")
def list_jobs(
    service: TheService,
    caller: Trainer,
    paging: Paged,
    status: jobs.Status | None = None,
    model: str | None = None,
    dataset: str | None = None,
) -> list[JobSummary]:
    """The newest first."""
    with service.db.begin() as session:
        page = jobs.listing(session, paging.window, status=status, model=model, dataset=dataset)
    return [JobSummary.model_validate(job) for job in paging.items(page)]


@router.get("/jobs/{job_id}")
async def get_job(service: TheService, caller: Trainer, job_id: str, wait: Wait = 0) -> JobView:
    return await _after_waiting(service, await run_in_threadpool(_read, service, job_id), wait)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(service: TheService, caller: Trainer, job_id: str) -> JobView:
    """A job that has already ended is left as it is."""
    with service.db.begin() as session:
        return JobView.model_validate(jobs.cancel(session, caller.actor, job_id))
