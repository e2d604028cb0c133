"""History over HTTP. Features are compared with what the training code gives for the same rows."""

import io
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rarecast import synthetic
from rarecast.synthetic import as_csv
from rarecast_models import TrainOptions, read_table, train
from rarecast_models.features.history.events import table_events
from tests.servers import Server, wait_until
from tests.service.calls import assert_problem, total
from tests.service.logged import CSV, QUICK, configure, tell

ROWS = synthetic.payments(60, 50)
PAST, NEW = ROWS[:4800], ROWS[4800:]
OPTIONS = QUICK | synthetic.PAYMENT_HISTORY
NAMES = (f"history-{n}" for n in itertools.count())


def table_of(rows):
    return read_table(io.BytesIO(as_csv(rows)), "outcome", TrainOptions(**OPTIONS))


@pytest.fixture(scope="module")
def local():
    """The same seed gives the same model here as on a server."""
    return train(table_of(PAST), "none", TrainOptions(**OPTIONS)).model


def by_training_code(local, rows, count):
    """Return the features and the scores of the last rows."""
    history, read = local.features.history, local.records.from_records(rows[-count:])
    events = table_events(table_of(rows), history.tracking)
    read.history = history.calculator(history.tracking).values(events)[-count:]
    return read.history, local.score(read).probabilities[:, 0].tolist()


@pytest.fixture(scope="module")
def exported(server):
    version = server.train(as_csv(PAST), name := next(NAMES), "outcome", **OPTIONS)
    return server.http.get(f"/models/{name}/versions/1/export").content, version["dataset"]


@pytest.fixture
def name(server, exported):
    """A model with a memory of its own. Importing seeds it as training does, and far sooner."""
    (bundle, dataset), name = exported, next(NAMES)
    server.submit(bundle, f"/models/{name}/import", dataset=dataset).raise_for_status()
    return name


def scores(server, name, rows, **query):
    sent = [{k: v for k, v in row.items() if k != "outcome"} for row in rows]
    return [p["probabilities"]["fraud"] for p in server.predict(name, sent, **query)["predictions"]]


def features(server, name, row):
    found = server.get(f"/models/{name}/decisions/{row['payment_id']}")["history"]
    return np.array(list(found.values()), float)


def frauds(rows):
    return [row for row in rows if row["outcome"] == "fraud"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_features_equal_training_across_batches_processes_and_a_kill(
    tmp_path, postgres, local, database
):
    shared = {"data_dir": tmp_path / "data"}
    shared["database_url"] = postgres.new_database() if database == "postgresql" else None
    rng, found = np.random.default_rng(0), []
    cuts = np.union1d(np.arange(1, 60), rng.integers(60, len(NEW), 40))
    with (
        Server(tmp_path / "a", **shared) as first,
        Server(tmp_path / "b", "api", **shared) as second,
    ):
        first.train(as_csv(PAST), "cards", "outcome", **OPTIONS)
        assert first.get("/models/cards")["log"]
        for step, (start, stop) in enumerate(itertools.pairwise([0, *cuts, len(NEW)])):
            server, rows = (first, second)[rng.integers(2)], NEW[start:stop]
            found += scores(server, "cards", rows)
            if step == 70:
                server.kill()
                server.start()
            if step % 7 == 0:
                assert scores(second, "cards", rows) == found[start:]
            # Only frauds are reported, and far sooner than the delay lets them count.
            tell(first, "cards", frauds(rows))
        values, expected = by_training_code(local, ROWS, len(NEW))
        assert found == expected
        for row in rng.integers(len(NEW), size=20):
            np.testing.assert_array_equal(features(second, "cards", NEW[row]), values[row])
        assert total(first, "/models/cards/decisions") == len(NEW)


def test_simultaneous_requests_are_all_remembered(server, name, local):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: scores(server, name, [row]), NEW[:150] * 2))
    assert scores(server, name, NEW[150:200]) == by_training_code(local, ROWS[:5000], 50)[1]


