"""Encoding decoded JSON. This is the hot path of scoring.

Plain numbers and known spellings are moved by calls that loop in C. Any other value is spelt as
text and goes through the same rule as a CSV cell.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, cycle
from operator import itemgetter
from typing import Any

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.errors import InputError, Notice
from rarecast_models.scoring.kernel import kernel
from rarecast_models.tabular.ambiguity import Evidence, located
from rarecast_models.tabular.encoded import Encoded, MatrixPlan, absent_features, unknown_fields
from rarecast_models.tabular.numerals import missing_numbers
from rarecast_models.tabular.options import TableOptions
from rarecast_models.tabular.rules import Rule
from rarecast_models.tabular.text import fold, keys_of, match_names, shown, spell

_NUMBERS = frozenset({float, int})
_SCALARS = (str, int, float, type(None), np.generic)


class _RecordError(Exception):
    """A fault in one row of a batch. `rest` is its message, from just after "Record N"."""

    def __init__(self, code: str, row: int, rest: str) -> None:
        self.code, self.row, self.rest = code, row, rest

    def numbered(self, first: int) -> InputError:
        return InputError(self.code, f"Record {first + self.row + 1}{self.rest}")


class RecordEncoder:
    """`others` are the training file's remaining columns, which a record may carry unremarked."""

    def __init__(
        self,
        plan: MatrixPlan,
        id_column: str | None,
        others: Sequence[str],
        missing: Sequence[str],
        options: TableOptions,
    ) -> None:
        self._plan, self._id_column, self._evidence = plan, id_column, Evidence(options)
        missing = (*missing, *options.missing)
        self._names = [rule.name for rule in plan.rules]
        self._known = frozenset((*self._names, *others))
        self._other_keys = frozenset(map(fold, others))
        self._missing, self._missing_numbers = keys_of(missing), missing_numbers(missing)
        self._get_numbers = _getter(plan.numbers)
        self._get_categories = _getter(plan.categories)
        self._get_dates = _getter(plan.dates)
        self._binary = np.array([rule.binary for rule in plan.numbers], dtype=bool)
        self._codes = [{} if options.missing else rule.quick for rule in plan.categories]

    def encode(self, records: list[Any], first: int = 0, lenient: bool = False) -> Encoded:
        try:
            return self._encode_all(records)
        except _RecordError as error:
            if not lenient:
                raise error.numbered(first) from None
        return self._encode_good_ones(records, first)

    def _encode_all(self, records: list[Any]) -> Encoded:
        if not records:
            return Encoded(np.empty((0, self._plan.width)), [] if self._id_column else None)
        try:
            return self._encode(records)
        except (KeyError, TypeError, IndexError):
            return self._encode(self._renamed(records))

    def _encode_good_ones(self, records: list[Any], first: int) -> Encoded:
        """Put a blank in place of each bad record, so that the rows still line up."""
        usable, errors = list(records), {}
        for row, record in enumerate(records):
            try:
                self._encode_all([record])
            except _RecordError as error:
                errors[row] = Notice(error.code, error.numbered(first + row).message)
                usable[row] = dict.fromkeys(self._names)
                record_id = record.get(self._id_column) if isinstance(record, dict) else None
                if isinstance(record_id, str | int | float):
                    usable[row][self._id_column] = record_id
        encoded = self._encode_all(usable)
        encoded.errors = errors
        return encoded

    def _encode(self, records: list[Any]) -> Encoded:
        plan = self._plan
        encoded = Encoded(np.empty((len(records), plan.width)))
        encoded.sent = lambda row, name: records[row][name]
        if plan.numbers:
            self._put_numbers(encoded, _flat(self._get_numbers, records))
        if plan.categories:
            self._put_categories(encoded, _flat(self._get_categories, records))
        if plan.dates:
            self._put_dates(encoded, _flat(self._get_dates, records))
        if not plan.check_numbers(encoded, self._missing_numbers):
            self._read_all(encoded, plan.numbers, _flat(self._get_numbers, records))
        if sum(map(len, records)) > len(records) * len(self._names):
            self._read_other_fields(encoded, records)
        elif self._id_column is not None:
            encoded.ids = [None] * len(records)
        return encoded

    def _put_numbers(self, encoded: Encoded, values: Sequence[Any]) -> None:
        rules, matrix, cells = self._plan.numbers, encoded.matrix, values
        if not _put(matrix, 0, len(rules), cells):
            cells = [math.nan if value is None else value for value in values]
            if not _put(matrix, 0, len(rules), cells):
                odd = [at for at, value in enumerate(cells) if type(value) not in _NUMBERS]
                self._read_some(encoded, rules, values, odd, cells)
                if not _put(matrix, 0, len(rules), cells):
                    _put(matrix, 0, len(rules), self._read_all(encoded, rules, values))
        # true and false were packed as 1 and 0, which only a column of ones and zeros may take.
        suspects: Iterable[Any] = values
        if len(matrix) > 1:
            suspects = map(values.__getitem__, _ones_and_zeros(matrix, self._binary).tolist())
        if bool in map(type, suspects):
            flags = [at for at, value in enumerate(values) if type(value) is bool]
            self._read_some(encoded, rules, values, flags, list(values))

    def _put_categories(self, encoded: Encoded, values: Sequence[Any]) -> None:
        rules, start = self._plan.categories, len(self._plan.numbers)
        try:
            cells = list(map(dict.get, cycle(self._codes), values))
        except TypeError:
            cells = [None] * len(values)
        if not _put(encoded.matrix, start, len(rules), cells):
            odd = [at for at, cell in enumerate(cells) if cell is None]
            self._read_some(encoded, rules, values, odd, cells)
            _put(encoded.matrix, start, len(rules), cells)

    def _put_dates(self, encoded: Encoded, values: Sequence[Any]) -> None:
        rules = self._plan.dates
        cells = self._read_all(encoded, rules, values)
        columns = [np.array(cells[at :: len(rules)], dtype=np.float64) for at in range(len(rules))]
        self._plan.put_dates(encoded.matrix, columns)

    def _read_all(
        self, encoded: Encoded, rules: Sequence[Rule], values: Sequence[Any]
    ) -> list[Any]:
        cells = [math.nan] * len(values)
        self._read_some(encoded, rules, values, range(len(values)), cells)
        return cells

    def _read_some(
        self,
        encoded: Encoded,
        rules: Sequence[Rule],
        values: Sequence[Any],
        chosen: Iterable[int],
        cells: list[Any],
    ) -> None:
        for at in chosen:
            row, column = divmod(at, len(rules))
            rule = rules[column]
            try:
                cells[at], notice = rule.read(_text(values[at]), self._missing, self._evidence)
            except InputError as error:
                raise _in_field(row, rule.name, error) from None
            if notice is not None:
                encoded.warn(row, notice, self._plan.positions[rule.name])

    def _read_other_fields(self, encoded: Encoded, records: list[Any]) -> None:
        unknown: list[str] = []
        if not all(map(self._known.issuperset, records)):
            unknown = sorted(map(str, set().union(*records) - self._known))
            encoded.warnings = unknown_fields(
                [n for n in unknown if fold(n) not in self._other_keys]
            )
        if (name := self._id_column) is None:
            return
        encoded.ids = [record.get(name) for record in records]
        for spelling in (other for other in unknown if fold(other) == fold(name)):
            pairs = zip(records, encoded.ids, strict=True)
            encoded.ids = [r.get(spelling) if found is None else found for r, found in pairs]
        for row, value in enumerate(encoded.ids):
            if not isinstance(value, _SCALARS):
                raise _in_field(row, name, _nested())

    def _renamed(self, records: list[Any]) -> list[Any]:
        """Spell each record's fields as the model does, or say what is wrong with the record."""
        renamed = []
        spellings: dict[tuple[Any, ...], list[str]] = {}
        for row, record in enumerate(records):
            if not isinstance(record, dict):
                raise _RecordError(
                    "not_an_object",
                    row,
                    " is not a JSON object. Send one object with a field for "
                    "each feature, or an array of such objects.",
                )
            if (fields := tuple(record)) not in spellings:
                spellings[fields] = self._spellings(row, list(map(str, fields)))
            renamed.append(dict(zip(spellings[fields], record.values(), strict=True)))
        return renamed

    def _spellings(self, row: int, fields: list[str]) -> list[str]:
        found = match_names(self._names, fields)
        for name, position in found.items():
            fields[position] = name
        if absent := [name for name in self._names if name not in found]:
            spare = [field for field in fields if field not in self._known]
            error = absent_features("", absent, spare)
            raise _RecordError(error.code, row, error.message)
        return fields


