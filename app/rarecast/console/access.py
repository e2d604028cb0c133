"""Signing in and out, and what every console request must show."""

import re
import secrets
from functools import partial
from importlib.resources import files
from typing import Annotated, Any, get_args
from urllib.parse import urlencode, urlsplit

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rarecast.api.dependencies import TheService
from rarecast.api.forwarding import route_path
from rarecast.auth import keys, sign_ins
from rarecast.auth.keys import Caller, digest
from rarecast.infra.errors import ServiceError
from rarecast.pages.rendering import SECURITY_HEADERS, render
from rarecast.service import Service

COOKIE = "rarecast_sign_in"
SIGN_IN, SCRIPT = "/console/sign-in", "/console/script.js"
MAX_SIGN_IN_BYTES = 4096
# The column table has several for each column.
_MOST_FIELDS = 50_000
# Signing in leads on to a page of the console, and never to another site.
_OWN_PAGE = re.compile(r"/console/[!-\[\]-~]{1,1000}")
# These get a proxy's path prefix. Users' text never matches, as its quotes are escaped.
_OWN_ADDRESS = re.compile(r'( (?:href|src|action|formaction|data-follow|data-live)=")/')

router = APIRouter()

Text = Annotated[str, Form()]


def _csrf_token(request: Request) -> str:
    return digest(f"csrf {request.cookies.get(COOKIE)}".encode())


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    caller: Caller | None = request.scope.get("caller")
    field = Markup('<input type="hidden" name="csrf" value="{}">').format(_csrf_token(request))
    common = {
        "csrf": field if caller else "",
        "may": {scope: caller and caller.has(scope) for scope in get_args(keys.Scope)},
        "origin": str(request.base_url).rstrip("/"),
        "most_bytes": request.app.state.service.settings.max_file_bytes,
    }
    html = _OWN_ADDRESS.sub(
        rf"\1{request.scope['root_path']}/", render(template, **common | values)
    )
    return HTMLResponse(html, status, SECURITY_HEADERS)


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


async def check_csrf(request: Request) -> None:
    if request.method != "POST":
        return
    # Signing in has no token yet, so there the browser's word on where the form was has to do.
    allowed = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    if route_path(request.scope) != SIGN_IN:
        sent = str((await request.form(max_fields=_MOST_FIELDS)).get("csrf"))
        allowed &= secrets.compare_digest(sent.encode(), _csrf_token(request).encode())
    if not allowed:
        detail = "This form is out of date, or came from another site. Reload the page."
        raise ServiceError(403, "stale_form", detail)


def _sign_in_for(request: Request) -> str:
    """Remember the page that was asked for, or else the one that held the form."""
    is_page = request.method == "GET" and "rarecast-script" not in request.headers
    own = urlsplit(str(request.url) if is_page else request.headers.get("referer", ""))
    wanted = own.path.removeprefix(request.scope["root_path"]) + f"?{own.query}" * bool(own.query)
    return f"{SIGN_IN}?{urlencode({'next': wanted})}" if _OWN_PAGE.fullmatch(wanted) else SIGN_IN


async def _without_redirect(send: Send, message: Message) -> None:
    """The script goes to the next page itself. Its fetch would otherwise load that page too."""
    await send({**message, "status": 200} if message.get("status") == 303 else message)


class SignedIn:
    """Middleware, so that a stranger is turned away before any upload is read."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if "rarecast-script" in request.headers:
            send = partial(_without_redirect, send)
        if route_path(scope) in (SIGN_IN, SCRIPT):
            size = int(request.headers.get("content-length", 0))
            if size > MAX_SIGN_IN_BYTES or "transfer-encoding" in request.headers:
                raise ServiceError(413, "too_large", "That is too long to be a key.")
        elif caller := await run_in_threadpool(self._caller, request.cookies.get(COOKIE, "")):
            scope["caller"] = caller
        else:
            return await go_to(_sign_in_for(request))(scope, receive, send)
        return await self._app(scope, receive, send)

    def _caller(self, token: str) -> Caller | None:
        with self._service.db.begin() as session:
            key = sign_ins.key_of(session, token)
        cache = self._service.keys
        return (cache.find(key) or cache.look_up(key)) if key else None


@router.get(SCRIPT)
def script() -> Response:
    content = files(__package__).joinpath("script.js").read_bytes()
    return Response(content, headers=SECURITY_HEADERS, media_type="text/javascript")


@router.get(SIGN_IN)
def sign_in_page(request: Request, next: str = "") -> Response:
    return page(request, "sign_in", refused=False, next=next)


@router.post(SIGN_IN)
def sign_in(request: Request, service: TheService, key: Text, next: Text = "") -> Response:
    sha256 = digest(key.strip().encode())
    if service.keys.look_up(sha256) is None:
        return page(request, "sign_in", 403, refused=True, next=next)
    with service.db.begin() as session:
        token = sign_ins.start(session, sha256)
    response = go_to(next if _OWN_PAGE.fullmatch(next) else "/")
    over_tls = "https" in (request.url.scheme, request.headers.get("origin", "")[:5])
    response.set_cookie(COOKIE, token, httponly=True, samesite="strict", secure=over_tls)
    return response


@router.post("/console/sign-out")
def sign_out(request: Request, service: TheService) -> Response:
    with service.db.begin() as session:
        sign_ins.end(session, request.cookies[COOKIE])
    response = go_to(SIGN_IN)
    response.delete_cookie(COOKIE)
    return response
