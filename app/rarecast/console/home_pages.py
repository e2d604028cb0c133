"""The first page: its lists, and the forms that bring in a table or a bundle."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response, UploadFile

from rarecast import transfer
from rarecast.api import heavy
from rarecast.api.dependencies import Admin, AnyKey, TheService, Trainer
from rarecast.api.forms import as_upload
from rarecast.auth import keys
from rarecast.console.access import Text, go_to, page
from rarecast.console.fields import Submitted
from rarecast.console.training_form import plain_options
from rarecast.datasets import datasets, uploads
from rarecast.infra.db import Page, Window
from rarecast.registry import views
from rarecast.training import jobs

router = APIRouter()

PAGE_SIZE = 15
Offset = Annotated[int, Query(ge=0, lt=2**31)]


@router.get("/console")
@router.get("/console/")
def to_home() -> Response:
    return go_to("/")


@router.get("/")
def home(
    request: Request,
    service: TheService,
    caller: AnyKey,
    models_from: Offset = 0,
    jobs_from: Offset = 0,
    tables_from: Offset = 0,
) -> Response:
    db, nothing = service.db, Page[None]([], 0)
    trainer = keys.Trainer(keys.Analyst(caller)) if caller.has("train") else None
    return page(
        request,
        "home",
        models=views.list_models(db, Window(PAGE_SIZE, models_from)),
        jobs=jobs.list_jobs(db, trainer, Window(PAGE_SIZE, jobs_from)) if trainer else nothing,
        tables=datasets.list_datasets(db, trainer, Window(PAGE_SIZE, tables_from))
        if trainer
        else nothing,
        starts={"models_from": models_from, "jobs_from": jobs_from, "tables_from": tables_from},
        size=PAGE_SIZE,
    )


@router.post("/console/datasets")
@heavy.route
def upload(
    service: TheService, caller: Trainer, file: list[UploadFile], form: Submitted
) -> Response:
    dataset = uploads.add_dataset(service, caller, as_upload(file), None, plain_options(form))
    return go_to(f"/console/datasets/{dataset.id}")


@router.post("/console/import")
@heavy.route
def import_bundle(
    service: TheService, caller: Admin, file: UploadFile, name: Text, dataset: Text = ""
) -> Response:
    version = transfer.import_version(service, caller, name, file.file, dataset or None, False)
    return go_to(f"/console/models/{version.model}/versions/{version.version}")
