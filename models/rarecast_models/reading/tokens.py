"""Splitting UTF-8 into rows and cells, reading plain numbers on the way.

pyarrow's CSV reader does not give the file's own line numbers, swallows rows after an unclosed
quote, and misreads a quote that follows a space. One pass here does all three, and never builds
a string for a plain number. Whatever is not plain is left as text for the cell rules.
"""

from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Bytes, Floats, Ints
from rarecast_models.cells.plain_numbers import EMPTY, EXACT, TEXT, WHOLE, byte_at, read_plain
from rarecast_models.cells.strings import Strings
from rarecast_models.kernels.compiling import inline, kernel

# Why splitting stopped before the end.
OPEN_QUOTE, STRAY_QUOTE = 1, 2

_TAB, _LF, _CR, _SPACE, _QUOTE, _COMMA, _POINT = b'\t\n\r ",.'


class Tokens(NamedTuple):
    """Cells in file order, after an empty cell 0, and the rows that they form.

    For each row, `first` is its first cell, `counts` its number of cells, and `spans` that number
    without the empty cells at its end. Blank lines make no row. `used` bytes were split, and the
    rest start on `next_line`.
    """

    data: Bytes
    starts: Ints
    ends: Ints
    values: Floats
    kinds: Bytes
    first: Ints
    counts: Ints
    spans: Ints
    lines: Ints
    used: int
    next_line: int
    fault: int
    fault_line: int

    def strings(self, cells: Ints) -> Strings:
        return Strings.from_spans(self.data, self.starts, self.ends, cells)

    def row(self, row: int) -> list[str]:
        return self.strings(np.arange(self.counts[row]) + self.first[row]).to_list()


def split(
    text: bytes | memoryview,
    delimiter: str,
    line: int = 1,
    most_rows: int = 2**31,
    typed: bool = False,
) -> Tokens:
    """Split whole lines: `text` must end with a line end.

    `typed` text was written by `typed_text`, which quotes all but the file's stored numbers.
    """
    data = np.frombuffer(bytearray(text), dtype=np.uint8)
    parts = _split(data, ord(delimiter), line, most_rows, typed)
    tokens = Tokens(data, *parts[:-1])
    if parts[-1]:
        _read_long_numbers(tokens)
    return tokens


def _read_long_numbers(tokens: Tokens) -> None:
    """Leave numbers that the kernel cannot round exactly to pyarrow."""
    cells = np.flatnonzero(np.isnan(tokens.values) & (tokens.kinds > TEXT))
    strings = tokens.strings(cells)
    strings.data[strings.data == _COMMA] = _POINT
    values = strings.to_floats()
    finite = np.isfinite(values)
    tokens.values[cells[finite]] = values[finite]
    tokens.kinds[cells[~finite]] = TEXT


@kernel
def _split(
    data: Bytes, delimiter: int, line: int, most_rows: int, typed: bool
) -> tuple[Ints, Ints, Floats, Bytes, Ints, Ints, Ints, Ints, int, int, int, int, int]:
    most_cells, most_lines = _count_room(data, delimiter)
    starts, ends = np.empty(most_cells, np.int64), np.empty(most_cells, np.int64)
    values, kinds = np.empty(most_cells), np.empty(most_cells, np.uint8)
    table = np.empty((4, min(most_lines, most_rows)), np.int64)
    starts[0], ends[0], values[0], kinds[0] = 0, 0, np.nan, EMPTY
    at, cell, rows, fault, fault_line, unread = 0, 1, 0, 0, 0, 0
    while at < len(data) and rows < most_rows:
        row_at, row_line, first, span = at, line, cell, 0
        while True:
            start = at
            value, kind, at = read_plain(data, at, delimiter != _COMMA)
            end, byte = at, byte_at(data, at)
            if delimiter == _SPACE or not (byte == delimiter or _ends_line(byte)):
                start, end, at, breaks, fault = _cell(data, start, delimiter)
                if fault:
                    break
                line += breaks
                value, kind = _whole_cell(data, start, end)
            elif typed and kind > WHOLE:
                kind = EXACT
            starts[cell], ends[cell], values[cell], kinds[cell] = start, end, value, kind
            unread += kind > TEXT and value != value
            cell += 1
            span = span if kind == EMPTY else cell - first
            at += 1
            if _ends_line(byte_at(data, at - 1)):
                break
        if fault:
            fault_line, at, line, cell = line, row_at, row_line, first
            break
        if span or cell - first > 1 or data[row_at] == _QUOTE:
            table[0, rows], table[1, rows] = first, cell - first
            table[2, rows], table[3, rows] = span, row_line
            rows += 1
        at += data[at - 1] == _CR and at < len(data) and data[at] == _LF
        line += 1
    return (
        *(starts[:cell], ends[:cell], values[:cell], kinds[:cell]),
        *(table[0][:rows], table[1][:rows], table[2][:rows], table[3][:rows]),
        *(at, line, fault, fault_line, unread),
    )


