"""Telling the user which options turn on history, where a table could have it."""

import json
from typing import Any

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.errors import Notice
from rarecast_models.profiling import event_time
from rarecast_models.profiling.convert import TypedColumn
from rarecast_models.profiling.structure import Structure
from rarecast_models.reading.options import MOST_ENTITY_COLUMNS

_ROWS_TO_TEST = 20_000


def history_options(columns: dict[str, TypedColumn], structure: Structure) -> dict[str, Any] | None:
    if not structure.entities:
        return None
    first = next(iter(structure.entities.values())).codes
    clocks = (name for name, column in columns.items() if _is_own_clock(column, first))
    time = structure.time or next(clocks, None)
    entities = list(structure.entities)[:MOST_ENTITY_COLUMNS]
    return None if time is None else {"entity_columns": entities, "time_column": time}


def _is_own_clock(column: TypedColumn, entity: Ints) -> bool:
    """Such as the hour of a stay, which rises from each of a patient's rows to the next."""
    if column.profile.type != "number":
        return False
    rows = np.argsort(entity[:_ROWS_TO_TEST], kind="stable")
    same = (np.diff(entity[rows]) == 0) & (entity[rows[1:]] >= 0)
    rises = np.diff(column.values[rows])[same] > 0
    return len(rises) >= 20 and rises.mean() > 0.99 and event_time.restarts(entity, column.values)


def offer(options: dict[str, Any], columns: dict[str, TypedColumn]) -> Notice:
    is_date = isinstance(columns[options["time_column"]].spec, DateColumn)
    unit = "seconds" if is_date else "the time column's unit"
    return Notice(
        "history_available",
        "Each row is scored alone. To learn from what came before it as well, train with the "
        f"options {json.dumps(options, ensure_ascii=False)}. Add time_gap, the time that a label "
        f"takes to arrive in {unit}, to use earlier labels too.",
    )
