"""Console sign-ins. The browser holds a token that stands for a key, never the key itself."""

import secrets
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.auth.keys import digest
from rarecast.infra.tables import SignIn, now

LIFETIME = timedelta(hours=12)


def start(session: Session, key_sha256: str) -> str:
    session.execute(sa.delete(SignIn).where(SignIn.expires_at < now()))
    token = secrets.token_urlsafe(32)
    session.add(
        SignIn(sha256=digest(token.encode()), key_sha256=key_sha256, expires_at=now() + LIFETIME)
    )
    return token


def key_of(session: Session, token: str) -> str | None:
    found = session.get(SignIn, digest(token.encode()))
    return found.key_sha256 if found and found.expires_at > now() else None


def end(session: Session, token: str) -> None:
    session.execute(sa.delete(SignIn).where(SignIn.sha256 == digest(token.encode())))
