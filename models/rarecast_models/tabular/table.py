"""Reading a training table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import InputError
from rarecast_models.sample import Sample
from rarecast_models.tabular.encoder import Encoder, read_records
from rarecast_models.tabular.options import Limits, TableOptions
from rarecast_models.tabular.profile import ColumnProfile, Profile, ReadSettings

_OPTIONS, _LIMITS = TableOptions(), Limits()


@dataclass(frozen=True, eq=False)
class TrainingData:
    sample: Sample
    encoder: Encoder
    times: Floats | None
    amounts: Floats | None
    subgroups: tuple[Ints, tuple[str, ...]] | None


@dataclass(frozen=True, eq=False)
class Table:
    profile: Profile
    _records: list[dict[str, str]]
    _options: TableOptions
    _encoder: Encoder

    def training_data(self) -> TrainingData:
        encoder, options, records = self._encoder, self._options, self._records
        labels, classes = code_column(records, encoder.target)
        groups = code_column(records, options.group_column)[0] if options.group_column else None
        categorical = np.array([bool(names) for names in encoder.category_names])
        return TrainingData(
            Sample(encoder.encode_records(records).matrix, labels, classes, categorical, groups),
            encoder,
            number_column(records, options.time_column),
            number_column(records, options.amount_column),
            code_column(records, options.subgroup_column) if options.subgroup_column else None,
        )


def code_column(records: Sequence[dict[str, str]], name: str) -> tuple[Ints, tuple[str, ...]]:
    names, codes = np.unique([record[name] for record in records], return_inverse=True)
    return codes, tuple(names.tolist())


def number_column(records: Sequence[dict[str, str]], name: str | None) -> Floats | None:
    return np.array([float(record[name]) for record in records]) if name else None


def read_table(
    source: BinaryIO,
    target: str | None = None,
    options: TableOptions = _OPTIONS,
    limits: Limits = _LIMITS,
) -> Table:
    records = read_records(source)
    if not records:
        raise InputError("no_rows", "The file has no data rows.")
    if target is not None and target not in records[0]:
        raise InputError("target_not_found", f"There is no column {target!r}.")
    columns, names, categories = [], [], []
    example: dict[str, Any] = {}
    for name in records[0]:
        cells = [record[name] for record in records if record[name] not in ("", "?")]
        column = ColumnProfile(name=name, type="unused", missing=len(records) - len(cells))
        columns.append(column)
        if not cells or name in (target, options.id_column, options.group_column, *options.ignore):
            continue
        names.append(name)
        try:
            example[name] = float(np.median([float(cell) for cell in cells]))
            column.type = "number"
            categories.append(tuple[str, ...]())
        except ValueError:
            column.type = "category"
            categories.append(tuple(value for value, _ in Counter(cells).most_common()))
            example[name] = categories[-1][0]
    profile = Profile(
        rows=len(records),
        columns=columns,
        warnings=[],
        settings=ReadSettings(format="csv"),
        target=target,
        classes=dict(Counter(record[target] for record in records)) if target else None,
    )
    data = {"names": names, "categories": categories, "example": example, "target": target}
    return Table(profile, records, options, Encoder(data | options.model_dump()))
