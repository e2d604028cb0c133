"""One request and its answer, with the limits on its body."""

import re
from io import BytesIO
from itertools import count
from secrets import token_hex
from typing import BinaryIO, Literal

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import MIB, Settings

SMALL_BODY, SPOOLED_BYTES, LARGE_BODY = 64 * 1024, 2 * MIB, 8 * MIB
# Room for a form's other fields beside its file.
FORM_OVERHEAD = MIB
# FastAPI decodes such a body whole, into objects that are many times its size.
MAX_SETTINGS_BYTES = MIB
# The share of the process's memory that bodies may take while they arrive or wait.
BODIES_SHARE = 0.1

Body = Literal["file", "records", "settings"]

_CLIENT_ID = re.compile(rb"[\w.:-]{1,64}")


class Admission:
    """Numbers the requests, and counts the large ones under way and the bytes they hold."""

    def __init__(self, settings: Settings, memory_bytes: int) -> None:
        self.settings, self.large, self.held = settings, 0, 0
        self.most_held = max(BODIES_SHARE * memory_bytes, settings.max_json_bytes)
        self.limits: dict[Body, int] = {
            "file": settings.max_file_bytes + FORM_OVERHEAD,
            "records": settings.max_json_bytes,
            "settings": min(MAX_SETTINGS_BYTES, settings.max_json_bytes),
        }
        self._prefix, self._numbers = token_hex(6), count(1)

    def request_id(self, given: bytes | None) -> str:
        if given and _CLIENT_ID.fullmatch(given):
            return given.decode()
        return f"{self._prefix}-{next(self._numbers):x}"


class Exchange:
    """Wraps the ASGI channels. A body is refused as soon as it is known to be too large."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, admission: Admission) -> None:
        self.scope, self._receive, self._send, self._admission = scope, receive, send, admission
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.id = admission.request_id(self.headers.get(b"x-request-id"))
        self.status = self._received = self._held = 0
        self._kind: Body = "settings"
        self._is_large = False

    def expect(self, kind: Body) -> None:
        """Say what kind of body this is, before reading it."""
        self._kind = kind
        self._admit(int(self.headers.get(b"content-length", 0)))

    def _admit(self, size: int) -> None:
        admission = self._admission
        if size > admission.limits[self._kind]:
            raise _too_large(self._kind, admission)
        if size > LARGE_BODY and not self._is_large:
            if admission.large >= admission.settings.max_large_requests:
                detail = f"{admission.large} requests of over 8 MiB are under way. Try again soon."
                raise ServiceError(429, "too_many_large_requests", detail)
            self._is_large = True
            admission.large += 1

    async def receive(self) -> Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self._admit(self._received)
        if self._received > SMALL_BODY:
            self._hold()
        return message

    def _hold(self) -> None:
        """A file is spooled to disk, so only its start is ever in memory."""
        held = min(self._received, SPOOLED_BYTES) if self._kind == "file" else self._received
        self._admission.held += held - self._held
        self._held = held
        if self._admission.held > self._admission.most_held:
            raise ServiceError(429, "busy", "Too many large bodies are waiting. Try again soon.")

    async def _chunk(self) -> tuple[bytes, bool]:
        """Return the next part of the body, and whether more follows."""
        message = await self.receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        return message["body"], message["more_body"]

    async def body(self) -> bytes:
        part, more = await self._chunk()
        if not more:
            return part
        # Joining a large body at its end would hold up the event loop.
        (whole := BytesIO()).write(part)
        await self.save_body(whole)
        return whole.getvalue()

    async def save_body(self, file: BinaryIO) -> None:
        more = True
        while more:
            part, more = await self._chunk()
            file.write(part)

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            headers = map(self._under_prefix, message["headers"])
            message["headers"] = [*headers, (b"x-request-id", self.id.encode())]
        await self._send(message)

    def _under_prefix(self, header: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
        name, value = header
        is_own = name == b"location" and value.startswith(b"/")
        return (name, self.scope["root_path"].encode() + value) if is_own else header

    async def send_json(self, body: bytes) -> None:
        """The quick way to answer 200."""
        self.status = 200
        headers = (
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(body)),
            (b"x-request-id", self.id.encode()),
        )
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def send_file(self, file: BinaryIO, headers: dict[str, str]) -> None:
        """Answer 200 with all that has been written to the file."""
        size = file.tell()
        pairs = [(k.encode(), v.encode()) for k, v in headers.items()]
        pairs.append((b"content-length", b"%d" % size))
        await self.send({"type": "http.response.start", "status": 200, "headers": pairs})
        for start in range(file.seek(0), size, MIB):
            part = {"body": file.read(MIB), "more_body": start + MIB < size}
            await self.send({"type": "http.response.body", **part})

    def close(self) -> None:
        self._admission.large -= self._is_large
        self._admission.held -= self._held


def _too_large(kind: Body, admission: Admission) -> ServiceError:
    limit, remedy = admission.limits[kind], "(RARECAST_MAX_JSON_BYTES). Send less, or send CSV"
    if kind == "file":
        limit, remedy = limit - FORM_OVERHEAD, "(RARECAST_MAX_FILE_BYTES). Send fewer rows"
    elif limit < admission.settings.max_json_bytes:
        remedy = "and this route takes no records. Send a table as a form's file"
    return ServiceError(413, "too_large", f"The body is over {limit:,} bytes {remedy}.")
