"""What routes ask FastAPI for."""

from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rarecast.api.forms import MAX_VERSION
from rarecast.auth import keys
from rarecast.auth.keys import Caller, Scope
from rarecast.infra.db import Page, Window
from rarecast.service import Service

# For the OpenAPI document. The gateway has checked the key before any route runs.
_BEARER = HTTPBearer(scheme_name="ApiKey", auto_error=False)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _with_scope(*any_of: Scope) -> Any:
    async def caller(request: Request, _: Annotated[Any, Security(_BEARER)]) -> Caller:
        found: Caller = request.scope["caller"]
        found.require(*any_of)
        return found

    return Depends(caller)


def query_of(model: type[BaseModel]) -> Any:
    """FastAPI spreads a model over the query only where a route has no other parameter there."""

    async def build(**given: Any) -> BaseModel:
        return model(**given)

    def parameter(name: str, field: FieldInfo) -> Parameter:
        kind = Annotated[field.annotation, *field.metadata, Query(description=field.description)]  # type: ignore[name-defined]
        return Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=kind)

    fields = [parameter(*pair) for pair in model.model_fields.items()]
    build.__signature__ = Signature(fields)  # type: ignore[attr-defined]
    return Depends(build)


class Paging:
    """A list is a plain array. Headers give the total, and the address of the next page."""

    def __init__(
        self,
        request: Request,
        response: Response,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=2**31 - 1)] = 0,
    ) -> None:
        self.window, self._url, self._headers = Window(limit, offset), request.url, response.headers

    def items[T](self, page: Page[T]) -> list[T]:
        self._headers["X-Total-Count"] = str(page.total)
        following = self.window.offset + self.window.limit
        if following < page.total:
            url = self._url.include_query_params(offset=following)
            self._headers["Link"] = f'<{url.path}?{url.query}>; rel="next"'
        return page.items


TheService = Annotated[Service, Depends(_service)]
AnyKey = Annotated[Caller, _with_scope("predict", "train", "log")]
Predictor = Annotated[keys.Predictor, _with_scope("predict")]
Trainer = Annotated[keys.Trainer, _with_scope("train")]
Analyst = Annotated[keys.Analyst, _with_scope("train", "log")]
LogReader = Annotated[keys.LogReader, _with_scope("log")]
Admin = Annotated[keys.Admin, _with_scope("admin")]
Paged = Annotated[Paging, Depends()]
VersionNumber = Annotated[int, Path(ge=1, le=MAX_VERSION)]
Force = Annotated[bool, Query(description="Cancel or delete whatever depends on it.")]
