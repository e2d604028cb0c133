"""From a file to a finished job."""

import json
import re
from typing import Annotated, get_args

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import BaseModel

from rarecast import jobs
from rarecast.api import dataset_routes, job_routes, model_routes
from rarecast.api.dependencies import AnyKey, Paging, TheService, Trainer
from rarecast.api.forms import CompareForm, DatasetForm, EntryBody, TrainForm
from rarecast.api.json_fields import json_object
from rarecast.api.views import JobSummary, JobView
from rarecast.console.access import go_to, page
from rarecast.tables import Json
from rarecast_models.catalogue.listing import DEFAULT_METHOD
from rarecast_models.evaluation.goals import NamedGoal

router = APIRouter()

PAGE_SIZE = 15
Text = Annotated[str, Form()]


class Choices(BaseModel):
    """The form on a data set's page."""

    target: str = ""
    name: str = ""
    method: str = DEFAULT_METHOD
    methods: list[str] = []
    goal: str = ""
    goal_value: str = ""
    id_column: str = ""
    group_column: str = ""
    time_column: str = ""
    amount_column: str = ""
    options: str = ""

    def as_options(self) -> str:
        chosen: Json = {name: value or None for name, value in self if name.endswith("_column")}
        if self.goal:
            chosen["goal"] = (
                self.goal if self.goal in get_args(NamedGoal) else {self.goal: self.goal_value}
            )
        return json.dumps(chosen | json_object(self.options))


@router.get("/")
def home(
    request: Request,
    service: TheService,
    caller: AnyKey,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    paging = Paging(request, Response(), PAGE_SIZE, offset)
    lists: Json = {
        "models": model_routes.list_models(service, caller, paging),
        "jobs": [],
        "datasets": [],
    }
    if caller.has("train"):
        lists["jobs"] = job_routes.list_jobs(service, caller, paging)
        lists["datasets"] = dataset_routes.list_datasets(service, caller, paging)
    more = any(len(items) == PAGE_SIZE for items in lists.values())
    return page(request, "home", next_offset=more and offset + PAGE_SIZE, **lists)


@router.post("/console/datasets")
def upload(service: TheService, caller: Trainer, file: UploadFile, options: Text = "") -> Response:
    form = DatasetForm(file=file, options=options)
    dataset = dataset_routes.upload_dataset(service, caller, form, Response())
    return go_to(f"/console/datasets/{dataset.id}")


@router.get("/console/datasets/{dataset_id}")
def dataset_page(
    request: Request, service: TheService, caller: Trainer, dataset_id: str
) -> Response:
    dataset = dataset_routes.get_dataset(service, caller, dataset_id)
    stem = "-".join(re.findall("[A-Za-z0-9]+", dataset.filename.partition(".")[0]))
    return page(
        request,
        "dataset",
        d=dataset,
        methods=model_routes.list_methods(caller),
        named_goals=get_args(NamedGoal),
        suggested_name=stem[:64].lower() or "model",
    )


@router.post("/console/datasets/{dataset_id}/train")
async def train(
    service: TheService, caller: Trainer, dataset_id: str, choices: Annotated[Choices, Form()]
) -> Response:
    form = TrainForm(
        dataset=dataset_id,
        target=choices.target,
        name=choices.name,
        method=choices.method,
        options=choices.as_options(),
    )
    job = await job_routes.train(service, caller, form, Response())
    return go_to(f"/console/jobs/{job.id}")


@router.post("/console/datasets/{dataset_id}/compare")
async def compare(
    service: TheService, caller: Trainer, dataset_id: str, choices: Annotated[Choices, Form()]
) -> Response:
    form = CompareForm(
        dataset=dataset_id,
        target=choices.target,
        methods=choices.methods,
        options=choices.as_options(),
    )
    job = await job_routes.compare(service, caller, form, Response())
    return go_to(f"/console/jobs/{job.id}")


@router.get("/console/jobs/{job_id}")
def job_page(request: Request, service: TheService, caller: Trainer, job_id: str) -> Response:
    with service.db.begin() as session:
        job = jobs.get(session, job_id)
    return page(request, "job", job=JobView.model_validate(job), asked=job.request)


@router.get("/console/jobs/{job_id}/progress")
async def progress(service: TheService, caller: Trainer, job_id: str) -> JobSummary:
    return await job_routes.get_job(service, caller, job_id, wait=0.5)


@router.post("/console/jobs/{job_id}/cancel")
def cancel(service: TheService, caller: Trainer, job_id: str) -> Response:
    return go_to(f"/console/jobs/{job_routes.cancel_job(service, caller, job_id).id}")


@router.post("/console/jobs/{job_id}/keep")
def keep(service: TheService, caller: Trainer, job_id: str, name: Text, entry: Text) -> Response:
    version = model_routes.keep_entry(
        service, caller, name, EntryBody(job=job_id, entry=entry), Response()
    )
    return go_to(f"/console/models/{version.model}/versions/{version.version}")
