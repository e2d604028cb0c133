"""FastAPI's refusals of a request's fields, as our own errors."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from rarecast.errors import ServiceError
from rarecast_models.errors import describe_invalid

# FastAPI has handlers of its own for the last two, unless they are named.
HANDLED = (Exception, HTTPException, RequestValidationError)


def in_our_words(error: Exception) -> Exception:
    """Any other error is returned as it is."""
    if not isinstance(error, RequestValidationError):
        return error
    errors = [{**e, "loc": e["loc"][1:] or e["loc"]} for e in error.errors()]
    detail = describe_invalid(errors)
    if any(e["loc"] == ("file",) and e["type"] == "value_error" for e in errors):
        detail = "file: this is text, not a file. In curl, put @ before the path: -F file=@a.csv"
    return ServiceError(422, "invalid_request", detail)
