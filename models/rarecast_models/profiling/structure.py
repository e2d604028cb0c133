"""How a table's rows hang together, and which columns must not be learnt because of it."""

from dataclasses import dataclass, field

import numpy as np

from rarecast_models.cells.categories import Levels
from rarecast_models.cells.text import shown
from rarecast_models.encoding.columns import NumberColumn
from rarecast_models.errors import Notice
from rarecast_models.profiling import event_time, leaks
from rarecast_models.profiling.clustering import clustering
from rarecast_models.profiling.convert import TypedColumn, category_column
from rarecast_models.profiling.entities import Candidate, candidate, find_entities
from rarecast_models.profiling.inference import CHOSEN
from rarecast_models.profiling.names import named_as_id, named_as_time
from rarecast_models.profiling.roles import Roles

ENTITY = "identifies the card, patient or the like that several rows belong to"
EVENT_TIME = "is the event time, and later rows lie outside its range"
FOLLOWS_TIME = "only counts up with the event time"
FILLED_AFTERWARDS = "gives the label away, and looks filled in afterwards"


@dataclass(frozen=True, eq=False)
class Structure:
    """`entities` come in the order of how much the label depends on them.

    A time_column `time_restarts` if most entities start it together. If they then drop out, as
    stays end, it is `time_is_relative`: no event time, but an ordinary feature.
    """

    entities: dict[str, Levels] = field(default_factory=dict)
    time: str | None = None
    time_restarts: bool = False
    time_is_relative: bool = False
    leaks: list[str] = field(default_factory=list)


def find_structure(
    columns: dict[str, TypedColumn], roles: Roles, labels: Levels | None, named: dict[str, Levels]
) -> Structure:
    """Set aside the columns that would mislead. Options decide wherever they name a column."""
    entities = named | _set_aside_entities(columns, roles, labels, named)
    codes = [levels.codes for levels in entities.values()]
    time, restarts = roles.one("time_column"), False
    if time is None:
        free = _features(columns, roles, *CHOSEN)
        time = (
            event_time.find_event_time(free, codes) if len(_features(columns, roles)) > 1 else None
        )
    elif isinstance(columns[time].spec, NumberColumn):
        restarts = any(event_time.restarts(entity, columns[time].values) for entity in codes)
    is_relative = time is not None and restarts and event_time.runs_out(columns[time].values)
    if time is not None and not is_relative:
        _set_aside_trends(columns, roles, time)
    left_out = [] if labels is None else _set_aside_leaks(columns, roles, labels, time)
    return Structure(entities, time, restarts, is_relative, left_out)


def _features(columns: dict[str, TypedColumn], roles: Roles, *unless: str) -> list[TypedColumn]:
    return [c for name, c in columns.items() if c.is_feature and not roles.has(name, *unless)]


def _set_aside_entities(
    columns: dict[str, TypedColumn], roles: Roles, labels: Levels | None, given: dict[str, Levels]
) -> dict[str, Levels]:
    free = (c for c in _features(columns, roles, *CHOSEN) if not _is_plainly_time(c))
    candidates = list(filter(None, map(candidate, free)))
    is_rare = None
    if labels is not None:
        is_rare = ((labels.codes >= 0) & (labels.codes != labels.counts.argmax())) * 1.0
    known = [levels.codes for levels in given.values()]
    found = find_entities(candidates, _features(columns, roles), is_rare, known)
    for one in candidates:
        if one in found:
            one.column.set_aside(ENTITY)
        elif named_as_id(one.name):
            columns[one.name] = _as_category(one)

    def label_share(one: Candidate) -> float:
        rows = np.flatnonzero((one.codes >= 0) & (one.counts[one.codes] > 1))
        groups = np.unique(one.codes[rows], return_inverse=True)[1]
        return 0.0 if is_rare is None else clustering(groups, is_rare[rows]).share

    ranked = sorted(found, key=label_share, reverse=True) if found[1:] else found
    return {one.name: one.levels() for one in ranked}


def _is_plainly_time(column: TypedColumn) -> bool:
    is_number = column.profile.type == "number"
    return is_number and named_as_time(column.profile.name) and event_time.could_be_time(column)


def _as_category(one: Candidate) -> TypedColumn:
    """An id that names no subject, such as a manager's or a product's, still has no order."""
    column = one.column
    if column.levels is None:
        column = category_column(one.name, one.levels().by_frequency(), column.values)
    message = (
        f"Column {shown(one.name)} is named like an id, but its values repeat as a category's do, "
        "so it is one. If new data will bring new values, set it as group_column."
    )
    column.warnings.append(Notice("repeated_id", message))
    return column


def _set_aside_trends(columns: dict[str, TypedColumn], roles: Roles, time: str) -> None:
    numbers = [c for c in _features(columns, roles, "keep") if c.profile.type == "number"]
    free, left = set(_features(columns, roles, *CHOSEN)), len(_features(columns, roles))
    for column in numbers:
        if left == 1:
            return
        if column is columns[time]:
            column.set_aside(EVENT_TIME)
        elif column in free and event_time.follows(column.values, columns[time].values):
            column.set_aside(FOLLOWS_TIME)
        left -= not column.is_feature


def _set_aside_leaks(
    columns: dict[str, TypedColumn], roles: Roles, labels: Levels, time: str | None
) -> list[str]:
    free = _features(columns, roles, "keep", "required", "amount_column")
    patterns = [(c, leaks.find_pattern(c, labels)) for c in free if c.profile.name != time]
    certain = [(c, pattern) for c, pattern in patterns if pattern and pattern.is_certain]
    # With nothing else to learn from, the table is more likely a rule than a mistake.
    removing = len(certain) < len(_features(columns, roles))
    for column, pattern in patterns:
        if pattern is not None:
            left_out = removing and pattern.is_certain
            column.warnings.append(pattern.notice(column.profile.name, left_out))
            if left_out:
                column.set_aside(FILLED_AFTERWARDS)
    return [column.profile.name for column, pattern in patterns if pattern]
