"""Rows as events: whose they are, when they happened, and the values that are remembered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints, Singles
from rarecast_models.cells.hashes import NO_MARK, marks_of, value_hash
from rarecast_models.cells.text import NO_LABEL, NO_TEXT, fold, keys_of, match_names
from rarecast_models.encoding.columns import CategoryColumn, NumberColumn
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema
from rarecast_models.profiling.table import Table

_LARGEST = float(np.finfo(np.float32).max)
_CACHED_HASHES = 20_000

# A column's name, and whether its values are compared as text rather than as numbers.
Tracked = tuple[str, bool]


@dataclass(frozen=True)
class Tracking:
    """What is remembered of each event. No feature looks further back than `reach`."""

    time_column: str
    entities: tuple[str, ...]
    values: tuple[Tracked, ...]
    reach: float

    def place_of(self, entity: str) -> int:
        return list(map(fold, self.entities)).index(fold(entity))

    def joined(self, other: Tracking) -> Tracking:
        """Every position stays as it is, so what has been stored can still be read."""
        entities, values = set(map(fold, self.entities)), set(map(folded, self.values))
        return replace(
            self,
            entities=(*self.entities, *(e for e in other.entities if fold(e) not in entities)),
            values=(*self.values, *(v for v in other.values if folded(v) not in values)),
            reach=max(self.reach, other.reach),
        )


def folded(value: Tracked) -> Tracked:
    return fold(value[0]), value[1]


class Events(NamedTuple):
    """`keys` has a column for each entity column, with 0 where the event is not to be counted.

    A mark is the hash of an id. It is negative if the id was made up, and so is not on a copy of
    the row. `rare` says whether the label is known to be any but the commonest class.
    """

    keys: Ints
    times: Floats
    marks: Floats
    values: Singles
    rare: Bools


def join_events(parts: Sequence[Events]) -> Events:
    return parts[0] if len(parts) == 1 else Events(*map(np.concatenate, zip(*parts, strict=True)))


def entity_hasher(column: str, missing: Sequence[str] = ()) -> Callable[[Any], int]:
    return partial(value_hash, fold(column), NO_LABEL | keys_of(missing))


def _text_hasher(missing: Sequence[str]) -> Callable[[Any], float]:
    words = NO_TEXT | keys_of(missing)
    # A single-precision number holds 24 bits exactly.
    return lambda value: found >> 39 if (found := value_hash("", words, value)) else np.nan


def _singles(columns: Sequence[Any], rows: int) -> Singles:
    values = np.empty((rows, len(columns)), np.float32)
    for place, column in enumerate(columns):
        values[:, place] = np.minimum(np.maximum(column, -_LARGEST), _LARGEST)
    return values


def _own_names(wanted: Sequence[str], offered: Sequence[str]) -> list[str | None]:
    """Another version's table may spell a column in another letter case."""
    found = (match_names([name], offered).get(name) for name in wanted)
    return [None if position is None else offered[position] for position in found]


class EventReader:
    """Reads the rows of any version of a model. What that version does not keep is a gap."""

    def __init__(self, tracking: Tracking, schema: Schema) -> None:
        cached, kept = lru_cache(_CACHED_HASHES, typed=True), schema.kept_names
        (time,) = _own_names([tracking.time_column], list(schema.positions))
        self._time = None if time is None else schema.positions[time]
        entities = _own_names(tracking.entities, kept)
        self._entities = [(e, cached(entity_hasher(e or "", schema.missing))) for e in entities]
        self._hash = cached(_text_hasher(schema.missing))
        names = _own_names([name for name, _ in tracking.values], kept)
        self._values = list(zip(names, (is_text for _, is_text in tracking.values), strict=True))

    def read(self, rows: Rows) -> Events:
        count = len(rows)
        keys = np.zeros((count, len(self._entities)), np.int64)
        for place, (name, hasher) in enumerate(self._entities):
            if name:
                keys[:, place] = list(map(hasher, rows.sent(name)))
        if rows.errors:
            keys[list(rows.errors)] = 0
        ids = rows.ids
        return Events(
            keys,
            np.full(count, np.nan) if self._time is None else rows.values[:, self._time].copy(),
            np.zeros(count) if ids is None else marks_of(ids),
            _singles([self._value(rows, name, is_text) for name, is_text in self._values], count),
            np.zeros(count, np.bool_),
        )

    def _value(self, rows: Rows, name: str | None, is_text: bool) -> Any:
        if name is None:
            return np.nan
        position = rows.schema.positions.get(name, -1)
        column = rows.schema.inputs[position] if position >= 0 else None
        if not is_text:
            return rows.values[:, position] if isinstance(column, NumberColumn) else np.nan
        cells = rows.sent(name)
        if isinstance(column, CategoryColumn):
            # A known category takes its training name, so that true and yes stay one value.
            names, codes = column.names, rows.values[:, position].tolist()
            cells = [
                names[int(code)] if code < len(names) else cell
                for code, cell in zip(codes, cells, strict=True)
            ]
        return list(map(self._hash, cells))


def table_events(
    table: Table, tracking: Tracking, first_mark: int = 1, commonest: str | None = None
) -> Events:
    """All of a training table's rows, labelled or not. Those with no id are numbered in turn."""
    rows, labels = table.profile.rows, table.labels
    assert labels is not None
    keys = np.zeros((rows, len(tracking.entities)), np.int64)
    for place, name in enumerate(_own_names(tracking.entities, list(table.columns))):
        if name and (levels := table.levels(name)):
            hashes = [*map(entity_hasher(name, table.missing), levels.names), 0]
            keys[:, place] = np.array(hashes)[levels.codes]
    names = _own_names([name for name, _ in tracking.values], list(table.columns))
    kinds = (is_text for _, is_text in tracking.values)
    values = [_table_value(table, name, text) for name, text in zip(names, kinds, strict=True)]
    marks = -np.arange(first_mark, first_mark + rows, dtype=np.float64)
    if table.marks is not None:
        marks = np.where(table.marks == NO_MARK, marks, table.marks)
    commonest = commonest or labels.names[labels.counts.argmax()]
    rare = np.array([*(name != commonest for name in labels.names), False])[labels.codes]
    times = table.columns[table.structure.time or ""].values
    return Events(keys, times, marks, _singles(values, rows), rare)


def _table_value(table: Table, name: str | None, is_text: bool) -> Any:
    if name and is_text and (levels := table.levels(name)):
        return np.array([*map(_text_hasher(table.missing), levels.names), np.nan])[levels.codes]
    if name and not is_text and isinstance(table.columns[name].spec, NumberColumn):
        return table.columns[name].values
    return np.nan
