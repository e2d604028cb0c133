"""What a model remembers of a column of dates or times, and how it reads one cell of it."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells import zones
from rarecast_models.cells.dates import ORDERS, Shape, read_moment, shape_of
from rarecast_models.cells.numbers import read_numeral
from rarecast_models.cells.odd_dates import Century, in_century, number_as_date
from rarecast_models.cells.text import NO_NUMBER, DateOrder, key_of, shown
from rarecast_models.encoding.conventions import Conventions, ambiguous_date, ambiguous_zone
from rarecast_models.encoding.readings import MISSING, FeatureType, Reading, gap
from rarecast_models.errors import InputError


@dataclass(frozen=True)
class DateColumn:
    """Values are seconds since 1970. A column of clock times has no date.

    They are `in_utc` if training gave offsets or a `zone`, and otherwise in its local time. A model
    of format 1 does not know which.
    """

    type: ClassVar[FeatureType] = "datetime"

    name: str
    low: float
    high: float
    median: float
    has_date: bool = True
    order: DateOrder | None = None
    in_utc: bool | None = None
    zone: str | None = None
    century: Century = ""

    def describe(self) -> str:
        return f"{self.spell(self.low)} to {self.spell(self.high)}"

    def example(self) -> str:
        return self.spell(self.median)

    def spell(self, seconds: float) -> str:
        # A zone offset can carry a moment just outside the years 1 to 9999.
        within = min(max(seconds, -62135596800), 253402300799)
        moment = datetime(1970, 1, 1) + timedelta(seconds=within)
        if not self.has_date:
            return moment.time().isoformat()
        return (
            moment.isoformat() + "Z"
            if self.in_utc
            else moment.isoformat().removesuffix("T00:00:00")
        )

    def is_plain(self, shape: Shape) -> bool:
        """Whether a cell of this shape means the same with any options, and on any day."""
        doubtful = shape.needs_order or shape.has_short_year
        return not doubtful and zones.is_on_clock(shape.stamp, self.in_utc)

    def settled(
        self, seconds: Floats, short_years: Bools, stamps: Ints, zone: str | None
    ) -> Floats:
        """Put moments in this column's century and on its clock. NaN where that takes a zone."""
        seconds = in_century(seconds, short_years, self.century)
        return zones.on_clock(seconds, stamps, self.in_utc, zone or self.zone)

    def read(self, text: str, missing: Set[str], conventions: Conventions) -> Reading:
        if missing and key_of(text) in missing:
            return MISSING
        shape = shape_of(text)
        if shape is not None and (shape.has_date or not self.has_date):
            value = self._seconds(text, shape, conventions)
            if not math.isnan(value):
                return value, None
        elif self.has_date and (date := _serial_date(text)):
            return self.read(date, missing, conventions)
        if key_of(text) in NO_NUMBER:
            return gap(self.name, text)
        raise InputError(
            "not_a_date",
            f"{shown(text)} is not a real date or time, or is not in the order that date_order "
            f"gives. Write it like {self.example()}, or leave it empty if it is unknown.",
        )

    def _seconds(self, text: str, shape: Shape, conventions: Conventions) -> float:
        readings, stamp = read_moment(text, shape)
        value = (
            self._in_order(text, shape, readings, conventions) if shape.needs_order else readings[0]
        )
        is_settled = zones.is_on_clock(stamp, self.in_utc) and not shape.has_short_year
        if is_settled or math.isnan(value):
            return value
        zone = conventions.options.time_zone or self.zone
        cell = np.array([value]), np.array([shape.has_short_year]), np.array([stamp])
        value = float(self.settled(*cell, zone)[0])
        if math.isnan(value) or (
            stamp == zones.UNSURE and not zones.goes_by(zone or "", shape.zone)
        ):
            raise ambiguous_zone(text, stamp, shape.zone)
        return value

    def _in_order(
        self, text: str, shape: Shape, readings: Sequence[float], conventions: Conventions
    ) -> float:
        given = conventions.options.date_order
        real = {o: value for o, value in zip(ORDERS, readings, strict=True) if value == value}
        if not (shape.year_may_lead or "ymd" in (given, self.order)):
            real.pop("ymd", None)
        values = {real[o] for o in conventions.date_orders(self.name, self.order) & real.keys()}
        # Like 12,5 among numbers, a date that can be read in only one way is read so.
        values = values if values or given else set(real.values())
        if len(values) > 1:
            raise ambiguous_date(text)
        return values.pop() if values else math.nan


def _serial_date(text: str) -> str | None:
    numeral = read_numeral(text)
    if numeral is None or numeral.unit or numeral.limit:
        return None
    return number_as_date(numeral.value)