@kernel
def _count_room(data: Bytes, delimiter: int) -> tuple[int, int]:
    """Return upper bounds on the cells and the rows. A tab can end a cell, so it counts too."""
    mark, cells, lines = np.uint8(delimiter), 1, 0
    # Counts that fit a byte are taken a whole vector at a time.
    for start in range(0, len(data), 128):
        some, marks, breaks = data[start : start + 128], np.uint8(0), np.uint8(0)
        for at in range(len(some)):
            marks = np.uint8(marks + (some[at] == mark))
            breaks = np.uint8(breaks + (some[at] < np.uint8(_SPACE)))
        cells, lines = cells + int(marks) + int(breaks), lines + int(breaks)
    return cells, lines


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inline
def _is_padding(byte: int, delimiter: int) -> bool:
    return byte <= _SPACE and not _ends_line(byte) and (byte != delimiter or byte == _SPACE)


@inline
def _ends_cell(byte: int, delimiter: int) -> bool:
    return byte == delimiter or _ends_line(byte) or (delimiter == _SPACE and byte == _TAB)


@kernel
def _cell(data: Bytes, at: int, delimiter: int) -> tuple[int, int, int, int, int]:
    """Return a cell's trimmed span, where it stops, its line breaks, and any fault."""
    while _is_padding(byte_at(data, at), delimiter):
        at += 1
    start, breaks = at, 0
    if byte_at(data, at) == _QUOTE:
        close, breaks, enclosed = _closing_quote(data, at + 1, delimiter)
        if close < 0:
            return 0, 0, 0, 0, OPEN_QUOTE
        at = close + 1
        while _is_padding(byte_at(data, at), delimiter) and not _ends_cell(data[at], delimiter):
            at += 1
        if _ends_cell(byte_at(data, at), delimiter):
            start, end = _trim(data, start + 1, _undouble_quotes(data, start + 1, close))
            return start, end, _last_separator(data, at, delimiter), breaks, 0
        # Quotes that hide no separator, as in "Big" Joe, are plain characters.
        if breaks or enclosed:
            return 0, 0, 0, 0, STRAY_QUOTE
    while not _ends_cell(byte_at(data, at), delimiter):
        at += 1
    start, end = _trim(data, start, at)
    return start, end, _last_separator(data, at, delimiter), breaks, 0


@inline
def _closing_quote(data: Bytes, at: int, delimiter: int) -> tuple[int, int, bool]:
    breaks, enclosed = 0, False
    while at < len(data):
        byte = byte_at(data, at)
        if byte == _QUOTE:
            if byte_at(data, at + 1) != _QUOTE:
                return at, breaks, enclosed
            at += 1
        breaks += byte == _CR or (byte == _LF and byte_at(data, at - 1) != _CR)
        enclosed |= byte == delimiter
        at += 1
    return -1, breaks, enclosed


@inline
def _undouble_quotes(data: Bytes, start: int, close: int) -> int:
    end = start
    while start < close:
        data[end] = data[start]
        start += 2 if data[end] == _QUOTE else 1
        end += 1
    return end


@inline
def _trim(data: Bytes, start: int, end: int) -> tuple[int, int]:
    while start < end and byte_at(data, start) <= _SPACE:
        start += 1
    while start < end and byte_at(data, end - 1) <= _SPACE:
        end -= 1
    return start, end


@inline
def _last_separator(data: Bytes, at: int, delimiter: int) -> int:
    """Where spaces separate cells, those at the end of a line start no further cell."""
    after = at
    while delimiter == _SPACE and _is_padding(byte_at(data, after), delimiter):
        after += 1
    return after if _ends_line(byte_at(data, after)) else at


@kernel
def _whole_cell(data: Bytes, start: int, end: int) -> tuple[float, int]:
    if start == end:
        return np.nan, EMPTY
    # A comma just past the end separates cells, and must not be read as part of the number.
    value, kind, stop = read_plain(data, start, byte_at(data, end) != _COMMA)
    return (value, kind) if stop == end else (np.nan, TEXT)


@kernel
def by_column(
    values: Floats, kinds: Bytes, first: Ints, width: int
) -> tuple[Floats, Bytes, Bytes, Floats]:
    """Lay cells out a column to a row. Give the kinds that each column holds, and its sum."""
    column_values = np.empty((width, len(first)))
    column_kinds = np.empty((width, len(first)), dtype=np.uint8)
    seen, sums = np.zeros(width, dtype=np.uint8), np.zeros(width)
    for column in range(width):
        found, total = 0, 0.0
        for row in range(len(first)):
            cell = np.uint64(first[row] + column if first[row] else 0)
            column_values[column, row], column_kinds[column, row] = values[cell], kinds[cell]
            found |= kinds[cell]
            total += values[cell] if kinds[cell] > TEXT else 0.0
        seen[column], sums[column] = found, total
    return column_values, column_kinds, seen, sums
