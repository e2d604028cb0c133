"""A record scores the same alone, beside any others, and through every interface and format."""

import gzip
import json
import math
import re
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast import synthetic
from rarecast_models import artifact
from rarecast_models.model import Model
from tests.input.tables import parquet, workbook, write
from tests.input.test_properties import seeded
from tests.servers import KEY, Server

FEATURES = ["merchant", "amount", "hour", "paid_at"]
RECORD = st.fixed_dictionaries(
    {
        "merchant": st.sampled_from(["Total", "TOTAL", "travel", "gift cards", "new shop", None]),
        "amount": st.none()
        | st.integers(0, 10**6).map(lambda n: n / 1000)
        | st.integers(-9, 10**5),
        "hour": st.integers(0, 23),
        "paid_at": st.none()
        | st.datetimes(datetime(2023, 1, 1), datetime(2026, 1, 1)).map("{:%Y-%m-%d %H:%M}".format),
        "payment_id": st.uuids().map(str),
    }
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    rows = [
        {name: row[name] for name in ("payment_id", "amount", "hour", "outcome")}
        | {"merchant": row["merchant"].replace("fuel", "Total")}
        | {"paid_at": f"2024-{1 + n // 250:02}-{1 + n % 250 // 9:02} {row['hour']:02}:10"}
        for n, row in enumerate(synthetic.fraud(3000))
    ]
    with Server(tmp_path_factory.mktemp("one-path")) as running:
        running.train(synthetic.as_csv(rows), "m", "outcome", "auto", id_column="payment_id")
        running.http.post("/console/sign-in", data={"key": KEY})
        yield running


@pytest.fixture(scope="module")
def model(server):
    (file,) = server.data_dir.glob("models/*/model.joblib")
    return artifact.loads(file.read_bytes(), Model)


def bodies(records):
    """Yield the records in each format, with the body's type and reading options."""
    header, rows = list(records[0]), [[record[name] for name in records[0]] for record in records]
    text = write([header, *rows])
    yield json.dumps(records), "application/json", {}
    as_text = [{k.upper(): v if v is None else str(v) for k, v in r.items()} for r in records]
    yield json.dumps(as_text), "application/json", {}
    german = write([header, *rows], delimiter=";").replace(".", ",")
    yield german, "text/csv", {"decimal": ","}
    columns = {name: [record[name] for record in records] for name in header}
    for file in (text, gzip.compress(text.encode()), workbook([header, *rows]), parquet(columns)):
        yield file, "text/csv", {}


def by_tensors(server, records):
    inputs = [
        {"name": n, "datatype": "BYTES", "shape": [len(records)], "data": [r[n] for r in records]}
        for n in FEATURES
    ]
    answer = server.http.post("/v2/models/m/infer", json={"inputs": inputs}).json()
    return answer["outputs"][1]["data"][::2]


def in_the_console(server, record):
    path, names = "/console/models/m/versions/1/try", server.get("/models/m/versions/1")["features"]
    token = re.search(r'name="csrf" value="(\w+)"', server.http.get(path).text)[1]
    values = [record[feature["name"]] for feature in names]
    page = server.http.post(path, data={"csrf": token, "values": values}).text
    return float(re.search(r'fraud</th>.*?<data value="([^"]+)"', page)[1])


@settings(seeded, max_examples=25)
@given(st.lists(RECORD, min_size=1, max_size=6))
def test_a_record_scores_the_same_everywhere(server, model, records):
    alone = [server.predict("m", record)["predictions"][0] for record in records]
    chances = [answer["probabilities"]["fraud"] for answer in alone]
    for body, kind, options in bodies(records):
        params = {"model": "m", "options": json.dumps(options)}
        answer = server.http.post(
            "/predict", params=params, content=body, headers={"Content-Type": kind}
        ).json()
        found = [(p["id"], p["label"], p["probabilities"]) for p in answer["predictions"]]
        assert found == [(p["id"], p["label"], p["probabilities"]) for p in alone]
    assert [answer["probabilities"]["fraud"] for answer in model.predict(records)] == chances
    assert by_tensors(server, records) == chances
    assert in_the_console(server, records[0]) == chances[0]
    labelled = synthetic.as_csv([record | {"outcome": "fraud"} for record in records])
    metrics = server.submit(labelled, "/evaluate", params={"model": "m"}).json()["metrics"]
    assert metrics["log_loss"] == pytest.approx(-sum(map(math.log, chances)) / len(chances), 1e-12)
