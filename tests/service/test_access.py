"""Keys, scopes, the audit trail, logs and metrics."""

import json
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import KEY, wait_until
from tests.service.calls import QUICK, ROWS, TABLE, assert_problem, quick_version

OPEN, ANY = None, {"predict", "train", "log", "admin"}
LOG = {"log", "admin"}
PREDICT, TRAIN, ADMIN = {"predict", "admin"}, {"train", "admin"}, {"admin"}
VERSION, V2 = "/models/{name}/versions/{number}", "/v2/models/{name}"
ALLOWED = {
    "GET /health": OPEN,
    "GET /health/live": OPEN,
    "GET /health/ready": OPEN,
    "GET /v2/health/live": OPEN,
    "GET /v2/health/ready": OPEN,
    "GET /methods": ANY,
    "GET /metrics": ANY,
    "GET /models": ANY,
    "GET /models/{name}": ANY,
    "GET /models/{name}/versions": ANY,
    f"GET {VERSION}": ANY,
    f"GET {VERSION}/report": ANY,
    "GET /v2": ANY,
    f"GET {V2}": ANY,
    f"GET {V2}/ready": ANY,
    f"GET /v2{VERSION}": ANY,
    f"GET /v2{VERSION}/ready": ANY,
    "POST /predict": PREDICT,
    f"POST {V2}/infer": PREDICT,
    f"POST /v2{VERSION}/infer": PREDICT,
    "POST /datasets": TRAIN,
    "GET /datasets": TRAIN,
    "GET /datasets/{dataset_id}": TRAIN,
    "POST /train": TRAIN,
    "POST /compare": TRAIN,
    "POST /evaluate": TRAIN,
    "GET /jobs": TRAIN,
    "GET /jobs/{job_id}": TRAIN,
    "POST /jobs/{job_id}/cancel": TRAIN,
    "POST /models/{name}/versions": TRAIN,
    f"POST {VERSION}/threshold": TRAIN,
    f"POST {VERSION}/retrain": TRAIN,
    f"PATCH {VERSION}": TRAIN,
    f"GET {VERSION}/export": TRAIN,
    "POST /models/{name}/import": ADMIN,
    "GET /models/{name}/drift": TRAIN,
    "PUT /models/{name}/aliases/{alias}": ADMIN,
    "DELETE /models/{name}/aliases/{alias}": ADMIN,
    "DELETE /datasets/{dataset_id}": ADMIN,
    "DELETE /models/{name}": ADMIN,
    f"DELETE {VERSION}": ADMIN,
    "PATCH /models/{name}": ADMIN,
    "GET /models/{name}/decisions": LOG,
    "GET /models/{name}/decisions/{id}": LOG,
    "POST /models/{name}/erase": LOG,
    "POST /models/{name}/outcomes": LOG | TRAIN,
    "GET /models/{name}/performance": LOG | TRAIN,
    "POST /keys": ADMIN,
    "GET /keys": ADMIN,
    "DELETE /keys/{key_id}": ADMIN,
    "GET /audit": ADMIN,
}


def new_key(server, scope):
    return server.http.post("/keys", json={"name": f"for {scope}", "scopes": [scope]}).json()


@pytest.fixture(scope="module")
def clients(server):
    revoked = new_key(server, "admin")
    assert server.client(revoked["key"]).get("/keys").status_code == 200
    server.http.delete(f"/keys/{revoked['id']}")
    keys = {scope: new_key(server, scope)["key"] for scope in ANY}
    return {
        who: server.client(key)
        for who, key in (keys | {"nobody": None, "revoked": revoked["key"]}).items()
    }


def test_the_table_holds_every_route(server):
    paths = server.client(None).get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(ALLOWED)


@pytest.mark.parametrize("route", ALLOWED)
def test_who_may_call(clients, route):
    method, path = re.sub(r"{\w+}", "404", route).split()
    for who, client in clients.items():
        status = client.request(method, path).status_code
        if ALLOWED[route] is OPEN or who in ALLOWED[route]:
            assert status in (200, 400, 404, 422), who
        else:
            assert status == (403 if who in ANY else 401), who


def test_only_an_admin_may_promote_by_training(clients):
    form = {"name": "pushy", "target": "y", "promote": True}
    assert_problem(
        clients["train"].post("/train", data=form, files={"file": TABLE}), 403, "missing_scope"
    )


def test_keys_are_neither_stored_nor_logged(server):
    key = new_key(server, "predict")
    server.client(key["key"]).get("/models", headers={"X-Request-ID": "trace-77"})
    line = wait_until(lambda: next((x for x in server.log.splitlines() if "trace-77" in x), None))
    assert json.loads(line).items() >= {"route": "/models", "status": 200, "key": key["id"]}.items()
    assert "key" not in server.get("/keys")[-1]
    for path in filter(Path.is_file, server.folder.rglob("*")):
        assert key["key"].encode() not in path.read_bytes()
        assert KEY.encode() not in path.read_bytes()


def test_the_audit_trail_says_who_did_what(server):
    key = new_key(server, "train")
    form = {"name": "audited", "target": "y", "method": "none", "options": json.dumps(QUICK)}
    server.client(key["key"]).post("/train?wait=300", data=form, files={"file": TABLE})
    server.http.delete("/models/audited?force=true")
    events = [(event["action"], event["actor"]) for event in server.get("/audit", limit=7)][::-1]
    trainer, admin = f"for train ({key['id']})", "admin (first)"
    assert events == [
        ("key.create", admin),
        ("dataset.upload", trainer),
        ("job.train", trainer),
        ("version.create", trainer),
        ("alias.set", trainer),
        ("version.delete", admin),
        ("model.delete", admin),
    ]


def test_metrics_count_requests_and_labels(server):
    quick_version(server, "counted")
    labels = [
        p["label"] for n in (300, 1, 1) for p in server.predict("counted", ROWS[:n])["predictions"]
    ]
    samples = [
        s
        for family in text_string_to_metric_families(server.http.get("/metrics").text)
        for s in family.samples
    ]

    def value(name, **wanted):
        return sum(
            s.value
            for s in samples
            if s.name == f"rarecast_{name}" and wanted.items() <= s.labels.items()
        )

    for label in ("common", "rare"):
        assert value("predictions_total", model="counted", label=label) == labels.count(label)
    assert (
        value("requests_total", route="/predict")
        == value("request_seconds_count", route="/predict")
        >= 3
    )
    assert "rarecast_jobs_queued" in {sample.name for sample in samples}
