"""Finding the column that says when each row happened."""

from collections.abc import Sequence

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.dates import DAY
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.profiling.clustering import is_even, is_sorted
from rarecast_models.profiling.convert import TypedColumn
from rarecast_models.profiling.names import named_as_birth, named_as_quantity, named_as_time

FEWEST_TIMES, MANY_TIMES = 6, 100
# Births span a lifetime. The events in one table seldom span a generation.
_LONGEST_SPAN = 20 * 365 * DAY
# Seconds since 1970, from 2000 to 2039.
_EPOCH = (0.946e9, 2.2e9)
_ROWS_TO_TEST = 20_000


def find_event_time(features: Sequence[TypedColumn], entities: Sequence[Ints]) -> str | None:
    """Events fall within the table's period, while its other dates spill out before or after."""
    ranked = []
    for column in features:
        values, is_date = column.values, isinstance(column.spec, DateColumn)
        if column.profile.type in ("category", "text") or column.profile.missing > len(values) / 10:
            continue
        if _could_be_event_date(column) if is_date else could_be_time(column):
            in_order = is_sorted(values)
            if not any(_belongs_to(codes, values, in_order, is_date) for codes in entities):
                low, high = np.nanquantile(values, [0.01, 0.99]) if is_date else (0, 0)
                ranked.append((not is_date, not in_order, high - low, column.profile.name))
    return min(ranked)[-1] if ranked else None


def _some_sorted(values: Floats) -> Floats:
    some = values[:: len(values) // _ROWS_TO_TEST + 1]
    return np.sort(some[~np.isnan(some)])


def _could_be_event_date(column: TypedColumn) -> bool:
    assert isinstance(column.spec, DateColumn)
    name, ordered = column.profile.name, _some_sorted(column.values)
    if not column.spec.has_date or named_as_birth(name) or len(np.unique(ordered)) < FEWEST_TIMES:
        return False
    span = np.ptp(np.quantile(ordered, [0.05, 0.95]))
    return bool(span < _LONGEST_SPAN or named_as_time(name))


def could_be_time(column: TypedColumn) -> bool:
    """A number is a time if events fill its range, and its name, order or size says so too."""
    name = column.profile.name
    named, in_order = named_as_time(name), is_sorted(column.values)
    head = np.abs(column.values[:100])
    if not (named or in_order or (head > 1.9e7).any()):
        return False
    ordered = _some_sorted(column.values)
    distinct = len(np.unique(ordered))
    if distinct < FEWEST_TIMES or named_as_birth(name) or named_as_quantity(name):
        return False
    if _spells_dates(ordered) or _is_epoch(ordered, distinct):
        return True
    # Volume rises and falls, so with a name and an order it need not be even at all.
    if named and in_order:
        return True
    # A day of the month or of the year has few values too, and comes round again.
    return distinct >= (MANY_TIMES if in_order else 4 * MANY_TIMES) and is_even(ordered)


def _spells_dates(ordered: Floats) -> bool:
    """Such as 20240131, within a generation."""
    month, day = ordered // 100 % 100, ordered % 100
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return bool(19e6 < ordered[0] < ordered[-1] < min(ordered[0] + 2e5, 21e6) and real.all())


def _is_epoch(ordered: Floats, distinct: int) -> bool:
    seconds = ordered / 1000 if ordered[0] > 100 * _EPOCH[1] else ordered
    in_range = _EPOCH[0] < seconds[0] and seconds[-1] < _EPOCH[1]
    unlike_ids = distinct > len(ordered) / 2 or (seconds % 60 == 0).all()
    return bool(in_range and DAY < np.ptp(seconds) < _LONGEST_SPAN and unlike_ids)


def _belongs_to(entity: Ints, values: Floats, in_order: bool, is_date: bool) -> bool:
    """Whether this is a date of the entity's own, such as its birth, or a clock of its own."""
    if not is_date and restarts(entity, values):
        return True
    first, last = _first_and_last(entity, values)
    several = np.bincount(entity[entity >= 0], minlength=len(first)) > 1
    return bool(not in_order and several.any() and np.mean((first == last)[several]) > 0.95)


def restarts(entity: Ints, values: Floats) -> bool:
    """Whether most entities start at one time, as the hours of a stay do."""
    first, _ = _first_and_last(entity, values)
    return bool(np.unique(first, return_counts=True)[1].max() > len(first) / 2)


def runs_out(values: Floats) -> bool:
    """Whether late times have few rows, as stays end. A period of the calendar stays busy."""
    counts = np.histogram(_some_sorted(values), 4)[0]
    return bool(counts[-1] < counts[0] / 2)


def _first_and_last(entity: Ints, values: Floats) -> tuple[Floats, Floats]:
    known = (entity >= 0) & ~np.isnan(values)
    first, last = np.full(entity.max() + 1, np.inf), np.full(entity.max() + 1, -np.inf)
    np.minimum.at(first, entity[known], values[known])
    np.maximum.at(last, entity[known], values[known])
    return first, last


def follows(values: Floats, times: Floats) -> bool:
    """Whether a number moves only one way in time, as a serial number or a second clock does."""
    some = slice(None, None, len(values) // _ROWS_TO_TEST + 1)
    in_time_order = values[some][np.lexsort((values[some], times[some]))]
    return is_sorted(in_time_order) and len(np.unique(in_time_order)) >= MANY_TIMES
