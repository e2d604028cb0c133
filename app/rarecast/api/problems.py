"""The one error handler: every failure becomes an RFC 9457 problem document."""

import errno
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from rarecast.infra.errors import ServiceError, disk_full, out_of_memory
from rarecast.infra.telemetry import log
from rarecast_models.errors import InputError, LimitError, describe_invalid

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = "5"
# FastAPI has handlers of its own for the last two, unless they are named.
HANDLED = (Exception, HTTPException, RequestValidationError)


class Problem(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs may rely on it.", examples=["missing_feature"])
    detail: str = Field(description="What is wrong, and what to do about it.")


def as_service_error(error: Exception) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, InputError):
        return ServiceError(
            413 if isinstance(error, LimitError) else 422, error.code, error.message
        )
    if isinstance(error, RequestValidationError):
        return _from_validation(error)
    if isinstance(error, HTTPException):
        return _from_framework(error)
    if isinstance(error, ClientDisconnect):
        return ServiceError(400, "disconnected", "The connection closed before the body ended.")
    if isinstance(error, MemoryError):
        return out_of_memory()
    if isinstance(error, sa.exc.DataError):
        return ServiceError(422, "invalid_request", "A value has a NUL character or is too large.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    log.error("request failed", exc_info=error)
    detail = "This is a fault in rarecast. The server's log has more under this X-Request-ID."
    return ServiceError(500, "internal_error", detail)


def _from_validation(error: RequestValidationError) -> ServiceError:
    errors = [{**e, "loc": e["loc"][1:] or e["loc"]} for e in error.errors()]
    detail = describe_invalid(errors)
    if any(e["loc"][:1] == ("file",) and e["type"] == "value_error" for e in errors):
        detail = "file: this is text, not a file. In curl, put @ before the path: -F file=@a.csv"
    return ServiceError(422, "invalid_request", detail)


def _from_framework(error: HTTPException) -> ServiceError:
    # FastAPI wraps whatever is raised while it reads a body.
    if isinstance(error.__cause__, ServiceError | OSError):
        return as_service_error(error.__cause__)
    code = HTTPStatus(error.status_code).name.lower()
    return ServiceError(error.status_code, code, f"{str(error.detail).rstrip('.')}. See /docs.")


def problem_response(error: Exception, path: str) -> Response:
    found = as_service_error(error)
    headers = dict(getattr(error, "headers", None) or {})
    if found.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if found.status in (429, 503):
        headers["Retry-After"] = RETRY_AFTER_SECONDS
    # A JSON field name may hold half of a surrogate pair, which UTF-8 cannot carry.
    detail = found.detail.encode(errors="backslashreplace").decode()
    more: dict[str, Any] = found.more
    media_type = MEDIA_TYPE
    if path.startswith("/v2"):
        # Clients of the Open Inference Protocol read this one field.
        more, media_type = more | {"error": detail}, "application/json"
    title = HTTPStatus(found.status).phrase
    problem = Problem(title=title, status=found.status, code=found.code, detail=detail, **more)
    return Response(problem.model_dump_json(), found.status, headers, media_type)
