"""The rule that turns text into a number.

A cell is read by its own form wherever the form allows one reading: 12,5 and 1.234,50 and
1,234.50 need no setting. Only cells such as 1,234 and 1.234 depend on the decimal mark.
"""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from rarecast_models.cells.text import DecimalMark, fold

_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹"}
_CODES = "usd|eur|gbp|jpy|inr|rs|chf|cad|aud|nzd|cny|rmb|brl|mxn|sek|nok|dkk|pln|czk|zar|kr|zł"
_CURRENCY = re.compile(rf"(?:us|r|c|a|nz|hk)?\$|[€£¥₹₩₽₺₪฿₫₦]|(?:{_CODES})(?![a-z0-9])")
_POINT_CURRENCIES = frozenset("$£¥₹")
_NUMERAL = re.compile(
    rf"""(?P<limit>[<>]=?|[≤≥])?\ ?(?P<open>\()?(?P<sign>[+-])?\ ?
    (?P<currency>{_CURRENCY.pattern})?\ ?(?P<inner_sign>[+-])?(?P<inner_open>\()?
    (?P<digits>[0-9](?:[0-9.,'\ ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>e[+-]?[0-9]+)?
    (?P<minus>-)?(?P<close>\))?
    (?P<unit>\ ?(?:[%‰°]|{_CURRENCY.pattern})[a-z]?
        |(?:\ [^\W\d_]|[^\W\d_]{{2}})(?:[^\W\d]|/|[23]$){{0,12}})?
    (?P<outer_close>\))?""",
    re.VERBOSE,
)
_UNSURE = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_UNGROUPED = re.compile(r"[0-9]*(?:([.,])[0-9]*)?")
# Groups of three, or the Indian 12,34,567.
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}(?P<group>[.,' ])(?:[0-9]{3}(?P=group)|[0-9]{2},)*[0-9]{3}"
    r"(?:(?!(?P=group))(?P<mark>[.,])[0-9]*)?"
)
_LOOK_ALIKES = str.maketrans("\u2212\u2013\u2019", "--'")
_OTHER: dict[str, DecimalMark] = {".": ",", ",": "."}
_LONGEST = 400


class Numeral(NamedTuple):
    """A number as it was written.

    `shows` is the decimal mark that the cell gives away. `unsure` is the mark in a cell such as
    1,234, whose `value` then takes that mark as decimal.
    """

    value: float
    shows: str = ""
    unsure: str = ""
    grouped: bool = False
    unit: str = ""
    limit: bool = False

    def under(self, decimal: str) -> float:
        return self.value if self.unsure in ("", decimal) else float(round(self.value * 1000))


def read_numeral(text: str) -> Numeral | None:
    """Return None unless the text is a finite number."""
    if len(text) > _LONGEST:
        return None
    match = _NUMERAL.fullmatch(fold(text).translate(_LOOK_ALIKES))
    if match is None or (match["currency"] and match["unit"]):
        return None
    sign, plain = _sign(match), _read_digits(match["digits"], match["exponent"] or "")
    if sign is None or plain is None or not math.isfinite(plain.value):
        return None
    unit = match["currency"] or (match["unit"] or "").strip()
    unit = unit.removesuffix("s") if len(unit) > 3 else unit  # 1 year, 2 years
    if plain.unsure == "," and match["currency"] in _POINT_CURRENCIES:
        plain = Numeral(plain.under("."), shows=".", grouped=True)
    return Numeral(sign * plain.value, *plain[1:4], _SYMBOLS.get(unit, unit), bool(match["limit"]))


def missing_numbers(words: Iterable[str]) -> list[float]:
    """Return the numbers, such as -999, among the user's words for a missing value."""
    return [numeral.value for numeral in map(read_numeral, words) if numeral and not numeral.limit]


def is_currency(unit: str) -> bool:
    return _CURRENCY.fullmatch(unit) is not None


def _sign(match: re.Match[str]) -> int | None:
    opened = [mark for mark in match.group("open", "inner_open") if mark]
    closed = [mark for mark in match.group("close", "outer_close") if mark]
    signs = [mark for mark in match.group("sign", "inner_sign", "minus") if mark] + opened
    if len(signs) > 1 or len(opened) != len(closed):
        return None
    return -1 if signs and signs != ["+"] else 1


def _read_digits(digits: str, exponent: str) -> Numeral | None:
    if not exponent and (match := _UNSURE.fullmatch(digits)):
        return Numeral(float(digits.replace(",", ".")), unsure=match[1])
    if match := _UNGROUPED.fullmatch(digits):
        return Numeral(float(digits.replace(",", ".") + exponent), shows=match[1] or "")
    match = _GROUPED.fullmatch(digits)
    if match is None:
        return None
    bare = digits.replace(match["group"], "")
    if bare.count(",") != (match["mark"] == ","):
        return None
    shows = match["mark"] or _OTHER.get(match["group"], "")
    return Numeral(float(bare.replace(",", ".") + exponent), shows=shows, grouped=True)
