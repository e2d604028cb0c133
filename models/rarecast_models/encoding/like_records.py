"""A short cut for a JSON array whose records are all written like the first, as a program's are.

Between the values, each record must repeat the first one's bytes, so no name is ever decoded. At
anything unusual, such as an escape or a nested value, the array is left to the general reader.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rarecast_models.arrays import Bytes, Floats, Ints
from rarecast_models.cells.plain_numbers import byte_at, read_plain
from rarecast_models.kernels.compiling import inline, kernel

# Stands in for a value that its column has yet to read. No column accepts it as a value.
UNREAD = np.inf

_SPACE = rb"[ \t\r\n]*"
_START = re.compile(rb"%b\[%b(?=\{)" % (_SPACE, _SPACE))
_FIELD = re.compile(rb'(_[{,]_"([^"\\\0-\x1f]*)"_:_)(?:"[^"]*"|[-+.\w]+)'.replace(b"_", _SPACE))
_END = re.compile(_SPACE + rb"\}")
_QUOTE, _BACKSLASH, _COMMA, _MINUS, _POINT, _ZERO, _OPEN, _CLOSE = b'"\\,-.0[]'
_NULL, _TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"null", b"true", b"false"))


class Scanned(NamedTuple):
    """`values` is UNREAD for an unknown category or a number of many digits."""

    values: Floats
    data: Bytes
    spans: Ints
    names: list[str]

    def sent(self, name: str) -> list[Any]:
        if name not in self.names:
            return [None] * len(self.values)
        array = _as_array(self.data, self.spans, self.names.index(name))
        return msgspec.json.decode(array.data, type=list)


class LikeRecords:
    """`inputs` starts with `numbers` numbers. Each of the others has its `codes`, by spelling."""

    def __init__(
        self, inputs: Sequence[str], numbers: int, codes: Sequence[Mapping[Any, float]]
    ) -> None:
        self._places, self._numbers = {name: at for at, name in enumerate(inputs)}, numbers
        known = {
            _hash(np.frombuffer(token := _token(spelling), np.uint8), 0, len(token), place): code
            for place, own in enumerate(codes, numbers)
            for spelling, code in own.items()
        }
        self._hashes = np.array(sorted(known), np.int64)
        self._codes = np.array([known[key] for key in sorted(known)], np.float64)

    def scan(
        self, text: bytes, needed: Collection[str], allowed: Collection[str]
    ) -> Scanned | None:
        if not (start := _START.match(text)) or not text.rstrip(b" \t\r\n").endswith(b"]"):
            return None
        at, pieces, names = start.end(), [], []
        while found := _FIELD.match(text, at):
            at = found.end()
            pieces.append(found[1])
            names.append(found[2].decode())
        is_flat = (end := _END.match(text, at)) and b"".join(pieces).count(b"{") == 1
        fits = len(set(names)) == len(names) and {*needed} <= {*names} <= {*allowed}
        if not (end and is_flat and fits):
            return None
        if not text.isascii():
            text.decode()
        bounds = np.cumsum([0, *map(len, pieces), len(end[0])])
        places = np.array([self._places.get(name, -1) for name in names])
        data, most = np.frombuffer(text, np.uint8), len(text) // (bounds[-1] + len(names)) + 1
        values = np.full((most, len(self._places)), np.nan)
        spans = np.empty((most, len(names), 2), np.int64)
        pattern = np.frombuffer(b"".join([*pieces, end[0]]), np.uint8), bounds, places
        tables = self._numbers, self._hashes, self._codes
        rows = _scan(data, start.end(), *pattern, *tables, values, spans)
        return Scanned(values[:rows], data, spans[:rows], names) if rows else None


def _token(spelling: Any) -> bytes:
    try:
        return msgspec.json.encode(spelling)
    except UnicodeError:
        return b""


@kernel
def _hash(data: Bytes, start: int, stop: int, place: int) -> int:
    state = np.uint64(place + 1) * np.uint64(0xD6E8FEB86659FD93)
    for at in range(start, stop):
        state = (state ^ np.uint64(byte_at(data, at))) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
    return np.int64(state)  # type: ignore[return-value]


@inline
def _has(data: Bytes, at: int, piece: Bytes, start: int, stop: int) -> bool:
    """Something must follow the piece, so that the next byte can be read."""
    if at + stop - start >= len(data):
        return False
    differ = 0
    for n in range(stop - start):
        differ |= byte_at(data, at + n) ^ byte_at(piece, start + n)
    return differ == 0


@inline
def _is_digit(data: Bytes, at: int) -> bool:
    return _ZERO <= byte_at(data, at) <= _ZERO + 9


@inline
def _number(data: Bytes, start: int) -> tuple[float, int]:
    """Return the value and its end, which is `start` if this is no number of JSON's."""
    lead = start + (byte_at(data, start) == _MINUS)
    if not _is_digit(data, lead) or (byte_at(data, lead) == _ZERO and _is_digit(data, lead + 1)):
        return np.nan, start
    value, _, stop = read_plain(data, start, False)
    while _is_digit(data, lead):
        lead += 1
    if byte_at(data, lead) == _POINT and not _is_digit(data, lead + 1):
        return np.nan, start
    return UNREAD if np.isnan(value) else value, stop


