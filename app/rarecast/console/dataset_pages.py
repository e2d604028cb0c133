"""A table's page, on which its columns are set up and a training or comparison is started."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from rarecast.api import heavy
from rarecast.api.dependencies import TheService, Trainer
from rarecast.console import training_form
from rarecast.console.access import go_to, page
from rarecast.console.column_form import MENUS
from rarecast.console.fields import NAMED_GOALS, SHARES, Submitted, text
from rarecast.datasets import datasets
from rarecast.datasets.uploads import TableInput
from rarecast.infra.tables import Dataset, Json
from rarecast.training import jobs, submission
from rarecast.training.job_request import JobRequest, to_compare, to_train
from rarecast_models.catalogue.listing import DEFAULT_METHOD, METHODS
from rarecast_models.profiling.profile import Profile
from rarecast_models.profiling.table import read_table
from rarecast_models.request import MethodChoice, TrainOptions, parse

router = APIRouter(prefix="/console/datasets/{dataset_id}")


@dataclass
class _TablePage:
    request: Request
    service: TheService
    caller: Trainer
    dataset_id: str

    def __post_init__(self) -> None:
        with self.service.db.begin() as session:
            self.dataset: Dataset = datasets.get(session, self.dataset_id)

    def table(self, target: str, options: Json) -> TableInput:
        """The form starts from the data set's options, so they are not added again."""
        return TableInput(self.dataset, target or None, options, options)

    def read(self, target: str, options: Json) -> Profile:
        checked, limits = parse(TrainOptions, options, "options"), self.service.settings.limits
        with datasets.open_file(self.service.storage, self.dataset) as file:
            return read_table(file, target or None, checked, limits).profile

    def show(self, profile: Profile, asked: JobRequest) -> Response:
        return page(
            self.request,
            "dataset",
            d=self.dataset,
            p=profile,
            asked=asked,
            c=training_form.controls_for(asked.options, profile),
            delay_in_days=training_form.delay_unit(profile) > 1,
            methods={name: (m, m.parameters.model_json_schema()) for name, m in METHODS.items()},
            menus=MENUS,
            named_goals=NAMED_GOALS,
            shares=SHARES,
        )

    def fresh(self, target: str, options: Json) -> JobRequest:
        stem = "-".join(re.findall("[A-Za-z0-9]+", self.dataset.filename.partition(".")[0]))
        method = MethodChoice(method=DEFAULT_METHOD, parameters=options.get("parameters", {}))
        name = stem[:64].lower() or "model"
        return JobRequest(model=name, target=target, methods=[method], options=options)

    def options(self, form: Submitted) -> Json:
        return training_form.training_options(form, lambda o: self.read(text(form, "target"), o))

    def submit(self, table: TableInput, asked: JobRequest) -> Response:
        job = submission.submit(self.service, self.caller, table, asked)
        return go_to(f"/console/jobs/{job.id}")


TablePage = Annotated[_TablePage, Depends()]


@router.get("")
def dataset_page(shown: TablePage) -> Response:
    profile = Profile.model_validate(shown.dataset.profile)
    return shown.show(profile, shown.fresh(profile.target or "", shown.dataset.options))


@router.get("/again/{job_id}")
@heavy.route
def run_again(shown: TablePage, job_id: str) -> Response:
    """Start from all of an earlier job's choices."""
    job = jobs.read(shown.service.db, shown.caller, job_id)
    if job.request is None or job.dataset != shown.dataset_id:
        return go_to(f"/console/jobs/{job.id}")
    asked = JobRequest.model_validate(job.request)
    return shown.show(shown.read(asked.target, asked.options), asked)


@router.post("/effect")
@heavy.route
def effect(shown: TablePage, form: Submitted) -> Response:
    target, options = text(form, "target"), training_form.table_options(form)
    return shown.show(shown.read(target, options), shown.fresh(target, options))


@router.post("/train")
@heavy.route
def train(shown: TablePage, form: Submitted) -> Response:
    options = shown.options(form)
    if parameters := training_form.method_parameters(form):
        options["parameters"] = parameters
    table = shown.table(text(form, "target"), options)
    asked = to_train(table, text(form, "name").strip(), text(form, "method"), "promote" in form)
    if (version := text(form, "from_log")).isdecimal():
        asked.from_log = int(version)
    return shown.submit(table, asked)


@router.post("/compare")
@heavy.route
def compare(shown: TablePage, form: Submitted) -> Response:
    table = shown.table(text(form, "target"), shown.options(form))
    return shown.submit(table, to_compare(table, training_form.compared_methods(form)))
