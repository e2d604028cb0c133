"""Putting an API process together."""

import asyncio
import gc
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from types import FrameType

from starlette.routing import Router

from rarecast.api.gate import Apps, Gate, LaterApps
from rarecast.processes import collect_garbage_seldom, end_with_parent
from rarecast.service import Service
from rarecast.settings import Settings
from rarecast.telemetry import set_up_logging

# Long enough for the first model to load undisturbed.
BUILD_APPS_AFTER_SECONDS = 1.0


def create_app() -> Gate:
    """The factory that uvicorn calls in each API process."""
    set_up_logging()
    collect_garbage_seldom()
    end_with_parent(signal.SIGTERM)
    # numba would import it just to see if it is there, and no scoring kernel uses it.
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]
    service = Service(Settings())
    apps = LaterApps(partial(_build_apps, service))
    return Gate(apps, Router(lifespan=lambda _: _lifespan(service, apps)), service)


def _build_apps(service: Service) -> Apps:
    from rarecast.api.app import build_api
    from rarecast.console.app import build_console

    return Apps(build_api(service), build_console(service))


@asynccontextmanager
async def _lifespan(service: Service, apps: LaterApps) -> AsyncIterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM):
        _drain_on(number, service)
    # A thread that is busy with a large request holds up a small one for at most this long.
    sys.setswitchinterval(0.0005)
    # What the imports made lives for ever; scanning it again would only cause pauses.
    gc.freeze()
    asyncio.get_running_loop().call_later(BUILD_APPS_AFTER_SECONDS, apps.built)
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
