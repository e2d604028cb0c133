"""Reading a plain number, such as -12.5 or 1e3, straight from a file's bytes."""

import numpy as np

from rarecast_models.arrays import Bytes
from rarecast_models.kernels.compiling import inline

# Kinds of cell, one bit each: nothing, text, 12, 12.5, 12,5, 1.234 (perhaps 1234), and a number
# that shows no decimal convention: 1e3, or one that a workbook or Parquet file stores as a number.
EMPTY, TEXT, WHOLE, POINT, COMMA, UNSURE, EXACT = 1, 2, 4, 8, 16, 32, 64
# Longer whole numbers are ids that a float would round.
MOST_DIGITS = 15

_PLUS, _COMMA, _MINUS, _POINT, _ZERO = b"+,-.0"
# Arithmetic on the sign would be compiled to a branch, which cannot be predicted.
_SIGNS = np.where(np.arange(256) == _MINUS, -1.0, 1.0)
_POWERS = np.array([float(10**power) for power in range(23)])


def marks_shown(kinds: int) -> list[str]:
    """Return the decimal marks that cells of these kinds give away."""
    return [mark for mark, kind in ((".", POINT), (",", COMMA)) if kinds & kind]


@inline
def byte_at(data: Bytes, at: int) -> int:
    # An unsigned index spares numba its check for negative ones.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inline
def _digits(data: Bytes, at: int, total: int) -> tuple[int, int]:
    while np.uint64(byte_at(data, at) - _ZERO) <= np.uint64(9):
        total = total * 10 + byte_at(data, at) - _ZERO
        at += 1
    return at, total


@inline
def read_plain(data: Bytes, start: int, comma: bool) -> tuple[float, int, int]:
    """Read as much as looks like a plain number. A number that is too long here is NaN."""
    sign = byte_at(data, start)
    lead = start + ((sign == _MINUS) | (sign == _PLUS))
    at, mantissa = _digits(data, lead, 0)
    whole, decimals, kind, mark = at - lead, 0, WHOLE, byte_at(data, at)
    if mark == _POINT or (comma and mark == _COMMA):
        at, mantissa = _digits(data, at + 1, mantissa)
        decimals, kind = at - lead - whole - 1, POINT if mark == _POINT else COMMA
    power, zero_led = -decimals, byte_at(data, lead) == _ZERO
    if whole + decimals == 0:
        return np.nan, EMPTY if at == start else TEXT, at
    if byte_at(data, at) | 32 == ord("e"):
        at, exponent = _exponent(data, at)
        power, kind = power + exponent, EXACT if kind == WHOLE else kind
    elif decimals == 3 and 1 <= whole <= 3 and not zero_led:
        kind = UNSURE if kind == POINT else TEXT
    if (whole > 1 and zero_led) or (kind == WHOLE and whole > MOST_DIGITS):
        kind = TEXT
    if kind == TEXT or (kind == COMMA and decimals == 0):
        return np.nan, TEXT, at
    # One division or product of two exact floats is rounded correctly.
    if whole + decimals - zero_led > 18 or mantissa > 2**53 or abs(power) > 22:
        return np.nan, kind, at
    value = mantissa / _POWERS[-power] if power <= 0 else mantissa * _POWERS[power]
    return value * _SIGNS[sign], kind, at


@inline
def _exponent(data: Bytes, letter: int) -> tuple[int, int]:
    sign = byte_at(data, letter + 1)
    lead = letter + 1 + ((sign == _MINUS) | (sign == _PLUS))
    at, exponent = _digits(data, lead, 0)
    if not 1 <= at - lead <= 3:
        return letter, 0
    return at, -exponent if sign == _MINUS else exponent
