"""What one API process holds, and the background tasks that keep it current."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial

from rarecast.auth.keys import Admin, Caller, KeyCache
from rarecast.decisions.logging import LogObservation
from rarecast.decisions.writer import LogWriter
from rarecast.infra import job_queue
from rarecast.infra.direct import Direct
from rarecast.infra.errors import ServiceError
from rarecast.infra.memory import available_memory, release_freed_memory
from rarecast.infra.resources import Resources
from rarecast.infra.settings import Settings
from rarecast.infra.telemetry import run_periodically
from rarecast.infra.workload import Workload
from rarecast.monitoring.deferred import DeferredObservers
from rarecast.monitoring.drift import DriftMonitor
from rarecast.monitoring.request_stats import LabelCounts, RequestStats
from rarecast.registry import log_settings
from rarecast.registry.log_settings import LogSettings
from rarecast.serving.batching import Batcher
from rarecast.serving.model_cache import (
    REFRESH_SECONDS,
    SEEN_BY_ALL_SECONDS,
    LoadedModel,
    ModelCache,
)
from rarecast.serving.scoring import Observers

SAVE_SECONDS, CHECKPOINT_SECONDS = 2.0, 0.5
# Often, so that no one flush holds up the event loop.
FLUSH_SECONDS = 0.02


class Service(Resources):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.queue = job_queue.client(self.db)
        self.keys = KeyCache(self.db, settings.outage_grace_seconds)
        self._direct = direct = Direct(self.db)
        self.models = ModelCache(self.db, self.storage, direct, settings)
        self.drift, self.stats = DriftMonitor(self.db, self.models), RequestStats()
        self._counters = DeferredObservers(self.drift.observe, LabelCounts)
        self._writer, self._counting = LogWriter(direct), Observers((self._counters.observe,))
        self._logging = lru_cache(maxsize=1024)(self._with_log)
        self.batcher = Batcher(direct)
        self.workload = Workload(settings.api_memory_bytes or available_memory())
        self.draining = self._flush_due = False

    def observers(self, loaded: LoadedModel, caller: Caller) -> Observers:
        """The log comes first, since a decision that it cannot store is not answered or counted."""
        return self._counting if loaded.log is None else self._logging(loaded.log, caller.key_id)

    def _with_log(self, log: int, key_id: str) -> Observers:
        return Observers(
            (partial(LogObservation, self._writer, log, key_id), *self._counting.each), blocks=True
        )

    def configure_log(self, caller: Admin, name: str, wanted: LogSettings) -> None:
        with self.db.begin() as session:
            switched = log_settings.change(session, caller, name, wanted)
        self.models.refresh(name)
        if switched:
            # Whoever turns the log on expects the next decision in it, on any process.
            time.sleep(SEEN_BY_ALL_SECONDS)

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
        run_periodically(self._direct.checkpoint, CHECKPOINT_SECONDS, stopped)
        run_periodically(self.db.tidy_up, SAVE_SECONDS, stopped)
        run_periodically(release_freed_memory, SAVE_SECONDS, stopped)
        try:
            yield
        finally:
            stopped.set()
            self.flush_statistics()
            with suppress(ServiceError):
                self.drift.save()
