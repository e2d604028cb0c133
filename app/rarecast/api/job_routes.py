"""/train, /compare and /jobs"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, File, Header, Query, Response
from starlette.concurrency import run_in_threadpool

from rarecast.api import heavy
from rarecast.api.dependencies import Paged, TheService, Trainer, VersionNumber
from rarecast.api.forms import CompareForm, RetrainForm, TableForm, TrainForm
from rarecast.datasets.uploads import TableInput
from rarecast.infra.tables import Job
from rarecast.registry.views import version_view
from rarecast.training import jobs, submission
from rarecast.training.job_request import JobRequest, to_compare, to_retrain, to_train
from rarecast.training.jobs import JobSummary, JobView

router = APIRouter(tags=["jobs"])

Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Seconds to hold the reply until the job ends.")
]


@dataclass
class Submitter:
    """What the routes that queue a job have in common."""

    service: TheService
    caller: Trainer
    response: Response
    wait: Wait = 0
    retry_key: Annotated[
        str | None,
        Header(alias="Idempotency-Key", description="A retry with the same key gets the same job."),
    ] = None

    async def submit(self, form: TableForm, request: Callable[[TableInput], JobRequest]) -> JobView:
        def queue() -> Job:
            table = form.table(self.service)
            return submission.submit(
                self.service, self.caller, table, request(table), self.retry_key
            )

        job = await heavy.run(queue)
        self.response.headers["Location"] = f"/jobs/{job.id}"
        return await submission.wait_for(self.service, self.caller, job, self.wait)


Submits = Annotated[Submitter, Depends()]


@router.post("/train", status_code=202)
async def train(via: Submits, form: Annotated[TrainForm, File()]) -> JobView:
    """Train a new version of a model in the background."""
    return await via.submit(form, lambda t: to_train(t, form.name, form.method, form.promote))


@router.post("/compare", status_code=202)
async def compare(via: Submits, form: Annotated[CompareForm, File()]) -> JobView:
    """Run several methods on the same folds, and rank them."""
    return await via.submit(form, lambda table: to_compare(table, form.entries()))


@router.post("/models/{name}/versions/{number}/retrain", status_code=202)
async def retrain(
    via: Submits, name: str, number: VersionNumber, form: Annotated[RetrainForm, File()]
) -> JobView:
    """Train on new data with this version's method, target and options, or those given."""
    version = await run_in_threadpool(version_view, via.service.db, name, number)
    if form.from_log and not (form.file or form.dataset):
        form.dataset = version.dataset
    return await via.submit(form, lambda t: to_retrain(t, version, form.promote, form.from_log))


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
    equal = {"status": status, "model": model, "dataset": dataset}
    return paging.items(jobs.list_jobs(service.db, caller, paging.window, **equal))


@router.get("/jobs/{job_id}")
async def get_job(service: TheService, caller: Trainer, job_id: str, wait: Wait = 0) -> JobView:
    job = await run_in_threadpool(jobs.read, service.db, caller, job_id)
    return await submission.wait_for(service, caller, job, wait)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(service: TheService, caller: Trainer, job_id: str) -> JobView:
    """A job that has already ended is left as it is."""
    with service.db.begin() as session:
        return JobView.model_validate(jobs.cancel(session, caller, job_id))
