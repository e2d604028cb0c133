"""Dates that leave something out: a spreadsheet's count of days, and a year of two digits."""

from datetime import datetime, timedelta
from time import time
from typing import Literal

from rarecast_models.arrays import Bools, Floats
from rarecast_models.cells.dates import DAY

Century = Literal["", "past", "future"]

# 1927 to 2099. Smaller numbers are more likely years, or codes for a gap such as 9999.
FIRST_SERIAL, LAST_SERIAL = 10_000, 73_050
_SERIAL_ZERO, _SERIAL_1970 = datetime(1899, 12, 30), 25_569
_YEAR, _CENTURY = 365.25 * DAY, 36_525 * DAY
_YEAR_1960, _YEAR_2000 = -3653 * DAY, 10_957 * DAY


def number_as_date(number: float) -> str | None:
    """Return the text of a date that is written as 45322.5, 20240131 or 20240131120000."""
    if FIRST_SERIAL <= number <= LAST_SERIAL:
        moment = _SERIAL_ZERO + timedelta(seconds=round(number * DAY))
        return moment.isoformat().removesuffix("T00:00:00")
    is_digits = number.is_integer() and (19e6 < number < 22e6 or 19e12 < number < 22e12)
    layout = "{}{}{}{}-{}{}-{}{}" + "T{}{}:{}{}:{}{}" * (number > 1e12)
    return layout.format(*str(int(number))) if is_digits else None


def are_recent_serials(low: float, high: float) -> bool:
    """Few measurements keep within so narrow a band: from 2000 to a year from now."""
    first, last = (moment / DAY + _SERIAL_1970 for moment in (_YEAR_2000, time() + _YEAR))
    return first <= low < high <= last


def choose_century(seconds: Floats, is_birth: bool) -> Century:
    """Say which way a column's years of two digits run, having read them as 1940 to 2039."""
    if not len(seconds):
        return "past" if is_birth else ""
    earliest, latest, now = seconds.min(), seconds.max(), time()
    if is_birth:
        are_due = now + DAY < latest < now + _YEAR and earliest > _YEAR_2000
        return "" if are_due else "past"
    if latest < now + _YEAR or earliest > _YEAR_2000:
        return ""
    # The years fall at both ends of the window, so one end belongs beyond the other.
    return "past" if ((seconds >= _YEAR_1960) & (seconds < _YEAR_2000)).any() else "future"


def in_century(seconds: Floats, short_years: Bools, century: Century) -> Floats:
    if century == "past":
        return seconds - _CENTURY * (short_years & (seconds > time() + DAY))
    return seconds + _CENTURY * (short_years & (seconds < _YEAR_1960)) if century else seconds
