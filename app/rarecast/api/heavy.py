"""Handing a request's heavy work to the workload, which stops it if the client leaves."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial, wraps

from starlette.types import Receive

from rarecast.infra.workload import Lane, Workload

# The gateway sets this for each request that it passes on.
request: ContextVar[tuple[Workload, Receive]] = ContextVar("request")


async def run[T](work: Callable[[], T], lane: Lane = "tables") -> T:
    """Call this only once the body has been read."""
    workload, receive = request.get()

    async def until_left() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    departure = asyncio.ensure_future(until_left())
    try:
        return await workload.run(lane, work, lambda: not departure.done())
    finally:
        departure.cancel()


def route[**P, T](function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """For a route that reads a table or a whole log."""

    @wraps(function)
    async def in_turn(*arguments: P.args, **named: P.kwargs) -> T:
        return await run(partial(function, *arguments, **named))

    return in_turn
