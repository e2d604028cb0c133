"""Adding events to their entities' timelines in time order, and describing what came before each.

Training, scoring and storing all go through this one kernel.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints, Singles
from rarecast_models.features.history import timelines as lines
from rarecast_models.features.history.events import Events
from rarecast_models.features.history.statistics import describe
from rarecast_models.features.history.timelines import Timelines
from rarecast_models.kernels.compiling import inline, kernel

# These bound the timelines in memory, and the length of a step.
ENTITIES_AT_ONCE, EVENTS_AT_ONCE = 2000, 100_000


class Arrival(IntEnum):
    """How events relate to those that are remembered already."""

    # They are new, unless one has the same id and time.
    NEW = 0
    # They may be known, with or without ids. One within the span of a bucket is taken to be.
    TABLE = 1
    # The same, but nothing is stored, so the table's exact events can replace the merged ones.
    TRIAL = 2


class Wanted(NamedTuple):
    """What `describe` needs. Entity column `e` has the specs from `starts[e]` to `starts[e + 1]`.

    Event `n` is described in row `rows[n]` of `out`, or not at all if that is -1.
    """

    starts: Ints
    specs: Ints
    windows: Floats
    scales: Floats
    rows: Ints
    out: Floats


class Adding(NamedTuple):
    """`retried` events have been stored before. `origin` numbers their training table, or is 0."""

    arrival: int
    reach: float
    origin: int
    retried: Bools


_NONE, _NO_ROWS = np.empty(0), np.empty(0, np.int64)
NOT_WANTED = Wanted(_NO_ROWS, np.empty((0, 3), np.int64), _NONE, _NONE, _NO_ROWS, np.empty((0, 0)))
NO_RETRIES = np.empty(0, np.bool_)


def replay(
    events: Events, adding: Adding, wanted: Wanted = NOT_WANTED
) -> Iterator[tuple[Ints, Callable[[Timelines], Timelines]]]:
    """Yield some entities' keys, and the step from their old timelines to their new ones."""
    cells, keys, bounds = by_entity(events.keys, events.times)
    # Plain tuples, since numba takes far longer to recognise a named one.
    given: Any = tuple(events), tuple(adding), tuple(wanted)

    def advance(own: Ints, timelines: Timelines) -> Timelines:
        return Timelines(*_replay(*timelines, cells, own, *given))

    first = 0
    while first < len(keys):
        stop = min(first + ENTITIES_AT_ONCE, len(keys))
        if bounds[stop] - bounds[first] > EVENTS_AT_ONCE:
            stop = int(np.searchsorted(bounds, bounds[first] + EVENTS_AT_ONCE))
        yield keys[first:stop], partial(advance, bounds[first : stop + 1])
        first = stop


@kernel
def by_entity(keys: Ints, times: Floats) -> tuple[Ints, Ints, Ints]:
    """Sort the cells of `keys` by key, time and arrival. Also give each key and where it starts."""
    flat, columns = keys.ravel(), keys.shape[1]
    cells, size = np.empty(len(flat), np.int64), 0
    timed = np.flatnonzero(~np.isnan(times))
    for row in timed[np.argsort(times[timed], kind="mergesort")]:
        for cell in range(row * columns, (row + 1) * columns):
            cells[size] = cell
            size += flat[cell] != 0
    cells = cells[:size][np.argsort(flat[cells[:size]], kind="mergesort")]
    is_first = np.ones(size + 1, np.bool_)
    for at in range(1, size):
        is_first[at] = flat[cells[at]] != flat[cells[at - 1]]
    bounds = np.flatnonzero(is_first)
    return cells, flat[cells[bounds[:-1]]], bounds


