"""The rule that turns text into a moment: seconds since 1970, in UTC.

A column holds millions of dates but few shapes (the text with each digit replaced by 9). A regular
expression reads each shape once and says what each digit means. A kernel does the rest.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Bools, Bytes, Floats, Ints
from rarecast_models.cells import zones
from rarecast_models.cells.strings import Strings
from rarecast_models.cells.text import DateOrder, fold
from rarecast_models.kernels.compiling import inline, kernel

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
DAY = 86400.0

_MONTHS = (
    "jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split("|"), 1)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_NAME = rf"(?P<name>{_MONTHS})\.?"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th|\.)?"
_CLOCK = (
    r"(?P<hour>99?)(?:[:.](?P<minute>99)(?:[:.](?P<second>99)(?:[.,:](?P<fraction>9{1,9}))?)?"
    r"|(?= ?[ap]\.?m)) ?(?:(?P<half>[ap])\.?m\.?)?"
)
_REGION = r"[a-z]+(?:/[a-z_-]+){1,2}"
_ZONE_NAME = "|".join([*zones.MINUTES_EAST, *zones.UNSURE_NAMES, _REGION])
# After an offset, Java, JavaScript and Go each add the zone's name in their own way.
_ZONE = (
    rf" ?(?P<zone>{_ZONE_NAME})? ?(?:(?P<sign>[+-])(?P<zone_hour>99?)(?::?(?P<zone_minute>99))?"
    r"(?: \([a-z ]+\)| [a-z]{3,5})?)?(?:(?<=[9z])\[[a-z_/-]+\])?"
)
# DB2 joins the time on with a hyphen.
_THEN = r"(?:t|,? |:| at |-(?=99\.99\.))"
_DATES = (
    r"(?P<year>9999)(?P<mark>[-/.]) ?(?P<month>99?)(?P=mark) ?(?P<day>99?)\.?",
    r"(?P<year>9999)[年년] ?(?P<month>99?)[月월] ?(?P<day>99?)[日일]",
    r"(?P<first>99?)(?P<mark>[-/.]) ?(?P<middle>99?)(?P=mark) ?(?P<last>9999)",
    r"(?P<first>99?)(?P<mark>[-/])(?P<middle>99?)(?P=mark)(?P<last>99)",
    r"(?P<first>99)(?P<mark>\.)(?P<middle>99)\.(?P<last>99)",
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?(?P<year>9999|99)",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<year>9999|99)",
    rf"(?P<year>9999)[-/ ]{_NAME}[-/ ](?P<day>99?)",
)
_SHAPES = (
    *(rf"{_WEEKDAY}{date}(?:{_THEN}{_CLOCK}{_ZONE}|z)?" for date in _DATES),
    r"(?P<year>9999)(?P<month>99)(?P<day>99)"
    rf"(?:[t ]?(?P<hour>99)(?P<minute>99)(?P<second>99)(?:\.(?P<fraction>9{{1,9}}))?{_ZONE})?",
    rf"(?P<year>9999)(?P<month>99)(?P<day>99)[t ]{_CLOCK}{_ZONE}",
    rf"{_WEEKDAY}{_NAME} {_DAY} {_CLOCK}{_ZONE} (?P<year>9999)",
    r"(?P<year>9999)[-/](?P<month>99)",
    r"(?P<month>99?)/(?P<year>9999)",
    rf"{_NAME}[- ](?P<year>9999)",
    # Alone, 12.30 is a number.
    r"(?!99?\.)" + _CLOCK + _ZONE,
)
_NINES = bytes.maketrans(b"012345678", b"999999999")
_LONGEST = 64

# A plan holds a starting value for each part, four settings, then the part of each digit in turn.
_DATE_PARTS, _TIME_PARTS = ("year", "month", "day"), ("hour", "minute", "second", "fraction")
_PARTS = (*_DATE_PARTS, *_TIME_PARTS, "zone_hour", "zone_minute")
_CENTURY, _HALF, _SIGN, _SCALE, _DIGITS = range(len(_PARTS), len(_PARTS) + 5)
_ZONE_HOUR = _PARTS.index("zone_hour")
_PLAN_SIZE = _DIGITS + _LONGEST
_LETTERS = {"y": "year", "m": "month", "d": "day"}
# Two-digit years are read as 1940 to 2039, until their column says otherwise.
_PIVOT = 40


class Shape(NamedTuple):
    """How to read dates of one shape. `plans` has a row for each order in ORDERS."""

    plans: Ints
    has_date: bool
    needs_order: bool
    # 24-01-15 may well start with the year. 24/01/15 does so only if the user says so.
    year_may_lead: bool
    has_short_year: bool = False
    # One of the kinds in `zones`, where OFFSET may yet turn out to be 0.
    stamp: int = zones.DATE_ONLY
    # A region such as europe/paris, or an abbreviation that several zones share.
    zone: str = ""


class Moments(NamedTuple):
    """Cells read in each order of ORDERS, a row an order. NaN where a cell is no date."""

    seconds: Floats
    has_date: Bools
    needs_order: Bools
    year_may_lead: bool
    short_years: Bools
    stamps: Ints
    unsure_zones: set[str]

    def possible_orders(self) -> set[DateOrder]:
        """Return the orders under which most cells are real dates."""
        tried = ORDERS if self.year_may_lead else ORDERS[:2]
        valid = np.isfinite(self.seconds[: len(tried), self.needs_order]).sum(axis=1)
        return {order for order, count in zip(tried, valid, strict=True) if count == valid.max()}

    def orders_that_fit(self) -> set[DateOrder]:
        """Return the orders under which every cell that is a date in any order is one."""
        valid = np.isfinite(self.seconds)
        fitting = [row[valid.any(axis=0)].all() for row in valid]
        return {order for order, fits in zip(ORDERS, fitting, strict=True) if fits}

    def first_unsure(self, orders: set[DateOrder]) -> int | None:
        """Return a cell whose meaning depends on which of the orders is right."""
        rows = self.seconds[[ORDERS.index(order) for order in orders]]
        differs = np.flatnonzero(np.fmax.reduce(rows) > np.fmin.reduce(rows))
        return int(differs[0]) if len(differs) else None


def shape_of(text: str) -> Shape | None:
    if len(text) > _LONGEST:
        return None
    return _read_shape(text.translate(_NINES))


def read_moment(text: str, shape: Shape) -> tuple[Sequence[float], int]:
    """Read one cell in each order of ORDERS, and give its stamp."""
    data = np.frombuffer(bytearray(text.encode()), dtype=np.uint8)
    found, is_shifted = _one_moment(data, shape.plans)
    if shape.stamp == zones.OFFSET and shape.zone:
        return zones.to_utc(found, shape.zone).tolist(), zones.OFFSET
    at_utc = shape.stamp == zones.OFFSET and not is_shifted
    return found.tolist(), zones.AT_UTC if at_utc else shape.stamp


def read_moments(cells: Strings) -> Moments:
    kinds, distinct = cells.translate(_NINES).distinct()
    shapes = [shape_of(text) or _NO_SHAPE for text in distinct.to_list()] or [_NO_SHAPE]
    plans = np.stack([shape.plans for shape in shapes if shape is not _NO_SHAPE] + [_NO_PLANS])
    known = np.array([shape is not _NO_SHAPE for shape in shapes])
    plan_rows = np.where(known, np.cumsum(known) - 1, len(plans) - 1)
    seconds, shifted = _many_moments(cells.data, cells.offsets, plan_rows[kinds], plans)
    for kind, shape in enumerate(shapes):
        if shape.stamp == zones.OFFSET and shape.zone:
            own = kinds == kind
            seconds[:, own], shifted[own] = zones.to_utc(seconds[:, own], shape.zone), True
    stamps = np.array([shape.stamp for shape in shapes])[kinds]
    return Moments(
        seconds,
        np.array([shape.has_date for shape in shapes])[kinds],
        np.array([shape.needs_order for shape in shapes])[kinds],
        any(shape.year_may_lead for shape in shapes),
        np.array([shape.has_short_year for shape in shapes])[kinds],
        np.where((stamps == zones.OFFSET) & ~shifted, zones.AT_UTC, stamps),
        {shape.zone for shape in shapes if shape.stamp == zones.UNSURE},
    )


_NO_PLANS = np.zeros((len(ORDERS), _PLAN_SIZE), dtype=np.int64)
_NO_SHAPE = Shape(_NO_PLANS, has_date=False, needs_order=False, year_may_lead=False)


@lru_cache(maxsize=1024)
def _read_shape(nines: str) -> Shape | None:
    text = fold(nines)
    if "9" not in text or text.count("9") != nines.count("9"):
        return None
    match = next(filter(None, (re.fullmatch(shape, text) for shape in _SHAPES)), None)
    if match is None:
        return None
    found = {name: value for name, value in match.groupdict().items() if value}
    needs_order, zone = "first" in found, "" if "sign" in found else found.get("zone", "")
    if "/" in zone and zones.find_zone(zone) is None:
        return None
    return Shape(
        np.stack([_plan(match, found, order) for order in ORDERS]),
        has_date=needs_order or "year" in found,
        needs_order=needs_order,
        year_may_lead=needs_order and found["mark"] == "-" and len(found["last"]) == 2,
        has_short_year=len(found.get("year") or found.get("last", "")) == 2,
        stamp=_stamp(found, zone),
        zone="" if zone in zones.MINUTES_EAST else zone,
    )


def _stamp(found: dict[str, str], zone: str) -> int:
    if zone in zones.UNSURE_NAMES:
        return zones.UNSURE
    if zone or "sign" in found:
        return zones.OFFSET
    return zones.LOCAL if "hour" in found else zones.DATE_ONLY


def _plan(match: re.Match[str], found: dict[str, str], order: DateOrder) -> Ints:
    groups = {part: part for part in _PARTS if part in found}
    if "first" in found:
        parts = [_LETTERS[letter] for letter in order]
        groups |= dict(zip(parts, ("first", "middle", "last"), strict=True))
    plan = np.zeros(_PLAN_SIZE, dtype=np.int64)
    plan[:3] = 1970, _MONTH_NUMBERS.get(found.get("name", "")[:3], 1), 1
    for part, group in groups.items():
        before = match.string.count("9", 0, match.start(group))
        plan[_PARTS.index(part)] = 0
        plan[_DIGITS + before : _DIGITS + before + len(found[group])] = _PARTS.index(part)
    plan[_CENTURY] = "year" in groups and len(found[groups["year"]]) <= 2
    plan[_HALF] = {"a": 1, "p": 2}.get(found.get("half", ""), 0)
    plan[_SIGN] = -1 if found.get("sign") == "-" else 1
    if "sign" not in found and (east := zones.MINUTES_EAST.get(found.get("zone", ""))):
        plan[_ZONE_HOUR : _ZONE_HOUR + 2], plan[_SIGN] = divmod(abs(east), 60), np.sign(east)
    plan[_SCALE] = 10 ** len(found.get("fraction", ""))
    return plan


@kernel
def _one_moment(data: Bytes, plans: Ints) -> tuple[Floats, bool]:
    """Also say whether the cell's offset is other than 0."""
    seconds, parts = np.empty(len(plans)), np.empty(_CENTURY, dtype=np.int64)
    for order in range(len(plans)):
        seconds[order] = _moment(data, plans[order], parts)
    return seconds, parts[_ZONE_HOUR] + parts[_ZONE_HOUR + 1] > 0


