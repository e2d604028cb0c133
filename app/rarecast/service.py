"""What one API process holds, and the chores that keep it current."""

import asyncio
import ctypes
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from rarecast import deletion, jobs
from rarecast.batching import Batcher
from rarecast.db import Database
from rarecast.errors import ServiceError
from rarecast.keys import KeyRing
from rarecast.migration import migrate_queue
from rarecast.model_cache import ModelCache
from rarecast.monitoring import Monitor
from rarecast.request_stats import RequestStats
from rarecast.settings import Settings
from rarecast.storage import Storage
from rarecast.telemetry import repeat

if TYPE_CHECKING:
    from dbos import DBOSClient

# Revocations and promotions reach every process within two seconds.
FOLLOW_SECONDS = 0.5
SAVE_SECONDS = TRIM_SECONDS = 2.0
# Often, so that no one batch holds up the event loop.
BOOKKEEPING_SECONDS = 0.02


_MALLOC_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def _return_freed_memory() -> None:
    """glibc otherwise keeps hundreds of megabytes after a large upload."""
    if _MALLOC_TRIM:
        _MALLOC_TRIM(0)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db, self.storage = Database(settings), Storage(settings)
        self.keys = KeyRing(self.db, settings.outage_grace_seconds)
        self.models = ModelCache(self.db, self.storage, settings.model_cache_bytes)
        self.monitor, self.stats = Monitor(self.db), RequestStats()
        self.batcher = Batcher(self.monitor)
        self.draining = False
        self._bookkeeping_due = False

    @cached_property
    def queue(self) -> "DBOSClient":
        migrate_queue(self.db)
        return jobs.queue_client(self.db)

    def erase_deleted(self) -> None:
        """Follows a deletion's commit. If the store is down, a worker sweeps the files later."""
        with suppress(ServiceError):
            self.models.refresh()
        with suppress(ServiceError):
            deletion.erase(self.db, self.storage)

    def schedule_bookkeeping(self) -> None:
        if not self._bookkeeping_due:
            self._bookkeeping_due = True
            asyncio.get_running_loop().call_later(BOOKKEEPING_SECONDS, self.keep_books)

    def keep_books(self) -> None:
        self._bookkeeping_due = False
        self.monitor.count_waiting()
        # A full disk under the log must not stop the scoring.
        with suppress(OSError):
            self.stats.write_out()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        stopped = threading.Event()
        repeat(self.keys.refresh, FOLLOW_SECONDS, stopped)
        repeat(self.models.refresh, FOLLOW_SECONDS, stopped)
        repeat(self.monitor.save, SAVE_SECONDS, stopped)
        repeat(_return_freed_memory, TRIM_SECONDS, stopped)
        try:
            yield
        finally:
            stopped.set()
            self.keep_books()
            with suppress(ServiceError):
                self.monitor.save()
