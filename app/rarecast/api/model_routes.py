"""/methods and /models"""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from rarecast import deletion, jobs, publishing, registry
from rarecast.api.dependencies import (
    Admin,
    AnyKey,
    Force,
    Paged,
    TheService,
    Trainer,
    VersionNumber,
)
from rarecast.api.forms import AliasBody, EntryBody, ThresholdBody
from rarecast.api.views import MethodView, ModelSummary, ModelView, VersionSummary, VersionView
from rarecast.db import Window
from rarecast.pages.rendering import SECURITY_HEADERS, render
from rarecast.tables import Version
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
    with service.db.begin() as session:
        names = paging.items(registry.names(session, paging.window))
        latest, aliases = registry.latest_versions(session, names), registry.aliases(session, names)
    return [
        ModelSummary(name=n, latest_version=latest[n], aliases=aliases[n])
        for n in names
        if n in latest
    ]


@router.get("/models/{name}")
def get_model(service: TheService, caller: AnyKey, name: str) -> ModelView:
    with service.db.begin() as session:
        versions = registry.versions(session, name, Window(limit=1000)).items
        return ModelView(
            name=name,
            latest_version=max((version.version for version in versions), default=0),
            aliases=registry.aliases(session, [name])[name],
            versions=[VersionSummary.model_validate(version) for version in versions],
        )


@router.delete("/models/{name}", status_code=204)
def delete_model(service: TheService, caller: Admin, name: str, force: Force = False) -> None:
    """Delete every version. Always needs force."""
    with service.db.begin() as session:
        deletion.delete_model(session, caller.actor, name, force)
    service.erase_deleted()


@router.get("/models/{name}/versions")
def list_versions(
    service: TheService, caller: AnyKey, name: str, paging: Paged
) -> list[VersionSummary]:
    """The newest first."""
    with service.db.begin() as session:
        versions = paging.items(registry.versions(session, name, paging.window))
    return [VersionSummary.model_validate(version) for version in versions]


def _view(version: Version) -> VersionView:
    summary = dict(VersionSummary.model_validate(version))
    return VersionView(**version.report | summary, options=version.options)


def _created(version: Version, response: Response) -> VersionView:
    response.headers["Location"] = f"/models/{version.model}/versions/{version.version}"
    return _view(version)


@router.post("/models/{name}/versions", status_code=201)
def keep_entry(
    service: TheService, caller: Trainer, name: str, body: EntryBody, response: Response
) -> VersionView:
    """Make a version from an entry of a comparison, without refitting."""
    version = publishing.copy_as_version(
        service,
        caller,
        lambda session: jobs.get_candidate(session, body.job, body.entry),
        name,
        body.goal,
        body.promote,
    )
    return _created(version, response)


@router.get("/models/{name}/versions/{number}")
def get_version(
    service: TheService, caller: AnyKey, name: str, number: VersionNumber
) -> VersionView:
    """The full report. Every figure comes from rows that its fit never saw."""
    with service.db.begin() as session:
        return _view(registry.get_version(session, name, number))


@router.get("/models/{name}/versions/{number}/report", response_class=HTMLResponse)
def get_report(
    service: TheService, caller: AnyKey, name: str, number: VersionNumber
) -> HTMLResponse:
    """The report as one printable page that needs no other file."""
    version = get_version(service, caller, name, number)
    return HTMLResponse(render("report", v=version), headers=SECURITY_HEADERS)


@router.post("/models/{name}/versions/{number}/threshold", status_code=201)
def change_goal(
    service: TheService,
    caller: Trainer,
    name: str,
    number: VersionNumber,
    body: ThresholdBody,
    response: Response,
) -> VersionView:
    """Make a new version with the same scores and another decision rule, without refitting."""
    version = publishing.copy_as_version(
        service,
        caller,
        lambda session: registry.get_version(session, name, number),
        name,
        body.goal,
        body.promote,
    )
    return _created(version, response)


@router.delete("/models/{name}/versions/{number}", status_code=204)
def delete_version(
    service: TheService, caller: Admin, name: str, number: VersionNumber, force: Force = False
) -> None:
    with service.db.begin() as session:
        deletion.delete_version(session, caller.actor, name, number, force)
    service.erase_deleted()


@router.put("/models/{name}/aliases/{alias}")
def set_alias(
    service: TheService, caller: Admin, name: str, alias: str, body: AliasBody
) -> ModelView:
    """Promote or roll back. A version that cannot be loaded is refused."""
    with service.db.begin() as session:
        version = registry.resolve(session, registry.Reference(name, None, body.version))
    service.models.load(version)
    with service.db.begin() as session:
        registry.set_alias(session, caller.actor, name, alias, body.version)
    service.models.refresh(name)
    return get_model(service, caller, name)


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(service: TheService, caller: Admin, name: str, alias: str) -> None:
    with service.db.begin() as session:
        registry.remove_alias(session, caller.actor, name, alias)
    service.models.refresh(name)
