"""A refusal as a page. The script moves its message onto the form, beside the field at fault."""

import ast
import re

from fastapi import Request, Response

from rarecast.api.problems import as_service_error
from rarecast.console.access import page
from rarecast.infra.errors import ServiceError
from rarecast.pages.wording import FIELDS, in_form_words, options_in

_TITLES = {403: "Not allowed", 404: "Not found", 413: "Too large", 503: "Try again soon"}
_COLUMN = re.compile(r"""(?:[Cc]olumn|field) ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_PARAMETER = re.compile(r"parameters\.(\w+): ")
_FIELD_OF_CODE = {
    "target": "target_required target_not_found no_labels one_class continuous_target "
    "too_many_classes",
    "name": "invalid_name history_conflict",
    "goal": "amount_column_needed",
    "sheet": "sheet_not_found",
    "keep_as": "evaluation_exists",
    "file": "unsupported_format damaged_file file_too_large too_large invalid_bundle no_rows",
}


def _field(error: ServiceError) -> str:
    by_code = (field for field, codes in _FIELD_OF_CODE.items() if error.code in codes.split())
    named = (option for option in options_in(error.detail) if option in FIELDS)
    parameters = (f"parameter.{name}" for name in _PARAMETER.findall(error.detail))
    return error.more.get("field") or next(iter([*by_code, *parameters, *named]), "")


def _column(error: ServiceError, field: str) -> str:
    """A bad cell is its column's matter, unless an option of the whole file would settle it."""
    match = _COLUMN.search(error.detail) if field in ("", "missing") else None
    return error.more.get("column") or (str(ast.literal_eval(match[1])) if match else "")


async def error_page(request: Request, error: Exception) -> Response:
    found = as_service_error(error)
    field, title = _field(found), _TITLES.get(found.status, "That did not work")
    message = in_form_words(_PARAMETER.sub(r"\1: ", found.detail))
    message = message.replace("Record 1, field ", "").replace(" (null in JSON)", "")
    place = {"field": field, "column": _column(found, field)}
    return page(request, "error", found.status, title=title, message=message, **place)
