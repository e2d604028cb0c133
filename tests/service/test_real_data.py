"""The public data sets, over HTTP."""

import numpy as np
import pytest

from benchmarks import suite
from benchmarks.over_http import average_precisions
from tests.servers import Server
from tests.shared_data import needs_shared

pytestmark = [needs_shared, pytest.mark.slow]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("real")) as server:
        yield server


def as_file(rows):
    return rows.to_csv(index=False).encode()


def test_smote_finds_the_rare_thyroid_classes(service):
    assert np.mean(list(average_precisions(service, "smote", "thyroid_ann"))) >= 0.97


def test_the_defaults_are_sound_on_all_of_the_card_payments(service):
    table = suite.data_file("creditcard").read_bytes()
    shuffled = service.train(table, "creditcard", "target", validation="stratified")
    assert shuffled["metrics"]["per_class"]["1"]["support"] == 492
    assert shuffled["metrics"]["average_precision"] >= 0.8
    # Left to itself it tests on later payments, so it has a figure of its own.
    later = service.train(table, "creditcard", "target")
    assert later["validation"]["time_column"] == "Time"
    assert later["metrics"]["average_precision"] == pytest.approx(0.8, abs=0.05)


def test_held_out_rows_show_no_drift_and_a_rescaled_column_alone_does(service):
    train, test = next(suite.splits(suite.load("credit_default")))
    service.train(as_file(train), "default", "target", folds=2)
    service.http.post("/models/default/versions/1/threshold", json={"goal": "f1"})
    rescaled = test.assign(BILL_AMT3=test["BILL_AMT3"] * 100)
    for version, rows, expected in ((1, test, []), (2, rescaled, ["BILL_AMT3"])):
        service.predict(f"default:{version}", suite.records(rows))
        drift = service.get("/models/default/drift", version=version)
        assert drift["rows"] == len(test)
        assert [
            name for name, feature in drift["features"].items() if feature["drifted"]
        ] == expected
        assert version == 2 or not drift["score"]["drifted"]
