"""Putting the API together."""

import gc
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from types import FrameType

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline

from rarecast.api import (
    admin_routes,
    dataset_routes,
    inference_routes,
    job_routes,
    model_routes,
    scoring_routes,
)
from rarecast.api.gate import Gate
from rarecast.api.openapi import complete_document
from rarecast.api.problems import HANDLED, problem_response
from rarecast.console.app import build_console
from rarecast.processes import end_with_parent
from rarecast.service import Service
from rarecast.settings import Settings
from rarecast.telemetry import set_up_logging

ROUTES = (dataset_routes, job_routes, model_routes, scoring_routes, inference_routes, admin_routes)


def create_app() -> Gate:
    """The factory that uvicorn calls in each API process."""
    set_up_logging()
    end_with_parent(signal.SIGTERM)
    service = Service(Settings())
    return Gate(build_api(service), build_console(service), service)


def build_api(service: Service) -> FastAPI:
    app = FastAPIOffline(
        static_url="/docs/files",
        title="rarecast",
        summary="Find rare cases in tables.",
        version=version("rarecast"),
        lifespan=_lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(HANDLED, _on_error),
    )
    app.state.service = service
    for module in ROUTES:
        app.include_router(module.router)
    complete_document(app)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    return problem_response(error, request.scope["path"])


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    for number in (signal.SIGINT, signal.SIGTERM):
        _drain_on(number, service)
    # A thread that is busy with a large request holds up a small one for at most this long.
    sys.setswitchinterval(0.0005)
    # What the imports made lives for ever; scanning it again would only cause pauses.
    gc.freeze()
    # A batch's records and answers hold no cycles, and would set off many collections.
    gc.set_threshold(50_000)
    async with service.running():
        yield


def _drain_on(number: signal.Signals, service: Service) -> None:
    """uvicorn waits for open requests when it stops, so those that wait on a job must end."""
    stop_server = signal.getsignal(number)

    def handler(received: int, frame: FrameType | None) -> None:
        service.draining = True
        if callable(stop_server):
            stop_server(received, frame)

    signal.signal(number, handler)
