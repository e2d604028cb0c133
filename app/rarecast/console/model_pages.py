"""A model's versions: the report, the threshold, trying a record, and drift."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import HTMLResponse

from rarecast.api import heavy
from rarecast.api.dependencies import Admin, AnyKey, Predictor, TheService, Trainer, VersionNumber
from rarecast.api.forms import MAX_VERSION
from rarecast.api.views import Prediction
from rarecast.console.access import go_to, page
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import now
from rarecast.pages.rendering import SECURITY_HEADERS, render
from rarecast.registry import versions, views
from rarecast.registry.views import VersionView
from rarecast.serving import scoring
from rarecast.training import publishing
from rarecast.training.publishing import RuleChange
from rarecast_models.errors import InputError
from rarecast_models.evaluation.curves import PrecisionRecall
from rarecast_models.evaluation.goals import FixedThreshold

router = APIRouter(prefix="/console/models/{name}")

REASONS = 8


class VersionPage:
    """What the tabs of a version have in common."""

    def __init__(
        self,
        request: Request,
        service: TheService,
        caller: AnyKey,
        name: str,
        number: VersionNumber,
    ) -> None:
        self._request = request
        self.version: VersionView = views.version_view(service.db, name, number)
        self._is_live = views.model_view(service.db, name).aliases.get(versions.LIVE) == number

    @property
    def steps(self) -> PrecisionRecall | None:
        curves = self.version.curves.get(self.version.positive_class)
        return curves.precision_recall if curves else None

    def show(self, template: str, **values: Any) -> Response:
        tab = "" if template == "version" else f"/{template}"
        return page(
            self._request, template, v=self.version, is_live=self._is_live, tab=tab, **values
        )


Tabs = Annotated[VersionPage, Depends()]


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


@router.get("/versions/{number}")
def version_page(tabs: Tabs) -> Response:
    return tabs.show("version")


@router.get("/versions/{number}/report")
def report_page(tabs: Tabs) -> Response:
    return HTMLResponse(render("report", v=tabs.version), headers=SECURITY_HEADERS)


@router.get("/versions/{number}/threshold")
def threshold_page(tabs: Tabs, caller: Trainer) -> Response:
    """The slider starts where it catches as many cases as the version does."""
    version, steps = tabs.version, tabs.steps
    k = version.classes.index(version.positive_class)
    caught = version.metrics.confusion_matrix[k][k]
    return tabs.show(
        "threshold", steps=steps, start=steps and sum(n < caught for n in steps.caught)
    )


@router.post("/versions/{number}/threshold")
@heavy.route
def save_threshold(
    tabs: Tabs, service: TheService, caller: Trainer, step: Annotated[int, Form(ge=0)]
) -> Response:
    if tabs.steps is None or step >= len(tabs.steps.threshold):
        raise ServiceError(422, "invalid_request", "The slider has no such step.")
    old, goal = tabs.version, FixedThreshold(threshold=tabs.steps.threshold[step])
    new = publishing.change_rules(service, caller, old.model, old.version, RuleChange(goal=goal))
    return go_to(f"/console/models/{new.model}/versions/{new.version}")


@router.get("/versions/{number}/try")
def try_page(tabs: Tabs, caller: Predictor) -> Response:
    return tabs.show("try", record=tabs.version.example, answer=None, refusal=None)


@router.post("/versions/{number}/try")
async def try_record(
    request: Request, tabs: Tabs, service: TheService, caller: Predictor
) -> Response:
    """A tried record is not logged, remembered or counted towards drift."""
    version, values = tabs.version, (await request.form()).getlist("values")
    fields = version.features + (version.history.inputs if version.history else [])
    record = {f.name: str(value) or None for f, value in zip(fields, values, strict=False)}

    def score() -> Response:
        loaded = service.models.get(f"{version.model}:{version.version}")
        try:
            rows = loaded.model.records.from_records([record])
            (predictions,) = scoring.score(loaded, [rows], scoring.NO_OBSERVERS)
            answer, refusal = Prediction(**loaded.model.answers(predictions, REASONS)[0]), None
        except InputError as error:
            answer, refusal = None, error.message
        return tabs.show("try", record=version.example | record, answer=answer, refusal=refusal)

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
