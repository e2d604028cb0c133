"""/health, /metrics, /keys and /audit"""

from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.concurrency import run_in_threadpool

from rarecast.api.dependencies import Admin, AnyKey, Paged, TheService
from rarecast.api.forms import KeyBody
from rarecast.api.views import AuditView, Health, KeyView, NewKey
from rarecast.auth import audit, keys
from rarecast.infra.errors import ServiceError
from rarecast.monitoring import request_stats
from rarecast.registry import versions
from rarecast.service import Service
from rarecast.training import jobs

router = APIRouter(tags=["service"])


@router.get("/health")
@router.get("/health/live", name="liveness")
async def health() -> Health:
    """The process is serving. Loaded models answer even while the database is down."""
    return Health()


@router.get("/health/ready")
def readiness(service: TheService) -> Health:
    """The database takes writes, the store answers, and the process is not shutting down."""
    if service.draining:
        raise ServiceError(503, "shutting_down", "This process is shutting down.")
    service.db.check_writable()
    service.storage.check()
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: TheService, caller: AnyKey) -> PlainTextResponse:
    """Prometheus metrics."""
    service.flush_statistics()
    content = await run_in_threadpool(_exposition, service)
    return PlainTextResponse(content, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _exposition(service: Service) -> bytes:
    depth: dict[str, int] = {}
    existing = None
    # The other metrics matter most during an outage.
    with suppress(ServiceError), service.db.begin() as session:
        depth = {status: jobs.count(session, status) for status in jobs.ACTIVE}
        existing = versions.all_versions(session)
    return request_stats.exposition(depth, existing)


@router.post("/keys", status_code=201)
def create_key(service: TheService, caller: Admin, body: KeyBody) -> NewKey:
    with service.db.begin() as session:
        key, secret = keys.create(session, caller.actor, body.name, body.scopes)
    return NewKey(**dict(KeyView.model_validate(key)), key=secret)


@router.get("/keys")
def list_keys(service: TheService, caller: Admin, paging: Paged) -> list[KeyView]:
    with service.db.begin() as session:
        found = paging.items(keys.listing(session, paging.window))
    return [KeyView.model_validate(key) for key in found]


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(service: TheService, caller: Admin, key_id: str) -> None:
    """Every process refuses the key within two seconds."""
    service.db.even_if_full(lambda session: keys.revoke(session, caller.actor, key_id))
    service.keys.refresh()


@router.get("/audit")
def list_audit_events(
    service: TheService, caller: Admin, paging: Paged, action: str | None = None
) -> list[AuditView]:
    """Who changed what, the newest first."""
    with service.db.begin() as session:
        found = paging.items(audit.listing(session, paging.window, action))
    return [AuditView.model_validate(event) for event in found]
