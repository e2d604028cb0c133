"""uvicorn's HTTP protocol, with what it lacks: joined writes, declined upgrades and deadlines."""

import asyncio
import resource
import sys
from functools import cache
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from rarecast.api.problems import problem_response
from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import Settings

# Bytes a second, below which a client that is sending a body counts as silent.
SLOWEST = 500
# Open files that are kept for the database, the store and spooled bodies.
SPARE_FILES = 256
# Larger parts go out at once, so that the transport can tell the writer to pause.
MAX_HELD_BYTES = 16 * 1024


class _Joining:
    """A transport that holds small writes until the event loop's next turn.

    An answer's head and body then take one system call, which costs more than scoring a record.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._soon = transport, asyncio.get_running_loop().call_soon
        self._held: list[bytes] = []
        self.written = 0
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        self._held.append(data)
        self.written += len(data)
        if len(data) > MAX_HELD_BYTES or len(self._held) > 1:
            self._flush()
        else:
            self._soon(self._flush)

    def _flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


@cache
def _limits() -> tuple[float, int]:
    """Return the read timeout, and how many connections may be open."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return Settings().read_timeout_seconds, max(files - SPARE_FILES, files // 2)


class Connection(HttpToolsProtocol):
    """A timer looks at each connection now and then, so that a request needs none of its own."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._joining = _Joining(transport)
        super().connection_made(cast(asyncio.Transport, self._joining))
        self._seconds, most = _limits()
        self._received, self._body_at = 0, -1
        self._last_look: tuple[Any, ...] = ("head", 0, 0, 0)
        self._timer = self.loop.call_later(self._seconds, self._look)
        if len(self.connections) > most:
            self._make_room(most // 10)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)
        if self._body_at >= 0:
            self._decline_upgrade(data[self._body_at :])

    def _should_upgrade(self) -> bool:
        return self._get_upgrade() is not None

    def handle_websocket_upgrade(self) -> None:
        """Called for any upgrade, while the parser's exception says where the head ended."""
        self._body_at = cast(Exception, sys.exception()).args[0]

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's HttpClient offers HTTP/2. The parser then skips the body, so it starts again."""
        version = self.scope["http_version"].encode()
        lines = [b"%b %b HTTP/%b" % (self.scope["method"].encode(), self.url, version)]
        lines += [b"%b: %b" % pair for pair in self.headers if pair[0] != b"upgrade"]
        self.parser, self._body_at = httptools.HttpRequestParser(self), -1
        self.data_received(b"\r\n".join([*lines, b"", rest]))

    def _awaited(self) -> str | None:
        """Return what the client has yet to do, if anything."""
        cycle = self.cycle
        if self.transport.get_write_buffer_size():
            return "read"
        if cycle is None or cycle.response_complete:
            # Between requests, uvicorn has a timer of its own. A new head brings a new scope.
            is_between = cycle is not None and self.scope is cycle.scope
            return None if is_between and self.timeout_keep_alive_task else "head"
        is_asked = not (cycle.waiting_for_100_continue or self.flow.read_paused)
        return "body" if cycle.more_body and is_asked else None

    def _look(self) -> None:
        awaited, taken = self._awaited(), self._joining.written
        taken -= self.transport.get_write_buffer_size()
        *before, received, sent = self._last_look
        self._last_look = (awaited, self._joining.written, self._received, taken)
        moved = taken - sent if awaited == "read" else self._received - received
        if awaited and [*self._last_look[:2]] == before and moved < SLOWEST * self._seconds:
            self._time_out(awaited)
        self._timer = self.loop.call_later(self._seconds, self._look)

    def _time_out(self, awaited: str) -> None:
        if awaited != "body" or self.cycle.response_started:
            return self.transport.abort()
        detail = f"Too little of the body came in {self._seconds:g} seconds. Send it again."
        answer = problem_response(ServiceError(408, "request_timeout", detail), "")
        lines = [b"HTTP/1.1 408 Request Timeout", b"connection: close"]
        lines += map(b": ".join, answer.raw_headers)
        self.transport.write(b"\r\n".join([*lines, b"", answer.body]))
        return self.transport.close()

    def _make_room(self, count: int) -> None:
        """Close connections with no request under way: first those that never sent one."""
        others = cast(set[Connection], self.connections - {self})
        idle = [own for own in others if own.cycle is None or own.cycle.response_complete]
        idle.sort(key=lambda own: (own.cycle is not None, own._timer.when()))
        for connection in idle[:count]:
            self.connections.discard(connection)
            connection.transport.abort()
