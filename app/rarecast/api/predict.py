"""`POST /predict`, as a bare ASGI handler. `scoring_routes` describes it for OpenAPI."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import BinaryIO, Literal, cast
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from rarecast.api import heavy
from rarecast.api.exchange import SPOOLED_BYTES, Exchange
from rarecast.api.forms import json_object
from rarecast.api.whole_request import refuse_repeats
from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import MIB
from rarecast.infra.workload import Lane
from rarecast.service import Service
from rarecast.serving.csv_answers import CsvAnswers
from rarecast.serving.json_bodies import JsonAnswers, as_json, json_rows
from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import NO_OBSERVERS, Observers, score
from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.rows import Rows
from rarecast_models.errors import Notice
from rarecast_models.explanation import rows_to_explain
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import parse, refuse_ineffective

# Work up to this size is done on the event loop: handing it to a thread would take longer.
INLINE_BYTES = 64 * 1024
INLINE_SECONDS = 0.001
# Past either of these, a request waits with the tables.
BATCH_BYTES, BATCH_SECONDS = 2 * MIB, 5.0
# What is scored and answered at a time, so that memory is bounded and the GIL is soon let go.
PART_VALUES, PART_SECONDS = 20_000, 0.25
MAX_ANSWER_BYTES = 8 * 2**30

_TABLE_TYPES = (
    *(b"csv", b"tab-separated", b"zip", b"parquet", b"spreadsheet", b"ms-excel", b"arff"),
    *(b"ndjson", b"jsonl", b"json-lines"),
)


class PredictQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="NAME (its live alias), NAME@ALIAS or NAME:VERSION.")
    explain: bool = Field(default=False, description="Give the main reasons for each prediction.")
    reasons: int = Field(default=5, ge=1, le=2000, description="How many reasons, with explain.")
    errors: Literal["refuse", "report"] = Field(
        default="refuse",
        description="report: give a bad record an error of its own, and score the others.",
    )
    store: bool = Field(default=True, description="false: log and count nothing.")
    options: str = Field(default="{}", description="How to read the body, as a JSON object.")


@dataclass(frozen=True, slots=True)
class PredictRequest:
    """All but the body. `reasons` is how many to give for each prediction."""

    reference: str
    reasons: int
    lenient: bool
    store: bool
    options: TableOptions | None
    sends_table: bool
    wants_csv: bool


@lru_cache(maxsize=256)
def _read_request(query_string: bytes, content_type: bytes, accept: bytes) -> PredictRequest:
    try:
        fields = parse_qsl(query_string.decode(), errors="strict")
    except UnicodeError:
        raise ServiceError(400, "bad_request", "The query must be in UTF-8.") from None
    refuse_repeats(name for name, _ in fields)
    query = parse(PredictQuery, dict(fields), "query")
    if "reasons" in query.model_fields_set and not query.explain:
        raise ServiceError(422, "invalid_request", "reasons has no effect without explain=true.")
    given, kind = json_object(query.options), content_type.partition(b";")[0].lower()
    if kind.startswith(b"multipart/"):
        detail = "Send the file as the body: --data-binary @rows.csv -H 'Content-Type: text/csv'."
        raise ServiceError(415, "unsupported_media_type", detail)
    return PredictRequest(
        query.model,
        query.reasons * query.explain,
        query.errors == "report",
        query.store,
        parse(TableOptions, given, "options") if given else None,
        sends_table=is_table(kind),
        wants_csv=b"text/csv" in accept.partition(b"application/json")[0],
    )


def is_table(content_type: bytes) -> bool:
    """Anything else is taken for JSON, since `curl -d` labels it as a form."""
    return any(name in content_type.lower() for name in _TABLE_TYPES)


async def find_model(service: Service, reference: str) -> LoadedModel:
    return service.models.find(reference) or await run_in_threadpool(service.models.get, reference)


async def predict(service: Service, exchange: Exchange) -> None:
    scope, header = exchange.scope, exchange.headers.get
    scope["caller"].require("predict")
    request = _read_request(
        scope["query_string"], header(b"content-type", b""), header(b"accept", b"")
    )
    loaded = await find_model(service, request.reference)
    if request.options:
        given = request.options.model_dump(mode="json", exclude_unset=True)
        refuse_ineffective(given, loaded.options)
    exchange.expect("file" if request.sends_table else "records")
    if request.sends_table:
        with _spool() as file:
            await exchange.save_body(file)
            table = _table_rows(service, loaded, request, file)
            return await _answer_in_thread(service, exchange, loaded, request, table, file.tell())
    body = await exchange.body()
    batches: Iterable[Rows] = json_rows(loaded.model, body, request.options, request.lenient)
    # Trials that were scored together would see one another as history.
    alone = request.wants_csv or request.options or (loaded.history and not request.store)
    if len(body) <= INLINE_BYTES and not (request.reasons or alone):
        (rows,) = batches = list(batches)
        if len(rows.values) * loaded.seconds_per_row < INLINE_SECONDS:
            observers = _observers(service, exchange, loaded, request)
            answers = await service.batcher.answer(loaded, rows, observers)
            return await exchange.send_json(as_json(loaded, answers, rows.warnings))
    return await _answer_in_thread(service, exchange, loaded, request, batches, len(body))


def _observers(
    service: Service, exchange: Exchange, loaded: LoadedModel, request: PredictRequest
) -> Observers:
    return service.observers(loaded, exchange.scope["caller"]) if request.store else NO_OBSERVERS


def lane_for(size: int, seconds: float, observers: Observers) -> Lane:
    if size > BATCH_BYTES or seconds > BATCH_SECONDS:
        return "tables"
    return "logged" if observers.blocks else "batches"


def _cost_of_row(loaded: LoadedModel, request: PredictRequest) -> tuple[float, int]:
    """Return its seconds, and the values in its answer."""
    features = len(loaded.model.features.titles)
    scored = rows_to_explain(features) if request.reasons else 1
    values = len(loaded.model.classes.names) + 4 * min(request.reasons, features)
    return max(scored * loaded.seconds_per_row, 1e-9), values


def _spool() -> BinaryIO:
    """Large content goes to a file that has no name, so a crash leaves no record behind."""
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(SPOOLED_BYTES))


def _table_rows(
    service: Service, loaded: LoadedModel, request: PredictRequest, file: BinaryIO
) -> Iterator[Rows]:
    options, limits = request.options or TableOptions(), service.settings.limits
    yield from FileReader(loaded.model.schema, file, options, limits).rows(request.lenient)


async def _answer_in_thread(
    service: Service,
    exchange: Exchange,
    loaded: LoadedModel,
    request: PredictRequest,
    batches: Iterable[Rows],
    size: int,
) -> None:
    """The whole answer is written before any is sent, so a bad row never cuts a 200 short."""

    observers = _observers(service, exchange, loaded, request)
    seconds, values = _cost_of_row(loaded, request)
    most_rows = int(min(PART_VALUES / values, PART_SECONDS / seconds)) + 1
    # Before they are read, the rows are unknown. This is about how many there can be.
    rows = size / (4 * len(loaded.model.schema.columns))
    lane = lane_for(size, rows * seconds, observers)

    def write(out: BinaryIO) -> dict[str, Notice]:
        writer = (
            CsvAnswers(loaded.model, request.reasons > 0, request.lenient, observers.blocks, out)
            if request.wants_csv
            else JsonAnswers(loaded, out)
        )
        warnings: dict[str, Notice] = {}
        for predictions in score(loaded, batches, observers, most_rows):
            writer.write(loaded.model.answers(predictions, request.reasons))
            warnings = {notice.code: notice for notice in predictions.rows.warnings} | warnings
            if out.tell() > MAX_ANSWER_BYTES:
                detail = "The answer would be over 8 GiB. Send fewer rows."
                raise ServiceError(413, "too_large", detail)
        writer.finish(list(warnings.values()))
        return warnings

    heavy.request.set((service.workload, exchange.receive))
    with _spool() as out:
        codes = await heavy.run(partial(write, out), lane)
        headers = {"content-type": "application/json"}
        if request.wants_csv:
            headers = {
                "content-type": "text/csv; charset=utf-8",
                "rarecast-model": f"{loaded.name}:{loaded.version}",
                "rarecast-warnings": ", ".join(codes),
            }
        await exchange.send_file(out, headers)
