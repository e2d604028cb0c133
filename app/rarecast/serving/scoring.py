"""The one place where the service scores rows, and where observers see what it answered."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from rarecast.serving.model_cache import LoadedModel
from rarecast_models.encoding.rows import Rows, split_rows
from rarecast_models.interruption import checkpoint
from rarecast_models.model import Predictions


class Observation(Protocol):
    """What an observer gathers from one request."""

    def add(self, predictions: Predictions) -> None: ...

    def commit(self) -> None:
        """Called only if every batch was scored, so a refused request leaves no trace."""


Observer = Callable[[LoadedModel], Observation]


@dataclass(frozen=True, eq=False)
class Observers:
    """With the log among them, a commit `blocks`, and every answer has an id."""

    each: tuple[Observer, ...]
    blocks: bool = False


NO_OBSERVERS = Observers(())


def score(
    loaded: LoadedModel, batches: Iterable[Rows], observers: Observers, most_rows: int = 0
) -> Iterator[Predictions]:
    """With `most_rows`, a larger batch is scored in parts."""
    observations = [observer(loaded) for observer in observers.each]
    if most_rows:
        batches = (part for rows in batches for part in split_rows(rows, most_rows))
    if recall := loaded.recall:
        batches = recall.attach(batches)
    for rows in batches:
        predictions = loaded.model.score(rows)
        for observation in observations:
            observation.add(predictions)
        yield predictions
        checkpoint()
    for observation in observations:
        observation.commit()
