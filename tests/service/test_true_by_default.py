"""Structure, leaks and actions, as a client meets them."""

import csv
import io

import numpy as np
import pytest

from rarecast.synthetic import as_csv
from tests.made_tables import blobs, rows_of
from tests.service.calls import assert_problem, ended, quick_version

ACTIONS = {"review": {"threshold": 0.8}, "=block": {"threshold": 0.2}}


@pytest.fixture(scope="module")
def server(on_sqlite):
    return on_sqlite


def test_leaks_show_on_data_sets_and_comparisons(server):
    rows = [
        row | {"refund": 5 + n if row["y"] == "rare" else None}
        for n, row in enumerate(blobs(270, 30))
    ]
    dataset = server.submit(as_csv(rows), "/datasets", target="y").json()
    job = server.submit(None, "/compare", dataset=dataset["id"], methods="c45").json()
    comparison = ended(server, job)["comparison"]
    for warnings in (dataset["warnings"], comparison["warnings"]):
        assert ["'refund'" in w["message"] for w in warnings if w["code"] == "leak_left_out"] == [
            True
        ]
    assert comparison["validation"]["scheme"] == "stratified"


@pytest.mark.parametrize(
    "options", [{}, {"time_column": "Time"}, {"time_column": "Time", "keep": ["Time"]}]
)
def test_the_next_day_of_the_same_process_has_not_drifted(server, options):
    def day(number):
        rng = np.random.default_rng(number)
        x, seconds = rng.normal(size=2000), np.sort(rng.integers(86400, size=2000))
        return rows_of(
            Time=seconds + 86400 * number, x=x.round(3), y=(x + rng.normal(size=2000) > 1.8) * 1
        )

    name = f"days-{len(options)}"
    server.train(as_csv(day(0)), name, "y", **options)
    assert server.predict(name, day(1))["warnings"] == []
    drift = server.get(f"/models/{name}/drift")
    assert [name for name, shift in drift["features"].items() if shift["drifted"]] == []
    assert drift["rows"] == 2000
    assert "keep" in options or not drift["score"]["drifted"]


def test_actions_reach_every_answer_and_change_without_refitting(server):
    report = quick_version(server, "tiers", actions=ACTIONS)
    assert list(report["actions"]) == list(report["action_rules"]) == list(ACTIONS)
    records = [{"a": a, "b": -a, "noise": 0} for a in np.linspace(0, 3, 30).tolist()]
    answers = server.predict("tiers", records)["predictions"]
    chances = [answer["probabilities"]["rare"] for answer in answers]
    expected = ["review" if p >= 0.8 else "=block" if p >= 0.2 else None for p in chances]
    assert [answer["action"] for answer in answers] == expected
    assert set(expected) == {*ACTIONS, None}

    table = server.http.post("/predict?model=tiers", json=records, headers={"Accept": "text/csv"})
    as_text = {"review": "review", "=block": "'=block", None: ""}
    assert [r["action"] for r in csv.DictReader(io.StringIO(table.text))] == [
        *map(as_text.get, expected)
    ]
    inputs = [
        {"name": n, "datatype": "FP64", "shape": [30], "data": [r[n] for r in records]}
        for n in records[0]
    ]
    outputs = server.http.post("/v2/models/tiers/infer", json={"inputs": inputs}).json()["outputs"]
    assert outputs[2]["data"] == [action or "" for action in expected]
    labelled = as_csv([record | {"y": "rare"} for record in records])
    tested = server.submit(labelled, "/evaluate", params={"model": "tiers"}).json()
    assert tested["actions"]["review"]["rows"] == expected.count("review")
    assert "=block" in server.http.get("/models/tiers/versions/1/report").text

    def change(**body):
        return server.http.post("/models/tiers/versions/1/threshold", json=body)

    assert list(change(goal="native").json()["actions"]) == list(ACTIONS)
    cleared = change(actions={}).json()
    assert (cleared["actions"], cleared["decision"]) == ({}, report["decision"])
    assert (
        "action" not in server.predict(f"tiers:{cleared['version']}", records[0])["predictions"][0]
    )
    flipped = change(positive_class="common", goal={"min_recall": 0.99}).json()
    assert flipped["positive_class"] == flipped["options"]["positive_class"] == "common"
    assert_problem(change(), 422, "invalid_request")
    assert_problem(change(actions={"stop": {"min_recall": {"rair": 0.5}}}), 422, "unknown_label")