@kernel
def _many_moments(data: Bytes, offsets: Ints, plan_rows: Ints, plans: Ints) -> tuple[Floats, Bools]:
    seconds = np.empty((plans.shape[1], len(plan_rows)))
    parts, shifted = np.zeros(_CENTURY, dtype=np.int64), np.empty(len(plan_rows), np.bool_)
    for cell in range(len(plan_rows)):
        text = data[offsets[cell] : offsets[cell + 1]]
        for order in range(plans.shape[1]):
            seconds[order, cell] = _moment(text, plans[plan_rows[cell], order], parts)
        shifted[cell] = parts[_ZONE_HOUR] + parts[_ZONE_HOUR + 1] > 0
    return seconds, shifted


@kernel
def _moment(text: Bytes, plan: Ints, parts: Ints) -> float:
    if plan[_SCALE] == 0:
        return np.nan
    for part in range(_CENTURY):
        parts[part] = plan[part]
    place = _DIGITS
    for byte in text:
        if 48 <= byte <= 57:
            parts[plan[place]] = parts[plan[place]] * 10 + byte - 48
            place += 1
    year, month, day, hour, minute, second, fraction, zone_hour, zone_minute = parts
    if plan[_CENTURY]:
        year += 2000 if year < _PIVOT else 1900
    if plan[_HALF]:
        hour = hour % 12 + 12 * (plan[_HALF] - 1) if hour <= 12 else 99
    days = _first_of_month(year, month) + day - 1
    real_day = year >= 1 and 1 <= month <= 12 and day >= 1
    real_time = (hour < 24 or (hour == 24 and minute + second == 0)) and minute < 60
    if not (real_day and real_time and days < _first_of_month(year, month + 1)):
        return np.nan
    if second > 60 or zone_hour > 14 or zone_minute > 59:
        return np.nan
    minutes = hour * 60 + minute - plan[_SIGN] * (zone_hour * 60 + zone_minute)
    return float(days * DAY + minutes * 60 + second + fraction / plan[_SCALE])


