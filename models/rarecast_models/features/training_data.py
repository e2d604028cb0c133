"""A profiled table's labelled rows, taken through the same features as a scored record."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.encoding.columns import DateColumn
from rarecast_models.errors import InputError
from rarecast_models.features.features import Features, make_features, varying_parts
from rarecast_models.profiling.subgroups import Subgroups, subgroups_of
from rarecast_models.profiling.table import Table
from rarecast_models.sample import Sample


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The labelled rows, in file order. Datetimes in `times` are seconds since 1970."""

    sample: Sample
    features: Features
    times: Floats | None
    amounts: Floats | None
    subgroups: Subgroups | None


def training_data(table: Table) -> TrainingData:
    if table.labels is None:
        raise InputError("no_target", "Name the target column to train on this table.")
    labelled, schema = np.flatnonzero(table.labels.codes >= 0), table.schema
    dates = (column for column in schema.columns if isinstance(column, DateColumn))
    parts = {c.name: varying_parts(c, table.columns[c.name].values) for c in dates}
    features, rows = make_features(schema, parts), table.rows(labelled)
    sample = Sample(
        features.matrix(rows),
        table.labels.codes[labelled],
        table.labels.names,
        features.categorical,
        None if table.groups is None else table.groups.group_numbers()[labelled],
    )
    subgroups = None if table.subgroups is None else subgroups_of(table.subgroups, labelled)
    # Copies, since a column would keep all of the rows' values in memory.
    times, amounts = (None if c is None else c.copy() for c in (rows.times, rows.amounts))
    return TrainingData(sample, features, times, amounts, subgroups)
