"""What the OpenAPI document needs beyond what FastAPI works out."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from rarecast.api.problems import MEDIA_TYPE, Problem
from rarecast_models.request import TrainOptions

_REFERENCE = "#/components/schemas/{model}"


def complete_document(app: FastAPI) -> None:
    """Describe errors as they really are, and the `options` field, which travels as text."""
    generate = app.openapi

    def document() -> dict[str, Any]:
        if app.openapi_schema is None:
            _complete(generate())
        return generate()

    app.openapi = document  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> None:
    schemas = document["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    models: Any = [(Problem, "validation"), (TrainOptions, "validation")]
    schemas |= models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"] | schemas
    for path, operations in document["paths"].items():
        media_type = "application/json" if path.startswith("/v2") else MEDIA_TYPE
        content = {media_type: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {
                "description": "The request was refused.",
                "content": content,
            }
            operation["responses"]["5XX"] = {
                "description": "The service failed.",
                "content": content,
            }
