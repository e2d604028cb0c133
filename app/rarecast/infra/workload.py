"""Heavy work in an API process: a few pieces at a time, within its memory, while wanted.

What a request will cost cannot be told from its size, so the work is asked at each checkpoint.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Literal, get_args

import psutil

from rarecast.infra.errors import ServiceError, out_of_memory
from rarecast.infra.memory import release_freed_memory
from rarecast_models.interruption import watcher

# A batch waits neither behind a table, nor behind another that waits for its log's database.
Lane = Literal["batches", "logged", "tables"]
# More threads would only take the GIL from the small requests.
AT_ONCE, MOST_WAITING = 2, 100
USABLE_SHARE = 0.85


class Workload:
    def __init__(self, memory_bytes: int) -> None:
        self.memory_bytes, self._process = memory_bytes, psutil.Process()
        self._threads = {lane: ThreadPoolExecutor(AT_ONCE, lane) for lane in get_args(Lane)}
        self._taken = Counter[Lane]()
        self._ahead: dict[object, float] = {}

    async def run[T](self, lane: Lane, work: Callable[[], T], is_wanted: Callable[[], bool]) -> T:
        if self._taken[lane] >= AT_ONCE + MOST_WAITING:
            detail = f"{MOST_WAITING} heavy requests are waiting already. Try again soon."
            raise ServiceError(429, "busy", detail)
        self._taken[lane] += 1
        try:
            task = self._threads[lane].submit(copy_context().run, self._watched, work, is_wanted)
            return await asyncio.wrap_future(task)
        finally:
            self._taken[lane] -= 1

    def _watched[T](self, work: Callable[[], T], is_wanted: Callable[[], bool]) -> T:
        def check(bytes_ahead: float) -> None:
            if not is_wanted():
                raise ServiceError(400, "disconnected", "The client left before the answer.")
            self._ahead[work] = bytes_ahead
            if bytes_ahead and not self._fits():
                release_freed_memory()
                if not self._fits():
                    raise MemoryError

        watcher.set(check)
        try:
            check(0)
            return work()
        except MemoryError:
            is_alone = len(self._ahead) == 1 or self._ahead[work] > self.memory_bytes
        finally:
            self._ahead.pop(work, None)
        # Raised out here, so that no traceback keeps what the work had built.
        raise self._too_large() if is_alone else out_of_memory()

    def _fits(self) -> bool:
        needed = self._process.memory_info().rss + sum(list(self._ahead.values()))
        return bool(needed < USABLE_SHARE * self.memory_bytes)

    def _too_large(self) -> ServiceError:
        detail = (
            f"This request needs more than the {self.memory_bytes / 2**20:,.0f} MiB of memory that "
            "the API has (RARECAST_API_MEMORY_BYTES). Send fewer rows or columns."
        )
        return ServiceError(413, "too_large", detail)
