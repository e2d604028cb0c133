"""An ARFF file as a source.

liac-arff reads the rows. It is told that every attribute is a string, so that the cell rules of all
other formats apply: it knows no dates, and refuses the stray spaces in well-known tables.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, takewhile
from typing import Any, NamedTuple

import arff

from rarecast_models.errors import InputError
from rarecast_models.reading.options import Limits
from rarecast_models.reading.sources import LONGEST_ROW, Source, check_width
from rarecast_models.reading.typed_text import csv_blocks

_VALUE = r"""('[^']*'|"[^"]*"|[^\s{},]+)"""
_ATTRIBUTE = re.compile(rf"@attribute\s+{_VALUE}\s*(?:\{{\s*{_VALUE})?", re.IGNORECASE)
_DECIMAL = re.compile(r"[+-]?[0-9]+\.[0-9]+")


class _Attribute(NamedTuple):
    """Only a nominal attribute has a `first_value`."""

    name: str
    first_value: str | None


def arff_source(text: Source, limits: Limits) -> Source:
    attributes = _attributes(_lines(text), limits)
    return replace(
        text,
        format="arff",
        blocks=lambda: csv_blocks("ARFF", _rows(text, limits), limits),
        size=0,
        categories=frozenset(name for name, first_value in attributes if first_value),
    )


def _lines(text: Source) -> Iterator[tuple[int, str]]:
    """Number the lines, and leave out blank ones and comments."""
    rest, number = b"", 0
    for block in chain(text.blocks(), [b"\n"]):
        *lines, rest = (rest + block).splitlines(keepends=True) or [b""]
        if block == b"\n" or len(rest) > LONGEST_ROW:
            lines, rest = [*lines, rest], b""
        for line in lines:
            number += 1
            if (words := line.decode().strip()) and words[0] != "%":
                yield number, words


def _attributes(lines: Iterator[tuple[int, str]], limits: Limits) -> list[_Attribute]:
    found = []
    for _, line in takewhile(lambda pair: pair[1][:5].lower() != "@data", lines):
        if match := _ATTRIBUTE.match(line):
            found.append(_Attribute(match[1].strip("'\""), match[2]))
            check_width(len(found), limits)
    return found


def _rows(text: Source, limits: Limits) -> Iterator[list[Any]]:
    lines, number = _lines(text), 0
    attributes = _attributes(lines, limits)
    # What a sparse row leaves out is 0, or a nominal attribute's first value.
    implied = "".join(f"{at} {one.first_value}," for at, one in enumerate(attributes) if one[1])

    def data() -> Iterator[str]:
        nonlocal number
        for at, line in lines:
            number = at
            yield _tidied(line, len(attributes), implied)

    header = [
        "@relation r",
        *(f"@attribute a{at} string" for at in range(len(attributes))),
        "@data",
    ]
    yield [attribute.name for attribute in attributes]
    try:
        for row in arff.load(chain(header, data()), return_type=arff.DENSE_GEN)["data"]:
            yield [
                float(cell) if cell and not one.first_value and _DECIMAL.fullmatch(cell) else cell
                for cell, one in zip(row, attributes, strict=True)
            ]
    except arff.ArffException:
        raise InputError(
            "ragged_row",
            f"Line {number} does not hold one value for each of the {len(attributes)} attributes. "
            "Put quotes round values that hold a space or a comma, and write ? for a gap.",
        ) from None


def _tidied(line: str, width: int, implied: str) -> str:
    if line[0] == "{":
        return "{" + (implied + line[1:-1].strip()).rstrip(",") + line[-1]
    if "'" in line or '"' in line:
        return line.rstrip(", \t")
    # Weka takes any run of commas and spaces for one separator.
    cells = [cell.strip() for cell in line.split(",")]
    return ",".join(cells if len(cells) == width else re.findall(r"[^,\s]+", line))
