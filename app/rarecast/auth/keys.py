"""API keys. Only their SHA-256 is stored."""

import hashlib
import os
import secrets
import threading
from dataclasses import dataclass
from time import monotonic
from typing import Literal, NewType

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.infra.db import Database, Page, Window, changed, page
from rarecast.infra.errors import ServiceError, not_found
from rarecast.infra.settings import Settings
from rarecast.infra.tables import ApiKey, now

Scope = Literal["predict", "train", "log", "admin"]

FIRST_KEY = "first"
LOCAL_ACTOR = "command line"


@dataclass(frozen=True)
class Caller:
    """`actor` is how the audit trail names this key."""

    key_id: str
    actor: str
    scopes: frozenset[str]

    def has(self, *any_of: str) -> bool:
        return "admin" in self.scopes or not self.scopes.isdisjoint(any_of)

    def require(self, *any_of: Scope) -> None:
        if not self.has(*any_of):
            detail = f"This call needs a key with the scope {' or '.join(any_of)}."
            raise ServiceError(403, "missing_scope", detail)


# A function that needs a scope asks for one of these. The route's dependency makes the check, and
# the type checker sees that neither the API nor the console can call the function without it.
Predictor = NewType("Predictor", Caller)
# Has the scope train or log.
Analyst = NewType("Analyst", Caller)
LogReader = NewType("LogReader", Analyst)
Trainer = NewType("Trainer", Analyst)
Admin = NewType("Admin", Trainer)


def digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def _new_secret() -> str:
    return f"rc_{secrets.token_urlsafe(32)}"


def create(session: Session, actor: str, name: str, scopes: list[Scope]) -> tuple[ApiKey, str]:
    secret = _new_secret()
    key = ApiKey(name=name, sha256=digest(secret.encode()), scopes=sorted(set(scopes)))
    session.add(key)
    session.flush()
    audit.record(session, actor, "key.create", key.id, name=name, scopes=key.scopes)
    return key, secret


def revoke(session: Session, actor: str, key_id: str) -> None:
    key = session.get(ApiKey, key_id)
    if key is None:
        raise not_found("key", key_id, "GET /keys lists them.")
    working = sa.update(ApiKey).where(ApiKey.id == key_id, ApiKey.revoked_at.is_(None))
    if changed(session, working.values(revoked_at=now())):
        audit.record(session, actor, "key.revoke", key.id, name=key.name)


def listing(session: Session, window: Window) -> Page[ApiKey]:
    return page(session, sa.select(ApiKey).order_by(ApiKey.created_at, ApiKey.id), window)


def set_first_key(session: Session, settings: Settings) -> None:
    """Register RARECAST_API_KEY, in place of its earlier value, or else make a first key."""
    first = session.get(ApiKey, FIRST_KEY)
    if settings.api_key is None and first is not None:
        return
    secret = settings.api_key.get_secret_value() if settings.api_key else _key_in_file(settings)
    sha256 = digest(secret.encode())
    # A known key is left as it is: a restart neither revives it nor widens its scopes.
    if session.scalar(sa.select(ApiKey).where(ApiKey.sha256 == sha256)) is None:
        key = ApiKey(id=FIRST_KEY, name="admin", sha256=sha256, scopes=["admin"], revoked_at=None)
        session.merge(key)
        audit.record(session, LOCAL_ACTOR, "key.create", FIRST_KEY, name="admin", scopes=["admin"])


def _key_in_file(settings: Settings) -> str:
    if secret := settings.saved_key():
        return secret
    settings.make_data_dir()
    secret = _new_secret()
    with os.fdopen(os.open(settings.key_file, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(secret + "\n")
        file.flush()
        os.fsync(file.fileno())
    return secret


class KeyCache:
    """The working keys, held in memory so that a request costs no query."""

    def __init__(self, db: Database, grace_seconds: float) -> None:
        self._db, self._grace = db, grace_seconds
        self._callers: dict[str, Caller] = {}
        self._read_at = -grace_seconds
        self._lock = threading.Lock()

    def refresh(self) -> None:
        began = monotonic()
        with self._db.begin() as session:
            keys = session.scalars(sa.select(ApiKey).where(ApiKey.revoked_at.is_(None)))
            callers = {
                k.sha256: Caller(k.id, f"{k.name} ({k.id})", frozenset(k.scopes)) for k in keys
            }
        with self._lock:
            # A slow reading must not bring back a key that a later one found revoked.
            if began > self._read_at:
                self._callers, self._read_at = callers, began

    def find(self, sha256: str) -> Caller | None:
        """Cached keys expire, since revocations go unseen while the database is down."""
        return self._callers.get(sha256) if monotonic() - self._read_at < self._grace else None

    def look_up(self, sha256: str) -> Caller | None:
        """Ask the database: another process may have made the key a moment ago."""
        self.refresh()
        return self.find(sha256)
