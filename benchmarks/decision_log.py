"""What the decision log costs, when it is nearly empty and when it is large.

    python -m benchmarks.decision_log [--postgresql] [--stored 5000000]

Each request has new random ids, so none is a retry. Needs wrk.
"""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import suite
from benchmarks.checkouts import TABLES
from benchmarks.load import NEW_ID, peak_memory, resident_mb
from benchmarks.serving import BATCH, ours, race
from rarecast import synthetic
from tests.servers import KEY, Postgres, Process, Server, wait_until

MODEL = {"parameters": {"n_estimators": 300}, "folds": 2, "id_column": "payment_id"}
QUEUE = "/models/on/decisions?alert=true&has_outcome=false&order=score"
PAYMENTS = synthetic.as_csv(synthetic.fraud())
ROWS = synthetic.fraud(100_000, seed=1)
UNLABELLED = [{k: v for k, v in row.items() if k != "outcome"} for row in ROWS]
RECORDS = [row | {"payment_id": NEW_ID} for row in UNLABELLED[:10_000]]
CSV = {"Content-Type": "text/csv", "Accept": "text/csv"}


def tables():
    """Yield a name, a file, its target, and records to send."""
    yield "6 columns", PAYMENTS, "outcome", RECORDS
    for name, title in TABLES.items():
        table = suite.load(name)
        table.insert(0, "payment_id", [f"T{row:08}" for row in range(len(table))])
        records = [row | {"payment_id": NEW_ID} for row in suite.records(table[:10_000])]
        yield title, table.to_csv(index=False).encode(), "target", records


def start(folder, stack, postgres, table=PAYMENTS, target="outcome"):
    """A server with the same model twice: `on` logs, and `off` does not."""
    settings = {"database_url": postgres.new_database()} if postgres else {}
    server = stack.enter_context(Server(folder, **settings))
    for name in ("on", "off"):
        server.train(table, name, target, **MODEL)
    server.http.patch(
        "/models/on", json={"log": True, "unreported": "commonest"}
    ).raise_for_status()
    return server


def compare(table, records, *contenders):
    for title, size, clients in (("Records", 1, 16), ("One client", 1, 1), ("Batches", BATCH, 4)):
        results = race(contenders, records, size, clients, seconds=1, rounds=3)
        (first, _), (second, _) = results.values()
        rates = ", ".join(f"{name} {rate:,.0f}/s" for name, (rate, _) in results.items())
        print(f"{table}, {title}: {rates}, ratio {second / first:.2f}", flush=True)


def fill(server, decisions):
    """Score files, and send the outcomes of the first million rows in one table."""
    table, started = synthetic.as_csv(UNLABELLED), time.monotonic()
    prefixes = [f"F{part:03}-" for part in range(decisions // len(ROWS))]
    for prefix in prefixes:
        body = table.replace(b"\nP", f"\n{prefix}P".encode())
        server.http.post("/predict?model=on", content=body, headers=CSV).raise_for_status()
    print(f"Scored {decisions:,} in {time.monotonic() - started:.0f} s", flush=True)
    lines = [f"{p}{row['payment_id']},{row['outcome']}\n" for p in prefixes[:10] for row in ROWS]

    def send():
        body = "id,label\n" + "".join(lines)
        answer = server.http.post("/models/on/outcomes", content=body, headers=CSV).json()
        assert answer["accepted"] == len(lines), answer

    beside_scoring(server, f"{len(lines):,} outcomes", send)
    return prefixes


def milliseconds(request):
    started = time.perf_counter()
    request().raise_for_status()
    return 1000 * (time.perf_counter() - started)


def time_reading(server, prefixes):
    ids = [f"{prefixes[n % len(prefixes)]}{ROWS[n * 997]['payment_id']}" for n in range(50)]
    pages = {"Look-up": [f"/models/on/decisions/{one}" for one in ids], "Queue": [QUEUE] * 50}
    for title, paths in pages.items():
        times = [milliseconds(lambda path=path: server.http.get(path)) for path in paths]
        print(f"{title}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")
    print(f"The queue has {server.http.get(QUEUE).headers['X-Total-Count']}", flush=True)


def beside_scoring(server, title, work):
    """Time `work`, and meanwhile a client that scores a logged record every 20 ms."""
    done, client = threading.Event(), server.client(KEY)

    def score():
        record, times = UNLABELLED[0] | {"payment_id": None}, []
        while not done.wait(0.02) or not times:
            times.append(milliseconds(lambda: client.post("/predict?model=on", json=record)))
        return times

    before, started = resident_mb(server.family()), time.monotonic()
    with ThreadPoolExecutor(1) as pool, peak_memory(server.family) as peak:
        scoring = pool.submit(score)
        try:
            work()
        finally:
            done.set()
    median, p99, worst = np.percentile(scoring.result(), [50, 99, 100])
    print(
        f"{title}: {time.monotonic() - started:.0f} s, memory {before:.0f} to {peak[0]:.0f} MB; "
        f"/predict median {median:.0f} ms, p99 {p99:.0f}, worst {worst:.0f}",
        flush=True,
    )


def erase_entity(server):
    body = {"entities": {"amount": [ROWS[1]["amount"]]}}
    assert server.http.post("/models/on/erase", json=body).json()["decisions"] > 0


def expire(server):
    """Shorten the retention to a second, and wait until all that is stored now has gone."""
    now = {"until": time.time(), "limit": 1}
    server.http.patch("/models/on", json={"retention_days": 1e-5}).raise_for_status()
    wait_until(lambda: not server.get("/models/on/decisions", **now), 3600, pause=5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--stored", type=int, help="Time a log of this many decisions.")
    arguments = parser.parse_args()
    Process.isolation = {"process_group": 0}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        postgres = arguments.postgresql and stack.enter_context(Postgres(durable=True))
        if not arguments.stored:
            for title, table, target, records in tables():
                with ExitStack() as running:
                    server = start(Path(folder, title), running, postgres, table, target)
                    compare(title, records, ours("off", server, "off"), ours("on", server, "on"))
            return
        empty, large = (start(Path(folder, name), stack, postgres) for name in ("empty", "large"))
        time_reading(large, fill(large, arguments.stored))
        compare("6 columns", RECORDS, ours("new log", empty, "on"), ours("large log", large, "on"))
        beside_scoring(large, "Performance", lambda: large.get("/models/on/performance"))
        beside_scoring(large, "Erasing an entity", lambda: erase_entity(large))
        beside_scoring(large, "Retention", lambda: expire(large))


if __name__ == "__main__":
    main()
