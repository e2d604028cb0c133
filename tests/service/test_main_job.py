"""Upload, train, read the report."""

import gzip
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rarecast import synthetic
from rarecast_models.catalogue.listing import METHODS
from tests.made_tables import blobs
from tests.servers import KEY
from tests.service.calls import (
    QUICK,
    ROWS,
    TABLE,
    assert_problem,
    ended,
    quick_version,
    start_endless_job,
    stored_files,
    total,
)


def test_the_whole_job_through_curl(server, tmp_path):
    def curl(*arguments):
        command = [
            "curl",
            "-sS",
            "--fail-with-body",
            "--noproxy",
            "*",
            "-H",
            f"Authorization: Bearer {KEY}",
        ]
        return json.loads(subprocess.check_output([*command, *arguments], cwd=tmp_path))

    (tmp_path / "cards.csv.gz").write_bytes(gzip.compress(synthetic.as_csv(synthetic.fraud(3000))))
    cases = [row for row in synthetic.fraud(3000, seed=1) if row["outcome"] == "fraud"]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    job = curl(
        "-Ffile=@cards.csv.gz", "-Fname=cards", "-Ftarget=outcome", f"{server.url}/train?wait=300"
    )
    assert (job["status"], job["method"], job["version"], job["progress"]) == (
        "succeeded",
        "auto",
        1,
        1,
    )
    answer = curl("-d", "@cases.json", f"{server.url}/predict?model=cards")
    assert sum(p["label"] == "fraud" for p in answer["predictions"]) > 0.6 * len(cases)


def test_the_report_has_the_promised_fields(server, thyroid):
    assert thyroid["classes"] == ["hyperthyroid", "hypothyroid", "negative"]
    assert [f["name"] for f in thyroid["features"]] == [
        "age",
        "sex",
        "on_thyroxine",
        "TSH",
        "T3",
        "TT4",
    ]
    metrics = thyroid["metrics"]
    for of_class in metrics["per_class"].values():
        assert set(of_class) == {
            "sensitivity",
            "ppv",
            "npv",
            "positive_likelihood_ratio",
            "negative_likelihood_ratio",
            "support",
            "precision",
            "recall",
            "specificity",
            "f1",
            "error_rate",
            "average_precision",
            "roc_auc",
        }
    assert sum(map(sum, metrics["confusion_matrix"])) == 1500
    assert all(
        0 < metrics[name] < 1
        for name in (
            "accuracy",
            "balanced_accuracy",
            "macro_f1",
            "g_mean",
            "mcc",
            "log_loss",
            "brier",
        )
    )
    answer = server.predict("thyroid", thyroid["example"])
    assert answer["warnings"] == []
    assert "warnings" not in answer["predictions"][0]


def test_methods_come_with_their_schemas(server):
    methods = {method["name"]: method for method in server.get("/methods")}
    assert list(methods) == list(METHODS)
    assert methods["smote"]["parameters"]["properties"]["estimator"]["default"] == "lightgbm"


def test_a_data_set_remembers_its_target_and_options(server):
    table = TABLE.replace(b"noise", "größe".encode("cp1252"))
    response = server.submit(table, "/datasets", target="y", options={"encoding": "cp1252"})
    dataset = response.json()
    assert (response.status_code, dataset["rows"]) == (201, 300)
    assert [(c["name"], c["type"], c["missing"]) for c in dataset["columns"]][2] == (
        "größe",
        "number",
        0,
    )
    response = server.submit(
        None, dataset=dataset["id"], name="remembered", method="none", options=QUICK
    )
    assert (response.status_code, response.headers["Location"]) == (
        202,
        f"/jobs/{response.json()['id']}",
    )
    assert ended(server, response.json())["status"] == "succeeded"
    assert server.get(f"/datasets/{dataset['id']}")["models"] == ["remembered:1"]


