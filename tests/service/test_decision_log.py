"""What the decision log holds, who may read it, and how it is emptied."""

import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from rarecast.synthetic import as_csv
from tests.servers import KEY, Postgres, Server, wait_until
from tests.service.calls import ROWS, assert_problem, quick_version, total
from tests.service.logged import CSV, QUICK, configure, logged_model, payments, tell


@pytest.fixture(scope="module")
def cards(server):
    return logged_model(server, "logged")


def test_nothing_is_kept_until_the_log_is_on(server):
    server.train(as_csv(payments(2500)), "quiet", "outcome", **QUICK)
    server.predict("quiet", payments(3))
    assert server.get("/models/quiet")["log"] is False
    configure(server, "quiet", log=True)
    assert server.get("/models/quiet/decisions") == []
    server.predict("quiet", payments(1, prefix="on"))
    configure(server, "quiet", log=False)
    server.predict("quiet", payments(3, prefix="off"))
    assert [d["id"] for d in server.get("/models/quiet/decisions")] == ["on0"]


def test_each_route_logs_what_it_answered_and_no_unknown_field(server, cards):
    one, table, tensor = (row | {"note": "private"} for row in payments(3, prefix="route"))
    (answer,) = server.predict(cards, one, explain=True)["predictions"]
    server.http.post(f"/predict?model={cards}", content=as_csv([table]), headers=CSV)
    kinds = {str: "BYTES", int: "FP64", float: "FP64", type(None): "FP64"}
    inputs = [
        {"name": name, "shape": [1], "datatype": kinds[type(value)], "data": [value]}
        for name, value in tensor.items()
    ]
    server.http.post(f"/v2/models/{cards}/infer", json={"inputs": inputs}).raise_for_status()
    for sent in (one, table, tensor):
        found = server.get(f"/models/{cards}/decisions/{sent['payment_id']}")
        assert found["record"] == {k: v for k, v in sent.items() if k not in ("note", "outcome")}
    found = server.get(f"/models/{cards}/decisions/route0", explain=True)
    for field in ("label", "probabilities", "reasons"):
        assert found[field] == answer[field]


def test_a_retry_counts_once_and_new_content_is_a_new_decision(server, cards):
    (row,) = payments(1, prefix="retry")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: server.predict(cards, row), range(16)))
    server.http.post(f"/predict?model={cards}", content=as_csv([row]), headers=CSV)
    assert server.get(f"/models/{cards}/decisions/retry0")["earlier"] == []
    server.predict(cards, row | {"amount": 5000})
    found = server.get(f"/models/{cards}/decisions/retry0")
    amounts = [d["record"]["amount"] for d in (found, *found["earlier"])]
    assert amounts == [5000, row["amount"]]


@pytest.mark.parametrize("sent", ["a/b c?", "'; DROP TABLE decisions; --", "病" * 300, 12, None])
def test_any_id_can_be_looked_up_and_one_is_given_if_needed(server, cards, sent):
    (answer,) = server.predict(cards, payments(1)[0] | {"payment_id": sent})["predictions"]
    assert answer["id"] == sent or (sent is None and answer["id"])
    found = server.get(f"/models/{cards}/decisions/{quote(str(answer['id']), safe='')}")
    assert found["id"] == answer["id"]


