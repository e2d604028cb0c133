"""A job: its progress, its end, and keeping an entry of a comparison."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from rarecast.api import heavy
from rarecast.api.dependencies import TheService, Trainer
from rarecast.console.access import Text, go_to, page
from rarecast.console.fields import refusal
from rarecast.registry import versions
from rarecast.training import jobs, publishing, submission
from rarecast.training.jobs import JobSummary, JobView

router = APIRouter(prefix="/console/jobs/{job_id}")


@router.get("")
def job_page(request: Request, service: TheService, caller: Trainer, job_id: str) -> Response:
    job = jobs.read(service.db, caller, job_id)
    return page(request, "job", job=JobView.model_validate(job), asked=job.request)


@router.get("/progress")
async def progress(service: TheService, caller: Trainer, job_id: str) -> JobSummary:
    job = await run_in_threadpool(jobs.read, service.db, caller, job_id)
    return await submission.wait_for(service, caller, job, 0.5)


@router.post("/cancel")
def cancel(service: TheService, caller: Trainer, job_id: str) -> Response:
    with service.db.begin() as session:
        return go_to(f"/console/jobs/{jobs.cancel(session, caller, job_id).id}")


@router.post("/keep")
@heavy.route
def keep(
    service: TheService, caller: Trainer, job_id: str, name: Text, entry: Text, anyway: Text = ""
) -> Response:
    with service.db.begin() as session:
        target = jobs.get_candidate(session, job_id, entry).rule["target"]
        if not anyway and (message := versions.other_target(session, name, target)):
            raise refusal("anyway", f"{message} Choose another name, or tick this.")
    choice = publishing.EntryChoice(job=job_id, entry=entry)
    version = publishing.keep_entry(service, caller, name, choice)
    return go_to(f"/console/models/{version.model}/versions/{version.version}")
