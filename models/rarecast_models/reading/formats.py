"""Telling formats apart. Parquet and xlsx are written out as CSV, so one set of rules reads all."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice, pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from rarecast_models.cells.text import listed, match_names, shown, spell, suggestion
from rarecast_models.errors import InputError, Notice
from rarecast_models.reading.header import HEAD_ROWS, holds_all
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.reading.sources import (
    BLOCK,
    Cursor,
    Source,
    check_size,
    check_width,
    damage_reported,
    text_source,
    zipped_source,
)
from rarecast_models.reading.workbook_size import check_workbook_size

_CELLS_A_BLOCK = 100_000
_FLOAT_BYTES = 8


def open_source(
    file: BinaryIO, expected: Sequence[str], options: TableOptions, limits: Limits
) -> Source:
    """`expected` names columns that the table should hold, which helps to choose a sheet."""
    cursor = Cursor(file)
    check_size(cursor.size, limits)
    start = cursor.read(16)
    if start.startswith((b"PAR1\x15", b"PAR1\x19")):
        return Source("parquet", lambda: _parquet_blocks(file, limits))
    if not start.startswith(b"PK\x03\x04"):
        return text_source(file, start, options, limits)
    with damage_reported("xlsx or zip"):
        archive = zipfile.ZipFile(cursor)
        check_size(sum(member.file_size for member in archive.infolist()), limits)
        if "xl/workbook.xml" not in archive.namelist():
            return zipped_source(archive, options)
        check_workbook_size(archive, limits)
        return _workbook_source(file, expected, options)


def _parquet_blocks(file: BinaryIO, limits: Limits) -> Iterator[bytes]:
    with damage_reported("Parquet"):
        parquet = pyarrow.parquet.ParquetFile(Cursor(file), pre_buffer=False)
        facts, names = parquet.metadata, parquet.schema_arrow.names
        check_width(len(names), limits)
        check_size(facts.num_rows * len(names) * _FLOAT_BYTES, limits)
        sizes = [facts.row_group(n).total_byte_size for n in range(facts.num_row_groups)]
        check_size(sum(sizes), limits)
        # A repeated text stays in its dictionary until its size is known.
        parquet = pyarrow.parquet.ParquetFile(
            Cursor(file), pre_buffer=False, metadata=facts, read_dictionary=_text_columns(parquet)
        )
        yield _as_csv([names])
        total, rows = 0, _CELLS_A_BLOCK // max(1, len(names))
        batches = parquet.iter_batches(min(rows + 1, 4096), use_threads=False)
        for batch in _small_batches(batches, limits):
            columns = [_writable(*pair) for pair in zip(names, batch.columns, strict=True)]
            sink = pa.BufferOutputStream()
            plain = pyarrow.csv.WriteOptions(include_header=False)
            pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, names), sink, plain)
            total += sink.tell()
            check_size(total, limits)
            text = sink.getvalue().to_pybytes()
            # With one column, a null would make a blank line, and blank lines are no rows.
            yield text.replace(b"\n", b",\n") if len(names) == 1 else text


def _text_columns(parquet: Any) -> list[str]:
    kinds = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return [field.name for field in parquet.schema_arrow if field.type in kinds]


def _small_batches(batches: Iterable[Any], limits: Limits) -> Iterator[Any]:
    """Slice batches whose dictionaries of text would expand to more than a few blocks."""
    total = 0
    for batch in batches:
        sizes = np.zeros(len(batch), np.int64)
        for column in batch.columns:
            if pa.types.is_dictionary(column.type):
                lengths = pc.binary_length(column.dictionary).take(column.indices)
                sizes += lengths.fill_null(0).to_numpy()
        check_size(total := total + sizes.sum(), limits)
        starts = np.unique(np.cumsum(sizes) // (4 * BLOCK), return_index=True)[1].tolist()
        yield from (batch[start:stop] for start, stop in pairwise([*starts, len(batch)]))


def _writable(name: str, column: Any) -> Any:
    """Return the column as text that takes one line a row."""
    if pa.types.is_nested(column.type):
        raise InputError(
            "nested_value",
            f"Column {shown(name)} holds lists or structures. Flatten it or remove it.",
        )
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    if any(is_kind(column.type) for is_kind in numeric):
        return column
    if isinstance(column.type, pa.UuidType):
        return pa.array(map(spell, column.to_pylist()), pa.string())
    return pc.replace_substring_regex(column.cast(pa.string()), "[\r\n]+", " ")


def _workbook_source(file: BinaryIO, expected: Sequence[str], options: TableOptions) -> Source:
    book = CalamineWorkbook.from_filelike(Cursor(file))
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        found = match_names([options.sheet], book.sheet_names)
        if not found:
            raise InputError(
                "sheet_not_found",
                f"The workbook has no sheet {shown(options.sheet)}. "
                + suggestion(options.sheet, book.sheet_names),
            )
        names = [book.sheet_names[found[options.sheet]]]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sheet = _choose_sheet(sheets, expected)
    if sheet is None:
        return Source("xlsx", lambda: iter(()))

    def blocks() -> Iterator[bytes]:
        with damage_reported("xlsx"):
            rows = sheet.iter_rows(preserve_errors=True)
            while some := list(islice(rows, min(_CELLS_A_BLOCK // sheet.width + 1, 500))):
                yield _as_csv(some)

    source = Source("xlsx", blocks, sheet=sheet.name)
    if others := [name for name in names if name != sheet.name]:
        message = f"Read sheet {shown(sheet.name)}. Set the option sheet to read {listed(others)}."
        source.warnings.append(Notice("other_sheets", message))
    return source


def _choose_sheet(sheets: Iterable[Any], expected: Sequence[str]) -> Any:
    """Take the first sheet that has the expected columns, or else the largest."""
    largest, most = None, 0
    for sheet in sheets:
        if expected and sheet.height > 1:
            rows = ([_cell_text(cell) for cell in row] for row in sheet.to_python(nrows=HEAD_ROWS))
            if any(sum(map(bool, row)) > 1 and holds_all(row, expected) for row in rows):
                return sheet
        if sheet.height * sheet.width > most:
            largest, most = sheet, sheet.height * sheet.width
    return largest


def _as_csv(rows: list[Any]) -> bytes:
    """Quote all but the stored numbers, as pyarrow does, so that 1.234 is never in doubt."""

    def field(value: Any) -> str:
        text = _cell_text(value)
        return text if isinstance(value, float | int) else '"' + text.replace('"', '""') + '"'

    return "".join(",".join(map(field, row)) + "\n" for row in rows).encode()


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        # One line a row keeps line numbers equal to the sheet's row numbers.
        return value.replace("\r\n", " ").replace("\n", " ").replace("\r", " ")
    if isinstance(value, float | int):
        return spell(value)
    if isinstance(value, datetime | date | time):
        return value.isoformat()
    return spell(value.total_seconds()) if isinstance(value, timedelta) else str(value.value)