@kernel
def _replay(
    starts: Ints,
    stored: Ints,
    cells: Ints,
    bounds: Ints,
    events: Events,
    adding: Adding,
    wanted: Wanted,
) -> tuple[Ints, Ints]:
    entities, most = len(bounds) - 1, lines.MOST_ENTRIES
    room = min(len(stored) + bounds[-1] - bounds[0], entities * most) + 1
    words, ends = np.empty((room, stored.shape[1]), np.int64), np.zeros(entities + 1, np.int64)
    unclaimed, scratch = np.empty(most + 1, np.bool_), np.empty((4, most + 2))
    for n in range(entities):
        old, new = stored[starts[n] : starts[n + 1]], words[ends[n] :]
        some, unclaimed[:] = cells[bounds[n] : bounds[n + 1]], True
        ends[n + 1] = ends[n] + _add(old, new, unclaimed, some, events, adding, wanted, scratch)
    return ends, words[: ends[-1]]


@kernel
def _add(
    old: Ints,
    words: Ints,
    unclaimed: Bools,
    cells: Ints,
    events: Events,
    adding: Adding,
    wanted: Wanted,
    scratch: Floats,
) -> int:
    """Put one entity's old entries and its events into `words`. Return how many entries that is."""
    (keys, times, marks, values, _), (arrival, reach, origin, retried) = events, adding
    doubles, singles, columns = words.view(np.float64), words.view(np.float32), keys.shape[1]
    size, earliest = len(old), times[cells[0] // columns]
    source, target = old.ravel(), words.ravel()
    for word in range(len(source)):
        target[word] = source[word]
    if arrival == Arrival.TRIAL and earliest <= lines.inexact_until(doubles, singles, size):
        size = lines.after(doubles, size, np.nextafter(earliest, -np.inf))
    old_doubles, old_singles, kept = old.view(np.float64), old.view(np.float32), size
    for cell in cells:
        row, entity = divmod(cell, columns)
        time, stop = times[row], lines.after(doubles, size, times[row])
        at = lines.find(doubles, stop, time, marks[row])
        if at < 0 and arrival != Arrival.NEW:
            at = lines.find_unnamed(doubles, unclaimed, stop, time, marks[row])
        before = stop if at < 0 else at
        _describe(doubles[:before], singles, time, values[row], row, entity, wanted, scratch)
        is_known = arrival != Arrival.NEW or (len(retried) > 0 and retried[row])
        if at >= 0:
            unclaimed[at] = False
            _update(singles[at], events, row)
        elif not (is_known and lines.was_counted(old_doubles, old_singles, kept, time, reach)):
            lines.shift(words, unclaimed, stop, stop + 1, size - stop)
            size, unclaimed[stop], singles[stop, lines.VALUES :] = size + 1, False, np.nan
            doubles[stop, lines.TIME], doubles[stop, lines.MARK] = time, marks[row]
            singles[stop, lines.COUNT], singles[stop, lines.RARE] = 1, 0
            singles[stop, lines.ORIGIN], singles[stop, lines.SPAN] = origin, 0
            _update(singles[stop], events, row)
            if size > lines.MOST_ENTRIES:
                gone, size = lines.make_room(doubles, singles, size, stop, reach), size - 1
                lines.shift(words, unclaimed, gone + 1, gone, size - gone)
    return size


@inline
def _update(entry: Singles, events: Events, row: int) -> None:
    """An event that comes again may bring values or a label that it lacked."""
    _, _, _, values, rare = events
    entry[lines.RARE] = max(entry[lines.RARE], rare[row])
    for value in range(values.shape[1]):
        if not np.isnan(values[row, value]):
            entry[lines.VALUES + value] = values[row, value]


@inline
def _describe(
    doubles: Floats,
    singles: Singles,
    time: float,
    own: Singles,
    row: int,
    entity: int,
    wanted: Wanted,
    scratch: Floats,
) -> None:
    starts, specs, windows, scales, rows, out = wanted
    if len(rows) and rows[row] >= 0:
        some = slice(starts[entity], starts[entity + 1])
        describe(
            doubles, singles, time, own, specs[some], windows[some], scales, scratch, out[rows[row]]
        )