@inline
def _first_of_month(year: int, month: int) -> int:
    """Count days from 1970. Years start in March here, which puts the leap day last."""
    years, months = divmod(year * 12 + month - 3, 12)
    leap_days = years // 4 - years // 100 + years // 400
    return years * 365 + leap_days + (153 * months + 2) // 5 - 719468


CALENDAR_PARTS = ("days since 1970", "month", "day of month", "weekday", "hour")


@kernel
def calendar_parts(seconds: float) -> tuple[float, float, float, float, float]:
    """Return each of CALENDAR_PARTS. Monday is weekday 0."""
    days = int(np.floor(seconds / DAY))
    # The mean month gives a guess that is never late and at most two months early.
    month = int(np.floor(days / 30.436875))
    while _first_of_month(1970, month + 1) <= days:
        month += 1
    day, hour = days - _first_of_month(1970, month) + 1.0, (seconds - days * DAY) / 3600
    return seconds / DAY, (month - 1) % 12 + 1.0, day, float((days + 3) % 7), hour


@kernel
def calendar(seconds: Floats) -> Floats:
    parts = np.full((len(seconds), len(CALENDAR_PARTS)), np.nan)
    for row in np.flatnonzero(~np.isnan(seconds)):
        for part, value in enumerate(calendar_parts(seconds[row])):
            parts[row, part] = value
    return parts
