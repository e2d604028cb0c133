"""Changing a memory: new events, their outcomes, and forgetting. The caller holds its lock."""

from collections.abc import Callable, Iterator

import numpy as np

from rarecast.history import store
from rarecast.history.memory import Memory
from rarecast.infra.direct import Sql
from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.features.history import timelines as lines
from rarecast_models.features.history.events import Events
from rarecast_models.features.history.replay import ENTITIES_AT_ONCE, Adding, by_entity, replay
from rarecast_models.features.history.timelines import Timelines


def additions(memory: Memory, events: Events, adding: Adding) -> Iterator[Callable[[Sql], None]]:
    """Yield the work in steps, each for other entities, which may be transactions of their own."""
    for keys, advance in replay(events, adding):
        yield lambda sql: store.save(sql, memory, keys, advance(store.fetch(sql, memory, keys)))  # noqa: B023


def _edit(
    sql: Sql, memory: Memory, events: Events, edit: Callable[[Timelines, Ints, Ints], Timelines]
) -> None:
    """`edit` takes some entities' timelines, and for each of their events its entity and row."""
    cells, keys, bounds = by_entity(events.keys, events.times)
    for first in range(0, len(keys), ENTITIES_AT_ONCE):
        some = keys[first : first + ENTITIES_AT_ONCE]
        own = bounds[first : first + len(some) + 1]
        owner = np.repeat(np.arange(len(some)), np.diff(own))
        rows = cells[own[0] : own[-1]] // events.keys.shape[1]
        store.save(sql, memory, some, edit(store.fetch(sql, memory, some), owner, rows))


def relabel(sql: Sql, memory: Memory, events: Events, was_rare: Bools) -> None:
    def edit(timelines: Timelines, owner: Ints, rows: Ints) -> Timelines:
        which = events.times[rows], events.marks[rows]
        lines.relabel(*timelines, owner, *which, was_rare[rows], events.rare[rows])
        return timelines

    _edit(sql, memory, events, edit)


def identities(marks: Floats, times: Floats) -> np.ndarray:
    """An id and a time as one number, which `np.isin` can look for."""
    return np.asarray(np.abs(marks) + 1j * times)


def identities_in(timelines: Timelines) -> np.ndarray:
    return identities(lines.column(timelines, lines.MARK), lines.column(timelines, lines.TIME))


def forget(sql: Sql, memory: Memory, events: Events, expired_until: float | None = None) -> None:
    """With `expired_until`, the entities also lose what came before both it and these events."""

    def edit(timelines: Timelines, owner: Ints, rows: Ints) -> Timelines:
        removed = np.isin(identities_in(timelines), identities(events.marks, events.times))
        if expired_until is not None:
            until = min(expired_until, events.times[rows].max())
            removed |= lines.column(timelines, lines.TIME) <= until
        return lines.without(timelines, removed, whole=expired_until is not None)

    _edit(sql, memory, events, edit)
