"""/v2: the Open Inference Protocol, as an adapter on the path that /predict takes."""

from functools import partial
from importlib.metadata import version as package_version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Header, Request, Response
from pydantic import BaseModel

from rarecast.api import admin_routes, heavy
from rarecast.api.dependencies import AnyKey, Predictor, TheService, VersionNumber
from rarecast.api.predict import INLINE_BYTES, INLINE_SECONDS, find_model, lane_for
from rarecast.serving import tensors
from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import Observers, score
from rarecast_models.interruption import checkpoint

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
        body = await request.body()
        # Before decoding, the rows are unknown; none takes less than a byte per feature.
        most_rows = len(body) / len(loaded.model.schema.columns)
        is_small = len(body) <= INLINE_BYTES and most_rows * loaded.seconds_per_row < INLINE_SECONDS
        observers = service.observers(loaded, caller)
        if is_small and not observers.blocks:
            return _infer(loaded, observers, body, json_length)
        lane = lane_for(len(body), most_rows * loaded.seconds_per_row, observers)
        return await heavy.run(partial(_infer, loaded, observers, body, json_length), lane)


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
