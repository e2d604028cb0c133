"""What one API process holds, and the background tasks that keep it current."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rarecast.auth.keys import KeyCache
from rarecast.infra import job_queue
from rarecast.infra.errors import ServiceError
from rarecast.infra.resources import Resources
from rarecast.infra.settings import Settings
from rarecast.infra.telemetry import run_periodically
from rarecast.monitoring.deferred import DeferredObservers
from rarecast.monitoring.drift import DriftMonitor
from rarecast.monitoring.request_stats import LabelCounts, RequestStats
from rarecast.serving.batching import Batcher
from rarecast.serving.model_cache import ModelCache
from rarecast.serving.scoring import Observer

# Revocations and promotions reach every process within two seconds.
REFRESH_SECONDS = 0.5
SAVE_SECONDS = 2.0
# Often, so that no one flush holds up the event loop.
FLUSH_SECONDS = 0.02


class Service(Resources):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.queue = job_queue.client(self.db)
        self.keys = KeyCache(self.db, settings.outage_grace_seconds)
        self.models = ModelCache(self.db, self.storage, settings.model_cache_bytes)
        self.drift, self.stats = DriftMonitor(self.db, self.models), RequestStats()
        self._counters = DeferredObservers(self.drift.observe, LabelCounts)
        self.observers: list[Observer] = [self._counters.observe]
        self.batcher = Batcher(self.observers)
        self.draining = self._flush_due = False

    def schedule_flush(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush_statistics)

    def flush_statistics(self) -> None:
        self._flush_due = False
        self._counters.flush()
        # A full disk under the log must not stop the scoring.
        with suppress(OSError):
            self.stats.flush()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        stopped = threading.Event()
        run_periodically(self.keys.refresh, REFRESH_SECONDS, stopped)
        run_periodically(self.models.refresh, REFRESH_SECONDS, stopped)
        run_periodically(self.drift.save, SAVE_SECONDS, stopped)
        try:
            yield
        finally:
            stopped.set()
            self.flush_statistics()
            with suppress(ServiceError):
                self.drift.save()
