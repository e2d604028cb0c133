"""`POST /predict`, as a bare ASGI handler. `scoring_routes` describes it for OpenAPI."""

import asyncio
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO, Literal, cast
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from rarecast.api.exchange import Exchange
from rarecast.api.forms import json_object
from rarecast.api.whole_request import refuse_repeats
from rarecast.infra.errors import ServiceError
from rarecast.service import Service
from rarecast.serving.csv_answers import CsvAnswers
from rarecast.serving.json_bodies import WHOLE_BYTES, JsonAnswers, as_json, json_rows
from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import NO_OBSERVERS, Observers, score
from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.rows import Rows
from rarecast_models.errors import Notice
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import parse, refuse_ineffective

# Work up to this size is done on the event loop: handing it to a thread would take longer.
INLINE_BYTES = 64 * 1024
INLINE_SECONDS = 0.001

_TABLE_TYPES = (b"csv", b"tab-separated", b"gzip", b"parquet", b"spreadsheet", b"ms-excel")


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
    exchange.expect(request.sends_table)
    if request.sends_table:
        with _spool() as file:
            await exchange.save_body(file)
            table = _table_rows(service, loaded, request, file)
            return await _answer_in_thread(service, exchange, loaded, request, table)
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
    return await _answer_in_thread(service, exchange, loaded, request, batches)


def _observers(
    service: Service, exchange: Exchange, loaded: LoadedModel, request: PredictRequest
) -> Observers:
    return service.observers(loaded, exchange.scope["caller"]) if request.store else NO_OBSERVERS


def _spool() -> BinaryIO:
    """Large content goes to a file that has no name, so a crash leaves no record behind."""
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(WHOLE_BYTES))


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
) -> None:
    """The whole answer is written before any is sent, so a bad row never cuts a 200 short."""

    observers = _observers(service, exchange, loaded, request)

    def while_wanted() -> Iterator[Rows]:
        """Stop for a client that has left, and before anything is committed for it."""
        for rows in batches:
            yield rows
            stop_if_left()

    def stop_if_left() -> None:
        if departure.done():
            raise ClientDisconnect

    def write(out: BinaryIO) -> dict[str, Notice]:
        writer = (
            CsvAnswers(loaded.model, request.reasons > 0, request.lenient, observers.blocks, out)
            if request.wants_csv
            else JsonAnswers(loaded, out)
        )
        warnings: dict[str, Notice] = {}
        for predictions in score(loaded, while_wanted(), observers):
            writer.write(loaded.model.answers(predictions, request.reasons))
            warnings = {notice.code: notice for notice in predictions.rows.warnings} | warnings
            stop_if_left()
        writer.finish(list(warnings.values()))
        return warnings

    # Once the body has been read, the only message left is that the client has gone.
    departure = asyncio.ensure_future(exchange.receive())
    with _spool() as out:
        try:
            codes = await run_in_threadpool(write, out)
        finally:
            departure.cancel()
        headers = {"content-type": "application/json"}
        if request.wants_csv:
            headers = {
                "content-type": "text/csv; charset=utf-8",
                "rarecast-model": f"{loaded.name}:{loaded.version}",
                "rarecast-warnings": ", ".join(codes),
            }
        await exchange.send_file(out, headers)
