"""Small tables, and short ways to read and score them."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.records import RecordReader
from rarecast_models.errors import InputError
from rarecast_models.features.training_data import training_data
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.options import Limits, TableOptions

HEADER = ["age", "amount", "city", "member", "label"]
ROWS = [
    [
        20 + row * 7 % 53,
        None if row == 4 else 1000.25 + row * 37 % 101 * 12.5,
        ["Zürich", "New York", "Oslo"][row % 3],
        ["yes", "no"][row % 2],
        "fraud" if row % 5 == 0 else "legit",
    ]
    for row in range(40)
]


def write(rows, **dialect) -> str:
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


CLEAN = write([HEADER, *ROWS])


def workbook(*sheets) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Sheet {number}")
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns) -> bytes:
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def as_file(data: str | bytes) -> io.BytesIO:
    return io.BytesIO(data.encode() if isinstance(data, str) else data)


def read(data, target="label", limits=None, **options):
    return read_table(as_file(data), target, TableOptions(**options), limits or Limits())


def with_column(cells, name="x", delimiter=",") -> str:
    """Write a table of the given column, a harmless feature and a label."""
    rows = [[cell, "abc"[row % 3], ["no", "yes"][row % 2]] for row, cell in enumerate(cells)]
    return write([[name, "other", "label"], *rows], delimiter=delimiter)


def column(table, name="x"):
    return next(column for column in table.profile.columns if column.name == name)


def values(table, name="x") -> list:
    """Return a feature as the model sees it: numbers or category names, and None for a gap."""
    data = training_data(table)
    place = data.features.names.index(name)
    names = data.features.category_names[place]
    cells = data.sample.matrix[:, place].tolist()
    return [None if cell != cell else names[int(cell)] if names else cell for cell in cells]


def codes(notices) -> list[str]:
    return [notice.code for notice in notices]


def warning(table, code) -> str:
    return " ".join(notice.message for notice in table.profile.warnings if notice.code == code)


def features_for(data, **options):
    return training_data(read(data, **options)).features


def encode(features, records, **options):
    return RecordReader(features.schema, TableOptions(**options)).from_records(records)


def record_matrix(features, records, **options):
    return features.matrix(encode(features, records, **options))


def score(features, data, **options) -> list:
    return list(
        FileReader(features.schema, as_file(data), TableOptions(**options), Limits()).rows()
    )


def score_matrix(features, data, **options):
    return np.vstack([features.matrix(rows) for rows in score(features, data, **options)])


def assert_same(table, other) -> None:
    one, two = training_data(table), training_data(other)
    np.testing.assert_array_equal(one.sample.matrix, two.sample.matrix)
    np.testing.assert_array_equal(one.sample.labels, two.sample.labels)
    assert one.sample.classes == two.sample.classes
    assert one.features.category_names == two.features.category_names


@contextmanager
def refused(code: str, *words: str) -> Iterator[None]:
    with pytest.raises(InputError) as caught:
        yield
    assert caught.value.code == code, caught.value.message
    for word in words:
        assert word in caught.value.message