@pytest.mark.parametrize(
    ("table", "form", "status", "says"),
    [
        (TABLE, {"target": "why"}, 422, "why"),
        (TABLE, {"target": ""}, 422, "-F target="),
        (TABLE, {"method": "smot"}, 422, "Did you mean 'smote'"),
        (TABLE, {"name": "../up"}, 422, "cannot be a model name"),
        (TABLE, {"seed": "3"}, 422, "seed: there is no such field"),
        (TABLE, {"options": "{seed: 3}"}, 422, "options must be JSON"),
        (TABLE, {"options": "[1]"}, 422, "options must be JSON"),
        (TABLE, {"options": {"sead": 3}}, 422, "try seed"),
        (TABLE, {"options": {"goal": "best"}}, 422, "options.goal"),
        (TABLE, {"options": {"goal": {"min_recall": 90}}}, 422, "options.goal.min_recall"),
        (TABLE, {"options": {"parameters": {"num_leaves": 1}}}, 422, "parameters.num_leaves"),
        (TABLE, {"options": {"ignore": ["nose"]}}, 422, "noise"),
        (TABLE, {"options": {"positive_class": "fraud"}}, 422, "fraud"),
        (TABLE, {"dataset": "abc"}, 422, "either a table"),
        (None, {}, 422, "either a table"),
        (None, {"file": "table.csv"}, 422, "put @ before the path"),
        (None, {"dataset": "abc"}, 404, "no dataset 'abc'"),
        (b"", {}, 422, "no data rows"),
        (TABLE + b"1,2\n1,2,3,rare\n", {}, 422, "302"),
        (gzip.compress(TABLE, mtime=0)[:-40], {}, 422, "gzip"),
        (synthetic.as_csv(blobs(40, 0)), {}, 422, "common"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_refused_and_leaves_nothing(server, table, form, status, says):
    before = total(server, "/datasets"), total(server, "/jobs"), stored_files(server)
    response = server.submit(table, **{"name": "refused", "target": "y", "method": "none"} | form)
    assert_problem(response, status, says=says)
    assert (total(server, "/datasets"), total(server, "/jobs"), stored_files(server)) == before


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nowhere", 404),
        ("GET", "/predict", 405),
        ("GET", "/jobs/absent", 404),
        ("GET", "/jobs?limit=0", 422),
        ("GET", "/jobs/x?wait=nan", 422),
        ("GET", "/models/absent", 404),
        ("GET", "/models/thyroid/versions/99", 404),
        ("GET", "/models/thyroid/versions/99999999999999999999", 422),
        ("PUT", "/models/thyroid/aliases/live", 422),
    ],
)
def test_every_error_is_a_problem_document(server, thyroid, method, path, status):
    assert_problem(server.http.request(method, path), status)


def test_cancelling_stops_running_and_queued_jobs_and_scoring_goes_on(server, thyroid):
    running = start_endless_job(server, "cancelled")
    queued = server.submit(TABLE, name="cancelled", target="y", method="none").json()
    assert server.get(f"/jobs/{queued['id']}", wait=0.3)["status"] == "queued"
    assert [job["id"] for job in server.get("/jobs", status="running")] == [running["id"]]
    assert server.predict("thyroid", thyroid["example"])["version"] == 1
    for job in (queued, running):
        assert server.http.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    # The one slot is free again only if the fit really stopped.
    version = quick_version(server, "cancelled")
    assert version["version"] == 1
    assert server.http.post(f"/jobs/{version['job']}/cancel").json()["status"] == "succeeded"


def test_a_failed_job_says_why(server):
    dataset = server.submit(TABLE, "/datasets", target="y").json()
    blocker = start_endless_job(server, "blocker")
    job = server.submit(None, dataset=dataset["id"], name="spoilt").json()
    (server.data_dir / "datasets" / dataset["id"] / "upload").write_bytes(b"spoilt")
    server.http.post(f"/jobs/{blocker['id']}/cancel")
    job = ended(server, job)
    assert (job["status"], job["error_code"], job["version"]) == ("failed", "file_damaged", None)
    assert dataset["id"] in job["error"]


def test_lists_are_paged(server):
    made = [server.submit(TABLE, "/datasets").json()["id"] for _ in range(5)]
    seen, link = [], "/datasets?limit=2"
    while link:
        response = server.http.get(link)
        seen += [dataset["id"] for dataset in response.json()]
        link = response.links.get("next", {}).get("url")
    assert seen[:5] == made[::-1]
    assert len(set(seen)) == len(seen) == total(server, "/datasets")


def test_a_retry_with_the_same_key_makes_no_second_version(server):
    def submit(table=TABLE):
        form = {"name": "retried", "target": "y", "method": "none", "options": QUICK}
        return server.submit(table, headers={"Idempotency-Key": "nightly-7"}, **form)

    before = total(server, "/datasets")
    with ThreadPoolExecutor(3) as pool:
        jobs = [response.json() for response in pool.map(submit, [TABLE] * 3)]
    assert len({job["id"] for job in jobs}) == 1
    assert ended(server, jobs[0])["version"] == submit().json()["version"] == 1
    assert total(server, "/datasets") == before + 1
    assert_problem(submit(synthetic.as_csv(ROWS[1:])), 409, "idempotency_key_reused")
