"""Putting an API process together."""

import gc
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

from rarecast.api.app import build_api
from rarecast.api.gateway import Gateway
from rarecast.console.app import build_console
from rarecast.infra.processes import end_with_parent
from rarecast.infra.settings import Settings
from rarecast.infra.telemetry import set_up_logging
from rarecast.service import Service


def create_app() -> Gateway:
    """The factory that uvicorn calls in each API process."""
    set_up_logging()
    end_with_parent(signal.SIGTERM)
    service = Service(Settings())
    return Gateway(
        build_api(service, lambda _: _lifespan(service)), build_console(service), service
    )


@asynccontextmanager
async def _lifespan(service: Service) -> AsyncIterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM):
        _drain_on(number, service)
    # A thread that is busy with a large request holds up a small one for at most this long.
    sys.setswitchinterval(0.0005)
    # What the imports made lives for ever. Scanning it for garbage would only cause pauses.
    gc.freeze()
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