def test_trials_write_nothing_and_evaluation_equals_live_scoring(server, name, local):
    expected = by_training_code(local, ROWS[:4900], 100)[1]
    louder = [row | {"amount": 9999, "payment_id": f"X{n}"} for n, row in enumerate(NEW[:100])]
    scores(server, name, louder, store=False)
    refused = server.http.post(f"/predict?model={name}", json=[*louder, {"amount": "much"}])
    assert refused.status_code == 422
    assert scores(server, name, NEW[:100], store=False) == expected

    def evaluated(rows=NEW):
        answer = server.submit(as_csv(rows[::-1]), "/evaluate", params={"model": name})
        return answer.raise_for_status().json()["metrics"]

    before = evaluated()
    assert total(server, f"/models/{name}/decisions") == 0
    for start in range(0, len(NEW), 100):
        body = as_csv(NEW[start : start + 100])
        server.http.post(f"/predict?model={name}", content=body, headers=CSV).raise_for_status()
        tell(server, name, NEW[start : start + 100])
    assert evaluated() == before
    live = server.get(f"/models/{name}/performance", against=f"{name}:1")
    old_enough = evaluated(NEW[: live["rows"]])
    assert live["metrics"]["log_loss"] == pytest.approx(old_enough["log_loss"], rel=1e-9)
    assert live["against"]["metrics"] == live["metrics"]


def test_late_wild_new_and_missing(server, name, local):
    late = next(n for n in range(50) if NEW[n]["card_id"] in {r["card_id"] for r in NEW[60:100]})
    scores(server, name, NEW[:late] + NEW[late + 1 : 100])
    scores(server, name, [NEW[late]])
    values, expected = by_training_code(local, ROWS[:5000], 200)
    np.testing.assert_array_equal(features(server, name, NEW[late]), values[late])
    wild = [r | {"time": "2999-01-01", "payment_id": f"W{n}"} for n, r in enumerate(NEW[:40])]
    scores(server, name, wild)
    assert scores(server, name, NEW[100:200]) == expected[100:]
    ordinary = NEW[200] | {"amount": 25, "payment_id": None}
    odd = [{"card_id": "new", "terminal_id": "new"}, {"card_id": None}, {"time": None}]
    answers = server.predict(name, [ordinary | change for change in odd])["predictions"]
    assert [answer["label"] for answer in answers] == ["legit"] * 3
    warned = [[w["code"] for w in answer.get("warnings", [])] for answer in answers]
    assert ["no_history" in codes for codes in warned] == [False, True, True]


def test_a_retry_counts_once_at_a_busy_terminal(server, name):
    burst = [
        NEW[0] | {"payment_id": f"B{n}", "time": f"2026-02-11T10:{n // 60:02}:{n % 60:02}"}
        for n in range(400)
    ]
    scores(server, name, burst[:-1])
    before = server.predict(name, burst[-1], store=False, explain=True, reasons=99)
    scores(server, name, burst[100:110])
    assert server.predict(name, burst[-1], store=False, explain=True, reasons=99) == before


def test_reasons_are_as_of_then_and_drift_names_the_features(server, name):
    (answer,) = server.predict(name, NEW[100], explain=True, reasons=99)["predictions"]
    scores(server, name, NEW[:100])
    found = server.get(f"/models/{name}/decisions/{answer['id']}", explain=True, reasons=99)
    assert [r["contribution"] for r in found["reasons"]] == [
        r["contribution"] for r in answer["reasons"]
    ]
    assert any("this card's" in reason.get("text", "") for reason in found["reasons"])
    assert set(found["history"]) < set(server.get(f"/models/{name}/drift")["features"])


