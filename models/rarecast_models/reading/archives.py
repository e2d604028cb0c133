"""Several files with the same columns as one table. They travel and are stored as a zip archive."""

import shutil
import tempfile
import weakref
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import PurePosixPath
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.cells.text import listed, match_names, shown
from rarecast_models.errors import InputError, Notice
from rarecast_models.reading.formats import is_document, open_archive
from rarecast_models.reading.options import FileFormat, Limits, TableOptions
from rarecast_models.reading.reader import Batch, Reader, place_of
from rarecast_models.reading.sources import BLOCK, Cursor, check_size, damage_reported, unsupported
from rarecast_models.reading.totals import Totals

MOST_FILES = 1000
# Uploads are packed in an archive, and each may be one itself.
_DEEPEST = 2


def open_reader(
    file: BinaryIO, expected: Sequence[str], options: TableOptions, limits: Limits
) -> Reader:
    archive = open_archive(file, limits)
    if archive is None or is_document(archive):
        return Reader(file, expected, options, limits)
    return JoinedReader(archive, expected, options, limits)


def pack(files: Sequence[tuple[str, BinaryIO]]) -> BinaryIO:
    """The same files always give the same bytes, so that a retry is known for one."""
    packed = _scratch_file()
    with zipfile.ZipFile(packed, "w") as archive:
        for number, (name, file) in enumerate(files, 1):
            own = PurePosixPath(name).name.lstrip(".")[:200] or f"file {number}"
            with archive.open(zipfile.ZipInfo(f"{number}/{own}"), "w", force_zip64=True) as member:
                shutil.copyfileobj(Cursor(file), member, BLOCK)
    return packed


def _scratch_file() -> BinaryIO:
    """It has no name, so a crash leaves no rows behind."""
    return cast(BinaryIO, tempfile.TemporaryFile())


class _Member(NamedTuple):
    name: str
    file: BinaryIO


def _unpack(
    archive: zipfile.ZipFile, room: BinaryIO, limits: Limits, depth: int = 1
) -> Iterator[_Member]:
    """Copy the files one after another into `room`, as workbooks and Parquet need to seek."""
    for entry in archive.infolist():
        name = PurePosixPath(entry.filename).name
        if entry.is_dir() or name.startswith(".") or entry.filename.startswith("__MACOSX/"):
            continue
        start = room.seek(0, 2)
        check_size(start + entry.file_size, limits)
        with damage_reported("zip"), archive.open(entry) as member:
            while block := member.read(BLOCK):
                room.seek(0, 2)
                room.write(block)
        file = cast(BinaryIO, Cursor(room, start, room.seek(0, 2) - start))
        inner = open_archive(file, limits) if depth < _DEEPEST else None
        if inner and not is_document(inner):
            yield from _unpack(inner, room, limits, depth + 1)
        else:
            yield _Member(name, file)


class JoinedReader(Reader):
    """The first file gives the names and their order. Lines are counted on from file to file."""

    def __init__(
        self,
        archive: zipfile.ZipFile,
        expected: Sequence[str],
        options: TableOptions,
        limits: Limits,
    ) -> None:
        weakref.finalize(self, (room := _scratch_file()).close)
        self._members = list(islice(_unpack(archive, room, limits), MOST_FILES + 1))
        if not 0 < len(self._members) <= MOST_FILES:
            raise unsupported(f"a zip archive with no table, or with over {MOST_FILES:,}")
        self._options, self._has_semicolons = options, False
        self._starts: list[tuple[int, FileFormat]] = []
        with self._blamed(self._members[0]):
            super().__init__(self._members[0].file, expected, options, limits)
        self._source.compression, self.warnings = "zip", []
        if self._members[1:]:
            names = listed([member.name for member in self._members])
            self.warnings.append(Notice("files_joined", f"Read as one table: {names}."))

    @property
    def text_delimiter(self) -> str | None:
        """One file with semicolons is enough to put 1.234 in doubt."""
        return ";" if self._has_semicolons else super().text_delimiter

    def where(self, line: int, column: str) -> str:
        number = max(0, bisect_left(self._starts, line, key=lambda start: start[0]) - 1)
        before, kind = self._starts[number]
        return self._label(self._members[number]) + place_of(kind, line - before, column)

    def expected_rows(self, batch: Batch) -> int:
        return 0

    def _data(self, keep_empty_rows: bool, is_totals: Callable[[Totals], bool]) -> Iterator[Batch]:
        before, size = 0, 0
        for number, member in enumerate(self._members):
            with self._blamed(member):
                reader = Reader(member.file, self._expected, self._options, self._limits)
                order, last = self._order(reader), 0
                self._starts[number : number + 1] = [(before, reader.format)]
                for batch in reader._data(keep_empty_rows, _in_order(is_totals, order)):
                    check_size(size := size + batch.tokens.used, self._limits)
                    last = int(batch.lines[-1])
                    yield batch.rearranged(order, before)
            before += last
            self._learn_from(member, reader)

    def _learn_from(self, member: _Member, reader: Reader) -> None:
        self._has_semicolons |= reader.text_delimiter == ";"
        own = match_names(reader.names, self.names)
        self.unreadable |= {self.names[own[n]]: why for n, why in reader.unreadable.items()}
        notices = (Notice(n.code, self._label(member) + n.message) for n in reader.warnings)
        self.warnings += [notice for notice in notices if notice not in self.warnings]

    def _order(self, reader: Reader) -> Ints:
        found = match_names(self.names, reader.names)
        known = {*found.values(), *reader.header.unnamed}
        lacking = [name for name in self.names if name not in found]
        extra = [name for at, name in enumerate(reader.names) if at not in known]
        if lacking or extra:
            faults = [f"{how} {listed(n)}" for how, n in (("lacks", lacking), ("adds", extra)) if n]
            raise InputError(
                "columns_differ",
                f"It {' and '.join(faults)}, unlike {shown(self._members[0].name)}. Files that "
                "make one table must have the same columns, in any order.",
            )
        return np.array([found[name] for name in self.names])

    def _label(self, member: _Member) -> str:
        return f"File {shown(member.name)}: " if self._members[1:] else ""

    @contextmanager
    def _blamed(self, member: _Member) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise error.after(self._label(member)) from None


def _in_order(is_totals: Callable[[Totals], bool], order: Ints) -> Callable[[Totals], bool]:
    places = {own: place for place, own in enumerate(order.tolist())}
    return lambda row: is_totals(row._replace(column=places.get(row.column, -1)))
