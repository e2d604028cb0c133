"""Finding the delimiter and the header from the first rows of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rarecast_models.arrays import Ints
from rarecast_models.cells.dates import shape_of
from rarecast_models.cells.numbers import read_numeral
from rarecast_models.cells.plain_numbers import TEXT
from rarecast_models.cells.text import NO_NUMBER, fold, keys_of, listed, match_names, shown
from rarecast_models.errors import InputError
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.reading.sources import check_width, unsupported
from rarecast_models.reading.tokens import Tokens, split

HEAD_ROWS = 100
# On a tie the earlier one wins, since commas also turn up inside numbers and names.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(rb'"?sep=([\t ,;|:^~])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_NOT_A_TABLE = re.compile(rb"\s*(?:<\?xml|<!doctype|<html|<table)", re.IGNORECASE)
_PADDED_MARK = re.compile(rb"[ \t]{0,9}[,;|][ \t]*")
_ONE_COLUMN = "\x1f"


@dataclass(frozen=True)
class Header:
    """`fields` is how many cells a data row has, which a trailing separator puts above `names`."""

    delimiter: str
    names: tuple[str, ...]
    unnamed: frozenset[int]
    fields: int
    header_line: int | None
    skipped_lines: tuple[int, ...]


def declared_delimiter(head: bytes) -> tuple[str | None, int]:
    """Return the delimiter that a first line such as sep=; names, and that line's length."""
    match = _SEP_LINE.match(head)
    return (match[1].decode(), match.end()) if match else (None, 0)


def check_is_table(head: bytes) -> None:
    if _NOT_A_TABLE.match(head):
        raise unsupported("HTML or XML")
    start = head[:64]
    if len(start) >= 4 and any(
        half.count(0) > 0.8 * len(half) for half in (start[::2], start[1::2])
    ):
        raise InputError(
            "wrong_encoding",
            "Line 1 is full of zero bytes. If the file is UTF-16 without a byte order mark, set "
            "the option encoding to utf-16-le or utf-16-be.",
        )


def guess_delimiter(head: bytes, expected: Sequence[str]) -> str:
    """Choose the delimiter that cuts the most rows into the same number of cells."""
    present = [mark for mark in _DELIMITERS if mark.encode() in head]
    if "\t" in present[:-1] and b"\t" not in _PADDED_MARK.sub(b"", head[:4096].rstrip()):
        present.remove("\t")
    if len(expected) == 1 or not present:
        lines = split(head, _ONE_COLUMN, most_rows=1)
        if len(lines.first) and match_names(expected, lines.row(0)):
            return _ONE_COLUMN
    if len(present) == 1 and present[0].encode() in head[: head.find(b"\n")] and expected:
        return present[0]
    scores = {mark: _evenness(head, mark, expected) for mark in present}
    best = max(scores, key=scores.__getitem__, default=",")
    spaced = _evenness(head, " ", expected)
    if spaced[1] > 0.9 and (spaced[0], spaced[1] / 2) > scores.get(best, (False, 0.0)):
        return " "
    return best


def _evenness(head: bytes, delimiter: str, expected: Sequence[str]) -> tuple[bool, float]:
    """Say whether the first row holds the expected names, and what share of rows are as wide."""
    tokens = split(head, delimiter, most_rows=HEAD_ROWS)
    counts = Counter(count for count in tokens.counts.tolist() if count > 1)
    if not counts:
        return False, 0.0
    named = bool(expected) and tokens.counts[0] <= 10**4 and holds_all(tokens.row(0), expected)
    rows = len(tokens.counts) + (HEAD_ROWS if tokens.fault and len(tokens.counts) < 2 else 0)
    return named and bool(tokens.counts[0] > 1), max(counts.values()) / rows


def holds_all(row: Sequence[str], expected: Sequence[str]) -> bool:
    return len(match_names(expected, _named(_trimmed(row)))) == len(expected)


def find_header(
    tokens: Tokens, delimiter: str, expected: Sequence[str], options: TableOptions, limits: Limits
) -> Header:
    """Find the header among the first rows. `expected` names columns that it should hold."""
    head = _Head(tokens, options, limits)
    if options.header is False:
        width = max(head.spans[row] for row in head.body)
        return Header(delimiter, _named([""] * width), frozenset(), head.fields, None, ())
    given = options.header or options.header_line is not None
    row = head.rows[0] if given else head.header_row(expected)
    names = _trimmed(tokens.row(row))
    line = head.lines[row]
    below = Counter(head.counts[later] for later in head.rows if later > row)
    fields = max(below, key=lambda count: (below[count], count == len(names)), default=len(names))
    # Header and rows may differ by a trailing separator, and by nothing else.
    if head.spans[row] <= fields < len(names):
        del names[fields:]
    if fields < len(names) or all(head.spans[r] > len(names) for r in head.body if r > row):
        fields = len(names)
    check_width(head.spans[row], limits)
    if not options.header:
        head.check_single_header(row)
    unnamed = frozenset(position for position, name in enumerate(names) if not name)
    skipped = tuple(head.lines[above] for above in head.rows if above < row)
    return Header(delimiter, _distinct(_named(names), line), unnamed, fields, line, skipped)


def _trimmed(names: Sequence[str]) -> list[str]:
    return [name.strip("\ufeff").strip() for name in names]


