"""Scoring the small requests that arrive together in one call. No request waits for another."""

import asyncio
from collections.abc import Sequence

from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import Observer, score
from rarecast_models.encoding.rows import Rows, join_rows
from rarecast_models.model import Answer


class Batcher:
    """Use from the event loop only. A batch is whatever came in during one turn of the loop."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._observers = observers
        self._waiting: dict[LoadedModel, list[tuple[Rows, asyncio.Future[list[Answer]]]]] = {}

    def answer(self, loaded: LoadedModel, rows: Rows) -> asyncio.Future[list[Answer]]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[list[Answer]] = loop.create_future()
        if loaded not in self._waiting:
            self._waiting[loaded] = []
            loop.call_soon(self._score_waiting, loaded)
        self._waiting[loaded].append((rows, future))
        return future

    def _score_waiting(self, loaded: LoadedModel) -> None:
        waiting = [pair for pair in self._waiting.pop(loaded) if not pair[1].cancelled()]
        try:
            (predictions,) = score(loaded, [join_rows([r for r, _ in waiting])], self._observers)
            answers = loaded.model.answers(predictions)
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        start = 0
        for rows, future in waiting:
            future.set_result(answers[start : (start := start + len(rows.values))])
