"""`Rows` as dictionaries that read the same again with no options, by any version of a model."""

from typing import Any

import numpy as np

from rarecast_models.cells.dates import shape_of
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.rows import Rows


def plain_records(rows: Rows) -> list[dict[str, Any]]:
    """Numbers are given as they were read, and the rest as it was sent. A gap is None or NaN."""
    schema, numbers = rows.schema, rows.schema.number_count
    names, pairs = (
        schema.kept_names,
        zip(rows.values[:, :numbers].tolist(), rows.texts(), strict=True),
    )
    records = [dict(zip(names, (*values, *texts))) for values, texts in pairs]  # noqa: B905
    if numbers == len(schema.inputs):
        return records
    if (gaps := np.isnan(rows.values[:, numbers:])).any():
        unseen = set(rows.unseen)
        for row, position in np.argwhere(gaps).tolist():
            if (row, name := names[numbers + position]) not in unseen:
                records[row][name] = None
    for column in reversed(schema.inputs):
        if not isinstance(column, DateColumn):
            break
        _spell_out(column, rows.values[:, schema.positions[column.name]].tolist(), records)
    return records


def _spell_out(column: DateColumn, seconds: list[float], records: list[dict[str, Any]]) -> None:
    """01/02/2024 means nothing without its order, nor 13:45 without its zone."""
    for moment, record in zip(seconds, records, strict=True):
        if (sent := record[column.name]) is not None and moment == moment:
            shape = shape_of(sent) if type(sent) is str else None
            if shape is None or not column.is_plain(shape):
                record[column.name] = column.spell(moment)
