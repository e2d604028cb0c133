"""A workbook as a source: which sheet is the table, and its cells as their owner sees them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from rarecast_models.cells.text import fold, listed, match_names, shown, suggestion
from rarecast_models.errors import InputError, Notice
from rarecast_models.reading.header import HEAD_ROWS, holds_all
from rarecast_models.reading.options import FileFormat, Limits, TableOptions
from rarecast_models.reading.sheets import Cells, Merge, Sheet
from rarecast_models.reading.sources import Source
from rarecast_models.reading.typed_text import cell_text, csv_blocks

# A sheet with this many times fewer rows than another is taken for a summary of it.
_SUMMARY = 10
# A header with a row or two below it says what the columns mean.
_LEGEND = 3
_LONGEST_NAME = 1000


def workbook_source(
    kind: FileFormat,
    sheets: list[Sheet],
    expected: Sequence[str],
    options: TableOptions,
    limits: Limits,
) -> Source:
    offered = (
        [_named(sheets, options.sheet)] if options.sheet else [s for s in sheets if s.is_visible]
    )
    if not offered:
        return Source(kind, lambda: iter(()))
    sheet = _choose([_glance(s, expected) for s in offered]) if offered[1:] else offered[0]
    cells = sheet.load()
    source = Source(kind, lambda: csv_blocks(kind, _as_seen(cells), limits), sheet=sheet.name)
    if others := [other.name for other in offered if other is not sheet]:
        message = f"Read sheet {shown(sheet.name)}. Set the option sheet to read {listed(others)}."
        source.warnings.append(Notice("other_sheets", message))
    return source


def _named(sheets: list[Sheet], wanted: str) -> Sheet:
    names = [sheet.name for sheet in sheets]
    if found := match_names([wanted], names):
        return sheets[found[wanted]]
    message = f"The workbook has no sheet {shown(wanted)}. {suggestion(wanted, names)}"
    raise InputError("sheet_not_found", message)


def _as_seen(cells: Cells) -> Iterator[list[Any]]:
    """A cell that is merged down a column holds for each of its rows."""
    starting, running = defaultdict[int, list[Merge]](list), list[tuple[Merge, Any]]()
    for merge in cells.merges:
        starting[merge.first].append(merge)
    formats = chain(cells.formats(), repeat(()))
    for number, (row, shows) in enumerate(zip(cells.rows(), formats, strict=False)):
        for column, show in enumerate(shows):
            if show and type(row[column]) in (float, int):
                row[column] = show(row[column])
        running = [(merge, value) for merge, value in running if merge.last >= number]
        running += [(m, row[m.column]) for m in starting.get(number, ()) if m.column < len(row)]
        for merge, value in running:
            row[merge.column] = value
        yield row


class _Glance(NamedTuple):
    """`names` are those in the likeliest header, and `lists` the words in each column."""

    sheet: Sheet
    height: int
    width: int
    has_expected: bool
    names: set[str]
    lists: list[set[str]]


def _glance(sheet: Sheet, expected: Sequence[str]) -> _Glance:
    cells = sheet.load()
    head = [
        [cell_text(cell)[:_LONGEST_NAME] for cell in row] for row in islice(cells.rows(), HEAD_ROWS)
    ]
    wide = [row for row in head if sum(map(bool, row)) > 1]
    headers = [row for row in wide if expected and holds_all(row, expected)]
    header = max(headers[:1] or wide, key=lambda row: sum(map(bool, row)), default=[])
    lists = [set(map(fold, column)) for column in zip(*head, strict=False)]
    names = {name for name in map(fold, header) if any(map(str.isalpha, name))}
    return _Glance(
        sheet, cells.height, cells.width, bool(headers) and cells.height > 1, names, lists
    )


def _choose(glances: list[_Glance]) -> Sheet:
    """Take the first table that has the expected columns, or else the largest."""
    tables = [g for g in glances if not any(_is_about(g, other) for other in glances)] or glances
    largest = max(tables, key=lambda glance: glance.height * glance.width)
    return next((glance for glance in tables if glance.has_expected), largest).sheet


def _is_about(one: _Glance, other: _Glance) -> bool:
    """Whether a sheet lists another's columns, as a data dictionary does, or sums up its rows."""
    if one is other or (one.has_expected and not other.has_expected):
        return False
    if one.names <= other.names:
        return one.height <= _LEGEND and other.height > _SUMMARY * one.height
    most_listed = max((len(other.names & words) for words in one.lists), default=0)
    describes = most_listed >= max(2, min(len(other.names), HEAD_ROWS) / 2)
    sums_up = other.height > _SUMMARY * one.height and other.width > one.width
    return describes or (sums_up and other.has_expected and len(one.names & other.names) == 1)
