"""Telling formats apart by content. Each is written out as CSV, so one set of rules reads all."""

import re
import zipfile
from collections.abc import Sequence
from typing import BinaryIO

from rarecast_models.reading.arff_tables import arff_source
from rarecast_models.reading.json_tables import json_source
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.reading.parquet import parquet_source
from rarecast_models.reading.sheets import xls_sheets, xlsx_sheets
from rarecast_models.reading.sources import (
    Cursor,
    Source,
    check_size,
    damage_reported,
    text_source,
    unsupported,
)
from rarecast_models.reading.workbook_size import check_workbook_size
from rarecast_models.reading.workbooks import workbook_source

_JSON = re.compile(rb'\s*(?:\[\s*\{|\{\s*")')
_ARFF = re.compile(rb"(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)


def open_archive(file: BinaryIO, limits: Limits) -> zipfile.ZipFile | None:
    check_size(Cursor(file).size, limits)
    if Cursor(file).read(4) != b"PK\x03\x04":
        return None
    with damage_reported("xlsx or zip"):
        archive = zipfile.ZipFile(Cursor(file))
    check_size(sum(member.file_size for member in archive.infolist()), limits)
    return archive


def is_document(archive: zipfile.ZipFile) -> bool:
    return not {"xl/workbook.xml", "[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def open_source(
    file: BinaryIO, expected: Sequence[str], options: TableOptions, limits: Limits
) -> Source:
    """`expected` names columns that the table should hold, which helps to choose a sheet."""
    archive, start = open_archive(file, limits), Cursor(file).read(16)
    if start.startswith((b"PAR1\x15", b"PAR1\x19")):
        return parquet_source(file, limits)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        with damage_reported("xls"):
            return workbook_source("xls", xls_sheets(file), expected, options, limits)
    if archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise unsupported("a document other than xlsx, or an archive within archives")
        with damage_reported("xlsx"):
            check_workbook_size(archive, limits)
            return workbook_source("xlsx", xlsx_sheets(file), expected, options, limits)
    return _by_first_text(text_source(file, start, options, limits), limits)


def _by_first_text(text: Source, limits: Limits) -> Source:
    head = text.head
    if _JSON.match(head):
        return json_source(text, limits)
    return arff_source(text, limits) if _ARFF.match(head) else text
