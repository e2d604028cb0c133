"""Aliases, changes of goal, retraining, comparisons and evaluation."""

import json

import pytest

from rarecast.synthetic import as_csv
from tests.made_tables import blobs
from tests.service.calls import QUICK, ROWS, TABLE, assert_problem, ended, quick_version

NEW_ROWS = blobs(540, 60, seed=5)


def test_training_moves_live_only_when_there_is_none_or_it_is_asked_to(server):
    def live():
        return server.predict("moving", ROWS[0])["version"]

    quick_version(server, "moving")
    quick_version(server, "moving")
    assert live() == 1
    model = server.http.put("/models/moving/aliases/live", json={"version": 2}).json()
    assert (model["aliases"], [v["version"] for v in model["versions"]], live()) == (
        {"live": 2},
        [2, 1],
        2,
    )
    server.submit(
        TABLE, wait=300, name="moving", target="y", method="none", options=QUICK, promote=True
    )
    assert live() == 3
    server.http.put("/models/moving/aliases/old", json={"version": 1})
    assert server.predict("moving@old", ROWS[0])["version"] == 1
    assert_problem(server.http.put("/models/moving/aliases/live", json={"version": 9}), 404)
    assert {"name": "moving", "latest_version": 3, "aliases": {"live": 3, "old": 1}} in server.get(
        "/models"
    )


def test_a_damaged_model_file_is_refused_by_name_and_never_goes_live(server):
    quick_version(server, "damaged")
    before = set(server.data_dir.glob("models/*/model.joblib"))
    quick_version(server, "damaged")
    (file,) = set(server.data_dir.glob("models/*/model.joblib")) - before
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    response = server.http.put("/models/damaged/aliases/live", json={"version": 2})
    assert_problem(response, 500, "file_damaged", file.parent.name)
    assert server.predict("damaged", ROWS[0])["version"] == 1


def test_a_new_goal_is_a_new_version_with_the_same_probabilities(server):
    first = quick_version(server, "goals")
    response = server.http.post(
        "/models/goals/versions/1/threshold", json={"goal": {"alert_rate": 0.4}}
    )
    second = response.json()
    assert (response.status_code, second["version"], second["decision"]["met"]) == (201, 2, True)
    assert server.get("/models/goals/versions/1") == first
    old, new = (server.predict(f"goals:{n}", NEW_ROWS)["predictions"] for n in (1, 2))
    assert [p["probabilities"] for p in old] == [p["probabilities"] for p in new]
    assert sum(p["label"] == "rare" for p in new) / 600 == pytest.approx(0.4, abs=0.06)
    refused = server.http.post(
        "/models/goals/versions/1/threshold", json={"goal": {"review_cost": 2}}
    )
    assert_problem(refused, 422, "amount_column_needed")

    job = server.submit(as_csv(NEW_ROWS), "/models/goals/versions/2/retrain", wait=300).json()
    third = server.get(f"/models/goals/versions/{job['version']}")
    assert (third["version"], third["rows"], third["decision"]["goal"]) == (
        3,
        600,
        {"alert_rate": 0.4},
    )
    assert third["parameters"]["estimator"] == "logistic"


def test_a_comparison_ranks_methods_and_an_entry_becomes_a_version(server):
    stump = {"method": "none", "name": "stump", "parameters": {"estimator": "tree", "max_depth": 1}}
    twin = {"method": "none", "name": "twin", "parameters": {"learning_rate": 0.051}}
    methods = json.dumps(["class_weight", stump, twin])
    job = ended(
        server,
        server.submit(
            as_csv(blobs(1800, 200, 1.2)), "/compare", target="y", methods=methods
        ).json(),
    )
    entries = {entry["name"]: entry for entry in job["comparison"]["entries"]}
    assert (set(entries), entries["stump"]["rank"]) == (
        {"none", "class_weight", "stump", "twin"},
        4,
    )
    assert not entries["stump"]["against_baseline"]["average_precision"]["is_noise"]
    assert entries["twin"]["against_baseline"]["average_precision"]["is_noise"]
    assert "within noise" in job["comparison"]["summary"]
    assert all(e["fit_seconds"] > 0 and e["microseconds_per_row"] > 0 for e in entries.values())

    body = {"job": job["id"], "entry": "class_weight"}
    version = server.http.post("/models/chosen/versions", json=body).json()
    assert version["metrics"] == entries["class_weight"]["metrics"]
    assert server.predict("chosen", ROWS[0])["version"] == 1
    assert_problem(server.http.post("/models/chosen/versions", json=body | {"entry": "x"}), 404)
    assert_problem(
        server.submit(TABLE, "/compare", target="y", methods="smote,smite"), 422, "unknown_method"
    )


def test_evaluating_one_model_and_two(server):
    quick_version(server, "tested")
    quick_version(server, "tested", ignore=["a", "b"])

    def evaluate(table, *references):
        return server.submit(table, "/evaluate", params={"model": list(references)})

    found = evaluate(as_csv(NEW_ROWS), "tested").json()
    labels = [p["label"] for p in server.predict("tested", NEW_ROWS)["predictions"]]
    right = sum(label == row["y"] for label, row in zip(labels, NEW_ROWS, strict=True))
    assert (found["metrics"]["accuracy"], found["warnings"]) == (right / 600, [])
    assert found["intervals"]["per_class"]["rare"]["recall"]
    assert found["curves"]["rare"]["roc"]

    both = evaluate(as_csv(NEW_ROWS), "tested:1", "tested:2").json()
    gain = both["differences"]["average_precision"]
    assert (both["against"]["version"], gain["is_noise"], gain["interval"][0] > 0.5) == (
        2,
        False,
        True,
    )

    normal = evaluate(
        as_csv([row for row in NEW_ROWS if row["y"] == "common"][:5]), "tested"
    ).json()
    assert normal["metrics"]["per_class"]["rare"]["recall"] is None
    assert {warning["code"] for warning in normal["warnings"]} == {"undefined_metric"}
    assert evaluate(TABLE, "tested").json()["warnings"][0]["code"] == "evaluated_on_training_data"
    assert_problem(
        evaluate(as_csv(blobs(5, 5, labels=("common", "odd"))), "tested"), 422, says="odd"
    )
