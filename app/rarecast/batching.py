"""Scoring the small requests that arrive together in one call. No request waits for another."""

import asyncio

from rarecast.model_cache import Served
from rarecast.monitoring import Monitor
from rarecast_models.arrays import Floats, Ints
from rarecast_models.tabular.encoded import Encoded

Scores = tuple[Ints, Floats]


class Batcher:
    """Use from the event loop only. A batch is whatever came in during one turn of the loop."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._waiting: dict[Served, list[tuple[Encoded, asyncio.Future[Scores]]]] = {}

    def score(self, served: Served, encoded: Encoded) -> asyncio.Future[Scores]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Scores] = loop.create_future()
        if served not in self._waiting:
            self._waiting[served] = []
            loop.call_soon(self._score_waiting, served)
        self._waiting[served].append((encoded, future))
        return future

    def _score_waiting(self, served: Served) -> None:
        waiting = [pair for pair in self._waiting.pop(served) if not pair[1].cancelled()]
        try:
            joined = Encoded.joined([encoded for encoded, _ in waiting])
            decided, probabilities = served.model.score(joined.matrix)
            self._monitor.observe(served, joined, decided, probabilities)
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        start = 0
        for encoded, future in waiting:
            stop = start + len(encoded.matrix)
            future.set_result((decided[start:stop], probabilities[start:stop]))
            start = stop
