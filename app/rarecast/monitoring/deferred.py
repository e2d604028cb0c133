"""Showing observers many small requests as one, which is cheaper than showing them each."""

from collections import defaultdict, deque

import numpy as np

from rarecast.serving.model_cache import LoadedModel
from rarecast.serving.scoring import Observation, Observer
from rarecast_models.encoding.rows import join_rows
from rarecast_models.model import Predictions

SMALL_BATCH = 64


class DeferredObservers:
    """For observers that only count, and so can wait for `flush`."""

    def __init__(self, *observers: Observer) -> None:
        self._observers = observers
        self.committed: deque[_Deferred] = deque()

    def observe(self, loaded: LoadedModel) -> Observation:
        return _Deferred(self, loaded)

    def start(self, loaded: LoadedModel) -> list[Observation]:
        return [observer(loaded) for observer in self._observers]

    def flush(self) -> None:
        """Use from the event loop only."""
        small: defaultdict[LoadedModel, list[Predictions]] = defaultdict(list)
        for _ in range(len(self.committed)):
            deferred = self.committed.popleft()
            small[deferred.loaded] += deferred.small
        for loaded, parts in small.items():
            rows, *arrays, reached = zip(*parts, strict=True)
            matrix, probabilities, decided = map(np.concatenate, arrays)
            actions = np.concatenate(reached) if loaded.model.actions else None
            joined = Predictions(join_rows(rows), matrix, probabilities, decided, actions)
            for observation in self.start(loaded):
                observation.add(joined)
                observation.commit()


class _Deferred:
    """A large batch is passed on at once, so that it need not be kept."""

    def __init__(self, owner: DeferredObservers, loaded: LoadedModel) -> None:
        self._owner, self.loaded = owner, loaded
        self.small: list[Predictions] = []
        self._started: list[Observation] = []

    def add(self, predictions: Predictions) -> None:
        if len(predictions.decided) < SMALL_BATCH and not self.small:
            return self.small.append(predictions)
        self._started = self._started or self._owner.start(self.loaded)
        for observation in self._started:
            observation.add(predictions)
        return None

    def commit(self) -> None:
        for observation in self._started:
            observation.commit()
        if self.small:
            self._owner.committed.append(self)
