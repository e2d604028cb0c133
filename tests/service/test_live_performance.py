"""Late labels: live performance, a challenger and retraining."""

from datetime import datetime, timedelta

from rarecast.synthetic import as_csv
from tests.service.calls import assert_problem
from tests.service.logged import configure, logged_model, payments, tell


def test_live_performance_equals_evaluation_of_the_same_rows(server):
    name = logged_model(server, "live", amount_column="amount", goal={"review_cost": 5})
    goal = {"goal": {"alert_rate": 0.05}}
    server.http.post(f"/models/{name}/versions/1/threshold", json=goal).raise_for_status()
    rows = payments(3000)
    server.predict(name, rows)
    assert server.get(f"/models/{name}/performance")["metrics"] is None
    tell(server, name, rows[:2500])
    live = server.get(f"/models/{name}/performance", against=f"{name}:2")
    references = {"model": [name, f"{name}:2"]}
    tested = server.submit(as_csv(rows[:2500]), "/evaluate", params=references).json()
    assert (live["rows"], live["without_outcome"]) == (2500, 500)
    for part in ("metrics", "intervals", "money", "differences"):
        assert live[part] == tested[part] is not None
    assert live["against"]["metrics"] == tested["against"]["metrics"] != live["metrics"]
    assert live["promised"] == server.get(f"/models/{name}/versions/1")["metrics"]
    assert [(v["version"], v["metrics"]) for v in live["versions"]] == [(1, live["metrics"])]
    assert sum(period["rows"] for period in live["periods"]) == 2500

    # A record that a second version answers too is still one case.
    server.predict(f"{name}:2", rows)
    configure(server, name, unreported="commonest")
    assert server.get(f"/models/{name}/performance")["rows"] == 3000
    assert server.get(f"/models/{name}/performance", since="2999-01-01")["rows"] == 0


def dated(rows, first_day):
    start = datetime(2020, 1, 1) + timedelta(first_day)
    return [row | {"time": str(start + timedelta(hours=n))} for n, row in enumerate(rows)]


def test_decisions_younger_than_the_label_delay_do_not_count(server):
    history = dated(payments(4000, 0, "T"), 0)
    name = logged_model(server, "delayed", history, time_column="time", time_gap=10 * 86400)
    rows = dated(payments(1000), 200)
    server.predict(name, rows)
    tell(server, name, rows)
    live = server.get(f"/models/{name}/performance")
    assert (live["rows"], live["too_recent"]) == (1000 - 240, 240)


def test_retraining_adds_the_labelled_log_to_the_old_rows(server):
    name, rows = logged_model(server, "relearnt"), payments(1500)
    path = f"/models/{name}/versions/1/retrain"
    server.predict(name, rows)
    assert_problem(server.submit(None, path, from_log="true"), 422, "no_outcomes")
    tell(server, name, rows[:1000])
    job = server.submit(None, path, wait=300, from_log="true").json()
    assert job["status"] == "succeeded", job
    new = server.get(f"/models/{name}/versions/2")
    frauds = sum(row["outcome"] == "fraud" for row in payments(2500, 0) + rows[:1000])
    assert new["validation"]["class_counts"] == {"fraud": frauds, "legit": 3500 - frauds}
    assert new["provenance"]["log_rows"] == 1000


def test_a_model_with_dates_and_decimal_commas_retrains_and_still_reads_them(server):
    def european(rows, first_day):
        return [
            row
            | {"time": f"{datetime.fromisoformat(row['time']):%d/%m/%Y %H:%M}"}
            | {"amount": f"{row['amount']:.2f}".replace(".", ",")}
            for row in dated(rows, first_day)
        ]

    name = logged_model(server, "european", european(payments(4000, 0, "T"), 0))
    rows = european(payments(1000), 200)
    server.predict(name, rows)
    tell(server, name, rows)
    job = server.submit(
        None, f"/models/{name}/versions/1/retrain", wait=300, from_log="true"
    ).json()
    assert job["status"] == "succeeded", job
    assert server.get(f"/models/{name}/versions/2")["validation"]["time_column"] == "time"
    server.predict(f"{name}:2", rows[0] | {"amount": "12,50", "time": "01/02/2021 10:00"})
    record = server.get(f"/models/{name}/decisions/N0")["record"]
    assert (record["amount"], record["time"][:10]) == (12.5, "2021-02-01")


def test_actions_are_logged_and_filter_the_list(server):
    tiers = {"block": {"alert_rate": 0.005}, "review": {"alert_rate": 0.05}}
    name = logged_model(server, "tiered", actions=tiers)
    answers = server.predict(name, payments(1000))["predictions"]
    logged = server.get(f"/models/{name}/decisions", limit=1000)
    assert {d["id"]: d["action"] for d in logged} == {a["id"]: a["action"] for a in answers}
    reviewed = {d["id"] for d in server.get(f"/models/{name}/decisions", action="review")}
    assert reviewed == {a["id"] for a in answers if a["action"] == "review"} != set()
