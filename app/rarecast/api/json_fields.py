"""Form fields and query parameters whose text is JSON."""

from typing import Any, cast

import msgspec

from rarecast.errors import ServiceError
from rarecast.tables import Json


def json_field(text: str, field: str, kind: type, example: str) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        detail = f"{field} must be JSON such as {example}: {error}."
        raise ServiceError(422, "invalid_option", detail) from None


def json_object(text: str) -> Json:
    return cast(Json, json_field(text or "{}", "options", dict, '{"ignore": ["notes"]}'))
