"""Turning a raw column of dates into moments: their order, their century and their zone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.cells import zones
from rarecast_models.cells.dates import ORDERS, shape_of
from rarecast_models.cells.odd_dates import choose_century
from rarecast_models.cells.text import DateOrder, shown
from rarecast_models.encoding.conventions import Conventions, ambiguous_date, ambiguous_zone
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.errors import InputError
from rarecast_models.profiling.convert import CONSTANT, EMPTY_COLUMN, TypedColumn, summary, unused
from rarecast_models.profiling.guesses import Dates
from rarecast_models.profiling.names import named_as_birth
from rarecast_models.profiling.profile import ColumnProfile
from rarecast_models.profiling.raw_columns import RawColumn

Where = Callable[[int], str]


def date_column(
    raw: RawColumn, guess: Dates, conventions: Conventions, where: Where
) -> TypedColumn:
    seconds, order = _in_order(raw, guess, conventions, where)
    spec = _conventions_of(raw.name, guess, seconds, conventions.options.time_zone)
    values = raw.filled_with(_settled(raw, guess, seconds, spec, where))
    missing, low, median, high = summary(values)
    if missing == len(values):
        return unused(raw.name, missing, EMPTY_COLUMN)
    spec = replace(spec, low=low, high=high, median=median, order=order)
    profile = ColumnProfile(name=raw.name, type="datetime", missing=missing, date_order=order)
    profile.minimum, profile.median, profile.maximum = map(spec.spell, (low, median, high))
    column = TypedColumn(profile, spec, values)
    if low == high and not missing:
        column.set_aside(CONSTANT)
    return column


def _in_order(
    raw: RawColumn, guess: Dates, conventions: Conventions, where: Where
) -> tuple[Floats, DateOrder | None]:
    moments, order = guess.moments, None
    seconds = moments.seconds[0]
    if moments.needs_order.any():
        orders = conventions.guess_date_orders(raw.name)
        if (text := moments.first_unsure(orders)) is not None:
            raise ambiguous_date(raw.texts[text]).after(where(raw.first_row(text)))
        seconds = moments.seconds[min(map(ORDERS.index, orders))]
        order = orders.pop() if len(orders) == 1 else None
    if (unread := np.isnan(seconds) & ~guess.blank).any():
        text = int(unread.argmax())
        raise InputError(
            "not_a_date",
            f"{where(raw.first_row(text))}{shown(raw.texts[text])} is no date if day, month and "
            f"year are in the order {order or 'of the other rows'}. Write every date in one "
            "order, or correct the option date_order.",
        )
    return np.where(guess.blank, np.nan, seconds), order


def _conventions_of(name: str, guess: Dates, seconds: Floats, zone: str | None) -> DateColumn:
    """Return the column without its range. Dates that have no time of day are in no zone."""
    moments, filled = guess.moments, ~guess.blank
    has_date, latest_stamp = (
        bool(moments.has_date[filled].any()),
        moments.stamps[filled].max(initial=0),
    )
    in_utc = bool(latest_stamp >= (zones.LOCAL if zone else zones.AT_UTC)) if has_date else None
    century = choose_century(seconds[filled & moments.short_years], named_as_birth(name))
    return DateColumn(name, 0, 0, 0, has_date, None, in_utc, zone, century)


def _settled(
    raw: RawColumn, guess: Dates, seconds: Floats, spec: DateColumn, where: Where
) -> Floats:
    moments = guess.moments
    settled = spec.settled(seconds, moments.short_years, moments.stamps, None)
    unsure = moments.stamps == zones.UNSURE
    names_fit = all(spec.zone and zones.goes_by(spec.zone, name) for name in moments.unsure_zones)
    doubtful = (np.isnan(settled) if names_fit else unsure) & ~guess.blank
    for text in np.flatnonzero(doubtful).tolist():
        shape = shape_of(raw.texts[text])
        assert shape is not None
        if not (unsure[text] and spec.zone and zones.goes_by(spec.zone, shape.zone)):
            error = ambiguous_zone(raw.texts[text], shape.stamp, shape.zone)
            raise error.after(where(raw.first_row(text)))
    return settled
