"""Number formats that change what a workbook's cell means: percentages and padded codes.

A format that only rounds or decorates is passed over, as the stored number says more.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial

Shown = Callable[[float], str]

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_PADDED = re.compile(r"(0{2,})(?:\.(0+))?")


@lru_cache(maxsize=256)
def shown_by(number_format: str) -> Shown | None:
    first = _LITERALS.sub("", number_format).partition(";")[0].strip()
    if "%" in first:
        return _as_percent
    padded = _PADDED.fullmatch(number_format.partition(";")[0])
    return partial(_as_code, len(padded[1]), len(padded[2] or "")) if padded else None


def _digits(number: Decimal) -> tuple[str, str]:
    whole, _, decimals = f"{number.normalize():f}".partition(".")
    return whole, decimals


def _as_percent(value: float) -> str:
    whole, decimals = _digits(Decimal(repr(value)).scaleb(2))
    # 12.345 could be taken for thousands, and 12.3450 cannot.
    return f"{whole}.{decimals}{'0' * (len(decimals) == 3)}".rstrip(".") + "%"


def _as_code(width: int, places: int, value: float) -> str:
    whole, decimals = _digits(Decimal(repr(value)))
    return f"{whole.zfill(width)}.{decimals.ljust(places, '0')}".rstrip(".")
