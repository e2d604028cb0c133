"""Reading a table to profile it and to train on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import InputError, Notice
from rarecast_models.sample import Sample
from rarecast_models.tabular import findings
from rarecast_models.tabular.batches import Reader
from rarecast_models.tabular.columns import Collector, RawColumn
from rarecast_models.tabular.convert import EMPTY_COLUMN, Column, category_profile, unused
from rarecast_models.tabular.duplicates import count_duplicates
from rarecast_models.tabular.encoder import Encoder
from rarecast_models.tabular.inference import IGNORED, NEEDED, type_columns
from rarecast_models.tabular.labels import (
    check_class_count,
    read_classes,
    tiny_class_warnings,
    unlabelled_warnings,
)
from rarecast_models.tabular.options import Limits, TableOptions
from rarecast_models.tabular.profile import Profile
from rarecast_models.tabular.roles import Roles, find_roles, named_columns
from rarecast_models.tabular.rules import NumberRule
from rarecast_models.tabular.subgroups import Subgroups, read_subgroups, subgroups_of
from rarecast_models.tabular.text import NO_LABEL, keys_of, shown
from rarecast_models.tabular.vocabulary import Levels

_OPTIONS, _LIMITS = TableOptions(), Limits()
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The labelled rows, in file order. Datetimes in `times` are seconds since 1970."""

    sample: Sample
    encoder: Encoder
    times: Floats | None
    amounts: Floats | None
    subgroups: Subgroups | None


@dataclass(frozen=True, eq=False)
class Table:
    profile: Profile
    columns: dict[str, Column]
    roles: Roles
    missing: tuple[str, ...]
    labels: Levels | None
    groups: Ints | None
    subgroups: Levels | None

    def training_data(self) -> TrainingData:
        if self.labels is None or self.profile.target is None:
            raise InputError("no_target", "Name the target column to train on this table.")
        rows = np.flatnonzero(self.labels.codes >= 0)
        encoder = self._encoder(self.profile.target)
        sample = Sample(
            self._matrix(encoder, rows),
            self.labels.codes[rows],
            self.labels.names,
            np.array([bool(names) for names in encoder.category_names]),
            None if self.groups is None else self.groups[rows],
        )
        times, amounts = (
            None if name is None else self.columns[name].values[rows]
            for name in map(self.roles.one, ("time_column", "amount_column"))
        )
        subgroups = None if self.subgroups is None else subgroups_of(self.subgroups, rows)
        return TrainingData(sample, encoder, times, amounts, subgroups)

    def _encoder(self, target: str) -> Encoder:
        amount_column = self.roles.one("amount_column")
        amount = self.columns[amount_column].rule if amount_column else None
        return Encoder(
            [column.rule for column in self.columns.values() if column.rule and column.is_feature],
            target,
            others=[name for name, column in self.columns.items() if not column.is_feature],
            missing=self.missing,
            id_column=self.roles.one("id_column"),
            subgroup_column=self.roles.one("subgroup_column"),
            amount=amount if isinstance(amount, NumberRule) else None,
        )

    def _matrix(self, encoder: Encoder, rows: Ints) -> Floats:
        plan = encoder.plan
        columns = [self.columns[rule.name].values for rule in plan.rules]
        simple = len(columns) - len(plan.dates)
        matrix = np.empty((len(rows), plan.width))
        # A few rows at a time stay in the cache while their columns are written.
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some, block = rows[start : start + _ROWS_AT_ONCE], matrix[start : start + _ROWS_AT_ONCE]
            for place, values in enumerate(columns[:simple]):
                block[:, place] = values[some]
            plan.put_dates(block, [values[some] for values in columns[simple:]])
        return matrix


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
    reader = Reader(source, expected, options, limits)
    roles = find_roles(reader.names, target, options)
    raws, set_aside, lines = _read_columns(reader, roles, options, limits)
    missing, target = keys_of(options.missing), roles.one("target")
    labels = groups = subgroups = None
    if target is not None:
        labels = read_classes(raws.pop(target), missing, roles.has(target, "categorical"), limits)
        set_aside[target] = Column(category_profile(target, labels))
    if (name := roles.one("subgroup_column")) is not None:
        subgroups = read_subgroups(raws[name], missing, limits)
    if (name := roles.one("group_column")) is not None:
        groups = _group_codes(raws[name], missing)
    for option in ("group_column", "id_column"):
        if (name := roles.one(option)) in raws:
            set_aside[name] = unused(name, raws.pop(name).empty, f"is the {option}")
    typed = type_columns(list(raws.values()), lines, reader, roles, options) | set_aside
    columns = {name: typed[name] for name in _listed_names(reader, roles, typed)}
    _check_usable(columns, roles)
    profile = _profile(reader, columns, roles, labels, lines)
    return Table(profile, columns, roles, options.missing, labels, groups, subgroups)


