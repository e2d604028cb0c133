"""Scoring the small requests that arrive together in one call."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from rarecast.infra.direct import Direct
from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import Observers, score
from rarecast_models.encoding.rows import Rows, join_rows
from rarecast_models.model import Answer

_Key = tuple[LoadedModel, Observers]
_Answers = list[Answer] | Exception
_Waiting = list[tuple[Rows, asyncio.Future[list[Answer]]]]
# A commit costs as much as ten requests. These turns of the loop send the last commit's answers
# and read whatever has come in, so that it can share the next one. They wait for nothing.
_TURNS_TO_GATHER = 5


class Batcher:
    """Use from the event loop only. A batch is whatever came in during one turn of the loop.

    Where an observer `blocks`, as the log does, it is whatever came in during the last commit.
    """

    def __init__(self, direct: Direct) -> None:
        self._direct = direct
        self._waiting: dict[_Key, _Waiting] = {}
        # Its own threads, so that a database outage cannot hold up the models that have no log.
        self._threads = ThreadPoolExecutor(32, "decisions")

    def answer(
        self, loaded: LoadedModel, rows: Rows, observers: Observers
    ) -> asyncio.Future[list[Answer]]:
        loop, key = asyncio.get_running_loop(), (loaded, observers)
        future: asyncio.Future[list[Answer]] = loop.create_future()
        if key not in self._waiting:
            self._waiting[key] = []
            loop.call_soon(self._start if observers.blocks else self._score_now, key)
        self._waiting[key].append((rows, future))
        return future

    def _score_now(self, key: _Key) -> None:
        waiting = self._waiting.pop(key)
        _hand_out(waiting, _answers(key, waiting))

    def _start(self, key: _Key) -> None:
        if not (waiting := self._waiting.pop(key)):
            return
        self._waiting[key], loop = [], asyncio.get_running_loop()

        def here() -> None:
            self._finish(key, waiting, _answers(key, waiting))

        def in_thread() -> None:
            loop.call_soon_threadsafe(self._finish, key, waiting, _answers(key, waiting))

        if not self._direct.without_waiting(here):
            self._threads.submit(in_thread)

    def _finish(self, key: _Key, waiting: _Waiting, answers: _Answers) -> None:
        _hand_out(waiting, answers)
        self._start_after(key, _TURNS_TO_GATHER)

    def _start_after(self, key: _Key, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._start_after, key, turns - 1)
        else:
            self._start(key)


def _answers(key: _Key, waiting: _Waiting) -> _Answers:
    loaded, observers = key
    try:
        (predictions,) = score(loaded, [join_rows([rows for rows, _ in waiting])], observers)
        return loaded.model.answers(predictions)
    except Exception as error:
        return error


def _hand_out(waiting: _Waiting, answers: _Answers) -> None:
    stop = 0
    for rows, future in waiting:
        start, stop = stop, stop + len(rows.values)
        if future.cancelled():
            continue
        if isinstance(answers, Exception):
            future.set_exception(answers)
        else:
            future.set_result(answers[start:stop])
