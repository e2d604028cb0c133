"""Refusing a request of which a part would be dropped: an unknown or a repeated field.

Left alone, FastAPI ignores unknown query parameters, and takes the last of repeated fields.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, get_origin

from fastapi import Request
from fastapi.dependencies.models import Dependant

from rarecast.infra.errors import ServiceError
from rarecast_models.cells.text import shown, suggestion


def refuse_repeats(names: Iterable[str], allowed: Collection[str] = ()) -> None:
    for name, count in Counter(names).items():
        if count > 1 and name not in allowed:
            detail = (
                f"{shown(name)} is given {count} times, and only one can be used. Give it once."
            )
            raise ServiceError(422, "invalid_request", detail)


def refuse_repeated_keys(text: str | bytes) -> None:
    """Takes valid JSON."""
    json.loads(text, object_pairs_hook=lambda pairs: refuse_repeats(key for key, _ in pairs))


def _query_fields(dependant: Dependant) -> Iterator[tuple[str, Any]]:
    yield from ((field.alias, field.field_info.annotation) for field in dependant.query_params)
    for below in dependant.dependencies:
        yield from _query_fields(below)


def _lists(fields: Iterable[tuple[str, Any]]) -> list[str]:
    return [name for name, annotation in fields if get_origin(annotation) is list]


async def refuse_dropped_parts(request: Request) -> None:
    dependant = request.scope["route"].dependant
    # Load balancers add parameters of their own to health checks, which need no key.
    if request.scope["query_string"] and "caller" in request.scope:
        known = dict(_query_fields(dependant))
        for name in sorted(request.query_params.keys() - known.keys()):
            advice = suggestion(name, known) if known else "This route takes none."
            detail = f"There is no query parameter {shown(name)} here. {advice}"
            raise ServiceError(422, "invalid_request", detail)
        refuse_repeats(
            (key for key, _ in request.query_params.multi_items()), _lists(known.items())
        )
    for body in dependant.body_params:
        if form := (await request.form()).multi_items():
            fields = body.field_info.annotation.model_fields.items()
            refuse_repeats((key for key, _ in form), _lists((n, f.annotation) for n, f in fields))
        elif "json" in request.headers.get("content-type", "") and await request.body():
            refuse_repeated_keys(await request.body())
