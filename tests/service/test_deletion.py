import json

from rarecast.synthetic import as_csv
from tests.servers import Server, wait_until
from tests.service.calls import (
    ROWS,
    TABLE,
    assert_problem,
    ended,
    quick_version,
    start_endless_job,
    stored_files,
)

FORCE = {"force": True}


def test_version_numbers_are_never_reused(server):
    before = stored_files(server)
    datasets = [quick_version(server, "numbered")["dataset"] for _ in range(2)]
    assert server.predict("numbered:2", ROWS[0])["version"] == 2
    assert 'model="numbered",version="2"' in server.http.get("/metrics").text
    assert_problem(
        server.http.delete("/models/numbered/versions/1"), 409, "in_use", "alias numbered@live"
    )
    assert server.http.delete("/models/numbered/versions/2").status_code == 204
    assert_problem(server.http.post("/predict?model=numbered:2", json=ROWS[0]), 404)
    assert 'model="numbered"' not in server.http.get("/metrics").text
    assert_problem(server.http.delete("/models/numbered"), 409, "in_use", "version numbered:1")
    assert server.http.delete("/models/numbered", params=FORCE).status_code == 204
    assert_problem(server.http.get("/models/numbered"), 404)
    for dataset in datasets:
        assert server.http.delete(f"/datasets/{dataset}").status_code == 204
    assert stored_files(server) == before
    quick_version(server, "numbered")
    assert server.predict("numbered", ROWS[0])["version"] == 3


def test_a_data_set_is_held_by_jobs_and_neighbour_models_only(server):
    dataset = server.submit(TABLE, "/datasets", target="y").json()["id"]
    for name, estimator in (("holds-none", "logistic"), ("holds-rows", "knn")):
        options = {"parameters": {"estimator": estimator}}
        server.submit(None, wait=300, dataset=dataset, name=name, method="none", options=options)
    job = start_endless_job(server, "unfinished", None, dataset=dataset)
    response = server.http.delete(f"/datasets/{dataset}")
    assert_problem(response, 409, "in_use")
    assert response.json()["dependants"] == [f"job {job['id']}", "model holds-rows:1"]
    response = server.http.delete(f"/datasets/{dataset}", params=FORCE)
    assert (response.status_code, response.headers["Rarecast-Models-Trained"]) == (
        204,
        "holds-none:1, holds-rows:1",
    )
    assert ended(server, job)["status"] == "cancelled"
    assert_problem(server.http.get("/models/holds-rows"), 404)
    assert server.predict("holds-none", ROWS[0])["version"] == 1


def test_a_planted_value_is_nowhere_once_deleted_and_a_scored_one_never_anywhere(tmp_path):
    def holders(text):
        return [
            path.name
            for path in tmp_path.rglob("*")
            if path.is_file() and text.encode() in path.read_bytes()
        ]

    rows = [row | {"ward": "Zx-planted" if n % 3 else "other"} for n, row in enumerate(ROWS)]
    with Server(tmp_path) as server:
        dataset = server.train(as_csv(rows), "planted", "y", "ksid", subgroup_column="ward")[
            "dataset"
        ]
        methods = json.dumps([{"method": "c45"}])
        ended(server, server.submit(None, "/compare", dataset=dataset, methods=methods).json())
        server.http.post("/models/planted/versions/1/threshold", json={"goal": "f1"})
        server.predict("planted", [rows[1], rows[1] | {"ward": "Zx-scored"}], explain=True)
        server.http.post("/predict?model=planted", json=rows[1] | {"a": "Zx-scored"})
        server.get("/models/planted/drift")
        assert {"upload", "model.joblib"} <= set(holders("Zx-planted"))
        server.http.delete("/models/planted", params=FORCE)
        server.http.delete(f"/datasets/{dataset}")
        assert holders("Zx-planted") == []
        wait_until(lambda: '"DELETE"' in server.log)
    assert holders("Zx-planted") == holders("Zx-scored") == []
