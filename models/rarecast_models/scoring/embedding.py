"""Rows as points: no gaps, comparable scales, one axis per category."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.sample import Sample

# What an axis holds. Zero and above is the code of the category that it flags.
NUMBER = -1
GAP = -2

# Rarer categories get no axis, which bounds the width on a column of merchant names.
MAX_LEVELS = 64
# Keeps squares and sums finite however wild a value is.
MAX_COORDINATE = 1e9


@dataclass(frozen=True, eq=False)
class Embedding:
    """Axis j is `(value - centre[j]) * scale[j]`.

    The value is read from `column[j]` as `kind[j]` says: the number itself (`fill[j]` where it is
    missing), 1 where the number is missing, or 1 where the category has that code. The result is
    held between `-limit[j]` and `limit[j]`.
    """

    column: Ints
    kind: Ints
    fill: Floats
    centre: Floats
    scale: Floats
    limit: Floats

    def apply(self, matrix: Floats) -> Floats:
        return _embed(
            matrix, self.column, self.kind, self.fill, self.centre, self.scale, self.limit
        )

    def unscaled(self, matrix: Floats) -> Floats:
        """Return the axes' values, with numbers still in their own units."""
        ones = np.ones(len(self.column))
        return _embed(matrix, self.column, self.kind, self.fill, 0 * ones, ones, np.inf * ones)


@kernel
def _embed(
    matrix: Floats,
    column: Ints,
    kind: Ints,
    fill: Floats,
    centre: Floats,
    scale: Floats,
    limit: Floats,
) -> Floats:
    points = np.empty((len(matrix), len(column)))
    for row in range(len(matrix)):
        for axis in range(len(column)):
            value = matrix[row, column[axis]]
            if kind[axis] == NUMBER:
                value = fill[axis] if np.isnan(value) else value
            elif kind[axis] == GAP:
                value = 1.0 if np.isnan(value) else 0.0
            else:
                value = 1.0 if value == kind[axis] else 0.0
            value = (value - centre[axis]) * scale[axis]
            points[row, axis] = min(max(value, -limit[axis]), limit[axis])
    return points


def fit_embedding(sample: Sample) -> Embedding:
    """Standardise numbers, fill gaps with the median and flag them, and one-hot categories."""
    axes: list[tuple[int, int, float, float, float]] = []
    for column, is_category in enumerate(sample.categorical):
        values = np.ascontiguousarray(sample.matrix[:, column])
        present = values[~np.isnan(values)]
        if is_category:
            # A column with no value in these rows still needs an axis, so that width is never 0.
            axes += [(column, code, 0.0, 0.0, 1.0) for code in common_levels(present) or [0]]
            continue
        axes.append((column, NUMBER, *_number_axis(present)))
        if len(present) < len(values):
            axes.append((column, GAP, 0.0, 0.0, 1.0))
    return embedding_of([(*axis, MAX_COORDINATE) for axis in axes])


def embedding_of(axes: Sequence[tuple[int, int, float, float, float, float]]) -> Embedding:
    """Each axis gives a value for each field of `Embedding`."""
    return Embedding(*(np.array(field) for field in zip(*axes, strict=True)))


def common_levels(present: Floats) -> list[int]:
    codes, counts = np.unique(present, return_counts=True)
    return sorted(int(code) for code in codes[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])


def medians(matrix: Floats) -> Floats:
    """Return each column's median, or 0 where it has no value."""
    present = (column[~np.isnan(column)] for column in matrix.T)
    return np.array([np.median(values) if len(values) else 0.0 for values in present])


def _number_axis(present: Floats) -> tuple[float, float, float]:
    if len(present) == 0:
        return 0.0, 0.0, 0.0
    median = float(np.median(present))
    if present.min() == present.max():
        return median, median, 0.0
    # Dividing first keeps the squares of very large or very small numbers in range.
    size = float(np.abs(present).max())
    unit = present / size
    return median, float(unit.mean()) * size, 1 / max(float(unit.std()) * size, 1e-300)
