"""What a model keeps of its training table, in order to read records and files the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.cells.text import fold
from rarecast_models.encoding.columns import FINITE, Column, NumberColumn
from rarecast_models.encoding.readings import FeatureType

_KINDS = ("number", "category", "text", "datetime")


@dataclass(frozen=True)
class Feature:
    """A column that every record must carry, unless it is free text."""

    name: str
    type: FeatureType
    description: str


@dataclass(frozen=True)
class Subgroup:
    """A column by which metrics are given. With `cuts`, each band starts at one of them."""

    column: str
    cuts: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Schema:
    """`columns` are the features, in the training file's order.

    `optional` columns are no features, but are read if present, as an amount or a time is. `others`
    names all of the training file's remaining columns, and `missing` its extra words for a gap.
    `history_columns` are those of the `entity_columns` whose earlier rows give features.
    """

    columns: tuple[Column, ...]
    target: str
    optional: tuple[Column, ...] = ()
    others: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    id_column: str | None = None
    entity_columns: tuple[str, ...] = ()
    time_column: str | None = None
    amount_column: str | None = None
    subgroups: tuple[Subgroup, ...] = ()
    required: tuple[str, ...] = ()
    history_columns: tuple[str, ...] = ()

    @cached_property
    def inputs(self) -> list[Column]:
        """The columns of `Rows.values`: numbers, categories, texts and dates, each in name order.

        The order of a file's columns therefore has no effect on the model.
        """
        every = (*self.columns, *self.optional)
        return sorted(every, key=lambda c: (_KINDS.index(c.type), fold(c.name), c.name))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.inputs)}

    @cached_property
    def number_count(self) -> int:
        return sum(isinstance(column, NumberColumn) for column in self.inputs)

    @cached_property
    def usual_ranges(self) -> Floats:
        """The `usual_range` of each number. Time runs on past the training range, so has none."""
        exempt = {self.time_column, *(column.name for column in self.optional)}
        numbers = (column for column in self.inputs if isinstance(column, NumberColumn))
        ranges = [(*FINITE, True) if c.name in exempt else c.usual_range for c in numbers]
        return np.array(ranges).reshape(-1, 3)

    @cached_property
    def feature_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def needed_names(self) -> list[str]:
        """A record may leave out a note, as it may an id."""
        return [column.name for column in self.columns if column.type != "text"]

    @cached_property
    def kept_names(self) -> list[str]:
        """The columns that a model uses: its inputs, then those that say whose row it is."""
        about = (self.id_column, *self.entity_columns, *(s.column for s in self.subgroups))
        return list(dict.fromkeys([*self.positions, *filter(None, about)]))

    @cached_property
    def _other_keys(self) -> frozenset[str]:
        return frozenset(map(fold, self.others))

    def was_in_training(self, name: str) -> bool:
        """Whether a field that is no feature was in the training file, and so needs no warning."""
        return fold(name) in self._other_keys

    def describe(self) -> list[Feature]:
        return [Feature(column.name, column.type, column.describe()) for column in self.columns]

    def history_inputs(self) -> list[Feature]:
        """The columns beside the features that history reads. A record may lack them."""
        if not self.history_columns:
            return []
        whose = [Feature(name, "category", "whose history to use") for name in self.entity_columns]
        times = (c for c in self.optional if c.name == self.time_column)
        return whose + [Feature(column.name, column.type, column.describe()) for column in times]

    def example(self) -> dict[str, Any]:
        """Return a record of medians and commonest values."""
        return {column.name: column.example() for column in self.columns}
