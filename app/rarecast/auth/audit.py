"""Who changed what, and when. An event commits with its change, and holds no cell value."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.infra.db import Page, Window, page
from rarecast.infra.tables import AuditEvent


def record(session: Session, actor: str, action: str, subject: str, **detail: Any) -> None:
    session.add(AuditEvent(actor=actor, action=action, subject=subject, detail=detail))


def listing(session: Session, window: Window, action: str | None) -> Page[AuditEvent]:
    query = sa.select(AuditEvent).order_by(AuditEvent.id.desc())
    return page(session, query.where(AuditEvent.action == action) if action else query, window)
