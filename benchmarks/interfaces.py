"""Time the other features as a client meets them, on small and large inputs.

python -m benchmarks.interfaces
"""

import io
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

import pandas as pd
import sqlalchemy as sa

from benchmarks import suite
from benchmarks.load import peak_memory, resident_mb
from rarecast import synthetic
from rarecast.infra.tables import Job
from rarecast_models.catalogue.listing import METHODS
from tests.servers import KEY, Server, wait_until

JSON = {"Content-Type": "application/json"}
CSV = {"Content-Type": "text/csv", "Accept": "text/csv"}


def milliseconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def show(name, value):
    print(f"| {name} | {value} |", flush=True)


def timed(name, work, repeats=1):
    show(name, f"{milliseconds(work, repeats):,.1f} ms")


def post(server, path, body, headers=None):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda: server.http.post(
        path, content=content, headers=headers or JSON
    ).raise_for_status()


def each_method(server):
    table, records = synthetic.as_csv(synthetic.fraud(10_000)), synthetic.fraud(1000, seed=1)
    print("| Method, ms | One record | 1,000 records | One record, explained |\n|---|---|---|---|")
    for method in METHODS:
        server.train(table, method, "outcome", method, folds=2)
        path = f"/predict?model={method}"
        works = [post(server, path, records[0]), post(server, path, records)]
        works.append(post(server, f"{path}&explain=true", records[0]))
        show(f"`{method}`", " | ".join(f"{milliseconds(work, 9):.1f}" for work in works))


def a_million_rows(server):
    header, rows = synthetic.as_csv(synthetic.fraud(20_000, seed=2)).split(b"\n", 1)
    table, api = header + b"\n" + rows * 50, server.family()[:1]
    one = post(server, "/predict?model=none", synthetic.fraud(1)[0])
    timed(
        "Score one row of CSV",
        post(server, "/predict?model=none", header + b"\n" + rows.split(b"\n")[0], CSV),
        9,
    )
    for name, work in {
        "Score a million rows of CSV": post(server, "/predict?model=none", table, CSV),
        "Upload a million rows": lambda: server.submit(
            table, "/datasets", target="outcome"
        ).raise_for_status(),
    }.items():
        before, others = resident_mb(api), []
        with ThreadPoolExecutor() as pool, peak_memory(lambda: api) as peak:
            large = pool.submit(milliseconds, work)
            while not large.done():
                others.append(milliseconds(one))
                time.sleep(0.01)
        waits = (
            f"other requests took {statistics.median(others):.1f} ms, at worst {max(others):.0f}"
        )
        show(name, f"{large.result():,.0f} ms and {peak[0] - before:.0f} MB more; {waits}")


def managing(server):
    small, record = synthetic.as_csv(synthetic.thyroid(300)), synthetic.fraud(1)[0]
    labelled = synthetic.as_csv(synthetic.fraud(100_000, seed=3))
    inputs = [
        {"name": k, "datatype": "BYTES", "shape": [1], "data": [v]} for k, v in record.items()
    ]
    timed("Score one record by /v2", post(server, "/v2/models/none/infer", {"inputs": inputs}), 9)
    timed("Upload 300 rows", lambda: server.submit(small, "/datasets").raise_for_status(), 5)
    timed("Train `none` on 300 rows", lambda: server.train(small, "small", "diagnosis"), 3)
    timed(
        "Evaluate 100,000 rows",
        lambda: server.submit(labelled, "/evaluate", params={"model": "auto"}).raise_for_status(),
    )
    timed(
        "Change the goal",
        post(server, "/models/auto/versions/1/threshold", {"goal": {"min_recall": 0.9}}),
        3,
    )
    for name, path in {
        "Report": "versions/1",
        "Report as HTML": "versions/1/report",
        "Drift": "drift",
    }.items():
        timed(name, lambda path=path: server.http.get(f"/models/auto/{path}").raise_for_status(), 5)
    command = [sys.executable, "-m", "rarecast", "models", "--url", server.url]
    timed(
        "`rarecast models`",
        lambda: subprocess.run(command, env=server.env, check=True, capture_output=True),
        3,
    )
    with sa.create_engine(f"sqlite:///{server.data_dir}/rarecast.db").begin() as connection:
        ended = {"kind": "train", "status": "succeeded", "dataset": "none", "actor": "benchmark"}
        connection.execute(sa.insert(Job), [ended] * 10_000)
    timed("List 100 of 10,000 jobs", lambda: server.get("/jobs", offset=9000), 5)
    timed(
        "List all 10,000 jobs",
        lambda: [server.get("/jobs", limit=1000, offset=1000 * n) for n in range(10)],
    )