def _named(names: list[str]) -> tuple[str, ...]:
    return tuple(name or f"column_{position}" for position, name in enumerate(names, 1))


def _distinct(names: tuple[str, ...], line: int) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(
            "duplicate_columns",
            f"The header on line {line} repeats {listed(repeated)}. Give each column its own "
            "name. If this line is not the header, set the option header_line, or header to false.",
        )
    return names


class _Head:
    """The first rows that hold anything. `body` is those of the usual width."""

    def __init__(self, tokens: Tokens, options: TableOptions, limits: Limits) -> None:
        self._tokens = tokens
        self._missing = NO_NUMBER | keys_of(options.missing)
        self._cells: dict[int, list[str]] = {}
        self.rows: list[int] = tokens.spans.nonzero()[0][:HEAD_ROWS].tolist()
        self.counts, self.spans, self.lines = map(
            self._by_row, (tokens.counts, tokens.spans, tokens.lines)
        )
        widths = Counter(self.counts.values())
        self.fields = max(widths, key=lambda width: (width > 1, widths[width], width))
        self.body = [row for row in self.rows if self.counts[row] == self.fields]
        check_width(max(self.spans.values()), limits)
        check_width(max(widths) // 10, limits)

    def _by_row(self, part: Ints) -> dict[int, int]:
        return dict(zip(self.rows, part[self.rows].tolist(), strict=True))

    def cells(self, row: int) -> list[str]:
        if row not in self._cells:
            self._cells[row] = self._tokens.row(row)
        return self._cells[row]

    def header_row(self, expected: Sequence[str]) -> int:
        wide = [row for row in self.rows if 2 * self.spans[row] > self._usual_span]
        for row in wide if expected else ():
            filled = sum(map(bool, self.cells(row)))
            named = 2 * filled > self._usual_span and holds_all(self.cells(row), expected)
            if named and (self._fits(row) or not any(map(self._fits, self._above_data(wide, row)))):
                return row
        above = self._above_data(wide, -1)
        if not above:
            raise self._no_header()
        # Of equally full rows, a blank line parts the export details from the header below them.
        return max(above, key=lambda row: (self._fits(row), self._words(row), self._block(row)))

    def check_single_header(self, header: int) -> None:
        below = [row for row in self.body if row > header]
        if (
            len(below) < 3
            or self._tokens.kinds[self._tokens.first[below[0]] :][: self.fields].max() > TEXT
        ):
            return
        cells = self.cells(below[0])
        words = [c for c in self._number_columns if self._kind(cells[c]) == "word"]
        if len(words) >= 2 and not any(self._recurs(below[0], column) for column in words):
            raise InputError(
                "second_header",
                f"Line {self.lines[below[0]]} has words such as {shown(cells[words[0]])} above "
                "columns of numbers, like a row of units or a second header. Remove that line, or "
                "set the option header_line if it is the real header.",
            )

    @cached_property
    def _usual_span(self) -> int:
        return max(self.spans[row] for row in self.body)

    @cached_property
    def _number_columns(self) -> list[int]:
        rows = [self.cells(row) for row in self.body[len(self.body) // 2 :][-9:]]
        tallies = [Counter(map(self._kind, column)) for column in zip(*rows, strict=True)]
        return [column for column, tally in enumerate(tallies) if tally["number"] > tally["word"]]

    def _kind(self, cell: str) -> str:
        if fold(cell) in self._missing:
            return "missing"
        return "number" if read_numeral(cell) or shape_of(cell) else "word"

    def _fits(self, row: int) -> bool:
        return self.counts[row] >= self._usual_span and self.spans[row] <= self.fields

    def _above_data(self, rows: list[int], after: int) -> list[int]:
        found = []
        for row in (row for row in rows if row > after):
            if self._is_data(row):
                break
            found.append(row)
        return found

    def _is_data(self, row: int) -> bool:
        if self.counts[row] != self.fields:
            return False
        cells = self.cells(row)
        if 2 * sum(map(bool, cells)) <= self._usual_span:
            return False
        if self._number_columns:
            return all(self._kind(cells[column]) != "word" for column in self._number_columns)
        return 2 * sum(self._recurs(row, column) for column in range(self.fields)) >= self.fields

    def _recurs(self, row: int, column: int) -> bool:
        cell = self.cells(row)[column]
        later = (self.cells(other) for other in self.body if other > row)
        return bool(cell) and any(c[column] == cell and c != self.cells(row) for c in later)

    def _words(self, row: int) -> int:
        """Count distinct names. An index column is often left unnamed, so that counts as one."""
        first, *rest = self.cells(row)[: self.spans[row]]
        words = {cell for cell in (first, *rest) if self._kind(cell) == "word"}
        return len(words) + (not first and all(rest))

    def _block(self, row: int) -> int:
        """Count the blank lines above a row, where numbers show that the data is further down."""
        return self.lines[row] - self.rows.index(row) if self._number_columns else 0

    def _no_header(self) -> InputError:
        row = self.body[0]
        return InputError(
            "no_header",
            f"Line {self.lines[row]} looks like data ({listed(self.cells(row), 4)}), not column "
            "names. Add a header line, or set the option header to false to name the columns "
            f"column_1 to column_{self._usual_span}. If it is the header, set header to true.",
        )
