"""Reading labelled rows to evaluate a trained model on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.tabular.encoder import Encoder, read_records
from rarecast_models.tabular.labels import match_label
from rarecast_models.tabular.options import Limits, TableOptions
from rarecast_models.tabular.table import code_column, number_column


@dataclass(frozen=True, eq=False)
class Labelled:
    """`labels` index the model's classes."""

    matrix: Floats
    labels: Ints
    amounts: Floats | None
    subgroups: tuple[Ints, tuple[str, ...]] | None
    warnings: list[Notice]


def read_labelled(
    encoder: Encoder,
    source: BinaryIO,
    classes: Sequence[str],
    options: TableOptions,
    limits: Limits,
    target: str | None = None,
) -> Labelled:
    records = read_records(source)
    return Labelled(
        encoder.encode_records(records).matrix,
        np.array([match_label(record[target or encoder.target], classes) for record in records]),
        number_column(records, encoder.amount_column),
        code_column(records, encoder.subgroup_column) if encoder.subgroup_column else None,
        [],
    )
