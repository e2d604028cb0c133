"""Labelled rows in the one form that every method is fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of `matrix` (C order) with their classes.

    A missing value is NaN. A category column holds whole-number codes from 0, in no meaningful
    order. `labels` index `classes`, and a sample given to a method has a row of every class.
    Rows that share a number in `groups` must stay on one side of any split.
    """

    matrix: Floats
    labels: Ints
    classes: tuple[str, ...]
    categorical: Bools
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.classes))

    def counts_by_class(self) -> dict[str, int]:
        return dict(zip(self.classes, self.counts.tolist(), strict=True))

    def against(self, common: int) -> Sample:
        """The same rows in two classes: that one, and all others as one."""
        labels = (self.labels != common).astype(np.int64)
        return replace(self, labels=labels, classes=("commonest", "rest"))

    def take(self, rows: Ints | Bools | slice) -> Sample:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, matrix=self.matrix[rows], labels=self.labels[rows], groups=groups)

    def part(self, rows: Ints, columns: Ints | None) -> Sample:
        """Take rising rows, and some columns or all, with no larger copy on the way."""
        if columns is None:
            return self if len(rows) == len(self) else self.take(rows)
        taken = replace(self, matrix=self.matrix[:, :0]).take(rows)
        matrix = self.matrix[np.ix_(rows, columns)]
        return replace(taken, matrix=matrix, categorical=self.categorical[columns])