@inline
def _end_of_other(data: Bytes, start: int) -> int:
    """Return where a plain string or a truth value ends, or else `start`."""
    if byte_at(data, start) != _QUOTE:
        is_true, is_false = _has(data, start, _TRUE, 0, 4), _has(data, start, _FALSE, 0, 5)
        return start + 4 * is_true + 5 * is_false
    for at in range(start + 1, len(data) - 1):
        byte = byte_at(data, at)
        if byte == _QUOTE or byte == _BACKSLASH or byte < 32:  # noqa: SIM109
            return at + 1 if byte == _QUOTE else start
    return start


@inline
def _after_space(data: Bytes, at: int) -> int:
    while at < len(data) and byte_at(data, at) in (32, 9, 10, 13):
        at += 1
    return at


@inline
def _code(key: int, hashes: Ints, codes: Floats) -> float:
    at, size = 0, len(hashes)
    while size > 1:
        at += (size >> 1) * (hashes[np.uint64(at + (size >> 1))] <= key)
        size -= size >> 1
    return codes[at] if size and hashes[at] == key else UNREAD


@kernel
def _scan(
    data: Bytes, at: int, pieces: Bytes, bounds: Ints, places: Ints, numbers: int, hashes: Ints,
    codes: Floats, values: Floats, spans: Ints,
) -> int:  # fmt: skip
    """Return how many records there are, or 0 to give up."""
    for row in range(len(values)):
        for field in range(len(places)):
            if not _has(data, at, pieces, bounds[field], bounds[field + 1]):
                return 0
            start, place = at + bounds[field + 1] - bounds[field], places[field]
            value, at = _number(data, start)
            at += 4 * (at == start and _has(data, start, _NULL, 0, 4))
            if at == start and not 0 <= place < numbers:
                at = _end_of_other(data, start)
            if at == start:
                return 0
            if place >= numbers:
                value = _code(_hash(data, start, at, place), hashes, codes)
            if place >= 0:
                values[row, place] = value
            spans[row, field, 0], spans[row, field, 1] = start, at
        if not _has(data, at, pieces, bounds[-2], bounds[-1]):
            return 0
        at = _after_space(data, at + bounds[-1] - bounds[-2])
        if byte_at(data, at) != _COMMA:
            is_end = byte_at(data, at) == _CLOSE and _after_space(data, at + 1) == len(data)
            return (row + 1) * is_end
        at = _after_space(data, at + 1)
    return 0


@kernel
def _as_array(data: Bytes, spans: Ints, field: int) -> Bytes:
    """Return one field's values as a JSON array."""
    array = np.empty((spans[:, field, 1] - spans[:, field, 0]).sum() + len(spans) + 1, np.uint8)
    size = 0
    for row in range(len(spans)):
        array[size] = _COMMA if row else _OPEN
        size += 1
        for at in range(spans[row, field, 0], spans[row, field, 1]):
            array[size] = data[at]
            size += 1
    array[size] = _CLOSE
    return array
