"""A model's log: the review queue, one decision, live performance, and the log's settings."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response, UploadFile

from rarecast.api import heavy
from rarecast.api.dependencies import Admin, Analyst, AnyKey, LogReader, TheService, Trainer
from rarecast.console.access import Text, go_to, page
from rarecast.datasets.uploads import table_input
from rarecast.decisions import erasure, lookup, outcomes
from rarecast.decisions.performance import PerformanceQuery, performance
from rarecast.infra.db import Window
from rarecast.infra.errors import ServiceError
from rarecast.registry.log_settings import LogSettings
from rarecast.registry.views import model_view, version_view
from rarecast.training import submission
from rarecast.training.job_request import to_retrain
from rarecast_models.cells.text import listed
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import parse

router = APIRouter(prefix="/console/models/{name}")

PAGE_SIZE, REASONS = 25, 8


@router.get("/queue")
def queue_page(
    request: Request,
    service: TheService,
    caller: LogReader,
    name: str,
    show: Literal["alerts", "all"] = "alerts",
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    filters = lookup.REVIEW_QUEUE if show == "alerts" else lookup.Filters()
    found = lookup.list_decisions(service.db, caller, name, filters, Window(PAGE_SIZE, offset))
    return page(
        request,
        "queue",
        model=model_view(service.db, name),
        classes=service.models.current(name).model.classes.names,
        found=found,
        show=show,
        next_offset=found.total > offset + PAGE_SIZE and offset + PAGE_SIZE,
    )


@router.get("/decision")
def decision_page(
    request: Request, service: TheService, caller: LogReader, name: str, id: str
) -> Response:
    model, db, models = model_view(service.db, name), service.db, service.models
    decision = lookup.look_up(db, models, caller, name, id, REASONS)
    classes = models.current(name).model.classes.names
    return page(request, "decision", model=model, d=decision, classes=classes)


@router.post("/outcome")
def record_outcome(
    service: TheService, caller: LogReader, name: str, id: Text, label: Text, stay: Text = ""
) -> Response:
    model = service.models.current(name).model
    outcomes.record(service.db, caller, name, model, [("", id, label)])
    following = f"decision?{urlencode({'id': id})}" if stay else "queue"
    return go_to(f"/console/models/{name}/{following}")


@router.get("/performance")
def performance_page(
    request: Request, service: TheService, caller: Analyst, name: str, against: str = ""
) -> Response:
    query = PerformanceQuery(against=against or None)
    found = performance(service.db, service.models, caller, name, query)
    return page(
        request, "performance", model=model_view(service.db, name), p=found, against=against
    )


@router.post("/retrain")
@heavy.route
def retrain(service: TheService, caller: Trainer, name: str) -> Response:
    version = version_view(service.db, name, service.models.current(name).version)
    if not version.dataset:
        detail = (
            "The live version was imported, so its table is not here. Retrain where it was made."
        )
        raise ServiceError(422, "file_or_dataset", detail)
    table = table_input(service, None, version.dataset, None, {})
    job = submission.submit(service, caller, table, to_retrain(table, version, False, True))
    return go_to(f"/console/jobs/{job.id}")


@router.get("/log")
def log_page(request: Request, service: TheService, caller: AnyKey, name: str) -> Response:
    return _log_page(request, service, name)


def _log_page(request: Request, service: TheService, name: str, done: str = "") -> Response:
    columns = service.models.current(name).model.schema.kept_names
    return page(request, "log", model=model_view(service.db, name), columns=columns, done=done)


@router.post("/log")
def configure_log(
    service: TheService,
    caller: Admin,
    name: str,
    unreported: Text,
    log: Text = "",
    retention_days: Text = "",
) -> Response:
    given = {"log": bool(log), "retention_days": retention_days or None, "unreported": unreported}
    service.configure_log(caller, name, parse(LogSettings, given, ""))
    return go_to(f"/console/models/{name}/log")


@router.post("/outcomes")
@heavy.route
def upload_outcomes(
    request: Request, service: TheService, caller: Analyst, name: str, file: UploadFile
) -> Response:
    model = service.models.current(name).model
    sent = outcomes.from_table(file.file, model, TableOptions(), service.settings.limits)
    found = outcomes.record(service.db, caller, name, model, sent)
    done = f"Recorded {found.accepted:,} outcomes."
    if found.unknown_ids:
        done += f" These ids are not in the log: {listed(list(map(str, found.unknown_ids)))}."
    return _log_page(request, service, name, done)


@router.post("/erase")
def erase(
    request: Request,
    service: TheService,
    caller: LogReader,
    name: str,
    value: Text,
    column: Text = "",
) -> Response:
    wanted = erasure.Erasure(entities={column: [value]}) if column else erasure.Erasure(ids=[value])
    found = erasure.erase(service.db, caller, name, service.models.current(name).model, wanted)
    done = f"Erased {found.decisions:,} decisions."
    if found.versions_holding_rows:
        done += f" Versions {listed(found.versions_holding_rows)} hold logged rows until deleted."
    return _log_page(request, service, name, done)
