"""The decision log, outcomes, live performance and erasure."""

from functools import partial
from io import BytesIO
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from rarecast.api import heavy
from rarecast.api.dependencies import Admin, Analyst, LogReader, Paged, TheService, query_of
from rarecast.api.forms import json_object
from rarecast.api.predict import INLINE_BYTES, is_table
from rarecast.decisions import erasure, lookup, outcomes
from rarecast.decisions.performance import Performance, PerformanceQuery, performance
from rarecast.infra.errors import ServiceError
from rarecast.registry.log_settings import LogSettings
from rarecast.registry.views import ModelView, model_view
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import parse, refuse_ineffective

router = APIRouter(prefix="/models/{name}", tags=["decisions"])

_OUTCOME = {"type": "object", "required": ["id", "label"], "properties": {"id": {}, "label": {}}}
_OUTCOMES: dict[str, Any] = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "array", "items": _OUTCOME},
            "example": [{"id": "P1", "label": "fraud"}],
        },
        "text/csv": {"schema": {"type": "string"}, "example": "id,label\nP1,fraud\n"},
    },
}


@router.patch("")
def configure_log(service: TheService, caller: Admin, name: str, body: LogSettings) -> ModelView:
    """Turn the decision log on or off, and set its retention. What is left out stays as it is."""
    service.configure_log(caller, name, body)
    return model_view(service.db, name)


@router.get("/decisions")
def list_decisions(
    service: TheService,
    caller: LogReader,
    name: str,
    filters: Annotated[lookup.Filters, query_of(lookup.Filters)],
    paging: Paged,
) -> list[lookup.DecisionView]:
    """The review queue is ?alert=true&has_outcome=false&order=score."""
    return paging.items(lookup.list_decisions(service.db, caller, name, filters, paging.window))


@router.get("/decisions/{id:path}")
async def get_decision(
    service: TheService,
    caller: LogReader,
    name: str,
    id: str,
    explain: bool = False,
    reasons: Annotated[int, Query(ge=1, le=2000, description="How many, with explain.")] = 5,
) -> lookup.DecisionDetail:
    """The latest decision with this id, with the earlier ones."""
    find = partial(lookup.look_up, service.db, service.models, caller, name, id, reasons * explain)
    return await heavy.run(find, "logged")


@router.post("/outcomes", openapi_extra={"requestBody": _OUTCOMES})
async def record_outcomes(
    request: Request,
    service: TheService,
    caller: Analyst,
    name: str,
    options: Annotated[str, Query(description="How to read a table, as a JSON object.")] = "{}",
) -> outcomes.Accepted:
    """Say what decisions turned out to be, or correct that. A table may also be a form's file."""
    model = (await run_in_threadpool(service.models.current, name)).model
    refuse_ineffective(given := json_object(options), {})
    reading, limits = parse(TableOptions, given, "options"), service.settings.limits
    kind = request.headers.get("content-type", "")
    if kind.startswith("multipart/"):
        form = await request.form()
        if len(form.multi_items()) != 1 or not isinstance(upload := form.get("file"), UploadFile):
            raise ServiceError(422, "invalid_request", "Send one field: -F file=@outcomes.csv.")
        sent = outcomes.from_table(upload.file, model, reading, limits)
    elif is_table(kind.encode("latin-1")):
        sent = outcomes.from_table(BytesIO(await request.body()), model, reading, limits)
    else:
        sent = outcomes.from_json(await request.body())
    is_few = 0 < int(request.headers.get("content-length", 0)) <= INLINE_BYTES and "json" in kind
    record = partial(outcomes.record, service.db, caller, name, model, sent)
    return await heavy.run(record, "logged" if is_few else "tables")


@router.get("/performance")
@heavy.route
def live_performance(
    service: TheService,
    caller: Analyst,
    name: str,
    query: Annotated[PerformanceQuery, query_of(PerformanceQuery)],
) -> Performance:
    """How the logged decisions turned out, beside what validation promised."""
    return performance(service.db, service.models, caller, name, query)


@router.post("/erase")
def erase_decisions(
    service: TheService, caller: LogReader, name: str, body: erasure.Erasure
) -> erasure.Erased:
    """Delete logged decisions for good, by id or by the value of a column."""
    return erasure.erase(service.db, caller, name, service.models.current(name).model, body)
