"""JSON records and dictionaries as `Rows`. This is the hot path of scoring.

Numbers, and categories spelt as in training, are moved by calls that loop in C. Any other value is
spelt as text and read by its column, as a cell of a file is.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rarecast_models.cells.numbers import missing_numbers
from rarecast_models.cells.text import keys_of, match_names, shown, spell
from rarecast_models.encoding.columns import FINITE, CategoryColumn, Column, NumberColumn
from rarecast_models.encoding.conventions import Conventions
from rarecast_models.encoding.like_records import UNREAD, LikeRecords
from rarecast_models.encoding.readings import Reading
from rarecast_models.encoding.rows import Rows, absent_features, cells_outside, unknown_fields
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import InputError, Notice
from rarecast_models.reading.json_names import check_names
from rarecast_models.reading.options import TableOptions

# Shorter bodies are quicker to decode than to scan.
SCAN_BYTES = 16_000
_NUMBERS = frozenset({int, float, type(None)})
_SCALARS = _NUMBERS | {str, bool}
_NOT_AN_OBJECT = InputError(
    "not_an_object",
    "is not a JSON object. Send one object with a field for each feature, or an array of such "
    "objects.",
)
_NESTED = InputError(
    "nested_value", "the value is a list or an object. Send one number, string, boolean or null."
)


class _Match(NamedTuple):
    """How one set of field names fits the schema. `pick` takes a record's values and a None."""

    pick: Callable[[Sequence[Any]], Sequence[Any]]
    spare: list[str]
    error: InputError | None


