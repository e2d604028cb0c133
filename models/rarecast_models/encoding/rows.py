"""Typed rows, which every format produces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.text import listed, shown, spell, suggestion
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import InputError, Notice
from rarecast_models.kernels.compiling import kernel


@dataclass(eq=False, slots=True)
class Rows:
    """`values` has a column for each of `schema.inputs`: a number, a category's code, or seconds.

    `sent` gives any column of the training file as the user wrote it, with None for a gap.
    `lines` are where the rows start in their file, if they have one. A format that holds
    whole rows gives them as `by_row`, in the order of `schema.kept_names`.
    `row_warnings` and `errors` are keyed by row. A row with an error holds nothing worth scoring.
    `unseen` has the row and column of each unseen category, which `values` shows as missing.
    `history` has the values of the model's history features, once they have been looked up.
    `events` is for whoever did that.
    """

    schema: Schema
    values: Floats
    sent: Callable[[str], list[Any]]
    lines: Ints | None = None
    by_row: Callable[[], Iterable[Sequence[Any]]] | None = None
    filled_ids: list[Any] | None = None
    warnings: list[Notice] = field(default_factory=list)
    row_warnings: dict[int, list[Notice]] = field(default_factory=dict)
    errors: dict[int, Notice] = field(default_factory=dict)
    unseen: list[tuple[int, str]] = field(default_factory=list)
    history: Floats | None = None
    events: Any = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def ids(self) -> list[Any] | None:
        name = self.schema.id_column
        return self.filled_ids or (self.sent(name) if name else None)

    def fill_ids(self, make: Callable[[], str]) -> None:
        """Give an id to each good row that has none."""
        given = enumerate(self.ids or [None] * len(self))
        self.filled_ids = [
            make() if v in (None, "") and n not in self.errors else v for n, v in given
        ]

    def texts(self) -> Iterable[Sequence[Any]]:
        """Return each row's kept cells after its numbers, as they were sent."""
        numbers = self.schema.number_count
        if self.by_row:
            return (cells[numbers:] for cells in self.by_row())
        names = self.schema.kept_names[numbers:]
        return zip(*map(self.sent, names), strict=True) if names else [()] * len(self)

    @property
    def entities(self) -> dict[str, list[Any]]:
        """The card, terminal or patient of each row, by column."""
        return {name: self.sent(name) for name in self.schema.entity_columns}

    @property
    def times(self) -> Floats | None:
        return self._column(self.schema.time_column)

    @property
    def amounts(self) -> Floats | None:
        return self._column(self.schema.amount_column)

    def _column(self, name: str | None) -> Floats | None:
        return None if name is None else self.values[:, self.schema.positions[name]]

    def without_errors(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return np.delete(per_row, list(self.errors), axis=0) if self.errors else per_row

    def warn(self, row: int, notice: Notice, name: str = "") -> None:
        self.row_warnings.setdefault(row, []).append(notice)
        if notice.code == "unseen_category":
            self.unseen.append((row, name))

    def refuse(self, row: int, error: InputError) -> None:
        self.errors.setdefault(row, Notice(error.code, error.message))

    def checked(
        self, missing_numbers: Sequence[float], place: Callable[[int, str], str], lenient: bool
    ) -> Rows:
        """Every format's last step. Unless `lenient`, the first bad row refuses them all."""
        if missing_numbers:
            numbers = self.values[:, : self.schema.number_count]
            numbers[np.isin(numbers, missing_numbers)] = np.nan
        for name in self.schema.required:
            empty = np.flatnonzero(np.isnan(self.values[:, self.schema.positions[name]])).tolist()
            for row in set(empty) - {row for row, column in self.unseen if column == name}:
                held = self.schema.inputs[self.schema.positions[name]].describe()
                message = f"the value is empty, and this model requires one. Training had {held}."
                self.refuse(row, InputError("required_value", place(row, name) + message))
        if self.errors and not lenient:
            first = self.errors[min(self.errors)]
            raise InputError(first.code, first.message)
        for row, position in cells_outside(self.values, self.schema.usual_ranges):
            column = self.schema.inputs[position]
            message = (
                f"{shown(column.name)} is {spell(float(self.values[row, position]))}, far from the "
                f"usual values in training, whose median was {column.example()}. Check its unit. "
                "The score may be unreliable."
            )
            self.warn(row, Notice("out_of_range", message))
        return self


def join_rows(parts: Sequence[Rows]) -> Rows:
    """Join the rows of several requests. Warnings about a whole request stay with their part."""
    if len(parts) == 1:
        return parts[0]
    joined = Rows(
        parts[0].schema,
        np.concatenate([part.values for part in parts]),
        lambda name: list(chain.from_iterable(part.sent(name) for part in parts)),
    )
    if len(whole := [part.by_row for part in parts if part.by_row]) == len(parts):
        joined.by_row = lambda: chain.from_iterable(cells() for cells in whole)
    start = 0
    for part in parts:
        if part.row_warnings or part.errors:
            joined.row_warnings |= {start + row: found for row, found in part.row_warnings.items()}
            joined.errors |= {start + row: found for row, found in part.errors.items()}
            joined.unseen += [(start + row, name) for row, name in part.unseen]
        start += len(part.values)
    return joined


def split_rows(rows: Rows, most: int) -> list[Rows]:
    """Return parts of rows that have only been read. The first has the whole's warnings."""
    if len(rows) <= most:
        return [rows]
    sent = cache(rows.sent)

    def part(own: slice) -> Rows:
        lines = None if rows.lines is None else rows.lines[own]
        return Rows(rows.schema, rows.values[own], lambda name: sent(name)[own], lines)

    parts = [part(slice(start, start + most)) for start in range(0, len(rows), most)]
    parts[0].warnings = rows.warnings
    for row, found in rows.row_warnings.items():
        parts[row // most].row_warnings[row % most] = found
    for row, error in rows.errors.items():
        parts[row // most].errors[row % most] = error
    for row, name in rows.unseen:
        parts[row // most].unseen.append((row % most, name))
    return parts


def cells_outside(values: Floats, ranges: Floats) -> list[list[int]]:
    """Return the row and column of each value outside its column's range. NaN is inside."""
    if not _any_outside(values, ranges):
        return []
    some, (low, high, takes_zero) = values[:, : len(ranges)], ranges.T
    outside = ((some < low) | (some > high)) & ((some != 0) | (takes_zero == 0))
    found: list[list[int]] = np.argwhere(outside).tolist()
    return found


@kernel
def _any_outside(values: Floats, ranges: Floats) -> bool:
    outside = False
    for row in range(len(values)):
        for column in range(len(ranges)):
            value = values[row, column]
            beyond = (value < ranges[column, 0]) | (value > ranges[column, 1])
            outside |= beyond & ((value != 0) | (ranges[column, 2] == 0))
    return outside


def absent_features(absent: Sequence[str], spare: Sequence[str]) -> InputError:
    """The message goes on from the name of a record or a file."""
    hint = suggestion(absent[0], spare[:1000]) if spare else ""
    near = f" {hint.removesuffix('?')} as {shown(absent[0])}?" if hint.endswith("?") else ""
    return InputError(
        "missing_feature",
        f"lacks {listed(absent, 20)}. Every feature must be present; leave the value "
        f"empty (null in JSON) if it is unknown.{near}",
    )


def unknown_fields(schema: Schema, spare: Sequence[str]) -> list[Notice]:
    if names := [name for name in spare if not schema.was_in_training(name)]:
        return [Notice("unknown_fields", f"Ignored what the model does not use: {listed(names)}.")]
    return []
