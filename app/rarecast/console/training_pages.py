"""From a file to a finished job."""

import re
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from rarecast.api import heavy
from rarecast.api.dependencies import AnyKey, TheService, Trainer
from rarecast.api.forms import (
    as_upload,
    json_object,
)
from rarecast.auth import keys
from rarecast.console.access import go_to, page
from rarecast.datasets import datasets, uploads
from rarecast.datasets.uploads import TableInput
from rarecast.infra.db import Window
from rarecast.infra.tables import Json
from rarecast.registry import views
from rarecast.service import Service
from rarecast.training import jobs, publishing, submission
from rarecast.training.job_request import to_compare, to_train
from rarecast.training.jobs import JobSummary, JobView
from rarecast_models.catalogue.listing import DEFAULT_METHOD, METHODS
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
    entity_columns: list[str] = []
    history_time: str = ""
    label_delay: float | Literal[""] = ""
    delay_unit: float = 1
    options: str = ""

    def table(self, service: Service, dataset_id: str) -> TableInput:
        chosen: Json = {name: value or None for name, value in self if name.endswith("_column")}
        if self.history_time:
            chosen["entity_columns"] = self.entity_columns
        if self.entity_columns:
            chosen["time_column"] = self.time_column or self.history_time
        if self.label_delay:
            chosen["time_gap"] = self.label_delay * self.delay_unit
        if self.goal:
            chosen["goal"] = (
                self.goal if self.goal in get_args(NamedGoal) else {self.goal: self.goal_value}
            )
        options = chosen | json_object(self.options)
        return uploads.table_input(service, None, dataset_id, self.target, options)


@router.get("/")
def home(
    request: Request,
    service: TheService,
    caller: AnyKey,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    db, window = service.db, Window(PAGE_SIZE, offset)
    lists: Json = {"models": views.list_models(db, window).items, "jobs": [], "datasets": []}
    if caller.has("train"):
        trainer = keys.Trainer(keys.Analyst(caller))
        lists["jobs"] = jobs.list_jobs(db, trainer, window).items
        lists["datasets"] = datasets.list_datasets(db, trainer, window).items
    more = any(len(items) == PAGE_SIZE for items in lists.values())
    return page(request, "home", next_offset=more and offset + PAGE_SIZE, **lists)


@router.post("/console/datasets")
@heavy.route
def upload(
    service: TheService,
    caller: Trainer,
    file: list[UploadFile],
    target: Text = "",
    options: Text = "",
) -> Response:
    dataset = uploads.add_dataset(
        service, caller, as_upload(file), target or None, json_object(options)
    )
    return go_to(f"/console/datasets/{dataset.id}")


@router.get("/console/datasets/{dataset_id}")
def dataset_page(
    request: Request, service: TheService, caller: Trainer, dataset_id: str
) -> Response:
    dataset = datasets.dataset_view(service.db, caller, dataset_id)
    stem = "-".join(re.findall("[A-Za-z0-9]+", dataset.filename.partition(".")[0]))
    return page(
        request,
        "dataset",
        d=dataset,
        dates=[column.name for column in dataset.columns if column.type == "datetime"],
        methods=METHODS.values(),
        named_goals=get_args(NamedGoal),
        suggested_name=stem[:64].lower() or "model",
    )


@router.post("/console/datasets/{dataset_id}/train")
@heavy.route
def train(
    service: TheService, caller: Trainer, dataset_id: str, choices: Annotated[Choices, Form()]
) -> Response:
    table = choices.table(service, dataset_id)
    job = submission.submit(service, caller, table, to_train(table, choices.name, choices.method))
    return go_to(f"/console/jobs/{job.id}")


@router.post("/console/datasets/{dataset_id}/compare")
@heavy.route
def compare(
    service: TheService, caller: Trainer, dataset_id: str, choices: Annotated[Choices, Form()]
) -> Response:
    table = choices.table(service, dataset_id)
    job = submission.submit(service, caller, table, to_compare(table, choices.methods))
    return go_to(f"/console/jobs/{job.id}")


@router.get("/console/jobs/{job_id}")
def job_page(request: Request, service: TheService, caller: Trainer, job_id: str) -> Response:
    job = jobs.read(service.db, caller, job_id)
    return page(request, "job", job=JobView.model_validate(job), asked=job.request)


@router.get("/console/jobs/{job_id}/progress")
async def progress(service: TheService, caller: Trainer, job_id: str) -> JobSummary:
    job = await run_in_threadpool(jobs.read, service.db, caller, job_id)
    return await submission.wait_for(service, caller, job, 0.5)


@router.post("/console/jobs/{job_id}/cancel")
def cancel(service: TheService, caller: Trainer, job_id: str) -> Response:
    with service.db.begin() as session:
        return go_to(f"/console/jobs/{jobs.cancel(session, caller, job_id).id}")


@router.post("/console/jobs/{job_id}/keep")
@heavy.route
def keep(service: TheService, caller: Trainer, job_id: str, name: Text, entry: Text) -> Response:
    version = publishing.keep_entry(
        service, caller, name, publishing.EntryChoice(job=job_id, entry=entry)
    )
    return go_to(f"/console/models/{version.model}/versions/{version.version}")
