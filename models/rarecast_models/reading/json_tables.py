"""A file of JSON records as a source: an array of objects, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rarecast_models.cells.text import fold
from rarecast_models.errors import InputError
from rarecast_models.interruption import checkpoint
from rarecast_models.reading.json_names import check_names
from rarecast_models.reading.options import Limits
from rarecast_models.reading.sources import LONGEST_ROW, Source, check_width
from rarecast_models.reading.typed_text import NESTED, csv_blocks

_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
# Unlike msgspec, it reads on from a position, and takes the NaN that Python programs write.
_decode = json.JSONDecoder().raw_decode


def json_source(text: Source, limits: Limits) -> Source:
    """A field that a record leaves out is empty, as many programs write no nulls."""
    places, nested = _survey(text, limits)
    names = list({place: name for name, place in reversed(places.items())}.values())
    names.sort(key=places.__getitem__)
    if len(nested) == len(names):
        raise InputError(
            "nested_value",
            "The JSON holds no plain values. Save an array of flat objects, one for each row, or "
            'JSON Lines. In pandas, that is to_json(orient="records").',
        )

    def rows() -> Iterator[list[Any]]:
        yield names
        for record in _records(text):
            row = [None] * len(names)
            for name, value in record.items():
                if (place := places[name]) not in nested:
                    row[place] = value
            yield row

    unreadable = {names[place]: NESTED for place in nested}
    return replace(
        text,
        format="json",
        blocks=lambda: csv_blocks("JSON", rows(), limits),
        size=0,
        unreadable=unreadable,
    )


def _survey(text: Source, limits: Limits) -> tuple[dict[str, int], set[int]]:
    """Return each field's column, and the columns that hold lists or objects."""
    places, nested = dict[str, int](), set[int]()
    by_key, width = dict[str, int](), 0
    for record in _records(text):
        for name in (
            [] if record.keys() <= places.keys() else [n for n in record if n not in places]
        ):
            # Age and age are one column, unless a record has both.
            place = by_key.get(fold(name), width)
            places[name] = width if place in map(places.get, record) else place
            by_key.setdefault(fold(name), width)
            check_width(width := width + (places[name] == width), limits)
        if not {list, dict}.isdisjoint(map(type, record.values())):
            nested.update(places[n] for n, value in record.items() if type(value) in (list, dict))
    return places, nested


def _records(source: Source) -> Iterator[dict[str, Any]]:
    text, count, open_arrays, problem = "", 0, 0, ""
    for block in source.blocks():
        checkpoint()
        text, at = text + block.decode(), 0
        check_names(text.encode(), count)
        while True:
            between = _BETWEEN.match(text, at)
            assert between is not None
            open_arrays += between[0].count("[") - between[0].count("]")
            try:
                record, at = _decode(text, between.end())
            except (ValueError, RecursionError) as error:
                # The rest of the record may be in the next block.
                text, problem = text[between.end() :], getattr(error, "msg", "too deep or long")
                break
            if type(record) is not dict:
                raise _invalid(count, "It is not an object")
            count += 1
            yield record
        if len(text) > LONGEST_ROW:
            break
    if text or open_arrays:
        raise _invalid(count, problem if text else "The array is not closed")


def _invalid(records_before: int, problem: str) -> InputError:
    return InputError(
        "damaged_file",
        f"Record {records_before + 1:,} of the JSON file is damaged or cut short. {problem}.",
    )
