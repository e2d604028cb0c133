"""From a version in one installation, with its report completed, to production in another."""

import hashlib
import subprocess
import sys

import pytest

from rarecast import synthetic
from rarecast.synthetic import as_csv
from tests.bundles.stored_fits import files_of, with_bad_feature, zipped
from tests.made_tables import blobs
from tests.servers import KEY
from tests.service.calls import ROWS, TABLE, assert_problem, quick_version, stored_files

ELSEWHERE = as_csv(blobs(180, 20, seed=3))


def export(server, name, version=1):
    return server.http.get(f"/models/{name}/versions/{version}/export").raise_for_status()


def key_for(server, *scopes):
    return server.client(
        server.http.post("/keys", json={"name": "k", "scopes": scopes}).json()["key"]
    )


def test_a_signed_version_runs_elsewhere_with_equal_scores_and_its_report(on_sqlite, on_postgresql):
    test, production, path = on_sqlite, on_postgresql, "/models/signed/versions/1"
    test.train(TABLE, "signed", "y", "smote", actions={"refer": {"min_recall": 0.9}}, folds=2)
    test.http.patch(path, json={"intended_use": "Triage <only>.\nNot for children."})
    tested = test.submit(ELSEWHERE, "/evaluate", params={"model": "signed"}, keep_as="Leeds").json()
    bundle, signed = export(test, "signed"), test.get(path)
    assert signed["external_evaluations"]["Leeds"]["metrics"] == tested["metrics"]
    sha256 = hashlib.sha256(bundle.content).hexdigest()
    assert bundle.headers["Rarecast-SHA256"] == sha256

    answer = production.submit(bundle.content, "/models/in-use/import")
    assert (answer.status_code, answer.headers["location"]) == (201, "/models/in-use/versions/1")
    imported = answer.json()
    assert imported["provenance"].pop("imported") == {"origin": "signed:1", "sha256": sha256}
    del signed["provenance"]["imported"]
    assert {k for k in signed if signed[k] != imported[k]} == {
        "model",
        "dataset",
        "job",
        "created_at",
    }
    scores = production.predict("in-use", ROWS, explain=True)["predictions"]
    assert scores == test.predict("signed", ROWS, explain=True)["predictions"]
    page = production.http.get("/models/in-use/versions/1/report").text
    assert all(text in page for text in ("Triage &lt;only&gt;.", "Leeds", sha256, "Likelihood"))
    audited = [row for row in production.get("/audit") if row["action"] == "version.import"]
    assert audited[0]["detail"] == {"sha256": sha256}

    own = production.http.post("/models/in-use/versions/1/threshold", json={"prevalence": 0.01})
    assert (own.json()["external_evaluations"], own.json()["prevalence"]) == ({}, 0.01)
    assert own.json()["intended_use"] == signed["intended_use"]
    back = production.http.post("/models/in-use/versions/2/threshold", json={"prevalence": None})
    assert back.json()["metrics"] == signed["metrics"]


def test_a_kept_evaluation_is_replaced_by_no_other_and_can_be_removed(server):
    quick_version(server, "kept-test")
    form = {"params": {"model": "kept-test"}, "keep_as": "Leeds"}
    for _ in range(2):
        server.submit(ELSEWHERE, "/evaluate", **form).raise_for_status()
    assert_problem(server.submit(TABLE, "/evaluate", **form), 409, "evaluation_exists")
    removed = server.http.patch("/models/kept-test/versions/1", json={"remove_evaluation": "Leeds"})
    assert removed.json()["external_evaluations"] == {}


def test_scopes_and_a_bundle_that_holds_rows(server):
    quick_version(server, "no-rows")
    server.train(TABLE, "near", "y", "ded_knn", folds=2)
    trainer, files = key_for(server, "train"), {"file": export(server, "no-rows").content}
    assert trainer.get("/models/no-rows/versions/1/export").status_code == 200
    assert_problem(key_for(server, "predict").get("/models/no-rows/versions/1/export"), 403)
    assert_problem(trainer.get("/models/near/versions/1/export"), 403)
    assert_problem(trainer.post("/models/other/import", files=files), 403)
    headers = export(server, "near").headers
    assert headers["Rarecast-Holds-Training-Rows"] == "true"
    assert "near-1-holds-training-rows.zip" in headers["Content-Disposition"]


def test_a_bad_bundle_is_refused_and_leaves_nothing(server):
    server.train(TABLE, "trees", "y", parameters={"n_estimators": 10}, folds=2)
    bundle, before = export(server, "trees").content, stored_files(server)
    files = files_of(bundle)
    report = files["report.json"].replace(b'"balanced_accuracy": [', b'"other": [')
    for content in (with_bad_feature(bundle), zipped(files | {"report.json": report}), TABLE):
        assert_problem(server.submit(content, "/models/bad/import"), 422, "invalid_bundle")
    assert_problem(server.http.get("/models/bad"), 404)
    assert stored_files(server) == before


def test_a_version_for_another_target_says_so(server):
    quick_version(server, "two-targets")
    table = as_csv([row | {"z": "uv"[n % 2]} for n, row in enumerate(ROWS)])
    version = server.train(table, "two-targets", "z", "c45", folds=2)
    assert version["warnings"][0]["code"] == "other_target"
    rules = [own["rule"] for own in server.get("/models/two-targets/versions")]
    assert [(rule["target"], rule["goal"]) for rule in rules] == [("z", "f1"), ("y", "f1")]


@pytest.mark.parametrize("seeded", [True, False])
def test_history_stays_behind_and_can_be_seeded(on_sqlite, on_postgresql, seeded, tmp_path):
    test, production, name = on_sqlite, on_postgresql, f"cards-{seeded}"
    events = synthetic.payments(40, 45)
    (tmp_path / "past.csv").write_bytes(as_csv(events[:-20]))
    if test.http.get("/models/remembers").is_error:
        options = synthetic.PAYMENT_HISTORY | {"parameters": {"n_estimators": 20}, "folds": 2}
        test.train(as_csv(events[:-20]), "remembers", "outcome", **options)

    def run(server, *arguments):
        command = [sys.executable, "-m", "rarecast", *arguments, "--url", server.url]
        settings = {"cwd": tmp_path, "env": server.env | {"RARECAST_API_KEY": KEY}, "text": True}
        return subprocess.run(command, capture_output=True, check=True, **settings)

    assert "SHA-256" in run(test, "export", "remembers", "1", "m.zip").stdout
    assert (tmp_path / "m.zip").stat().st_mode & 0o077 == 0
    said = run(production, "import", name, "m.zip", *["--seed", "past.csv"] * seeded)
    assert ("History is not part" in said.stderr + said.stdout) is not seeded
    assert production.get(f"/models/{name}")["log"] is True
    expected = test.predict("remembers", events[-20:], store=False)["predictions"]
    found = production.predict(name, events[-20:])["predictions"]
    same = [a["probabilities"] == b["probabilities"] for a, b in zip(found, expected, strict=True)]
    assert all(same) is seeded
    production.http.post(
        f"/models/{name}/versions/1/threshold", json={"goal": "f1"}
    ).raise_for_status()