def _read_columns(
    reader: Reader, roles: Roles, options: TableOptions, limits: Limits
) -> tuple[dict[str, RawColumn], dict[str, Column], Ints]:
    """Return the columns that are needed, a note of those that are not, and the rows' lines."""
    names = reader.names
    skipped = {
        position: "is the id_column" if roles.has(name, "id_column") else IGNORED
        for position, name in enumerate(names)
        if roles.has(name, "ignore", "id_column") and not roles.has(name, "group_column", *NEEDED)
    }
    kept = [position for position in range(len(names)) if position not in skipped]
    as_text = {at for at in kept if roles.has(names[at], "target", "categorical", "group_column")}
    collector = Collector(reader, kept, as_text)
    for number, batch in enumerate(reader.batches()):
        if number == 1 and (target := roles.one("target")) is not None:
            check_class_count(reader, batch, target, keys_of(options.missing), limits)
        collector.add(batch)
    raws = collector.finish()
    empty = collector.empty.tolist()
    notes = {names[at]: unused(names[at], empty[at], reason) for at, reason in skipped.items()}
    return raws, notes, collector.lines


def _group_codes(column: RawColumn, missing: frozenset[str]) -> Ints:
    """A row that names no group is a group of its own."""
    levels = column.levels(NO_LABEL | missing)
    if len(levels.names) < 2:
        raise InputError(
            "wrong_column_type",
            f"The group_column {shown(column.name)} has fewer than two groups, so the rows cannot "
            "be split by it. Name another column, or leave the option out.",
        )
    alone = levels.codes < 0
    return np.where(alone, len(levels.names) + np.cumsum(alone) - 1, levels.codes)


def _listed_names(reader: Reader, roles: Roles, columns: dict[str, Column]) -> Sequence[str]:
    """Leave out the nameless, empty columns that spare separators make."""
    spare = {reader.names[position] for position in reader.layout.unnamed}
    spare -= set().union(*roles.by_option.values())
    return [n for n in reader.names if n not in spare or columns[n].profile.reason != EMPTY_COLUMN]


def _check_usable(columns: dict[str, Column], roles: Roles) -> None:
    for option in ("time_column", "amount_column"):
        if (name := roles.one(option)) is not None and columns[name].rule is None:
            message = f"The {option} {shown(name)} is empty. Fill it in, or leave the option out."
            raise InputError("wrong_column_type", message)
    if roles.one("target") is None or any(column.is_feature for column in columns.values()):
        return
    reasons = [f"{shown(n)} {c.profile.reason}" for n, c in columns.items() if c.profile.reason]
    why = "; ".join(reasons[:10]) or "there is only the target"
    raise InputError(
        "no_features",
        f"No column is left to learn from: {why}. Add columns that describe each row, or list "
        "one in the option keep.",
    )


def _profile(
    reader: Reader, columns: dict[str, Column], roles: Roles, labels: Levels | None, lines: Ints
) -> Profile:
    features = [column for column in columns.values() if column.is_feature]
    warnings: list[Notice] = [*reader.warnings, *findings.column_warnings(columns, roles)]
    profile = Profile(
        rows=len(lines),
        columns=[column.profile for column in columns.values()],
        warnings=warnings,
        settings=reader.settings,
        target=roles.one("target"),
        duplicates=count_duplicates([column.values for column in features]),
    )
    profile.warnings += findings.duplicate_warnings(profile.duplicates)
    if labels is not None:
        profile.classes = dict(zip(labels.names, labels.counts.tolist(), strict=True))
        profile.unlabelled = len(lines) - int(labels.counts.sum())
        profile.suspected_leaks = findings.suspected_leaks(features, labels)
        profile.warnings += unlabelled_warnings(labels, lines) + tiny_class_warnings(labels, lines)
        profile.warnings += findings.leak_warnings(profile.suspected_leaks)
    return profile