def test_trials_and_refused_or_abandoned_batches_store_nothing(server, cards):
    path, rows = f"/models/{cards}/decisions", payments(30_000, prefix="lost")
    before, table = total(server, path), as_csv(rows)
    server.predict(cards, rows[0], store=False)
    bad = as_csv([*rows, rows[0] | {"amount": "lots"}])
    assert_problem(server.http.post(f"/predict?model={cards}", content=bad, headers=CSV), 422)
    head = f"POST /predict?model={cards} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    head += f"Content-Type: text/csv\r\nContent-Length: {len(table)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(head.encode() + table[:-100])
    server.predict(cards, [rows[1], rows[2] | {"amount": "lots"}], errors="report")
    assert total(server, path) == before + 1
    server.http.post(f"/predict?model={cards}", content=table, headers=CSV).raise_for_status()
    assert total(server, path) == before + len(rows)


def test_the_queue_loses_an_alert_when_it_gets_an_outcome(server):
    name, rows = logged_model(server, "queued"), payments(2000)
    answers = server.predict(name, rows)["predictions"]
    alerts = {a["id"]: a["probabilities"]["fraud"] for a in answers if a["label"] == "fraud"}

    def queue():
        found = server.get(
            f"/models/{name}/decisions", alert=True, has_outcome=False, order="score"
        )
        return [decision["id"] for decision in found]

    first = queue()
    assert [alerts[one] for one in first] == sorted(alerts.values(), reverse=True) != []
    told = [{"payment_id": one, "outcome": "fraud"} for one in (first[0], "absent")]
    assert tell(server, name, told) == {"accepted": 1, "unknown_ids": ["absent"]}
    assert queue() == first[1:]


def test_outcomes_are_corrected_by_a_table_and_a_bad_one_changes_nothing(server, cards):
    rows, path = payments(2, prefix="late"), f"/models/{cards}/outcomes"
    server.predict(cards, rows)
    tell(server, cards, [row | {"outcome": "fraud"} for row in rows])
    server.http.post(path, files={"file": b"ID;Label\r\nlate0;Legit\r\n"}).raise_for_status()
    for second, says in (("late0,perhaps", "perhaps"), ("late1,fraud", "two different labels")):
        table = f"id,label\nlate1,legit\n{second}\n"
        assert_problem(server.http.post(path, content=table, headers=CSV), 422, says=says)
    found = [server.get(f"/models/{cards}/decisions/late{n}")["outcome"] for n in range(2)]
    assert found == ["legit", "fraud"]


def test_reading_needs_its_scope_and_is_audited_and_content_stays_in_the_log(server, cards):
    server.predict(cards, payments(1, prefix="secret-id")[0] | {"merchant": "secret-shop"})
    for scopes, status in ((["predict", "train"], 403), (["log"], 200)):
        key = server.http.post("/keys", json={"name": "reader", "scopes": scopes}).json()["key"]
        response = server.client(key).get(f"/models/{cards}/decisions/secret-id0")
        assert response.status_code == status
    assert server.get("/audit", limit=1)[0]["action"] == "decisions.read"
    elsewhere = server.log + server.http.get("/metrics").text + server.http.get("/audit").text
    assert "secret-" not in elsewhere


def test_erasure_retention_and_deletion_leave_no_copy(server):
    name = logged_model(server, "erased")
    ways = ("by-id", "by-entity", "by-age", "with-model")
    rows = [
        row | {"payment_id": f"gone-{way}", "merchant": f"gone-shop-{way}"}
        for way, row in zip(ways, payments(4), strict=True)
    ]
    server.predict(name, rows[:3])

    def on_disk(way):
        files = [path for path in server.data_dir.glob("*") if path.is_file()]
        return any(way.encode() in path.read_bytes() for path in files)

    assert on_disk("by-id") == (server.data_dir / "rarecast.db").exists()
    for body in ({"ids": ["gone-by-id"]}, {"entities": {"merchant": ["GONE-shop-by-entity"]}}):
        assert server.http.post(f"/models/{name}/erase", json=body).json()["decisions"] == 1
    assert not on_disk("by-id")
    assert not on_disk("by-entity")
    assert [d["id"] for d in server.get(f"/models/{name}/decisions")] == ["gone-by-age"]
    configure(server, name, retention_days=1e-6)
    wait_until(lambda: not server.get(f"/models/{name}/decisions") and not on_disk("by-age"))
    configure(server, name, retention_days=None)
    server.predict(name, rows[3])
    server.http.delete(f"/models/{name}?force=true").raise_for_status()
    assert not on_disk("with-model")
    assert server.get(f"/models/{logged_model(server, name)}/decisions") == []


@pytest.mark.usefixtures("postgres")
def test_an_outage_stops_only_the_models_that_log(tmp_path):
    with Postgres() as database, Server(tmp_path, database_url=database.new_database()) as server:
        quick_version(server, "unlogged")
        name, rows = logged_model(server, "logged"), payments(2)
        server.predict(name, rows[0])
        scores = server.predict("unlogged", ROWS[0])
        database.stop()
        refused = server.http.post(f"/predict?model={name}", json=rows[1] | {"merchant": "secret"})
        assert_problem(refused, 503, "log_unavailable")
        assert server.predict("unlogged", ROWS[0]) == scores
        database.start()
        wait_until(lambda: server.http.post(f"/predict?model={name}", json=rows[1]).is_success)
        wait_until(lambda: server.http.get("/health/ready").is_success)
        assert total(server, f"/models/{name}/decisions") == 2
        assert "secret" not in server.log
