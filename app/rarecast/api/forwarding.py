"""The address that the client used, as a trusted proxy reports it."""

import re
from contextlib import suppress
from ipaddress import ip_address

from starlette.types import Scope

from rarecast.infra.settings import Settings, networks

_HOST, _PREFIX = re.compile(rb"[\w.:\[\]-]+"), re.compile(rb"(/[\w~-][\w.~-]*)+")


class Proxies:
    def __init__(self, settings: Settings) -> None:
        self._trusted = networks(settings.trusted_proxies)

    def honour(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        """Take the scheme, host and path prefix from the X-Forwarded headers."""
        scheme, host, prefix = (
            headers.get(b"x-forwarded-" + name, b"").partition(b",")[0].strip()
            for name in (b"proto", b"host", b"prefix")
        )
        if not (scheme or host or prefix) or not self._is_trusted(scope["client"][0]):
            return
        if scheme.lower() == b"https":
            scope["scheme"] = "https"
        if _HOST.fullmatch(host):
            others = [pair for pair in scope["headers"] if pair[0] != b"host"]
            scope["headers"] = [(b"host", host), *others]
        if _PREFIX.fullmatch(prefix := prefix.rstrip(b"/")):
            scope["root_path"] = prefix.decode()
            scope["path"] = scope["root_path"] + scope["path"]

    def _is_trusted(self, client: str) -> bool:
        with suppress(ValueError):
            address = ip_address(client.removeprefix("::ffff:"))
            return any(address in network for network in self._trusted)
        return False


def route_path(scope: Scope) -> str:
    """Return the path without the proxy's prefix."""
    return str(scope["path"].removeprefix(scope["root_path"]))
