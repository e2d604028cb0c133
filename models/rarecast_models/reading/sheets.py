"""The sheets of xlsx and xls workbooks, behind one interface."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from datetime import time
from functools import cache, partial
from typing import Any, BinaryIO, NamedTuple

from python_calamine import CalamineWorkbook, SheetVisibleEnum
lazy import xlrd
lazy from openpyxl.reader.excel import ExcelReader
lazy from openpyxl.styles.numbers import BUILTIN_FORMATS
lazy from openpyxl.xml.functions import fromstring

from rarecast_models.interruption import checkpoint
from rarecast_models.reading.cell_formats import Shown, shown_by
from rarecast_models.reading.sources import Cursor, unsupported

# What xlrd takes in memory for each byte of a file.
_XLS_GROWTH = 25


class Merge(NamedTuple):
    """Cells merged down a column, counted from 0. `last` is among them."""

    column: int
    first: int
    last: int


class Cells(NamedTuple):
    """Rows and columns start at A1. `formats` has, for each row, how to show its cells."""

    height: int
    width: int
    rows: Callable[[], Iterator[list[Any]]]
    merges: list[Merge]
    formats: Callable[[], Iterable[Iterable[Shown | None]]]


class Sheet(NamedTuple):
    name: str
    is_visible: bool
    load: Callable[[], Cells]


def xlsx_sheets(file: BinaryIO) -> list[Sheet]:
    book = CalamineWorkbook.from_filelike(Cursor(file))

    def load(name: str) -> Cells:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        left = (sheet.start or (0, 0))[1]
        merges = [Merge(a[1], a[0], b[0]) for a, b in sheet.merged_cell_ranges if b[0] > a[0]]

        def rows() -> Iterator[list[Any]]:
            found = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
            return ([""] * left + row for row in found)

        formats = cache(partial(_xlsx_formats, file, name, left + sheet.width, sheet.end))
        return Cells(sheet.height, sheet.width, rows, merges, formats)

    return [
        Sheet(sheet.name, sheet.visible == SheetVisibleEnum.Visible, partial(load, sheet.name))
        for sheet in book.sheets_metadata
    ]


def _xlsx_formats(
    file: BinaryIO, name: str, width: int, end: tuple[int, int] | None
) -> list[tuple[Shown | None, ...]]:
    """calamine is many times quicker than openpyxl, but does not give number formats."""

    reader = ExcelReader(Cursor(file), read_only=True, keep_links=False)
    if end is None or "xl/styles.xml" not in reader.valid_files:
        return []
    # Only the number formats are parsed here, as some programs write fills that openpyxl refuses.
    styles = fromstring(reader.archive.read("xl/styles.xml"))
    own = {int(f.get("numFmtId")): f.get("formatCode") for f in styles.iterfind("{*}numFmts/*")}
    used = {int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/*")}
    if not any(shown_by((BUILTIN_FORMATS | own).get(number, "")) for number in used):
        return []
    with warnings.catch_warnings(action="ignore"):
        reader.read()
        found, distinct = [], dict[Any, Any]()
        for row in reader.wb[name].iter_rows(1, end[0] + 1, 1, width):
            checkpoint()
            shown = tuple(shown_by(cell.number_format or "") for cell in row)
            found.append(distinct.setdefault(shown, shown))
    return found


def xls_sheets(file: BinaryIO) -> list[Sheet]:
    """calamine reads xls too, but without formats, and with no way to learn its size first."""

    checkpoint(_XLS_GROWTH * Cursor(file).size)
    try:
        book = xlrd.open_workbook(
            file_contents=Cursor(file).read(),
            logfile=io.StringIO(),
            formatting_info=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError:
        raise unsupported("password-protected, or an Office file that is no workbook") from None
    shown = [shown_by(book.format_map[style.format_key].format_str or "") for style in book.xf_list]

    def value(kind: int, stored: Any) -> Any:
        if kind == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(stored, book.datemode)
            return (
                moment.time()
                if stored < 1
                else moment.date()
                if moment.time() == time()
                else moment
            )
        if kind == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[stored]
        return bool(stored) if kind == xlrd.XL_CELL_BOOLEAN else stored

    def load(sheet: Any) -> Cells:
        numbers, width = range(sheet.nrows), sheet.ncols

        def rows() -> Iterator[list[Any]]:
            found = (
                list(map(value, sheet.row_types(n), sheet.row_values(n), strict=True))
                for n in numbers
            )
            return (row + [""] * (width - len(row)) for row in found)

        def formats() -> Iterator[list[Shown | None]]:
            return ([shown[cell.xf_index] for cell in sheet.row(n)] for n in numbers)

        merges = [Merge(left, top, stop - 1) for top, stop, left, _ in sheet.merged_cells]
        return Cells(sheet.nrows, width, rows, merges, formats)

    return [
        Sheet(sheet.name, not sheet.visibility, partial(load, sheet)) for sheet in book.sheets()
    ]
