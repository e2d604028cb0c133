"""What a workbook will take in memory, found before calamine loads it.

It allocates a sheet's whole rectangle and copies a shared text into every cell that uses it. If
that fails, the process aborts.
"""

import re
import zipfile
from array import array
from collections.abc import Iterator
from xml.parsers import expat

from rarecast_models.interruption import checkpoint
from rarecast_models.reading.options import Limits
from rarecast_models.reading.sources import check_size, check_width

_CELL_BYTES = 32
# A search holds the GIL for the whole block.
_BLOCK = 2**13
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]+)<""")


def check_workbook_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    names = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    shared = [name for name in names if name.lower().endswith("sharedstrings.xml")]
    lengths = _text_lengths(archive, shared[0]) if shared else array("q")
    texts = sum(lengths)
    for name in set(names).difference(shared):
        width, height = 0, 0
        for block in _blocks(archive, name):
            cells = _FILLED_CELL.findall(block)
            width = max([width, *map(_column_number, {letters for letters, _ in cells})])
            height = max([height, *map(int, {row for _, row in cells})])
            used = map(int, _SHARED_TEXT.findall(block))
            texts += sum(lengths[number] for number in used if number < len(lengths))
            check_width(width, limits)
            check_size(size := width * height * _CELL_BYTES + texts, limits)
            # The cells are gathered first, and then laid out.
            checkpoint(2 * size)


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Each block ends with a cell, where there is one, so that none is cut in two."""
    rest = b""
    with archive.open(name) as member:
        while block := member.read(_BLOCK):
            block = rest + block
            end = max(block.rfind(b"c>") + 2, len(block) - 500)
            yield block[:end]
            rest = block[end:]
    yield rest


def _text_lengths(archive: zipfile.ZipFile, name: str) -> array[int]:
    lengths, parser = array("q", [0]), expat.ParserCreate()

    def count(text: str) -> None:
        lengths[-1] += len(text.encode())

    def end(tag: str) -> None:
        if tag.rpartition(":")[2] == "si":
            lengths.append(0)

    parser.CharacterDataHandler, parser.EndElementHandler, parser.buffer_text = count, end, True
    with archive.open(name) as member:
        parser.ParseFile(member)
    return lengths


def _column_number(letters: bytes) -> int:
    places = enumerate(reversed(letters.upper()[:8]))
    return sum((letter - ord("A") + 1) * 26**place for place, letter in places)
