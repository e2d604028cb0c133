"""Turning records into the matrix that a model scores."""

import csv
import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.errors import InputError, Notice
from rarecast_models.tabular.options import Limits, TableOptions


@dataclass(frozen=True)
class Feature:
    name: str
    type: Literal["number", "category", "datetime"]
    description: str


@dataclass(eq=False, slots=True)
class Encoded:
    matrix: Floats
    ids: list[Any] | None = None
    row_warnings: dict[int, list[Notice]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)


def read_records(source: BinaryIO) -> list[dict[str, str]]:
    source.seek(0)
    data = source.read()
    text = (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


class Encoder:
    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self.column_names: tuple[str, ...] = tuple(data["names"])
        self.category_names: tuple[tuple[str, ...], ...] = tuple(data["categories"])
        self.source_feature: tuple[int, ...] = tuple(range(len(self.column_names)))
        self.id_column: str | None = data["id_column"]
        self.target: str = data["target"]
        self.amount_column: str | None = data["amount_column"]
        self.subgroup_column: str | None = data["subgroup_column"]
        self.features = [
            Feature(name, "category" if names else "number", ", ".join(names[:5]))
            for name, names in zip(self.column_names, self.category_names, strict=True)
        ]

    def to_data(self) -> dict[str, Any]:
        return self._data

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Encoder":
        return cls(data)

    def example(self) -> dict[str, Any]:
        return dict(self._data["example"])

    def encode_records(self, records: list[Any]) -> Encoded:
        matrix = np.full((len(records), len(self.column_names)), np.nan)
        for column, name in enumerate(self.column_names):
            codes = {value: code for code, value in enumerate(self.category_names[column])}
            for row, record in enumerate(records):
                if not isinstance(record, dict) or name not in record:
                    raise InputError("missing_feature", f"Record {row + 1} lacks {name!r}.")
                if record[name] not in (None, "", "?"):
                    value = record[name]
                    matrix[row, column] = codes.get(value, np.nan) if codes else float(value)
        ids = [record.get(self.id_column) for record in records] if self.id_column else None
        return Encoded(matrix, ids)

    def encode_file(
        self, source: BinaryIO, options: TableOptions, limits: Limits
    ) -> Iterator[Encoded]:
        yield self.encode_records(read_records(source))
