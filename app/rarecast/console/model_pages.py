"""A model's versions: the list, the report, trying a record, and drift."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import HTMLResponse

from rarecast import deletion
from rarecast.api import heavy
from rarecast.api.dependencies import Admin, AnyKey, Predictor, TheService, Trainer, VersionNumber
from rarecast.api.forms import MAX_VERSION
from rarecast.api.views import Prediction
from rarecast.console.access import go_to, page
from rarecast.console.fields import Submitted, refusal, texts
from rarecast.console.version_tabs import Tabs
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import now
from rarecast.pages.rendering import SECURITY_HEADERS, render
from rarecast.registry import versions, views
from rarecast.serving import scoring
from rarecast_models.encoding.columns import CategoryColumn
from rarecast_models.model import Model

router = APIRouter(prefix="/console/models/{name}")

REASONS, MOST_CHOICES = 8, 100


@router.get("")
def model_page(request: Request, service: TheService, caller: AnyKey, name: str) -> Response:
    return page(request, "model", model=views.model_view(service.db, name))


@router.post("/promote")
def promote(
    service: TheService,
    caller: Admin,
    name: str,
    version: Annotated[int, Form(ge=1, le=MAX_VERSION)],
) -> Response:
    service.models.set_alias(caller, name, versions.LIVE, version)
    return go_to(f"/console/models/{name}")


@router.post("/versions/{number}/delete")
def delete(service: TheService, caller: Admin, name: str, number: VersionNumber) -> Response:
    """The last version may go while it is live. Any other must be replaced first."""
    is_last = len(views.model_view(service.db, name).versions) == 1
    try:
        deletion.delete_version(service, caller, name, number, force=is_last)
    except ServiceError as error:
        if error.code != "in_use":
            raise
        users = " and ".join(error.more["dependants"])
        raise refusal("", f"The {users} leads to it. Move that to another version first.") from None
    return go_to("/" if is_last else f"/console/models/{name}")


@router.get("/versions/{number}")
def version_page(tabs: Tabs) -> Response:
    return tabs.show("version")


@router.get("/versions/{number}/report")
def report_page(tabs: Tabs) -> Response:
    return HTMLResponse(render("report", v=tabs.version), headers=SECURITY_HEADERS)


def _choices(model: Model) -> dict[str, Sequence[str]]:
    categories = (column for column in model.schema.columns if isinstance(column, CategoryColumn))
    return {column.name: column.names[:MOST_CHOICES] for column in categories}


@router.get("/versions/{number}/try")
def try_page(tabs: Tabs, service: TheService, caller: Predictor) -> Response:
    choices = _choices(service.models.get(tabs.label).model)
    return tabs.show("try", record=tabs.version.example, answer=None, choices=choices)


@router.post("/versions/{number}/try")
async def try_record(
    tabs: Tabs, service: TheService, caller: Predictor, form: Submitted
) -> Response:
    """A tried record is not logged, remembered or counted towards drift."""
    version = tabs.version
    fields = version.features + (version.history.inputs if version.history else [])
    record = {f.name: own or None for f, own in zip(fields, texts(form, "values"), strict=False)}

    def score() -> Response:
        loaded = service.models.get(tabs.label)
        rows = loaded.model.records.from_records([record])
        (predictions,) = scoring.score(loaded, [rows], scoring.NO_OBSERVERS)
        answer = Prediction(**loaded.model.answers(predictions, REASONS)[0])
        return tabs.show("try", record=version.example | record, answer=answer, choices={})

    return await heavy.run(score, "batches")


@router.get("/versions/{number}/drift")
def drift_page(
    tabs: Tabs,
    service: TheService,
    caller: Trainer,
    hours: Annotated[float, Query(gt=0, le=1e6)] = 24,
) -> Response:
    reference = versions.ModelRef(tabs.version.model, None, tabs.version.version)
    found = service.drift.report(caller, reference, hours, now())
    return tabs.show("drift", drift=found, hours=hours)
