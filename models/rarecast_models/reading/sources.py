"""Turning an uploaded file, in any format, into blocks of UTF-8 with separated values."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any, BinaryIO

import pyarrow as pa

from rarecast_models.errors import InputError, LimitError, Notice
from rarecast_models.reading.options import FileFormat, Limits, TableOptions

BLOCK = 2**20
LONGEST_ROW = 8 * BLOCK

# Enough to pass the comments that an ARFF file starts with.
_HEAD = 2**16
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"} | {
    b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)
}
# UTF-32 comes first, as its mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "a workbook that was compressed again",
    b"%PDF": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xfd7zXZ": "an xz archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "an SQLite database",
    b"PK\x03\x04": "a workbook or an archive that was compressed again",
    b"PAR1\x15": "a Parquet file that was compressed again",
}


@dataclass(eq=False)
class Source:
    """`blocks` can be called again to read from the start. `size` is 0 where it is unknown.

    `unreadable` says why some columns come out empty. `categories` are declared as such.
    `head` is how a text starts.
    """

    format: FileFormat
    blocks: Callable[[], Iterator[bytes]]
    compression: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    size: int = 0
    warnings: list[Notice] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    categories: frozenset[str] = frozenset()
    head: bytes = b""


class Cursor(io.RawIOBase):
    """A position of its own in a shared file, or in a part of one. Closing leaves the file open."""

    def __init__(self, file: BinaryIO, start: int = 0, size: int | None = None) -> None:
        self._file, self._start, self._position = file, start, 0
        self.size = file.seek(0, io.SEEK_END) if size is None else size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self.size)[whence] + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(0, self.size - self._position)
        self._file.seek(self._start + min(self._position, self.size))
        data = self._file.read(left if size < 0 else min(size, left))
        self._position += len(data)
        return data


def check_size(size: float, limits: Limits) -> None:
    if size > limits.max_bytes:
        raise LimitError(
            "file_too_large",
            f"The table is over the limit of {limits.max_bytes:,} bytes, counted after "
            "decompression. Send fewer rows or columns, or raise the limit.",
        )


def check_width(columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        raise LimitError(
            "too_many_columns",
            f"The table has {columns:,} columns or more, over the limit of "
            f"{limits.max_columns:,}. Remove some columns, or raise the limit.",
        )


def unsupported(what: str) -> InputError:
    return InputError(
        "unsupported_format", f"The file is {what}. Save the table as CSV, xlsx or Parquet."
    )


@contextmanager
def damage_reported(kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file, a panic in Rust code included."""
    try:
        yield
    except InputError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:
        raise InputError(
            "damaged_file",
            f"The {kind} file is damaged or cut short ({str(error)[:200]!r}). Save it again.",
        ) from error


def text_source(file: BinaryIO, start: bytes, options: TableOptions, limits: Limits) -> Source:
    compression = next((n for magic, n in _COMPRESSIONS.items() if start.startswith(magic)), None)
    if compression is None:
        start = Cursor(file).read(_HEAD)
        source = _decoded(lambda: _read_blocks(Cursor(file)), start, None, options)
        return replace(source, size=Cursor(file).size)
    with damage_reported(compression):
        start = _decompressing(Cursor(file), compression).read(_HEAD)
    return _decoded(lambda: _expand(file, compression, limits), start, compression, options)


def _read_blocks(stream: IO[bytes] | Cursor) -> Iterator[bytes]:
    while block := stream.read(BLOCK):
        yield block


def _decompressing(cursor: Cursor, compression: str) -> Any:
    return pa.CompressedInputStream(cursor, compression)


def _expand(file: BinaryIO, compression: str, limits: Limits) -> Iterator[bytes]:
    """Decompress. Once the file looks set to pass the limit, measure it before going on."""
    with damage_reported(compression):
        cursor = Cursor(file)
        total, before, measured = 0, 0, False
        for block in _read_blocks(_decompressing(cursor, compression)):
            total += len(block)
            # The decompressor reads ahead, so a block that needed no input is highly compressed.
            taken, before = cursor.tell() - before, cursor.tell()
            ahead = (cursor.size - before) * BLOCK / taken if taken else limits.max_bytes
            if not measured and len(block) == BLOCK and total + ahead > limits.max_bytes:
                _measure(file, compression, limits)
                measured = True
            check_size(total, limits)
            yield block


def _measure(file: BinaryIO, compression: str, limits: Limits) -> None:
    stream, room, total = _decompressing(Cursor(file), compression), bytearray(BLOCK), 0
    while size := stream.readinto(room):
        total += size
        check_size(total, limits)


def _decoded(
    blocks: Callable[[], Iterator[bytes]],
    start: bytes,
    compression: str | None,
    options: TableOptions,
) -> Source:
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise unsupported(what)
    encoding = next((n for mark, n in _MARKS.items() if start.startswith(mark)), options.encoding)
    # Undecodable bytes are reported when the text is read, with their line.
    head = start.decode(encoding, errors="ignore").encode(errors="ignore")
    return Source("csv", lambda: _decode(blocks, encoding), compression, encoding, head=head)


def _decode(blocks: Callable[[], Iterator[bytes]], encoding: str) -> Iterator[bytes]:
    decoder, done = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for block in blocks():
            done += len(block)
            yield decoder.decode(block).encode()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        undecoded = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else 0
        line = _line_at(blocks(), done - undecoded, encoding) if undecoded else 1
        raise InputError(
            "wrong_encoding",
            f"Line {line} is not {encoding.removesuffix('-sig')} text. Save the file as UTF-8, or "
            "set the option encoding, for example to cp1252 (Western Windows), gb18030 (Chinese) "
            "or shift_jis (Japanese).",
        ) from None


def _line_at(blocks: Iterator[bytes], position: int, encoding: str) -> int:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    try:
        while position > 0:
            block = next(blocks)[:position]
            position -= len(block)
            line += decoder.decode(block, final=position == 0).count("\n")
    except UnicodeError:
        pass
    return line
