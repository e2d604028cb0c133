"""The Open Inference Protocol's tensors, as records and back. Binary tensor data is supported."""

import struct
from math import prod
from typing import Annotated, Any

import msgspec
import numpy as np

from rarecast.infra.errors import ServiceError
from rarecast_models.cells.text import spell
from rarecast_models.model import Model, Predictions

BINARY_HEADER = "Inference-Header-Content-Length"
# As a Python object in a list.
BYTES_A_VALUE = 64

_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{code}{size}"
    for name, code in (("INT", "i"), ("UINT", "u"))
    for size in (1, 2, 4, 8)
}


class Tensor(msgspec.Struct, omit_defaults=True):
    name: str
    datatype: str
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    data: list[Any] | None = None
    parameters: dict[str, Any] | None = None


class Wanted(msgspec.Struct):
    name: str
    parameters: dict[str, Any] | None = None


class InferenceRequest(msgspec.Struct):
    inputs: list[Tensor]
    id: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[Wanted] | None = None


def _refusal(detail: str) -> ServiceError:
    return ServiceError(400, "invalid_tensor", detail)


def read_request(body: bytes, json_length: int | None) -> InferenceRequest:
    """Return the request with every input's `data` filled in, flat."""
    head, rest = body[:json_length], memoryview(body)[json_length or len(body) :]
    try:
        request = msgspec.json.decode(head, type=InferenceRequest)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise _refusal(f"The body is not an inference request: {error}.") from None
    for tensor in request.inputs:
        size = (tensor.parameters or {}).get("binary_data_size")
        if isinstance(size, int) and 0 <= size <= len(rest):
            tensor.data, rest = _from_bytes(tensor, rest[:size]), rest[size:]
        elif (
            len(tensor.shape) == 2 and tensor.data and all(type(row) is list for row in tensor.data)
        ):
            if any(len(row) != tensor.shape[1] for row in tensor.data):
                raise _refusal(
                    f"The rows of input {tensor.name!r} do not fit its shape {tensor.shape}."
                )
            tensor.data = [value for row in tensor.data for value in row]
        if tensor.data is None or len(tensor.shape) > 2 or len(tensor.data) != prod(tensor.shape):
            raise _refusal(
                f"The data of input {tensor.name!r} does not fit its shape {tensor.shape[:3]}."
            )
    return request


def _from_bytes(tensor: Tensor, content: memoryview) -> list[Any]:
    try:
        if tensor.datatype != "BYTES":
            return list(np.frombuffer(content, _DTYPES[tensor.datatype]).tolist())
        texts = []
        while content:
            (size,) = struct.unpack_from("<I", content)
            texts.append(struct.unpack_from(f"{size}s", content, 4)[0].decode())
            content = content[4 + size :]
    except KeyError, ValueError, struct.error:
        raise _refusal(f"Input {tensor.name!r} does not hold {tensor.datatype} data.") from None
    return texts


def as_records(inputs: list[Tensor], model: Model) -> list[dict[str, Any]]:
    features = model.schema.columns
    if len(inputs) == 1 and inputs[0].name != features[0].name and len(inputs[0].shape) == 2:
        names, data = [feature.name for feature in features], inputs[0].data or []
        if any(f.type != "number" for f in features) or inputs[0].shape[1] != len(names):
            raise _refusal(
                f"Send one tensor per feature, named after it. One matrix of {len(names)} columns, "
                "in the order of the model's metadata, is taken only if every feature is a number."
            )
        return [
            dict(zip(names, data[at : at + len(names)], strict=True))
            for at in range(0, len(data), len(names))
        ]
    columns = {tensor.name: tensor.data or [] for tensor in inputs}
    is_column = all(prod(tensor.shape[1:]) == 1 for tensor in inputs)
    if not is_column or len(columns) != len(inputs) or len(set(map(len, columns.values()))) != 1:
        raise _refusal("Each input needs its own name, and the same shape [rows] or [rows, 1].")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def describe(model: Model, logged: bool) -> dict[str, list[dict[str, Any]]]:
    """Return the model's inputs and outputs, as its metadata lists them."""
    return {
        "inputs": [
            {"name": f.name, "datatype": "FP64" if f.type == "number" else "BYTES", "shape": [-1]}
            for f in (*model.schema.describe(), *model.schema.history_inputs())
        ],
        "outputs": [
            {"name": "label", "datatype": "BYTES", "shape": [-1]},
            {"name": "probabilities", "datatype": "FP64", "shape": [-1, len(model.classes.names)]},
            *[{"name": "action", "datatype": "BYTES", "shape": [-1]}] * bool(model.actions),
            *[{"name": "id", "datatype": "BYTES", "shape": [-1]}] * logged,
        ],
    }


def write_outputs(
    request: InferenceRequest, model: Model, predictions: Predictions
) -> tuple[list[Tensor], bytes]:
    """Return the tensors that were asked for, and the binary data that follows the JSON."""
    labels = [model.classes.names[k] for k in predictions.decided.tolist()]
    probabilities = predictions.probabilities
    known = {
        "label": Tensor("label", "BYTES", [len(labels)], labels),
        "probabilities": Tensor(
            "probabilities", "FP64", list(probabilities.shape), probabilities.ravel().tolist()
        ),
    }
    if predictions.reached is not None:
        actions = [name or "" for name in model.action_names(predictions.reached)]
        known["action"] = Tensor("action", "BYTES", [len(actions)], actions)
    if ids := predictions.rows.filled_ids:
        known["id"] = Tensor("id", "BYTES", [len(ids)], list(map(spell, ids)))
    offered, all_binary = list(known), (request.parameters or {}).get("binary_data_output", False)
    outputs, parts = [], []
    for wanted in request.outputs or map(Wanted, offered):
        if wanted.name not in known:
            raise _refusal(
                f"Ask for the outputs {' and '.join(offered)}, once each, not {wanted.name!r}."
            )
        tensor = known.pop(wanted.name)
        if (wanted.parameters or {}).get("binary_data", all_binary):
            parts.append(
                _label_bytes(tensor.data or [])
                if tensor.datatype == "BYTES"
                else probabilities.astype("<f8").tobytes()
            )
            tensor.data, tensor.parameters = None, {"binary_data_size": len(parts[-1])}
        outputs.append(tensor)
    return outputs, b"".join(parts)


def _label_bytes(labels: list[str]) -> bytes:
    return b"".join(struct.pack("<I", len(text)) + text for text in map(str.encode, labels))
