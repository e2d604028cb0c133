"""One version's view of its model's memory."""

from typing import NamedTuple

from rarecast.history import store
from rarecast.history.memory import Memory
from rarecast.infra.direct import Direct
from rarecast.infra.errors import unavailable
from rarecast_models.arrays import Ints
from rarecast_models.features.history.recall import Recall
from rarecast_models.features.history.timelines import Timelines
from rarecast_models.model import Model


class BoundHistory(NamedTuple):
    memory: Memory
    recall: Recall


def bind(direct: Direct, memory: Memory, model: Model, max_bytes: int) -> BoundHistory:
    """Nothing is cached, so what any process has committed is seen at once."""

    def fetch(keys: Ints) -> Timelines:
        try:
            with direct.reading() as sql:
                return store.fetch(sql, memory, keys)
        except direct.errors as error:
            raise unavailable("database") from error

    return BoundHistory(memory, Recall(model.features, memory.tracking, fetch, max_bytes))
