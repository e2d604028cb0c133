"""/methods and /models"""

from typing import Annotated

from fastapi import APIRouter, File, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from rarecast import deletion, transfer
from rarecast.api import heavy
from rarecast.api.dependencies import (
    Admin,
    AnyKey,
    Force,
    Paged,
    TheService,
    Trainer,
    VersionNumber,
)
from rarecast.api.forms import AliasBody, ImportForm
from rarecast.api.views import MethodView
from rarecast.pages.rendering import SECURITY_HEADERS, render
from rarecast.registry import sign_off, versions, views
from rarecast.registry.views import ModelSummary, ModelView, VersionSummary, VersionView
from rarecast.training import publishing
from rarecast.training.publishing import EntryChoice, RuleChange
from rarecast_models.catalogue.listing import METHODS

router = APIRouter(tags=["models"])


@router.get("/methods")
def list_methods(caller: AnyKey) -> list[MethodView]:
    return [
        MethodView(name=m.name, summary=m.summary, parameters=m.parameters.model_json_schema())
        for m in METHODS.values()
    ]


@router.get("/models")
def list_models(service: TheService, caller: AnyKey, paging: Paged) -> list[ModelSummary]:
    return paging.items(views.list_models(service.db, paging.window))


@router.get("/models/{name}")
def get_model(service: TheService, caller: AnyKey, name: str) -> ModelView:
    return views.model_view(service.db, name)


@router.delete("/models/{name}", status_code=204)
def delete_model(service: TheService, caller: Admin, name: str, force: Force = False) -> None:
    """Delete every version. Always needs force."""
    service.db.even_if_full(lambda session: deletion.delete_model(session, caller, name, force))
    deletion.erase(service)


@router.get("/models/{name}/versions")
def list_versions(
    service: TheService, caller: AnyKey, name: str, paging: Paged
) -> list[VersionSummary]:
    """The newest first."""
    return paging.items(views.list_versions(service.db, name, paging.window))


def _created(version: VersionView, response: Response) -> VersionView:
    response.headers["Location"] = f"/models/{version.model}/versions/{version.version}"
    return version


@router.post("/models/{name}/versions", status_code=201)
@heavy.route
def keep_entry(
    service: TheService, caller: Trainer, name: str, body: EntryChoice, response: Response
) -> VersionView:
    """Make a version from an entry of a comparison, without refitting."""
    version = publishing.keep_entry(service, caller, name, body)
    return _created(version, response)


@router.get("/models/{name}/versions/{number}")
def get_version(
    service: TheService, caller: AnyKey, name: str, number: VersionNumber
) -> VersionView:
    """The full report. Every figure comes from rows that its fit never saw."""
    return views.version_view(service.db, name, number)


@router.patch("/models/{name}/versions/{number}")
def change_report(
    service: TheService,
    caller: Trainer,
    name: str,
    number: VersionNumber,
    body: sign_off.ReportChange,
) -> VersionView:
    """Write the intended use into the report, or take a kept evaluation out of it."""
    return sign_off.change_report(service.db, caller, name, number, body)


@router.get(
    "/models/{name}/versions/{number}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": {}}}},
)
@heavy.route
def export_version(
    service: TheService, caller: Trainer, name: str, number: VersionNumber
) -> StreamingResponse:
    """A zip of JSON and plain arrays. One that holds training rows needs the admin scope."""
    found = transfer.export_version(service, caller, name, number)
    return StreamingResponse(found.blocks(), 200, found.headers, "application/zip")


@router.post("/models/{name}/import", status_code=201)
@heavy.route
def import_version(
    service: TheService,
    caller: Admin,
    name: str,
    form: Annotated[ImportForm, File()],
    response: Response,
) -> VersionView:
    """Add an exported version. It scores exactly as it did where it was made."""
    file, dataset = form.file.file, form.dataset or None
    version = transfer.import_version(service, caller, name, file, dataset, form.promote)
    return _created(version, response)


@router.get("/models/{name}/versions/{number}/report", response_class=HTMLResponse)
def get_report(
    service: TheService, caller: AnyKey, name: str, number: VersionNumber
) -> HTMLResponse:
    """The report as one printable page that needs no other file."""
    page = render("report", v=views.version_view(service.db, name, number))
    return HTMLResponse(page, headers=SECURITY_HEADERS)


@router.post("/models/{name}/versions/{number}/threshold", status_code=201)
@heavy.route
def change_goal(
    service: TheService,
    caller: Trainer,
    name: str,
    number: VersionNumber,
    body: RuleChange,
    response: Response,
) -> VersionView:
    """Make a new version with other decision rules or another prevalence, without refitting."""
    version = publishing.change_rules(service, caller, name, number, body)
    return _created(version, response)


@router.delete("/models/{name}/versions/{number}", status_code=204)
def delete_version(
    service: TheService, caller: Admin, name: str, number: VersionNumber, force: Force = False
) -> None:
    deletion.delete_version(service, caller, name, number, force)


@router.put("/models/{name}/aliases/{alias}")
def set_alias(
    service: TheService, caller: Admin, name: str, alias: str, body: AliasBody
) -> ModelView:
    """Promote or roll back. A version that cannot be loaded is refused."""
    service.models.set_alias(caller, name, alias, body.version)
    return views.model_view(service.db, name)


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(service: TheService, caller: Admin, name: str, alias: str) -> None:
    with service.db.begin() as session:
        versions.remove_alias(session, caller.actor, name, alias)
    service.models.refresh(name)
