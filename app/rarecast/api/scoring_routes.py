"""/predict's description, /evaluate and drift."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, File, Query
from starlette.concurrency import run_in_threadpool

from rarecast.api import heavy
from rarecast.api.dependencies import Predictor, TheService, Trainer
from rarecast.api.forms import MAX_VERSION, EvaluateForm
from rarecast.api.predict import PredictQuery
from rarecast.api.views import Predictions
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import now
from rarecast.monitoring.drift import DriftView
from rarecast.registry import versions
from rarecast.serving import evaluation
from rarecast.serving.evaluation import EvaluationView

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
    raise AssertionError("the gateway answers this route before the router sees it")


@router.post("/evaluate")
@heavy.route
def evaluate(
    service: TheService,
    caller: Trainer,
    model: Annotated[
        list[str],
        Query(min_length=1, max_length=2, description="A reference; give it twice to compare two."),
    ],
    form: Annotated[EvaluateForm, File()],
) -> EvaluationView:
    """Test a model on a labelled table that it has not seen."""
    table = form.table(service)
    return evaluation.evaluate(service, service.models, caller, model, table, form.keep_as)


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
    reference = versions.ModelRef(name, None if version else versions.LIVE, version)
    service.flush_statistics()
    try:
        end = until.replace(tzinfo=until.tzinfo or UTC).astimezone(UTC) if until else now()
        return await run_in_threadpool(service.drift.report, caller, reference, hours, end)
    except OverflowError:
        raise ServiceError(422, "invalid_request", "until: the time is out of range.") from None
