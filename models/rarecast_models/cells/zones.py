"""Time zones: their names, and putting times that were written in several ways on one clock."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from rarecast_models.arrays import Floats, Ints

# What a cell says of its zone. An UNSURE abbreviation, such as CST, is in use for several.
DATE_ONLY, LOCAL, AT_UTC, OFFSET, UNSURE = range(5)

_HOURS = {
    -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "mdt", -5: "est cdt", -4: "edt",
    -3.5: "nst", -3: "brt art adt", -2.5: "ndt", 0: "z utc gmt wet", 1: "cet mez west wat",
    2: "cest mesz eet sast cat", 3: "eest msk eat", 5: "pkt", 7: "ict wib", 8: "hkt sgt awst",
    9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip
MINUTES_EAST = {name: int(60 * hours) for hours, names in _HOURS.items() for name in names.split()}
UNSURE_NAMES = ("cst", "ist", "bst", "ast", "gst", "sst", "amt", "et", "ct", "mt", "pt")

_FIXED = re.compile(r"(?:utc|gmt)?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?")
_EPOCH = datetime(1970, 1, 1)
# Clocks change on a quarter of an hour.
_STEP = 900
# A day inside the years 1 to 9999.
_EARLIEST, _LATEST = -62135510400, 253402214400


@cache
def _regions() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo | None:
    if fixed := _FIXED.fullmatch(name.lower()):
        size = timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
        return timezone(-size if fixed[1] == "-" else size)
    region = _regions().get(name.lower())
    return ZoneInfo(region) if region else None


@lru_cache(maxsize=256)
def goes_by(name: str, abbreviation: str) -> bool:
    """Whether a zone may be meant by an abbreviation. Some, such as +04:00, have none to check."""
    zone = find_zone(name)
    own = [datetime(2024, month, 1, tzinfo=zone).tzname() or "" for month in (1, 7)]
    if not all(map(str.isalpha, own)):
        return True
    # ET is short for both EST and EDT.
    return any(abbreviation.upper() in (word, word[::2]) for word in own)


def to_utc(seconds: Floats, name: str) -> Floats:
    """An hour that comes twice, as clocks go back, is taken for the first."""
    return seconds - _offsets(seconds, name, is_local=True)


def _offsets(seconds: Floats, name: str, is_local: bool) -> Floats:
    within = np.clip(np.nan_to_num(seconds), _EARLIEST, _LATEST)
    steps, places = np.unique(within // _STEP, return_inverse=True)
    zone, found = find_zone(name), []
    for step in steps.tolist():
        moment = (_EPOCH + timedelta(seconds=step * _STEP)).replace(
            tzinfo=zone if is_local else UTC
        )
        offset = (moment if is_local else moment.astimezone(zone)).utcoffset()
        found.append(offset.total_seconds() if offset else 0.0)
    return np.array(found)[places].reshape(seconds.shape)


def is_on_clock(stamp: int, in_utc: bool | None) -> bool:
    """Whether a cell means the same with any zone or none."""
    return stamp != UNSURE and (in_utc is None or in_utc == (stamp >= AT_UTC))


def on_clock(seconds: Floats, stamps: Ints, in_utc: bool | None, zone: str | None) -> Floats:
    """Return times in UTC or in local time, as a column keeps them. NaN where that takes a zone.

    A column that does not know its clock takes every time as it comes.
    """
    if zone is None:
        foreign = UNSURE if in_utc is None else LOCAL if in_utc else OFFSET
        return np.where((stamps == foreign) | (stamps == UNSURE), np.nan, seconds)
    has_zone, moved = (stamps == AT_UTC) | (stamps == OFFSET), seconds.copy()
    if in_utc is False:
        moved[has_zone] += _offsets(seconds[has_zone], zone, is_local=False)
    else:
        local = ~has_zone if in_utc else stamps == UNSURE
        moved[local] = to_utc(seconds[local], zone)
    return moved
