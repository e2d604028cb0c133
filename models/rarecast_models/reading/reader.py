"""Reading a file as batches of checked rows, in bounded memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np

from rarecast_models.arrays import Bools, Bytes, Floats, Ints
from rarecast_models.cells.strings import Strings
from rarecast_models.cells.text import listed, shown
from rarecast_models.errors import InputError, LimitError, Notice
from rarecast_models.interruption import checkpoint
from rarecast_models.reading.formats import open_source
from rarecast_models.reading.header import (
    check_is_table,
    declared_delimiter,
    find_header,
    guess_delimiter,
)
from rarecast_models.reading.options import FileFormat, Limits, ReadSettings, TableOptions
from rarecast_models.reading.repeated_headers import HeaderFinder
from rarecast_models.reading.sources import BLOCK, LONGEST_ROW, check_width
from rarecast_models.reading.tokens import OPEN_QUOTE, Tokens, by_column, split
from rarecast_models.reading.totals import Totals, find_totals

# These formats hold records and the names of their fields, and nothing else.
_OF_RECORDS = ("parquet", "json", "arff")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")


@dataclass(frozen=True, eq=False)
class Batch:
    """`values` and `kinds` have a row for each column. `seen` is the kinds in each column.

    `first` is each row's first cell in `tokens`, or 0 for a row of bare separators. `order` is
    where each column is in a row, if not in its own place.
    """

    tokens: Tokens
    first: Ints
    lines: Ints
    values: Floats
    kinds: Bytes
    seen: Bytes
    sums: Floats
    order: Ints | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def strings(self, column: int, rows: Ints | None = None) -> Strings:
        first = self.first if rows is None else self.first[rows]
        return self.tokens.strings(first + self._places(column) * (first > 0))

    def texts(self, columns: Sequence[int]) -> list[str]:
        """Return the cells of some columns, row after row."""
        first = self.first[:, None]
        return self.tokens.strings((first + self._places(columns) * (first > 0)).ravel()).to_list()

    def _places(self, columns: int | Sequence[int]) -> Ints:
        return np.array(columns) if self.order is None else self.order[np.array(columns)]

    def rearranged(self, order: Ints, lines_before: int) -> Batch:
        parts = {name: getattr(self, name)[order] for name in ("values", "kinds", "seen", "sums")}
        return replace(self, lines=self.lines + lines_before, order=order, **parts)


class Reader:
    """A file whose header has been found. `expected` names columns that the header should hold."""

    def __init__(
        self, file: BinaryIO, expected: Sequence[str], options: TableOptions, limits: Limits
    ) -> None:
        self._source = open_source(file, expected, options, limits)
        self._limits = limits
        self.format = self._source.format
        self.warnings = self._source.warnings + options.unused_warnings(self.format)
        self.unreadable, self.categories = self._source.unreadable, self._source.categories
        if self.format in _OF_RECORDS:
            options = options.model_copy(update={"header": True, "header_line": None})
        self._first_line = options.header_line or 1
        self.delimiter = options.delimiter if self.format == "csv" else ","
        self._expected = expected
        parts = self._parts()
        tokens, last = next(part for part in parts if part[0].spans.any() or part[1])
        if not tokens.spans.any():
            raise _quote_error(tokens) if tokens.fault else _no_rows()
        assert self.delimiter is not None
        self.header = find_header(tokens, self.delimiter, expected, options, limits)
        self.names = self.header.names
        self._header_finder = None
        if self.header.header_line and self.format not in _OF_RECORDS:
            row = int(np.searchsorted(tokens.lines, self.header.header_line))
            self._header_finder = HeaderFinder(tokens, row)
        # A small file is split only once.
        self._whole = tokens if last else None
        if skipped := self.header.skipped_lines:
            self._warn_skipped(f"Skipped the text above the header, on line {listed(skipped)}.")

    @property
    def settings(self) -> ReadSettings:
        source = self._source
        return ReadSettings(
            format=source.format,
            compression=source.compression,
            encoding=source.encoding,
            delimiter=self.text_delimiter if len(self.names) > 1 else None,
            header_line=None if source.format in _OF_RECORDS else self.header.header_line,
            sheet=source.sheet,
        )

    @property
    def text_delimiter(self) -> str | None:
        return self.delimiter if self.format == "csv" else None

    def where(self, line: int, column: str) -> str:
        """Name a cell, to start a message with."""
        return place_of(self.format, line, column)

    def require(self, names: Iterable[str]) -> None:
        """Refuse a column that is needed, and came out empty for what it holds."""
        for name in filter(self.unreadable.__contains__, names):
            message = f"Column {shown(name)} {self.unreadable[name]}. Give it one value a row."
            raise InputError("nested_value", message)

    def expected_rows(self, batch: Batch) -> int:
        """Estimate the file's rows, generously, from one batch. Return 0 if its size is unknown."""
        return int(1.1 * self._source.size * len(batch) / batch.tokens.used)

    def batches(
        self, keep_empty_rows: bool = False, is_totals: Callable[[Totals], bool] = bool
    ) -> Iterator[Batch]:
        """Yield the data rows, of which there must be some."""
        found = False
        for batch in self._data(keep_empty_rows, is_totals):
            found = True
            yield batch
        if not found:
            raise _no_rows()

    def _data(self, keep_empty_rows: bool, is_totals: Callable[[Totals], bool]) -> Iterator[Batch]:
        """Rows of bare separators after the last record are never kept.

        `is_totals` has the last word on a row that looks like totals.
        """
        waiting: list[Ints] = []
        headers, sums = list[int](), np.zeros(len(self.names))
        for tokens, last in self._parts() if self._whole is None else [(self._whole, True)]:
            checkpoint()
            rows = (tokens.lines > (self.header.header_line or 0)).nonzero()[0]
            if self._header_finder and (again := self._header_finder.repeats(tokens, rows)).any():
                headers += tokens.lines[rows[again]].tolist()
                rows = rows[~again]
            filled = rows[tokens.spans[rows] > 0]
            self._check_widths(tokens, filled)
            if tokens.fault and last:
                raise _quote_error(tokens)
            self._check_joined_rows(tokens, filled)
            if last and (totals := self._find_totals(tokens, filled, sums)) and is_totals(totals):
                self._warn_skipped(f"Skipped the row of totals on line {tokens.lines[filled[-1]]}.")
                filled = filled[:-1]
            end = len(filled) and filled[-1] + 1
            if self.format in _OF_RECORDS:
                end = len(tokens.lines)
            kept = rows[rows < end] if keep_empty_rows else filled
            if len(kept):
                yield from (self._batch(tokens, np.zeros_like(held), held) for held in waiting)
                waiting.clear()
                first = tokens.first[kept] * (tokens.spans[kept] > 0)
                batch = self._batch(tokens, first, tokens.lines[kept])
                with np.errstate(all="ignore"):
                    sums += batch.sums
                yield batch
            if keep_empty_rows and len(rows) > len(kept):
                waiting.append(tokens.lines[rows[len(kept) :]])
        if headers:
            self._warn_skipped(
                f"Skipped the header where it is repeated, on line {listed(headers)}."
            )

    def _batch(self, tokens: Tokens, first: Ints, lines: Ints) -> Batch:
        columns = by_column(tokens.values, tokens.kinds, first, len(self.names))
        return Batch(tokens, first, lines, *columns)

    def _parts(self) -> Iterator[tuple[Tokens, bool]]:
        """Split the text block by block, and say which part is the last."""
        with ThreadPoolExecutor(1) as helper:
            yield from self._parts_with(helper)

    def _parts_with(self, helper: ThreadPoolExecutor) -> Iterator[tuple[Tokens, bool]]:
        rest, line, started = b"", 1, False
        blocks, before = _large_blocks(self._source.blocks()), None
        block, last = next(blocks)
        while True:
            text = rest + block + b"\n" if last else rest + block
            if line < self._first_line:
                text, line = _skip_lines(text, line, self._first_line)
            # A carriage return at the very end may be half of a line end.
            end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
            if not started and (last or (end and line >= self._first_line)):
                skip, started = self._start(text[:end]), True
                text, end, line = text[skip:], end - skip, line + (skip > 0)
            lines, typed = memoryview(text)[: end * started], self.format != "csv"
            work = partial(split, lines, self.delimiter or ",", line, typed=typed)
            # While another core splits this block, the one before is used and the next is read.
            # Only this thread ever touches the file.
            splitting = work if last else helper.submit(work).result
            if before:
                yield before, False
            following = (b"", True) if last else next(blocks)
            tokens = splitting()
            rest, line = text[tokens.used :], tokens.next_line
            stuck = len(rest) > LONGEST_ROW
            if stuck and not tokens.fault:
                raise self._long_row(rest, line)
            if last or stuck or tokens.fault > OPEN_QUOTE:
                yield tokens, True
                return
            before, (block, last) = tokens, following

    def _start(self, head: bytes) -> int:
        """Settle the delimiter, and return how many bytes a line that declares it takes."""
        if self.format != "csv":
            return 0
        declared, length = declared_delimiter(head)
        if self.delimiter is None:
            check_is_table(head)
            self.delimiter = declared or guess_delimiter(head, self._expected)
        return length

    def _long_row(self, text: bytes, line: int) -> LimitError:
        check_width(max(map(text.count, b",;\t")), self._limits)
        return LimitError(
            "row_too_long",
            f"Line {line} is longer than {LONGEST_ROW:,} bytes. Check that the file is a table "
            "with one row on each line.",
        )

    def _check_widths(self, tokens: Tokens, rows: Ints) -> None:
        width, fields = len(self.names), self.header.fields
        counts, spans = tokens.counts[rows], tokens.spans[rows]
        even = (counts == fields) & (spans <= width)
        if even.all():
            return
        bad = ~(even | self._trailing_separators(counts, spans, even))
        if bad.any():
            row = rows[bad.argmax()]
            count = tokens.counts[row] - (fields - width) * (tokens.counts[row] > tokens.spans[row])
            raise InputError(
                "ragged_row",
                f"Line {tokens.lines[row]} has {count} fields, but the table has {width} columns "
                f"separated by {self.delimiter!r}. Put quotes round values that hold the "
                "separator, and remove lines that are not rows. If the separator or the header "
                "is wrong, set the option delimiter or header_line.",
            )

    def _trailing_separators(self, counts: Ints, spans: Ints, even: Bools) -> Bools:
        """Allow some rows a separator more or less at the end, where no cell can have shifted."""
        span = spans[even].max(initial=0)
        always_filled = bool((spans[even] == span).all())
        fits: Bools = (spans == span) & (counts >= len(self.names))
        if span < len(self.names):
            return fits & False
        return fits & ((counts < self.header.fields) | always_filled)

    def _check_joined_rows(self, tokens: Tokens, rows: Ints) -> None:
        """Two stray quotes make valid CSV in which several rows have become one."""
        if not len(rows) or tokens.next_line - tokens.lines[rows[0]] <= len(rows):
            return
        assert self.delimiter is not None
        heights = np.diff(tokens.lines, append=tokens.next_line)[rows]
        for row in rows[np.argsort(-heights, kind="stable")[:20]].tolist():
            lines = self.delimiter.join(tokens.row(row)).splitlines()
            widths = {line.count(self.delimiter) + 1 for line in lines}
            warned = any(notice.code == "joined_rows" for notice in self.warnings)
            if len(lines) > 1 and widths == {self.header.fields} and not warned:
                message = (
                    f"A quoted value on line {tokens.lines[row]} runs over {len(lines)} lines that "
                    "each look like a row. They were read as one row. If they are not, remove the "
                    "stray quotes."
                )
                self.warnings.append(Notice("joined_rows", message))

    def _find_totals(self, tokens: Tokens, rows: Ints, earlier_sums: Floats) -> Totals | None:
        if len(rows) < 3 or self.format in _OF_RECORDS:
            return None
        above = self._batch(tokens, tokens.first[rows[:-1]], tokens.lines[rows[:-1]])
        totals = find_totals(tokens, rows[-1], earlier_sums + above.sums, above.seen)
        return None if totals and totals.word in above.strings(totals.column).to_list() else totals

    def _warn_skipped(self, message: str) -> None:
        if Notice("lines_skipped", message) not in self.warnings:
            self.warnings.append(Notice("lines_skipped", message))


def place_of(kind: FileFormat, line: int, column: str) -> str:
    if kind in _OF_RECORDS:
        return f"Row {line - 1}, column {column!r}: "
    return f"{'Line' if kind == 'csv' else 'Row'} {line}, column {column!r}: "


def _large_blocks(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Join small blocks, so that the first holds enough rows and the last holds the last rows."""
    held = b""
    for block in blocks:
        if len(held) >= BLOCK // 2 and len(block) >= BLOCK // 16:
            yield held, False
            held = b""
        held += block
        if len(held) >= 2 * BLOCK:
            yield held, False
            held = b""
    yield held, True


def _skip_lines(text: bytes, line: int, until: int) -> tuple[bytes, int]:
    at = 0
    while line < until and (match := _LINE.match(text, at)) and match.end() < len(text):
        at, line = match.end(), line + 1
    return text[at:], line


def _quote_error(tokens: Tokens) -> InputError:
    return InputError(
        "unclosed_quote",
        f"The quote that opens a value on line {tokens.fault_line} is not closed at the end of "
        'that value. Close it, and write any quote inside a value twice ("").',
    )


def _no_rows() -> InputError:
    return InputError(
        "no_rows", "The file has no data rows. It needs a header line and at least one row below."
    )