def _getter(rules: Sequence[Rule]) -> Callable[[Any], Sequence[Any]]:
    names = [rule.name for rule in rules]
    if len(names) > 1:
        return itemgetter(*names)
    # With one name, itemgetter would return the bare value.
    return lambda record: [record[name] for name in names]


def _flat(get: Callable[[Any], Sequence[Any]], records: list[Any]) -> Sequence[Any]:
    return get(records[0]) if len(records) == 1 else list(chain.from_iterable(map(get, records)))


def _put(matrix: Floats, start: int, width: int, cells: Sequence[Any]) -> bool:
    """Write cells, given row after row, into `width` columns. Say whether all were numbers.

    struct is faster than NumPy here, and does not read strings as numbers.
    """
    try:
        if len(cells) == width or width == matrix.shape[1]:
            _packer(len(cells)).pack_into(matrix.data, 8 * start, *cells)
        else:
            block = np.frombuffer(_packer(len(cells)).pack(*cells))
            matrix[:, start : start + width] = block.reshape(-1, width)
    except (struct.error, OverflowError):
        return False
    return True


@lru_cache(maxsize=256)
def _packer(count: int) -> struct.Struct:
    return struct.Struct(f"{count}d")


@kernel
def _ones_and_zeros(matrix: Floats, allowed: Bools) -> Ints:
    found, count = np.empty(len(matrix) * len(allowed), dtype=np.int64), 0
    for row in range(len(matrix)):
        for column in range(len(allowed)):
            found[count] = row * len(allowed) + column
            value = matrix[row, column]
            count += ((value == 0) | (value == 1)) & ~allowed[column]
    return found[:count]


def _text(value: object) -> str:
    if not isinstance(value, _SCALARS):
        raise _nested()
    # Python refuses to write out a whole number of thousands of digits.
    return "inf" if isinstance(value, int) and value.bit_length() > 2000 else spell(value)


def _nested() -> InputError:
    return InputError(
        "nested_value",
        "the value is a list or an object. Send one number, string, boolean or null.",
    )


def _in_field(row: int, name: str, error: InputError) -> _RecordError:
    return _RecordError(error.code, row, located(f", field {shown(name)}", error).message)
