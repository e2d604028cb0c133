"""Getting a version ready to sign: its intended use, tests on other tables, and its bundle."""

from fastapi import APIRouter, Response, UploadFile
from fastapi.responses import StreamingResponse

from rarecast import transfer
from rarecast.api import heavy
from rarecast.api.dependencies import TheService, Trainer
from rarecast.api.forms import EvaluateForm, as_upload
from rarecast.console.access import Text, go_to
from rarecast.console.fields import Submitted, text
from rarecast.console.training_form import plain_options
from rarecast.console.version_tabs import Tabs
from rarecast.datasets.uploads import table_input
from rarecast.registry import sign_off
from rarecast.serving import evaluation
from rarecast_models.request import parse

router = APIRouter(prefix="/console/models/{name}/versions/{number}")


@router.get("/sign-off")
def sign_off_page(tabs: Tabs, caller: Trainer) -> Response:
    return tabs.show("sign_off")


@router.post("/sign-off")
def change_report(tabs: Tabs, service: TheService, caller: Trainer, form: Submitted) -> Response:
    given = {name: text(form, name) for name in sign_off.ReportChange.model_fields if name in form}
    change, version = parse(sign_off.ReportChange, given, ""), tabs.version
    sign_off.change_report(service.db, caller, version.model, version.version, change)
    return go_to(tabs.address)


@router.post("/evaluate")
@heavy.route
def evaluate(
    tabs: Tabs,
    service: TheService,
    caller: Trainer,
    form: Submitted,
    file: list[UploadFile],
    keep_as: Text,
) -> Response:
    title = parse(EvaluateForm, {"keep_as": keep_as}, "").keep_as
    table = table_input(service, as_upload(file), None, None, plain_options(form))
    evaluation.evaluate(service, service.models, caller, [tabs.label], table, title)
    return go_to(f"{tabs.address}#external")


@router.get("/export")
@heavy.route
def export(tabs: Tabs, service: TheService, caller: Trainer) -> Response:
    found = transfer.export_version(service, caller, tabs.version.model, tabs.version.version)
    return StreamingResponse(found.blocks(), 200, found.headers, "application/zip")
