"""An entity's remembered events, as a small array in time order, and every change made to one.

An entry is one event, or a bucket of neighbouring events that were merged to keep the array small.
A bucket has the time, mark and values of its last event. The layout is a stored format.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Bools, Floats, Ints, Singles
from rarecast_models.kernels.compiling import inline, kernel

# With a few values, this many entries fit in one page of SQLite.
MOST_ENTRIES = 96
# The latest events are never merged.
EXACT = 24
# Expiry is measured from this many events back, so that a few wild times expire nothing.
_DOUBTED = 8

# An entry starts with two doubles, and goes on in singles. `ORIGIN` numbers the training table
# that it came from, or is 0. `SPAN` is the time from a bucket's first event to its last.
TIME, MARK = 0, 1
COUNT, RARE, ORIGIN, SPAN, VALUES = range(4, 9)


class Timelines(NamedTuple):
    """The entries of entity `n` are the rows of `words` from `starts[n]` to `starts[n + 1]`."""

    starts: Ints
    words: Ints


def words_for(values: int) -> int:
    return (VALUES + values + 1) // 2


def no_timelines(entities: int, values: int) -> Timelines:
    return Timelines(np.zeros(entities + 1, np.int64), np.empty((0, words_for(values)), np.int64))


@inline
def after(doubles: Floats, size: int, time: float) -> int:
    """Return the position after the last entry that is no later than `time`."""
    while size and doubles[size - 1, TIME] > time:
        size -= 1
    return size


@inline
def find(doubles: Floats, stop: int, time: float, mark: float) -> int:
    """Return the entry with this time and id, or -1. `stop` is the position after that time."""
    while mark and stop and doubles[stop - 1, TIME] == time:
        stop -= 1
        if abs(doubles[stop, MARK]) == abs(mark):
            return stop
    return -1


@inline
def find_unnamed(doubles: Floats, unclaimed: Bools, stop: int, time: float, mark: float) -> int:
    """Without ids, a table's row is taken for the first unclaimed event of the same time."""
    found = -1
    while stop and doubles[stop - 1, TIME] == time:
        stop -= 1
        if unclaimed[stop] and (mark <= 0 or doubles[stop, MARK] <= 0):
            found = stop
    return found


@inline
def bucket_of(doubles: Floats, singles: Singles, size: int, time: float) -> int:
    for at in range(size):
        if singles[at, COUNT] > 1 and 0 <= doubles[at, TIME] - time <= singles[at, SPAN] * 1.000001:
            return at
    return -1


@inline
def was_counted(doubles: Floats, singles: Singles, size: int, time: float, reach: float) -> bool:
    """Whether an event of this time would by now have been merged, or have expired."""
    if size == MOST_ENTRIES and time < min(doubles[0, TIME], doubles[-_DOUBTED, TIME] - reach):
        return True
    return bucket_of(doubles, singles, size, time) >= 0


@inline
def inexact_until(doubles: Floats, singles: Singles, size: int) -> float:
    """Up to this time, the entries are too coarse or too few to describe an event."""
    oldest = size // 2 if size == MOST_ENTRIES else 0
    while size > oldest and singles[size - 1, COUNT] <= 1:
        size -= 1
    return float(doubles[size - 1, TIME]) if size else -np.inf


@inline
def shift(words: Ints, unclaimed: Bools, source: int, target: int, count: int) -> None:
    for step in range(count):
        offset = step if target < source else count - 1 - step
        unclaimed[target + offset] = unclaimed[source + offset]
        for word in range(words.shape[1]):
            words[target + offset, word] = words[source + offset, word]


@kernel
def make_room(doubles: Floats, singles: Singles, size: int, newest: int, reach: float) -> int:
    """Return the entry to remove, after adding it to the next if it may still be needed.

    The pair that is merged is the shortest for its age, so buckets widen as they grow old. Labels
    play no part, since training knows them sooner than scoring does.
    """
    if doubles[0, TIME] < doubles[max(newest - _DOUBTED, size // 2), TIME] - reach:
        return 0
    now, chosen, least = doubles[max(newest, size // 2), TIME], 0, np.inf
    for at in range(size - EXACT - 1):
        if not newest - EXACT <= at <= newest:
            span = doubles[at + 1, TIME] - doubles[at, TIME] + singles[at, SPAN]
            cost = span / (abs(now - doubles[at + 1, TIME]) + 1e-9)
            if cost < least:
                chosen, least = at, cost
    span = doubles[chosen + 1, TIME] - doubles[chosen, TIME] + singles[chosen, SPAN]
    singles[chosen + 1, SPAN] = max(span, singles[chosen + 1, SPAN])
    singles[chosen + 1, COUNT] += singles[chosen, COUNT]
    singles[chosen + 1, RARE] += singles[chosen, RARE]
    return chosen


@kernel
def relabel(
    starts: Ints, words: Ints, owner: Ints, times: Floats, marks: Floats, was: Bools, rare: Bools
) -> None:
    """Record outcomes. A bucket knows only its total, so it must be told what each label was."""
    for n in range(len(owner)):
        own = words[starts[owner[n]] : starts[owner[n] + 1]]
        doubles, singles = own.view(np.float64), own.view(np.float32)
        at = find(doubles, after(doubles, len(own), times[n]), times[n], marks[n])
        if at >= 0 and singles[at, COUNT] == 1:
            singles[at, RARE] = rare[n]
            continue
        at = at if at >= 0 else bucket_of(doubles, singles, len(own), times[n])
        if at >= 0:
            total = singles[at, RARE] + int(rare[n]) - int(was[n])
            singles[at, RARE] = min(max(total, 0), singles[at, COUNT])


def column(timelines: Timelines, field: int) -> NDArray[Any]:
    """Return one field of every entry."""
    return timelines.words.view(np.float64 if field < COUNT else np.float32)[:, field]


def without(timelines: Timelines, removed: Bools, whole: bool) -> Timelines:
    """Unless removed `whole`, a bucket loses only its last event, and keeps the others' count."""
    words = timelines.words.copy()
    if not whole:
        singles = words.view(np.float32)
        shrunk = removed & (singles[:, COUNT] > 1)
        singles[shrunk, COUNT] -= 1
        singles[shrunk, RARE] = np.minimum(singles[shrunk, RARE], singles[shrunk, COUNT])
        singles[shrunk, VALUES:], words[shrunk, MARK] = np.nan, 0
        removed = removed & ~shrunk
    return Timelines(np.append(0, np.cumsum(~removed))[timelines.starts], words[~removed])