def formats(server):
    """Upload and score one table in each format."""
    for rows in (300, 50_000):
        table, files = pd.DataFrame(synthetic.fraud(rows, seed=4)), {}
        writers = {
            "CSV": partial(table.to_csv, index=False),
            "Parquet": table.to_parquet,
            "JSON Lines": partial(table.to_json, orient="records", lines=True),
            "xlsx": partial(table.to_excel, index=False),
        }
        for name, write in writers.items():
            write(file := io.BytesIO())
            files[name] = file.getvalue()
        for name, content in files.items():
            works = [lambda own=content: server.submit(own, "/datasets").raise_for_status()]
            works.append(post(server, "/predict?model=none", content, CSV))
            times = "; ".join(f"{milliseconds(work, 3):,.0f} ms" for work in works)
            show(f"Upload; score {rows:,} rows of {name}", times)


def signing_off(server):
    browser = server.client(None)
    browser.post("/console/sign-in", data={"key": KEY})
    form = {"csrf": re.search(r'name="csrf" value="(\w+)"', browser.get("/").text)[1]}
    for rows in (2000, 200_000):
        table, name = synthetic.as_csv(synthetic.fraud(rows, seed=5)), f"signed-{rows}"
        version = server.train(table, name, "outcome", "auto", subgroup_columns=["amount"])
        path = f"/models/{name}/versions/1"
        bundle = server.http.get(f"{path}/export").content
        tried = form | {"goal": "min_recall", "goal_value": "90", "target": "outcome"}
        for task, work in {
            f"Export ({len(bundle) / 1e6:.1f} MB)": partial(server.http.get, f"{path}/export"),
            "Import": partial(server.submit, bundle, f"/models/{name}/import"),
            "Set a prevalence": post(server, f"{path}/threshold", {"prevalence": 0.001}),
            "Console: a threshold's effect": partial(
                browser.post, f"/console{path}/threshold/effect", data=tried
            ),
            "Console: a column's effect": partial(
                browser.post, f"/console/datasets/{version['dataset']}/effect", data=tried
            ),
        }.items():
            timed(f"{task}, {rows:,} rows", lambda work=work: work().raise_for_status(), 3)


def promises(server, other):
    """How soon a second API process, and a running fit, follow a change."""
    record = synthetic.fraud(1)[0]
    key = server.http.post("/keys", json={"name": "short-lived", "scopes": ["predict"]}).json()
    client = other.client(key["key"])

    def ask():
        return client.post("/predict?model=auto", json=record)

    def until(name, condition):
        timed(name, lambda: wait_until(condition, pause=0.01))

    counted = server.get("/models/auto/drift")["rows"]
    ask()
    until(
        "Another process's drift counts appear",
        lambda: server.get("/models/auto/drift")["rows"] > counted,
    )
    server.http.put("/models/auto/aliases/live", json={"version": 2})
    until("Another process follows an alias", lambda: ask().json()["version"] == 2)
    server.http.delete(f"/keys/{key['id']}")
    until("Another process refuses a revoked key", lambda: ask().status_code == 401)
    table, idle = suite.data_file("bank_marketing").read_bytes(), len(server.family())
    job = server.submit(table, name="cancelled", target="target").json()
    wait_until(lambda: server.get(f"/jobs/{job['id']}")["stage"] == "fitting")
    server.http.post(f"/jobs/{job['id']}/cancel")
    until("A cancelled fit stops", lambda: len(server.family()) == idle)
    for name, budget in (("bank_marketing", 5), ("creditcard", 15)):
        version = server.train(
            suite.data_file(name).read_bytes(),
            "hurried",
            "target",
            "auto",
            parameters={"time_budget": budget},
        )
        job = server.get(f"/jobs/{version['job']}")
        took = datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(
            job["started_at"]
        )
        show(f"`auto` on `{name}` with a budget of {budget} s", f"{took.total_seconds():.1f} s")


def main():
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        each_method(server)
        print("\n| Task | Time |\n|---|---|")
        a_million_rows(server)
        formats(server)
        signing_off(server)
        managing(server)
        with Server(f"{folder}/other", "api", data_dir=server.data_dir) as other:
            promises(server, other)


if __name__ == "__main__":
    main()