def test_rollback_retraining_and_comparisons_keep_the_memory(server, local):
    name = next(NAMES)
    server.train(as_csv(PAST), name, "outcome", **QUICK)
    configure(server, name, log=True, unreported="commonest")
    scores(server, name, NEW[:500])
    tell(server, name, frauds(NEW[:500]))
    server.train(as_csv(PAST), name, "outcome", **OPTIONS)
    scores(server, f"{name}:1", NEW[500:600])
    tell(server, name, frauds(NEW[500:600]))
    job = server.submit(None, f"/models/{name}/versions/2/retrain", 300, from_log=True).json()
    assert job["status"] == "succeeded", job
    server.train(as_csv(ROWS[:5400]), name, "outcome", **OPTIONS | {"id_column": None})
    assert scores(server, f"{name}:2", NEW[600:700]) == by_training_code(local, ROWS[:5500], 100)[1]
    assert_problem(server.http.patch(f"/models/{name}", json={"log": False}), 409, "in_use")
    renamed = as_csv(PAST).replace(b",time,", b",when,", 1)
    options = OPTIONS | {"time_column": "when"}
    refused = server.submit(renamed, name=name, target="outcome", method="none", options=options)
    assert_problem(refused, 409, "history_conflict")
    for options in (OPTIONS, QUICK):
        options = options | {"time_zone": "Asia/Tokyo"}
        zoned = server.submit(
            as_csv(PAST), name=name, target="outcome", method="none", options=options
        )
        assert_problem(zoned, 409, "history_conflict")
        assert "as local times" in zoned.json()["detail"]

    options = {k: v for k, v in OPTIONS.items() if k != "parameters"}
    entry = '[{"method": "none", "name": "quick", "parameters": {"n_estimators": 20}}]'
    job = server.submit(
        as_csv(PAST), "/compare", 300, target="outcome", methods=entry, options=options
    ).json()
    kept = server.http.post(
        f"/models/{name}-kept/versions", json={"job": job["id"], "entry": "quick"}
    )
    assert kept.status_code == 201, kept.text
    assert scores(server, f"{name}-kept", NEW[:50]) == by_training_code(local, ROWS[:4850], 50)[1]


def test_erasure_reaches_seeded_and_logged_events(server, name, local):
    card, by_id = NEW[100]["card_id"], [PAST[-1], NEW[99]]
    scores(server, name, NEW[:100])
    body = {"entities": {"CARD_ID": [card.lower()]}, "ids": [row["payment_id"] for row in by_id]}
    assert server.http.post(f"/models/{name}/erase", json=body).json()["histories"] == 1
    left = [row for row in ROWS[:4900] if row["card_id"] != card and row not in by_id]
    scores(server, name, NEW[100:200])
    values = by_training_code(local, left + NEW[100:200], 100)[0]
    np.testing.assert_array_equal([features(server, name, row) for row in NEW[100:200]], values)


def test_retention_spares_the_windows(server, name, local):
    recent = [row | {"time": row["time"].replace("2026-02", "2026-07")} for row in NEW[100:400]]
    scores(server, name, NEW[:100] + recent[:200])
    configure(server, name, retention_days=1e-6)
    wait_until(lambda: total(server, f"/models/{name}/decisions") == 200)
    expected = by_training_code(local, ROWS[:4900] + recent, 100)[1]
    assert scores(server, name, recent[200:]) == expected
    scores(server, name, [again := NEW[99] | {"payment_id": "again"}])
    alone = by_training_code(local, [PAST[0], again | {"outcome": "fraud"}, *PAST[1:40], again], 1)
    np.testing.assert_array_equal(features(server, name, again), alone[0][0])


def test_deleting_the_data_set_takes_its_rows_out(server, local):
    server.train(as_csv(PAST), name := next(NAMES), "outcome", **OPTIONS)
    path = f"/datasets/{server.get(f'/models/{name}/versions/1')['dataset']}"
    scores(server, name, NEW[:200])
    assert_problem(server.http.delete(path), 409, "in_use", f"history {name}")
    server.http.delete(path, params={"force": True}).raise_for_status()
    assert scores(server, name, NEW[200:300]) == by_training_code(local, NEW[:300], 100)[1]


@pytest.mark.slow
def test_a_request_that_would_pass_the_memory_limit_is_refused(tmp_path):
    with Server(tmp_path, history_memory_bytes=100_000) as server:
        server.train(as_csv(PAST), "cards", "outcome", **OPTIONS)
        refused = server.http.post("/predict?model=cards", json=NEW)
        assert_problem(refused, 413, "too_large", "RARECAST_HISTORY_MEMORY_BYTES")
        assert len(scores(server, "cards", NEW[:50])) == total(server, "/models/cards/decisions")
