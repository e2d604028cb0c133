"""The most that uvicorn can do: a bare ASGI callable that only parses the body."""

import msgspec


async def app(scope, receive, send):
    parts, more = [], True
    while more:
        message = await receive()
        parts.append(message["body"])
        more = message["more_body"]
    msgspec.json.decode(b"".join(parts))
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}
    )
    await send({"type": "http.response.body", "body": b"[]"})
