"""Which parts of each date a model learns from."""

import numpy as np

from rarecast_models.cells.dates import CALENDAR_PARTS, DAY, calendar
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.features.features import DISTANCE
from rarecast_models.profiling.table import Table

_DATE, _MONTH, _DAY, _WEEKDAY, _HOUR = range(len(CALENDAR_PARTS))
# The days that a table must span for a part of the event time to have come round again. Until
# then it only says how early or late a row is, and would mislead on the next period.
_CYCLES = {_MONTH: 700, _DAY: 90, _WEEKDAY: 13, _HOUR: 1.9}


def date_parts(table: Table) -> dict[str, tuple[int, ...]]:
    schema = table.schema
    dates = [column for column in schema.columns if isinstance(column, DateColumn)]
    event = (
        table.columns[schema.time_column].spec
        if schema.time_column in schema.feature_names
        else None
    )
    has_event = isinstance(event, DateColumn) and event.has_date
    parts = {}
    for column in dates:
        varying, days = _varying(table, column), (column.high - column.low) / DAY
        if not column.has_date:
            parts[column.name] = [_HOUR]
        elif not has_event or table.roles.has(column.name, "keep") or len(schema.columns) == 1:
            # Within one year the month says nothing more than the date.
            parts[column.name] = [
                _DATE,
                *(part for part in varying if part != _MONTH or days > 300),
            ]
        elif column.name == schema.time_column:
            parts[column.name] = [part for part in varying if days >= _CYCLES[part]]
        else:
            parts[column.name] = [DISTANCE, *(part for part in varying if part == _HOUR)]
    return {name: tuple(chosen) for name, chosen in parts.items()}


def _varying(table: Table, column: DateColumn) -> list[int]:
    parts = calendar(table.columns[column.name].values)
    return [part for part in _CYCLES if np.nanmax(parts[:, part]) > np.nanmin(parts[:, part])]
