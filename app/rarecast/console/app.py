"""The console as an application of its own, whose errors are pages."""

from fastapi import Depends, FastAPI

from rarecast.api.problems import HANDLED
from rarecast.console import (
    access,
    dataset_pages,
    decision_pages,
    home_pages,
    job_pages,
    model_pages,
    sign_off_pages,
    threshold_pages,
)
from rarecast.console.refusals import error_page
from rarecast.service import Service

PAGES = (
    access,
    home_pages,
    dataset_pages,
    job_pages,
    model_pages,
    threshold_pages,
    sign_off_pages,
    decision_pages,
)


def build_console(service: Service) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        dependencies=[Depends(access.check_csrf)],
        exception_handlers=dict.fromkeys(HANDLED, error_page),
    )
    app.state.service = service
    app.add_middleware(access.SignedIn, service=service)
    for module in PAGES:
        app.include_router(module.router)
    return app
