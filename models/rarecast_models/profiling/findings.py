"""What the user should know about a typed table: unused columns, duplicates and leaks."""

from collections.abc import Sequence

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.text import listed, shown
from rarecast_models.errors import Notice
from rarecast_models.profiling.convert import CONSTANT, EMPTY_COLUMN, TypedColumn
from rarecast_models.profiling.duplicates import count_duplicates, row_hashes
from rarecast_models.profiling.history_offer import history_options, offer
from rarecast_models.profiling.labels import tiny_class_warnings, unlabelled_warnings
from rarecast_models.profiling.leaks import gives_label_away, rows_to_check
from rarecast_models.profiling.profile import Profile
from rarecast_models.profiling.repairs import blank_group_warnings
from rarecast_models.profiling.roles import Roles
from rarecast_models.profiling.structure import FILLED_AFTERWARDS, Structure
from rarecast_models.reading.reader import Reader

_MOST_OF_A_KIND = 20


def describe_table(
    reader: Reader,
    columns: dict[str, TypedColumn],
    roles: Roles,
    labels: Levels | None,
    lines: Ints,
    structure: Structure,
) -> Profile:
    features = [column for column in columns.values() if column.is_feature]
    times = [columns[structure.time]] if structure.time else []
    # With history, equal rows of different entities have different features.
    named = (v for name, v in structure.entities.items() if roles.has(name, "entity_columns"))
    whose = [levels.codes.astype(np.float64) for levels in named]
    warnings: list[Notice] = [*reader.warnings, *_column_warnings(columns, roles)]
    profile = Profile(
        rows=len(lines),
        columns=[column.profile for column in columns.values()],
        warnings=warnings,
        settings=reader.settings,
        target=roles.one("target"),
        entities=list(structure.entities),
        event_time=structure.time,
        duplicates=count_duplicates(
            row_hashes([*(c.values for c in (*features, *times)), *whose], len(lines))
        ),
    )
    profile.warnings += blank_group_warnings(structure.entities)
    profile.warnings += _duplicate_warnings(profile.duplicates)
    if not roles.one("entity_columns") and (offered := history_options(columns, structure)):
        profile.history_options = offered
        profile.warnings.append(offer(offered, columns))
    if labels is not None:
        profile.classes = dict(zip(labels.names, labels.counts.tolist(), strict=True))
        profile.unlabelled = len(lines) - int(labels.counts.sum())
        others = [column for column in features if column.profile.name not in structure.leaks]
        strong = _suspected_leaks(others, labels)
        profile.suspected_leaks = [n for n in columns if n in (*structure.leaks, *strong)]
        profile.warnings += unlabelled_warnings(labels, lines) + tiny_class_warnings(labels, lines)
        profile.warnings += _leak_warnings(strong)
    return profile


def _column_warnings(columns: dict[str, TypedColumn], roles: Roles) -> list[Notice]:
    by_code: dict[str, list[Notice]] = {}
    for name, column in columns.items():
        for notice in (*column.warnings, *_remarks(name, column, roles)):
            by_code.setdefault(notice.code, []).append(notice)
    warnings = []
    for code, notices in by_code.items():
        warnings += notices[:_MOST_OF_A_KIND]
        if (more := len(notices) - _MOST_OF_A_KIND) > 0:
            warnings.append(
                Notice(code, f"The same kind of warning holds for {more:,} more columns.")
            )
    return warnings


def _remarks(name: str, column: TypedColumn, roles: Roles) -> list[Notice]:
    profile, remarks = column.profile, []
    is_named = roles.has(name, "ignore", "id_column", "group_column", "entity_columns")
    if profile.reason and profile.reason != FILLED_AFTERWARDS and not is_named:
        is_useless = profile.reason in (CONSTANT, EMPTY_COLUMN) or profile.reason.startswith(
            "holds"
        )
        remedy = "" if is_useless else " List it in keep to use it."
        message = f"Column {shown(name)} {profile.reason}, so it is not a feature.{remedy}"
        remarks.append(Notice("unused_column", message))
    if profile.type == "datetime":
        message = (
            f"Column {shown(name)} was read as dates or times, from {profile.minimum} to "
            f"{profile.maximum}."
        )
        remarks.append(Notice("datetime_column", message))
    return remarks


def _duplicate_warnings(count: int) -> list[Notice]:
    if not count:
        return []
    rows = "1 row has" if count == 1 else f"{count:,} rows have"
    message = (
        f"{rows} the same features as an earlier row. All are kept, and equal rows are never "
        "put on both sides of a validation split."
    )
    return [Notice("duplicate_rows", message)]


def _suspected_leaks(features: Sequence[TypedColumn], labels: Levels) -> list[str]:
    rows = rows_to_check(labels.codes, len(labels.names))
    codes = labels.codes[rows]
    return [
        column.profile.name
        for column in features
        if gives_label_away(column.values[rows], codes, column.profile.type != "category")
    ]


def _leak_warnings(names: Sequence[str]) -> list[Notice]:
    if not names:
        return []
    message = (
        f"The label can be told almost perfectly from one column alone: {listed(names)}. If it is "
        "filled in after the outcome is known, list it in the option ignore, or the metrics will "
        "be too good."
    )
    return [Notice("suspected_leak", message)]
