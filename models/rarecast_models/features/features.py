"""Which column of the matrix is made from which column of the rows, and how."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.dates import CALENDAR_PARTS, DAY, calendar, calendar_parts
from rarecast_models.encoding.columns import CategoryColumn, Column, DateColumn
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema
from rarecast_models.kernels.compiling import kernel

AS_IT_IS = -1
_MONTH, _HOUR = CALENDAR_PARTS.index("month"), CALENDAR_PARTS.index("hour")


@dataclass(frozen=True, eq=False)
class Features:
    """For each column of the matrix: its `source` among `schema.inputs`, and the `part` taken.

    A part is AS_IT_IS, or a position in CALENDAR_PARTS.
    """

    schema: Schema
    source: Ints
    part: Ints

    def matrix(self, rows: Rows) -> Floats:
        """A row's result depends on no other row."""
        return rows.values if self._unchanged else _derive(rows.values, self.source, self.part)

    @cached_property
    def _unchanged(self) -> bool:
        return len(self.source) == len(self.schema.inputs) and bool((self.part == AS_IT_IS).all())

    @cached_property
    def _columns(self) -> list[Column]:
        return [self.schema.inputs[position] for position in self.source]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            column.name if part == AS_IT_IS else f"{column.name} ({CALENDAR_PARTS[part]})"
            for column, part in zip(self._columns, self.part, strict=True)
        )

    @cached_property
    def category_names(self) -> tuple[tuple[str, ...], ...]:
        return tuple(c.code_names if isinstance(c, CategoryColumn) else () for c in self._columns)

    @property
    def categorical(self) -> Bools:
        return np.array([bool(names) for names in self.category_names])

    @cached_property
    def owners(self) -> tuple[int, ...]:
        """The position in `schema.columns` under which each is explained and monitored."""
        positions = {name: position for position, name in enumerate(self.schema.feature_names)}
        return tuple(positions[column.name] for column in self._columns)


def make_features(schema: Schema, parts: dict[str, tuple[int, ...]]) -> Features:
    """`parts` are those to take of each column of dates. Other features are taken as they are."""
    pairs = [
        (position, part)
        for position, column in enumerate(schema.inputs)
        if column not in schema.optional
        for part in parts.get(column.name, (AS_IT_IS,))
    ]
    return Features(schema, *np.array(pairs, dtype=np.int64).T.copy())


def varying_parts(column: DateColumn, seconds: Floats) -> tuple[int, ...]:
    if not column.has_date:
        return (_HOUR,)
    parts = calendar(seconds)
    varies = np.nanmax(parts, axis=0) > np.nanmin(parts, axis=0)
    # Within one year the month says nothing more than the date, and next month it would mislead.
    varies[_MONTH] &= column.high - column.low > 300 * DAY
    return (0, *(part for part in range(1, len(varies)) if varies[part]))


@kernel
def _derive(values: Floats, source: Ints, part: Ints) -> Floats:
    matrix = np.empty((len(values), len(source)))
    for row in range(len(values)):
        for column in range(len(source)):
            value = values[row, source[column]]
            unchanged = part[column] == AS_IT_IS or np.isnan(value)
            matrix[row, column] = value if unchanged else calendar_parts(value)[part[column]]
    return matrix
