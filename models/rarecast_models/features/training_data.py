"""A profiled table's labelled rows, taken through the same features as a scored record."""

from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.encoding.rows import Rows
from rarecast_models.errors import InputError
from rarecast_models.features.date_parts import date_parts
from rarecast_models.features.features import Features, make_features
from rarecast_models.profiling.duplicates import Hashes, row_hashes
from rarecast_models.profiling.subgroups import Grouping
from rarecast_models.profiling.table import Table
from rarecast_models.sample import Sample


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The labelled rows, in file order. Datetimes in `times` are seconds since 1970.

    `texts` has a hash of each free text, by which to tell duplicate rows.
    """

    sample: Sample
    features: Features
    times: Floats | None
    amounts: Floats | None
    subgroups: list[Grouping]
    entities: list[Ints]
    time_restarts: bool
    time_is_relative: bool
    hashes: Hashes
    texts: Floats


def training_data(table: Table) -> TrainingData:
    if table.labels is None:
        raise InputError("no_target", "Name the target column to train on this table.")
    labelled, schema = np.flatnonzero(table.labels.codes >= 0), table.schema
    features, rows = make_features(schema, date_parts(table)), table.rows(labelled)
    sample = Sample(
        features.matrix(rows),
        table.labels.codes[labelled],
        table.labels.names,
        features.categorical,
    )
    # Copies, since a column would keep all of the rows' values in memory.
    times, amounts = (None if c is None else c.copy() for c in (rows.times, rows.amounts))
    structure = table.structure
    return TrainingData(
        sample,
        features,
        times,
        amounts,
        [grouping.take(labelled) for grouping in table.subgroups.values()],
        [levels.group_numbers()[labelled] for levels in structure.entities.values()],
        structure.time_restarts,
        structure.time_is_relative,
        hash_rows(rows),
        rows.values[:, [column.type == "text" for column in schema.inputs]],
    )


def hash_rows(rows: Rows) -> Hashes:
    """Rows with the same features and time get the same hash, by whatever route they came."""
    names = {*rows.schema.feature_names, rows.schema.time_column}
    used = (at for name, at in rows.schema.positions.items() if name in names)
    return row_hashes((rows.values[:, at] for at in used), len(rows))
