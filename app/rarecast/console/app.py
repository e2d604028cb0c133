"""The console as an application of its own, whose errors are pages."""

from fastapi import Depends, FastAPI, Request, Response

from rarecast.api.problems import HANDLED, as_service_error
from rarecast.console import access, decision_pages, model_pages, training_pages
from rarecast.service import Service

_TITLES = {403: "Not allowed", 404: "Not found", 413: "Too large", 503: "Try again soon"}


def build_console(service: Service) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        dependencies=[Depends(access.check_csrf)],
        exception_handlers=dict.fromkeys(HANDLED, _error_page),
    )
    app.state.service = service
    app.add_middleware(access.SignedIn, service=service)
    for module in (access, training_pages, model_pages, decision_pages):
        app.include_router(module.router)
    return app


async def _error_page(request: Request, error: Exception) -> Response:
    found = as_service_error(error)
    title = _TITLES.get(found.status, "That did not work")
    return access.page(request, "error", found.status, title=title, error=found)
