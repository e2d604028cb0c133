"""The outermost ASGI layer: every request is identified, authenticated and logged here.

The key is checked before any of the body is read. `/predict` and plain `/v2` calls are answered
from here too, because FastAPI's routing would cost several times what scoring a record does.
"""

from functools import lru_cache
from time import perf_counter
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from rarecast.api import heavy
from rarecast.api.exchange import Admission, Body, Exchange
from rarecast.api.forwarding import Proxies
from rarecast.api.inference_routes import LIVE_INFER, answer_plainly, plain_inference
from rarecast.api.predict import predict
from rarecast.api.problems import problem_response
from rarecast.auth.keys import Caller, digest
from rarecast.infra.errors import ServiceError
from rarecast.infra.telemetry import request_id
from rarecast.service import Service

OPEN_PATHS = frozenset(
    {"/health", "/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
    | {"/docs", "/openapi.json"}
)
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})


class Gateway:
    def __init__(self, api: ASGIApp, console: Starlette, service: Service) -> None:
        self._api, self._console, self._service = api, console, service
        self._admission = Admission(service.settings, service.workload.memory_bytes)
        self._proxies = Proxies(service.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started = perf_counter()
        exchange = Exchange(scope, receive, send, self._admission)
        request_id.set(exchange.id)
        path, method = scope["path"], scope["method"]
        is_predict = path == "/predict" and method == "POST"
        route = path if is_predict else None
        # The console checks its own cookie.
        is_console = path in ("/", "/console") or path.startswith("/console/")
        try:
            if not (is_console or path in OPEN_PATHS or path.startswith("/docs/")):
                key = _key_digest(exchange.headers.get(b"authorization", b""))
                scope["caller"] = self._service.keys.find(key) or await self._look_up(key)
            if is_predict:
                await predict(self._service, exchange)
            else:
                self._proxies.honour(scope, exchange.headers)
                exchange.expect(_kind_of_body(path, exchange.headers.get(b"content-type", b"")))
                heavy.request.set((self._service.workload, exchange.receive))
                if inference := plain_inference(exchange):
                    route = LIVE_INFER
                    await answer_plainly(self._service, exchange, inference)
                else:
                    app = self._console if is_console else self._api
                    await app(scope, exchange.receive, exchange.send)
        except Exception as error:
            # FastAPI answers through the same handler, and then raises again.
            if not exchange.status:
                answer = await self._refusal(error, scope, path, is_console)
                await answer(scope, receive, exchange.send)
        finally:
            exchange.close()
            self._service.stats.record(
                exchange.id,
                method if method in _METHODS else "other",
                route or getattr(scope.get("route"), "path", "other"),
                exchange.status,
                perf_counter() - started,
                scope["caller"].key_id if "caller" in scope else None,
            )
            self._service.schedule_flush()
        return None

    async def _refusal(self, error: Exception, scope: Scope, path: str, as_page: bool) -> Response:
        if not as_page:
            return problem_response(error, path)
        show: Any = self._console.exception_handlers[Exception]
        page: Response = await show(Request({**scope, "app": self._console}), error)
        return page

    async def _look_up(self, key: str) -> Caller:
        caller = await run_in_threadpool(self._service.keys.look_up, key)
        if caller is None:
            raise ServiceError(401, "invalid_key", "The API key is unknown or has been revoked.")
        return caller


def _kind_of_body(path: str, content_type: bytes) -> Body:
    if content_type.startswith(b"multipart/"):
        return "file"
    return "records" if path.endswith(("/infer", "/outcomes", "/erase")) else "settings"


@lru_cache(maxsize=64)
def _key_digest(header: bytes) -> str:
    scheme, _, secret = header.partition(b" ")
    if scheme.lower() != b"bearer" or not secret:
        raise ServiceError(401, "missing_key", "Send the header Authorization: Bearer YOUR_KEY.")
    return digest(secret.strip())