class RecordReader:
    def __init__(self, schema: Schema, options: TableOptions | None = None) -> None:
        self._schema, self._conventions = schema, Conventions(options or TableOptions())
        extra = self._conventions.options.missing
        words = (*schema.missing, *extra)
        self._missing, self._missing_numbers = keys_of(words), missing_numbers(words)
        self._codes = [
            column.codes if isinstance(column, CategoryColumn) and not extra else {}
            for column in schema.inputs[schema.number_count :]
        ]
        self._finite = np.tile((*FINITE, True), (len(schema.inputs), 1))
        # A record's cells are the kept columns, then the training file's others.
        names = dict.fromkeys([*schema.kept_names, *schema.others])
        self._positions = {name: position for position, name in enumerate(names)}
        self._match = lru_cache(maxsize=16)(self._find_match)

    def from_json(self, text: bytes, first: int = 0, lenient: bool = False) -> Rows | None:
        """A short cut that builds no dictionaries, which is most of the cost of reading a record.

        Return None unless every field has its training name and a value of the expected type.
        """
        if len(text) > SCAN_BYTES and (rows := self._scan(text, first)):
            return rows.checked(self._missing_numbers, partial(_place, first), lenient)
        check_names(text, first)
        try:
            decoded = self._decode(text)
        except msgspec.MsgspecError, ValueError, RecursionError:
            return None
        records = decoded if type(decoded) is list else (decoded,)
        cells = list(map(msgspec.structs.astuple, records))
        return self._rows(cells, self._flatten(cells), first).checked(
            self._missing_numbers, partial(_place, first), lenient
        )

    def from_records(self, records: Sequence[Any], first: int = 0, lenient: bool = False) -> Rows:
        """`first` is how many records came before these, for messages.

        With `lenient`, a bad record is noted in `Rows.errors` instead of being raised.
        """
        cells, errors, spare = [], {}, set[str]()
        for row, record in enumerate(records):
            is_object = isinstance(record, dict)
            match = self._match(tuple(record) if is_object else ())
            picked = match.pick((*record.values(), None) if is_object else (None,))
            if error := match.error if is_object else _NOT_AN_OBJECT:
                errors[row] = error.after(f"Record {first + row + 1} ")
            if not _SCALARS.issuperset(map(type, picked)):
                picked, nested = self._as_scalars(picked)
                if nested:
                    errors.setdefault(row, _NESTED.after(_place(first, row, nested[0])))
            cells.append(picked)
            spare.update(match.spare)
        flat = self._flatten(cells)
        if not _NUMBERS.issuperset(map(type, flat)):
            flat = [value if type(value) in _NUMBERS else UNREAD for value in flat]
        rows = self._rows(cells, flat, first)
        rows.errors |= {row: Notice(error.code, error.message) for row, error in errors.items()}
        rows.warnings = unknown_fields(self._schema, sorted(spare))
        return rows.checked(self._missing_numbers, partial(_place, first), lenient)

    def _flatten(self, records: Sequence[Sequence[Any]]) -> list[Any]:
        flat: list[Any] = []
        numbers, codes, unread = self._schema.number_count, self._codes, repeat(UNREAD)
        for cells in records:
            flat += cells[:numbers]
            if codes:
                flat += map(dict.get, codes, cells[numbers:], unread)  # noqa: B912 (hot path)
        return flat

    def _rows(self, records: Sequence[Sequence[Any]], flat: list[Any], first: int) -> Rows:
        inputs = self._schema.inputs
        try:
            values = np.fromiter(flat, np.float64, len(flat)).reshape(-1, len(inputs))
        except OverflowError:
            fitting = [UNREAD if v and abs(v) > FINITE[1] else v for v in flat]
            return self._rows(records, fitting, first)
        rows = Rows(
            self._schema,
            values,
            lambda name: list(map(itemgetter(self._positions[name]), records)),
            by_row=records.__iter__,
        )
        return self._completed(rows, lambda row, position: records[row][position], first)

    def _scan(self, text: bytes, first: int) -> Rows | None:
        schema = self._schema
        if not (found := self._like_records.scan(text, schema.needed_names, self._positions)):
            return None
        rows, numbers = Rows(schema, found.values, cache(found.sent)), schema.number_count
        try:
            for at in np.flatnonzero((rows.values[:, :numbers] == UNREAD).any(axis=0)):
                rows.values[:, at] = rows.sent(schema.inputs[at].name)
            return self._completed(
                rows, lambda row, at: rows.sent(schema.inputs[at].name)[row], first
            )
        except msgspec.MsgspecError, OverflowError:
            return None

    @cached_property
    def _like_records(self) -> LikeRecords:
        names = [column.name for column in self._schema.inputs]
        return LikeRecords(names, self._schema.number_count, self._codes)

    def _completed(self, rows: Rows, cell: Callable[[int, int], Any], first: int) -> Rows:
        """Have the columns read what is still unread."""
        values, inputs = rows.values, self._schema.inputs
        for row, position in cells_outside(values, self._finite):
            column = inputs[position]
            try:
                values[row, position], notice = self._read(column, cell(row, position))
            except InputError as error:
                values[row, position], notice = math.nan, None
                rows.refuse(row, error.after(_place(first, row, column.name)))
            if notice:
                rows.warn(row, notice, column.name)
        return rows

    def _read(self, column: Column, value: Any) -> Reading:
        # Python refuses to write out a whole number of thousands of digits.
        huge = type(value) is int and abs(value) > FINITE[1]
        return column.read("inf" if huge else spell(value), self._missing, self._conventions)

    def _find_match(self, fields: tuple[Any, ...]) -> _Match:
        names = list(map(str, fields))
        found = match_names(list(self._positions), names)
        taken = set(found.values())
        spare = [name for position, name in enumerate(names) if position not in taken]
        absent = [name for name in self._schema.needed_names if name not in found]
        # One more position keeps itemgetter from returning a bare value.
        pick = itemgetter(*(found.get(name, -1) for name in self._positions), -1)
        return _Match(pick, spare, absent_features(absent, spare) if absent else None)

    def _as_scalars(self, cells: Sequence[Any]) -> tuple[list[Any], list[str]]:
        """Unwrap NumPy's values, and blank lists and objects. Name the fields that held those."""
        plain = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        scalars = [cell if isinstance(cell, int | float | str) else None for cell in plain]
        fields = zip(self._schema.kept_names, plain, scalars, strict=False)
        return scalars, [name for name, cell, scalar in fields if cell is not scalar]

    @cached_property
    def _decode(self) -> Callable[[bytes], Any]:
        schema, fields = self._schema, list[Any]()
        numbers = {column.name for column in schema.inputs if isinstance(column, NumberColumn)}
        required = set(schema.needed_names)
        for name, position in self._positions.items():
            kind = int | float | None if name in numbers else int | float | str | bool | None
            default = msgspec.NODEFAULT if name in required else None
            fields.append((f"field_{position}", kind, msgspec.field(name=name, default=default)))
        # msgspec refuses a name that JSON has to escape. Then only an empty array is decoded.
        with suppress(ValueError):
            record: Any = msgspec.defstruct(
                "Record", fields, kw_only=True, forbid_unknown_fields=True, gc=False
            )
            return msgspec.json.Decoder(record | list[record]).decode
        return msgspec.json.Decoder(tuple[()]).decode


def _place(first: int, row: int, name: str) -> str:
    return f"Record {first + row + 1}, field {shown(name)}: "
