"""Telling live workers from dead ones, and taking over the dead ones' jobs."""

from collections.abc import Callable
from datetime import timedelta
from time import monotonic

import sqlalchemy as sa
from dbos import DBOS

from rarecast.infra.db import Database
from rarecast.infra.tables import UtcTime, Worker
from rarecast.infra.telemetry import log_event

# Machines disagree about the time, so every beat is stamped and judged by the database.
_DATABASE_NOW = sa.select(sa.type_coerce(sa.func.now(), UtcTime))


class Heartbeat:
    def __init__(
        self, db: Database, worker_id: str, timeout_seconds: float, is_working: Callable[[], bool]
    ) -> None:
        self._db, self._id, self._timeout = db, worker_id, timeout_seconds
        self._is_working = is_working
        self._connected_since = self._last_beat = self._last_in_order = monotonic()

    def beat(self) -> None:
        with self._db.begin() as session:
            session.merge(Worker(id=self._id, beat_at=session.scalar(_DATABASE_NOW)))
        if monotonic() - self._last_beat > self._timeout / 2:
            self._connected_since = monotonic()
        self._last_beat = monotonic()

    def beat_and_take_over(self) -> None:
        self.beat()
        # List the jobs first: a worker that starts between the two queries must not look dead.
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        holders = {workflow.executor_id for workflow in pending if workflow.executor_id}
        dead = holders - self._live_workers()
        # A failed write can leave a workflow marked as ours, with nothing running it.
        if self._id not in holders or self._is_working():
            self._last_in_order = monotonic()
        elif monotonic() - self._last_in_order > self._timeout:
            dead, self._last_in_order = dead | {self._id}, monotonic()
        if dead:
            log_event("taking over the jobs of stopped workers", workers=sorted(dead))
            DBOS.recover_workflows(sorted(dead))

    def _live_workers(self) -> set[str]:
        with self._db.begin() as session:
            # After an outage every beat looks old, so the others get time to beat again.
            if monotonic() - self._connected_since > self._timeout:
                oldest = session.scalars(_DATABASE_NOW).one() - timedelta(seconds=self._timeout)
                silent = list(session.scalars(sa.select(Worker.id).where(Worker.beat_at < oldest)))
                if silent:
                    session.execute(sa.delete(Worker).where(Worker.id.in_(silent)))
            return {self._id, *session.scalars(sa.select(Worker.id))}

    def sign_off(self) -> None:
        """Let others take over at once, without waiting for the timeout."""
        with self._db.begin() as session:
            session.execute(sa.delete(Worker).where(Worker.id == self._id))
