"""Reading a table to profile it and to train on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.hashes import marks_of
from rarecast_models.cells.text import NO_CATEGORY, NO_LABEL, keys_of, shown
from rarecast_models.encoding.columns import Column, NumberColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema, Subgroup
from rarecast_models.errors import InputError
from rarecast_models.interruption import checkpoint
from rarecast_models.profiling.convert import EMPTY_COLUMN, TypedColumn, category_profile, unused
from rarecast_models.profiling.findings import describe_table
from rarecast_models.profiling.inference import CHOSEN, IGNORED, NEEDED, type_columns
from rarecast_models.profiling.labels import (
    check_class_count,
    read_classes,
)
from rarecast_models.profiling.profile import Profile
from rarecast_models.profiling.ranges import usual_range
from rarecast_models.profiling.raw_columns import Collector, RawColumn
from rarecast_models.profiling.repairs import fill_groups
from rarecast_models.profiling.roles import Roles, find_column, find_roles, named_columns
from rarecast_models.profiling.structure import Structure, find_structure
from rarecast_models.profiling.subgroups import Grouping, by_band, by_value, find_subgroup
from rarecast_models.reading.archives import open_reader
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.reading.reader import Reader

# What typing and checking the columns will take, beyond what reading them has.
BYTES_TO_TYPE_A_CELL = 24
_OPTIONS, _LIMITS = TableOptions(), Limits()
_ROWS_AT_ONCE = 4096
_GROUPING = ("group_column", "entity_columns")
_NEVER_FEATURES = {
    "entity_columns": "is one of the entity_columns",
    "group_column": "is the group_column",
    "id_column": "is the id_column",
}


@dataclass(frozen=True, eq=False)
class Table:
    """`marks` are the hashes of the rows' ids, which only history needs."""

    profile: Profile
    columns: dict[str, TypedColumn]
    roles: Roles
    missing: tuple[str, ...]
    labels: Levels | None
    structure: Structure
    subgroups: dict[Subgroup, Grouping]
    marks: Floats | None = None

    @cached_property
    def schema(self) -> Schema:
        role = self.roles.one
        typed = {name: _with_usual_range(c) for name, c in self.columns.items() if c.spec}
        others = [name for name, column in self.columns.items() if not column.is_feature]
        banded = (subgroup.column for subgroup in self.subgroups if subgroup.cuts)
        wanted = (self.structure.time, role("amount_column"), *banded)
        return Schema(
            tuple(typed[name] for name, column in self.columns.items() if column.is_feature),
            role("target") or "",
            optional=tuple(typed[name] for name in others if name in wanted),
            others=tuple(others),
            missing=self.missing,
            id_column=role("id_column"),
            entity_columns=tuple(self.structure.entities),
            time_column=self.structure.time,
            amount_column=role("amount_column"),
            subgroups=tuple(self.subgroups),
            required=tuple(sorted(self.roles.by_option["required"])),
            history_columns=tuple(
                name for name in self.columns if self.roles.has(name, "entity_columns")
            ),
        )

    def levels(self, name: str) -> Levels | None:
        """Return the values of an entity column or a category."""
        return self.structure.entities.get(name) or self.columns[name].levels

    def rows(self, chosen: Ints) -> Rows:
        """Of the text that was sent, a table keeps only its entities and free texts."""
        columns = [self.columns[column.name].values for column in self.schema.inputs]
        values = np.empty((len(chosen), len(columns)))
        # A few rows at a time stay in the cache while their columns are written.
        for start in range(0, len(chosen), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            for place, column in enumerate(columns):
                values[some, place] = column[chosen[some]]

        def sent(name: str) -> list[str | None]:
            if (levels := self.structure.entities.get(name) or self.columns[name].texts) is None:
                return [None] * len(chosen)
            return list(map([*levels.names, None].__getitem__, levels.codes[chosen]))

        return Rows(self.schema, values, sent)


def _with_usual_range(column: TypedColumn) -> Column:
    assert column.spec is not None
    if isinstance(column.spec, NumberColumn) and column.is_feature:
        return replace(column.spec, usual=usual_range(column.values))
    return column.spec


def read_table(
    source: BinaryIO,
    target: str | None = None,
    options: TableOptions = _OPTIONS,
    limits: Limits = _LIMITS,
) -> Table:
    """Read and type a whole file. Raise InputError for whatever can be known to be wrong."""
    expected = list(
        {name: None for names in named_columns(target, options).values() for name in names}
    )
    reader = open_reader(source, expected, options, limits)
    roles = find_roles(reader.names, target, options)
    raws, set_aside, lines, marks = _read_columns(reader, roles, options, limits)
    missing, target = keys_of(options.missing), roles.one("target")
    labels = None
    reader.warnings += fill_groups(raws, roles)
    if target is not None:
        labels = read_classes(raws.pop(target), missing, roles.has(target, "categorical"), limits)
        set_aside[target] = TypedColumn(category_profile(target, labels))
    in_order = (reader.names[find_column(n, reader.names, "")] for n in options.subgroup_names)
    split_by = {name: raws[name] for name in in_order}
    named = [*roles.by_option["group_column"], *(n for n in raws if roles.has(n, "entity_columns"))]
    groups = {name: _read_groups(raws[name], missing, roles) for name in dict.fromkeys(named)}
    for option, reason in _NEVER_FEATURES.items():
        for name in roles.by_option[option] & raws.keys():
            set_aside[name] = unused(name, raws.pop(name).empty, reason)
    typed = type_columns(list(raws.values()), lines, reader, roles, options) | set_aside
    columns = {name: typed[name] for name in _listed_names(reader, roles, typed)}
    _check_roles(columns, roles)
    subgroups = dict(_read_subgroups(raw, columns, options, limits) for raw in split_by.values())
    structure = find_structure(columns, roles, labels, groups)
    if target is not None:
        _check_features(columns)
    profile = describe_table(reader, columns, roles, labels, lines, structure)
    return Table(profile, columns, roles, options.missing, labels, structure, subgroups, marks)


def _read_columns(
    reader: Reader, roles: Roles, options: TableOptions, limits: Limits
) -> tuple[dict[str, RawColumn], dict[str, TypedColumn], Ints, Floats | None]:
    """Return the columns that are needed, a note of the others, and the rows' lines and marks."""
    names = reader.names
    skipped = {
        position: "is the id_column" if roles.has(name, "id_column") else IGNORED
        for position, name in enumerate(names)
        if roles.has(name, "ignore", "id_column") and not roles.has(name, *_GROUPING, *NEEDED)
    }
    kept = [position for position in range(len(names)) if position not in skipped]
    as_text = {at for at in kept if roles.has(names[at], "target", "categorical", *_GROUPING)}
    collector = Collector(reader, kept, as_text)
    marked = [at for at, name in enumerate(names) if roles.has(name, "id_column")]
    marks, cells = [], 0
    for number, batch in enumerate(reader.batches()):
        if number == 1 and (target := roles.one("target")) is not None:
            check_class_count(reader, batch, target, keys_of(options.missing), limits)
        collector.add(batch)
        checkpoint(BYTES_TO_TYPE_A_CELL * (cells := cells + len(batch) * len(kept)))
        if marked and options.entity_columns:
            marks.append(marks_of(batch.texts(marked)))
    raws = collector.finish()
    empty = collector.empty.tolist()
    notes = {names[at]: unused(names[at], empty[at], reason) for at, reason in skipped.items()}
    reader.require(name for name in raws if roles.has(name, "target", *CHOSEN, *_GROUPING))
    for name in raws.keys() & reader.unreadable.keys():
        notes[name] = unused(name, len(raws.pop(name).kinds), reader.unreadable[name])
    return raws, notes, collector.lines, np.concatenate(marks) if marks else None


def _read_subgroups(
    raw: RawColumn, columns: dict[str, TypedColumn], options: TableOptions, limits: Limits
) -> tuple[Subgroup, Grouping]:
    column = columns[raw.name]
    numbers = column.values if isinstance(column.spec, NumberColumn) else None
    subgroup = find_subgroup(raw.name, numbers, options, limits)
    if subgroup.cuts:
        return subgroup, by_band(subgroup, column.values)
    return subgroup, by_value(raw.name, raw.levels(NO_CATEGORY | keys_of(options.missing)), limits)


def _read_groups(column: RawColumn, missing: frozenset[str], roles: Roles) -> Levels:
    levels = column.levels(NO_LABEL | missing)
    if len(levels.names) < 2 and roles.has(column.name, "group_column"):
        raise InputError(
            "wrong_column_type",
            f"The group_column {shown(column.name)} has fewer than two groups, so the rows cannot "
            "be split by it. Name another column, or leave the option out.",
        )
    if levels.counts.max(initial=0) < 2 and roles.has(column.name, "entity_columns"):
        raise InputError(
            "wrong_column_type",
            f"No value of {shown(column.name)} has two rows, so it has no history. Name a column "
            "such as a card or a patient in entity_columns, and a row's own id in id_column.",
        )
    return levels


def _listed_names(reader: Reader, roles: Roles, columns: dict[str, TypedColumn]) -> Sequence[str]:
    """Leave out the nameless, empty columns that spare separators make."""
    spare = {reader.names[position] for position in reader.header.unnamed}
    spare -= set().union(*roles.by_option.values())
    return [n for n in reader.names if n not in spare or columns[n].profile.reason != EMPTY_COLUMN]


def _check_roles(columns: dict[str, TypedColumn], roles: Roles) -> None:
    for option in ("time_column", "amount_column"):
        if (name := roles.one(option)) is not None and columns[name].spec is None:
            message = f"The {option} {shown(name)} is empty. Fill it in, or leave the option out."
            raise InputError("wrong_column_type", message)
    time = columns[roles.one("time_column") or ""] if roles.one("entity_columns") else None
    if time and isinstance(time.spec, DateColumn) and not time.spec.has_date:
        message = f"The time_column {shown(time.spec.name)} has times of day alone. History needs"
        raise InputError("wrong_column_type", f"{message} dates, or a number that keeps rising.")
    for name in sorted(roles.by_option["required"]):
        if not columns[name].is_feature:
            message = f"The required column {shown(name)} {columns[name].profile.reason}."
            raise InputError("wrong_column_type", f"{message} Only a feature can be required.")


def _check_features(columns: dict[str, TypedColumn]) -> None:
    if any(column.is_feature for column in columns.values()):
        return
    reasons = [f"{shown(n)} {c.profile.reason}" for n, c in columns.items() if c.profile.reason]
    why = "; ".join(reasons[:10]) or "there is only the target"
    raise InputError(
        "no_features",
        f"No column is left to learn from: {why}. Add columns that describe each row, or list "
        "one in the option keep.",
    )
