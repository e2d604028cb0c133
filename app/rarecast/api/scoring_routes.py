"""/predict's description, /evaluate and drift."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, File, Query
from starlette.concurrency import run_in_threadpool

from rarecast import monitoring, registry, submission
from rarecast.api.dependencies import Predictor, TheService, Trainer
from rarecast.api.forms import MAX_VERSION, TableForm
from rarecast.api.json_fields import json_object
from rarecast.api.predict import PredictQuery
from rarecast.api.views import DriftView, Evaluated, EvaluationView, Predictions
from rarecast.errors import ServiceError
from rarecast.service import Service
from rarecast.storage import file_sha256
from rarecast.tables import Version, now
from rarecast_models.assessment import assess, paired_differences
from rarecast_models.errors import Notice
from rarecast_models.evaluation.drift import MIN_ROWS
from rarecast_models.evaluation.held_out import Decision
from rarecast_models.request import TrainOptions, parse

router = APIRouter(tags=["scoring"])

_RECORD = {"type": "object", "additionalProperties": True}
_PREDICT_BODY: dict[str, Any] = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"anyOf": [_RECORD, {"type": "array", "items": _RECORD}]},
            "example": {"age": 58, "sex": "F", "TSH": 31.0, "T3": None},
        },
        "text/csv": {"schema": {"type": "string"}, "example": "age,sex,TSH,T3\n58,F,31.0,\n"},
    },
}


@router.post(
    "/predict",
    openapi_extra={"requestBody": _PREDICT_BODY},
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def predict(caller: Predictor, query: Annotated[PredictQuery, Query()]) -> Predictions:
    """Score one record, an array of records, or a table. `Accept: text/csv` gives CSV."""
    raise AssertionError("the gate answers this route before the router sees it")


def _resolve(service: Service, reference: str) -> Version:
    with service.db.begin() as session:
        return registry.resolve(session, registry.parse_reference(reference), with_report=True)


@router.post("/evaluate")
def evaluate(
    service: TheService,
    caller: Trainer,
    model: Annotated[
        list[str],
        Query(min_length=1, max_length=2, description="A reference; give it twice to compare two."),
    ],
    form: Annotated[TableForm, File()],
) -> EvaluationView:
    """Test a model on a labelled table that it has not seen."""
    versions = [_resolve(service, reference) for reference in model]
    source = submission.pick_source(service, form.upload, form.dataset)
    target, given = submission.inherit(source, form.target, json_object(form.options))
    options = parse(TrainOptions, given, "options")
    results, views = [], []
    with submission.open_source(service, source) as file:
        sha256 = file_sha256(file)
        for version in versions:
            loaded = service.models.load(version).model
            goal = Decision(**version.report["decision"]).goal
            found, scored = assess(loaded, goal, file, options, service.settings.limits, target)
            found.warnings += _if_trained_on(version, sha256)
            results.append((found, scored))
            about = {"model": version.model, "version": version.version}
            views.append(Evaluated(**dict(found) | about, classes=list(loaded.classes.names)))
    if len(views) == 1:
        return EvaluationView(**dict(views[0]), against=None, differences=None)
    return EvaluationView(
        **dict(views[0]), against=views[1], differences=paired_differences(results)
    )


def _if_trained_on(version: Version, sha256: str) -> list[Notice]:
    if version.report["provenance"]["data_sha256"] != sha256:
        return []
    message = "The model was trained on this very file, so these figures flatter it."
    return [Notice("evaluated_on_training_data", message)]


@router.get("/models/{name}/drift")
async def drift(
    service: TheService,
    caller: Trainer,
    name: str,
    version: Annotated[
        int | None, Query(ge=1, le=MAX_VERSION, description="By default, live.")
    ] = None,
    hours: Annotated[float, Query(gt=0, le=1e6, description="The window's length.")] = 24,
    until: Annotated[
        datetime | None, Query(description="The window's end; by default, now.")
    ] = None,
) -> DriftView:
    """Compare the records scored in a window of time with the training rows."""
    service.keep_books()
    try:
        end = until.replace(tzinfo=until.tzinfo or UTC).astimezone(UTC) if until else now()
        start = (end - timedelta(hours=hours)).replace(minute=0, second=0, microsecond=0)
    except OverflowError:
        raise ServiceError(422, "invalid_request", "until: the time is out of range.") from None
    reference = registry.Reference(name, None if version else registry.LIVE, version)
    return await run_in_threadpool(_drift, service, reference, start, end)


def _drift(
    service: Service, reference: registry.Reference, since: datetime, until: datetime
) -> DriftView:
    with suppress(ServiceError):
        service.monitor.save()
    with service.db.begin() as session:
        version = registry.resolve(session, reference, with_report=True)
    served = service.models.load(version)
    with service.db.begin() as session:
        found = monitoring.drift_between(session, served, since, until)
    confusion = np.array(version.report["metrics"]["confusion_matrix"])
    unflagged = confusion[:, served.model.classes.commonest].sum() / confusion.sum()
    message = f"The window has {found.rows} rows; drift is judged from {MIN_ROWS}."
    return DriftView(
        **dict(found),
        model=served.name,
        version=served.version,
        since=since,
        until=until,
        expected_alert_rate=1 - unflagged,
        warnings=[] if found.enough_rows else [Notice("window_too_small", message)],
    )
