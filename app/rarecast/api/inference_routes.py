"""/v2: the Open Inference Protocol, as an adapter on the path that /predict takes."""

import re
from functools import partial
from importlib.metadata import version as package_version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Header, Request, Response
from pydantic import BaseModel

from rarecast.api import admin_routes, heavy
from rarecast.api.dependencies import AnyKey, Predictor, TheService, VersionNumber
from rarecast.api.exchange import Exchange
from rarecast.api.predict import INLINE_BYTES, INLINE_SECONDS, find_model, lane_for
from rarecast.auth.keys import Caller
from rarecast.service import Service
from rarecast.serving import tensors
from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import Observers, score
from rarecast_models.interruption import checkpoint

LIVE_INFER = "/v2/models/{name}/infer"
_INFER = re.compile(LIVE_INFER.format(name="([^/]+)"))
_BINARY = tensors.BINARY_HEADER.lower().encode()

router = APIRouter(prefix="/v2", tags=["open inference protocol"])
router.get("/health/live", name="v2_live")(admin_routes.health)
router.get("/health/ready", name="v2_ready")(admin_routes.readiness)


class ServerMetadata(BaseModel):
    name: str = "rarecast"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "rarecast"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    classes: list[str]


class ModelReady(BaseModel):
    name: str
    ready: bool = True


@router.get("")
async def v2_server(caller: AnyKey) -> ServerMetadata:
    return ServerMetadata(version=package_version("rarecast"))


async def _live(service: TheService, name: str) -> LoadedModel:
    return await find_model(service, name)


async def _numbered(service: TheService, name: str, number: VersionNumber) -> LoadedModel:
    return await find_model(service, f"{name}:{number}")


def _add_model_routes(path: str, find: Any, suffix: str) -> None:
    @router.get(path, name=f"v2_metadata{suffix}")
    async def metadata(
        caller: AnyKey, loaded: Annotated[LoadedModel, Depends(find)]
    ) -> ModelMetadata:
        about = {
            "name": loaded.name,
            "versions": [str(loaded.version)],
            "classes": loaded.model.classes.names,
        }
        return ModelMetadata.model_validate(
            about | tensors.describe(loaded.model, loaded.log is not None)
        )

    @router.get(f"{path}/ready", name=f"v2_model_ready{suffix}")
    async def ready(caller: AnyKey, loaded: Annotated[LoadedModel, Depends(find)]) -> ModelReady:
        return ModelReady(name=loaded.name)

    @router.post(
        f"{path}/infer", name=f"v2_infer{suffix}", openapi_extra=_INFERENCE, response_model=None
    )
    async def infer(
        request: Request,
        service: TheService,
        caller: Predictor,
        loaded: Annotated[LoadedModel, Depends(find)],
        json_length: Annotated[int | None, Header(alias=tensors.BINARY_HEADER, ge=1)] = None,
    ) -> Response:
        """Takes a tensor per feature, or one matrix if all features are numbers."""
        return await _answer(service, caller, loaded, await request.body(), json_length)


def plain_inference(exchange: Exchange) -> re.Match[str] | None:
    """Match a request that needs nothing of FastAPI, whose routing costs more than the scoring."""
    scope = exchange.scope
    is_plain = not scope["query_string"] and _BINARY not in exchange.headers
    return _INFER.fullmatch(scope["path"]) if is_plain and scope["method"] == "POST" else None


async def answer_plainly(service: Service, exchange: Exchange, path: re.Match[str]) -> None:
    (caller := exchange.scope["caller"]).require("predict")
    loaded = await find_model(service, path[1])
    response = await _answer(service, caller, loaded, await exchange.body(), None)
    await response(exchange.scope, exchange.receive, exchange.send)


async def _answer(
    service: Service, caller: Caller, loaded: LoadedModel, body: bytes, json_length: int | None
) -> Response:
    # Before decoding, the rows are unknown; no value takes less than two bytes in JSON.
    most_rows = len(body) / len(loaded.model.schema.columns) / (1 if json_length else 2)
    seconds, observers = most_rows * loaded.seconds_per_row, service.observers(loaded, caller)
    if len(body) <= INLINE_BYTES and seconds < INLINE_SECONDS and not observers.blocks:
        return _infer(loaded, observers, body, json_length)
    work = partial(_infer, loaded, observers, body, json_length)
    return await heavy.run(work, lane_for(len(body), seconds, observers))


def _infer(
    loaded: LoadedModel, observers: Observers, body: bytes, json_length: int | None
) -> Response:
    checkpoint(tensors.BYTES_A_VALUE * (body.count(b",") + len(body[json_length or len(body) :])))
    model, request = loaded.model, tensors.read_request(body, json_length)
    values = [len(tensor.data or ()) for tensor in request.inputs]
    answered = sum(values) / len(model.schema.columns) * len(model.classes.names)
    checkpoint(tensors.BYTES_A_VALUE * (4 * sum(values) + answered))
    rows = model.records.from_records(tensors.as_records(request.inputs, model))
    for predictions in score(loaded, [rows], observers):
        outputs, binary = tensors.write_outputs(request, model, predictions)
    answer: dict[str, Any] = {
        "model_name": loaded.name,
        "model_version": str(loaded.version),
        "outputs": outputs,
    }
    if request.id is not None:
        answer["id"] = request.id
    if notices := [*rows.warnings, *(n for row in rows.row_warnings.values() for n in row)]:
        answer["parameters"] = {"warnings": " ".join(notice.message for notice in notices[:10])}
    head = msgspec.json.encode(answer)
    if all(output.data is not None for output in outputs):
        return Response(head, media_type="application/json")
    headers = {tensors.BINARY_HEADER: str(len(head))}
    return Response(head + binary, headers=headers, media_type="application/octet-stream")


_EXAMPLE = {"inputs": [{"name": "TSH", "datatype": "FP64", "shape": [1], "data": [31.0]}]}
_INFERENCE = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}},
    }
}
_add_model_routes("/models/{name}", _live, "")
_add_model_routes("/models/{name}/versions/{number}", _numbered, "_of_version")
