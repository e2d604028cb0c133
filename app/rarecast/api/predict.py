"""`POST /predict`, as a bare ASGI handler. `scoring_routes` describes it for OpenAPI."""

import tempfile
from collections.abc import AsyncIterator, Callable, Iterable
from functools import lru_cache, partial
from typing import BinaryIO, Literal, cast
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from rarecast import prediction
from rarecast.api.exchange import Exchange
from rarecast.api.json_fields import json_object
from rarecast.errors import ServiceError
from rarecast.model_cache import Served
from rarecast.prediction import Asked
from rarecast.service import Service
from rarecast.settings import MIB
from rarecast_models.request import parse
from rarecast_models.tabular.encoded import Encoded
from rarecast_models.tabular.options import TableOptions

# Work up to this size is done on the event loop: handing it to a thread would take longer.
INLINE_BYTES = 64 * 1024
INLINE_SECONDS = 0.001
# Up to this size a body is decoded in one go and answered from memory.
WHOLE_BYTES = 2 * MIB

_TABLE_TYPES = (b"csv", b"tab-separated", b"gzip", b"parquet", b"spreadsheet", b"ms-excel")


class PredictQuery(BaseModel):
    model: str = Field(description="NAME (its live alias), NAME@ALIAS or NAME:VERSION.")
    explain: bool = Field(default=False, description="Give the main reasons for each prediction.")
    reasons: int = Field(default=5, ge=1, le=2000, description="How many reasons, with explain.")
    errors: Literal["refuse", "report"] = Field(
        default="refuse",
        description="report: give a bad record an error of its own, and score the others.",
    )
    options: str = Field(default="{}", description="How to read the body, as a JSON object.")


@lru_cache(maxsize=256)
def _asked(query_string: bytes) -> Asked:
    query = parse(PredictQuery, dict(parse_qsl(query_string.decode(errors="replace"))), "query")
    given = json_object(query.options)
    options = parse(TableOptions, given, "options") if given else None
    return Asked(query.model, query.reasons * query.explain, query.errors == "report", options)


@lru_cache(maxsize=64)
def _is_table(content_type: bytes) -> bool:
    """Anything else is taken for JSON, since `curl -d` labels it as a form."""
    kind = content_type.partition(b";")[0].lower()
    if kind.startswith(b"multipart/"):
        detail = "Send the file as the body: --data-binary @rows.csv -H 'Content-Type: text/csv'."
        raise ServiceError(415, "unsupported_media_type", detail)
    return any(name in kind for name in _TABLE_TYPES)


async def find_model(service: Service, reference: str) -> Served:
    return service.models.find(reference) or await run_in_threadpool(service.models.get, reference)


async def predict(service: Service, exchange: Exchange) -> None:
    exchange.scope["caller"].require("predict")
    asked, headers = _asked(exchange.scope["query_string"]), exchange.headers
    served = await find_model(service, asked.reference)
    is_table = _is_table(headers.get(b"content-type", b""))
    as_csv = b"text/csv" in headers.get(b"accept", b"").partition(b"application/json")[0]
    exchange.expect(is_table)
    if is_table:
        return await _answer_table(service, exchange, served, asked, as_csv)
    body = await exchange.body()
    if as_csv or len(body) > WHOLE_BYTES:
        batches = partial(prediction.json_batches, served, body, asked)
        return await _answer_in_parts(service, exchange, served, asked, as_csv, batches)
    is_small = asked.is_plain and len(body) <= INLINE_BYTES
    encoded = prediction.encode_json(served, body, asked) if is_small else None
    if encoded and len(encoded.matrix) * served.seconds_per_row < INLINE_SECONDS:
        answers = served.model.answers(encoded, *await service.batcher.score(served, encoded))
        return await exchange.send_json(prediction.as_json(served, encoded, answers))

    def work() -> bytes:
        rows = encoded or prediction.encode_json(served, body, asked)
        return prediction.answer_at_once(served, service.monitor, rows, asked)

    return await exchange.send_json(await run_in_threadpool(work))


def _spool() -> BinaryIO:
    """Large content goes to a file that has no name, so a crash leaves no record behind."""
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(WHOLE_BYTES))


async def _answer_table(
    service: Service, exchange: Exchange, served: Served, asked: Asked, as_csv: bool
) -> None:
    with _spool() as file:
        more = True
        while more:
            part, more = await exchange.chunk()
            file.write(part)
        file.seek(0)
        batches = partial(
            served.model.encoder.encode_file,
            file,
            asked.options or TableOptions(),
            service.settings.limits,
            asked.report_errors,
        )
        await _answer_in_parts(service, exchange, served, asked, as_csv, batches)


async def _answer_in_parts(
    service: Service,
    exchange: Exchange,
    served: Served,
    asked: Asked,
    as_csv: bool,
    batches: Callable[[], Iterable[Encoded]],
) -> None:
    """The whole answer is written before any is sent, so a bad row never cuts a 200 short."""
    with _spool() as out:
        warnings = await run_in_threadpool(
            lambda: prediction.write_answers(served, service.monitor, batches(), asked, as_csv, out)
        )
        headers = {"Content-Length": str(out.tell())}
        if as_csv:
            headers["Rarecast-Model"] = f"{served.name}:{served.version}"
            headers["Rarecast-Warnings"] = ", ".join(notice.code for notice in warnings)
        out.seek(0)

        async def parts() -> AsyncIterator[bytes]:
            while part := out.read(MIB):
                yield part

        response = StreamingResponse(
            parts(), 200, headers, "text/csv" if as_csv else "application/json"
        )
        await response.stream_response(exchange.send)
