"""Who or what a model learnt from: each feature's usual values and gaps, class by class."""

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Floats, Ints
from rarecast_models.encoding.columns import CategoryColumn, Column, NumberColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.profiling.table import Table

# Any key may read a report, and the quartiles of a few rows would all but quote them.
FEWEST_ROWS = 10
MOST_CLASSES, MOST_VALUES = 10, 4
_MOST_SORTED = 50_000


class ClassSummary(BaseModel):
    missing: int
    quartiles: tuple[float, float, float] | tuple[str, str, str] | None = Field(
        default=None, description="Of a number or a date. The middle one is the median."
    )
    values: dict[str, int] | None = Field(
        default=None, description="Rows with each of a category's commonest values."
    )


class Cohort(BaseModel):
    rows: int = Field(description="In the file, with or without a label.")
    unlabelled: int
    duplicates: int = Field(description="Rows whose features repeat an earlier row's.")
    left_out: dict[str, str] = Field(description="The columns that are no features, and why.")
    features: dict[str, dict[str, ClassSummary]] = Field(
        description=f"For the {MOST_CLASSES} largest classes that have {FEWEST_ROWS} rows or more."
    )


def describe_cohort(table: Table) -> Cohort:
    labels, profile = table.labels, table.profile
    assert labels is not None
    largest = np.sort(np.argsort(-labels.counts, kind="stable")[:MOST_CLASSES])
    classes = {
        labels.names[k]: np.flatnonzero(labels.codes == k)
        for k in largest
        if labels.counts[k] >= FEWEST_ROWS
    }

    def by_class(column: Column) -> dict[str, ClassSummary]:
        values = table.columns[column.name].values
        return {name: _summary(column, values[rows]) for name, rows in classes.items()}

    return Cohort(
        rows=profile.rows,
        unlabelled=profile.unlabelled,
        duplicates=profile.duplicates,
        left_out={column.name: column.reason for column in profile.columns if column.reason},
        features={column.name: by_class(column) for column in table.schema.columns},
    )


def _summary(column: Column, values: Floats) -> ClassSummary:
    known = values[~np.isnan(values)]
    summary = ClassSummary(missing=len(values) - len(known))
    if isinstance(column, CategoryColumn):
        counts: Ints = np.bincount(known.astype(np.int64), minlength=MOST_VALUES)
        summary.values = dict(zip(column.names[:MOST_VALUES], counts.tolist(), strict=False))
    elif isinstance(column, NumberColumn | DateColumn) and len(known) >= FEWEST_ROWS:
        some = known[:: len(known) // _MOST_SORTED + 1]
        low, middle, high = np.quantile(some, [0.25, 0.5, 0.75]).tolist()
        summary.quartiles = low, middle, high
        if isinstance(column, DateColumn):
            summary.quartiles = column.spell(low), column.spell(middle), column.spell(high)
    return summary
