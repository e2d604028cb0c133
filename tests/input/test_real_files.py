import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.suite import SHARED, data_file, data_names
from rarecast_models.features.training_data import training_data
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.reading.reader import Reader
from tests.input.tables import column, read, refused, warning
from tests.shared_data import needs_shared

pytestmark = needs_shared


def real(name: str) -> bytes:
    return (SHARED / "inputs" / "real" / name).read_bytes()


def unused(table) -> list[str]:
    return [column.name for column in table.profile.columns if column.type == "unused"]


def test_hypothyroid():
    table = read(real("hypothyroid.csv"), "Class")
    assert table.profile.rows == 3772
    assert (column(table, "TSH").type, column(table, "TSH").missing) == ("number", 369)
    assert unused(table) == ["TBG_measured", "TBG"]
    assert "'secondary_hypothyroid' has only 2 rows" in warning(table, "tiny_class")


def test_kidney_disease():
    table = read(real("kidney_disease.csv"), "classification")
    assert table.profile.classes == {"ckd": 250, "notckd": 150}
    assert {column(table, name).type for name in ("pcv", "wc", "rc")} == {"number"}
    assert column(table, "dm").distinct == 2
    assert unused(table) == ["id"]


def test_attrition():
    table = read(real("HR-Employee-Attrition_bom.csv"), "Attrition")
    assert (table.profile.rows, table.profile.columns[0].name) == (1470, "Age")
    assert unused(table) == ["EmployeeCount", "EmployeeNumber", "Over18", "StandardHours"]


def test_vehicle_fraud():
    table = read(real("fraud_oracle_semicolon.csv.gz"), "FraudFound_P")
    assert table.profile.classes == {"0": 15_420 - 923, "1": 923}
    assert unused(table) == ["PolicyNumber"]


def test_thyroid_without_a_header():
    with refused("no_header"):
        read(real("ann-train.data"), "column_22")
    table = read(real("ann-train.data"), "column_22", header=False)
    assert table.profile.classes == {"1": 93, "2": 191, "3": 3488}


@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("inputs/csv-spectrum/*.csv")), ids=lambda p: p.stem
)
def test_csv_spectrum(path):
    with path.open("rb") as file:
        reader = Reader(file, (), TableOptions(), Limits())
        cells = [
            text for batch in reader.batches() for text in batch.texts(range(len(reader.names)))
        ]
    expected = json.loads(path.with_suffix(".json").read_bytes())
    assert list(reader.names) == list(expected[0])
    # Some copies of these files have lost their carriage returns, which the JSON still shows.
    end = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    assert cells == [cell.replace("\r\n", end) for row in expected for cell in row.values()]


@pytest.mark.parametrize("name", data_names())
def test_public_data_reads_as_pandas_reads_it(name):
    table = read(data_file(name).read_bytes(), "target")
    data = training_data(table)
    frame = pd.read_csv(
        data_file(name),
        dtype={"target": str},
        keep_default_na=False,
        na_values=[""],
        nrows=50_000,
    )
    assert (table.profile.entities, table.profile.event_time) == (
        [],
        "Time" if "Time" in frame else None,
    )
    assert unused(table) == [name for name in frame if frame[name].nunique() < 2 or name == "Time"]
    assert table.profile.suspected_leaks == []
    assert [data.sample.classes[k] for k in data.sample.labels[:50_000]] == frame["target"].tolist()
    for place, feature in enumerate(data.features.names):
        found = data.sample.matrix[:50_000, place]
        if names := data.features.category_names[place]:
            assert not pd.api.types.is_numeric_dtype(frame[feature])
            expected = frame[feature].map({name: code for code, name in enumerate(names)})
        else:
            expected = frame[feature]
        np.testing.assert_array_equal(found, expected.to_numpy(dtype=float))
