"""rarecast beside a hand-tuned FastAPI app and MLServer: one process each, the same model.

    python -m benchmarks.serving MLSERVER [--seconds 2]

MLSERVER is the `mlserver` program of an environment with mlserver and mlserver-lightgbm. Needs wrk.
"""

import argparse
import json
import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np

from benchmarks import suite
from benchmarks.load import drive
from rarecast_models import artifact, read_table
from rarecast_models.features.training_data import training_data
from rarecast_models.learners.boosting import Boosting
from rarecast_models.learners.fit import Prepared
from rarecast_models.model import Model
from tests.servers import KEY, Process, Server, free_port, wait_until

TREES, LEAVES, BATCH, ROUNDS = 300, 31, 1000, 5
SAME_MODEL = {"parameters": {"n_estimators": TREES, "num_leaves": LEAVES}, "folds": 2}
HTTP = httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False, timeout=60)


@dataclass
class Contender:
    """`body` makes a request of records; `scores` reads the fraud scores out of the answer."""

    name: str
    process: Process
    url: str
    body: Callable
    scores: Callable | None

    def start(self, record):
        def answers():
            with suppress(httpx.TransportError):
                return HTTP.post(self.url, json=self.body([record])).is_success

        Process.start(self.process)
        wait_until(answers, pause=0.01)


def ours(name, server, model):
    def scores(answer):
        return [prediction["probabilities"]["1"] for prediction in answer["predictions"]]

    url = f"{server.url}/predict?model={model}"
    return Contender(
        name, server, url, lambda records: records if records[1:] else records[0], scores
    )


def uvicorn_peer(name, module, folder, scores):
    port = free_port()
    options = [
        "--port",
        port,
        "--no-access-log",
        "--no-proxy-headers",
        "--lifespan=off",
        "--app-dir",
        Path.cwd(),
    ]
    process = Process(
        folder,
        f"benchmarks.peers.{module}:app",
        *options,
        program=[sys.executable, "-m", "uvicorn"],
    )
    return Contender(name, process, f"http://127.0.0.1:{port}/predict", list, scores)


def mlserver_peer(name, program, folder, names, **batching):
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    process = Process(folder / name, "start", ".", program=[program], env={"OMP_NUM_THREADS": "1"})
    settings = ports | {
        "host": "127.0.0.1",
        "parallel_workers": 0,
        "debug": False,
        "metrics_endpoint": None,
    }
    model = {"name": "fraud", "implementation": "mlserver_lightgbm.LightGBMModel"}
    (process.folder / "settings.json").write_text(json.dumps(settings))
    model |= {"parameters": {"uri": str(folder / "model.txt")}} | batching
    (process.folder / "model-settings.json").write_text(json.dumps(model))

    def body(records):
        data = [record[column] for record in records for column in names]
        return {
            "inputs": [
                {"name": "x", "datatype": "FP64", "shape": [len(records), len(names)], "data": data}
            ]
        }

    url = f"http://127.0.0.1:{ports['http_port']}/v2/models/fraud/infer"
    return Contender(name, process, url, body, lambda answer: answer["outputs"][0]["data"])


def prepare(server, folder):
    """Train over HTTP, and fit the same trees for the peers. Return our model and their booster."""
    file = suite.data_file("creditcard")
    with server:
        server.train(file.read_bytes(), "fraud", "target", **SAME_MODEL)
        (saved,) = server.data_dir.glob("models/*/model.joblib")
        server.train(file.read_bytes(), "auto", "target", "auto")
        server.train(suite.data_file("vehicle_claims").read_bytes(), "claims", "target")
    model = artifact.loads(saved.read_bytes(), Model)
    with file.open("rb") as source:
        sample = training_data(read_table(source, "target")).sample
    learner = Boosting(Prepared(sample), None, {"num_leaves": LEAVES, "learning_rate": 0.05}, 0)
    learner.boost(TREES)
    learner.booster.save_model(folder / "model.txt")
    (folder / "features.json").write_text(json.dumps(model.features.names))
    return model, learner.booster


def in_process(model, booster, records):
    rows = model.records.from_records(records)
    matrix = model.features.matrix(rows)
    gap = np.abs(model.scorer.predict(matrix)[:, 1] - booster.predict(matrix)).max()
    assert gap < 1e-9, gap

    def microseconds(work, rows):
        return min(timeit.repeat(work, number=1, repeat=7)) / rows * 1e6

    pairs = {
        f"Scoring {len(matrix):,} rows": (
            microseconds(lambda: model.score(rows), len(matrix)),
            microseconds(lambda: booster.predict(matrix, num_threads=1), len(matrix)),
        ),
        "Explaining 200 rows": (
            microseconds(lambda: model.predict(records[:200], reasons=5), 200),
            microseconds(
                lambda: booster.predict(matrix[:200], pred_contrib=True, num_threads=1), 200
            ),
        ),
    }
    print(f"In process; the largest difference in score is {gap:.1e}\n")
    print("| µs a row | rarecast | LightGBM | Ratio |\n|---|---|---|---|")
    for name, (us, them) in pairs.items():
        print(f"| {name} | {us:,.1f} | {them:,.1f} | {them / us:.1f} |")


def check(contender, records, expected):
    answer = HTTP.post(contender.url, json=contender.body(records)).raise_for_status().json()
    np.testing.assert_allclose(contender.scores(answer), expected, rtol=0, atol=1e-9)


def race(contenders, records, size, connections, seconds, rounds=ROUNDS):
    """Take turns, so that a slow spell of the machine hits everyone. Return each one's median."""
    loads = {contender.name: [] for contender in contenders}
    for _ in range(rounds):
        for c in contenders:
            bodies = [c.body(records[at : at + size]) for at in range(0, len(records), size)]
            loads[c.name].append(drive(c.url, bodies[:2000], connections, seconds))
    return {
        name: (
            size * statistics.median(x.per_second for x in runs),
            statistics.median(x.p99_ms for x in runs),
        )
        for name, runs in loads.items()
    }


def while_training(server, contender, records, seconds):
    options = {"parameters": {"n_estimators": 10_000}, "folds": 20}
    table = suite.data_file("credit_default").read_bytes()
    job = server.submit(table, name="busy", target="target", method="none", options=options).json()
    wait_until(lambda: server.get(f"/jobs/{job['id']}")["stage"] == "fitting")
    rate, p99 = race([contender], records, 1, 16, seconds)[contender.name]
    assert server.http.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    return rate, p99


def compare(folder, program, seconds):
    # In one session with wrk, as in one container, so that priorities count between them.
    Process.isolation = {"process_group": 0}
    server = Server(folder / "rarecast")
    model, booster = prepare(server, folder)
    records = suite.records(suite.load("creditcard").sample(10_000, random_state=0))
    in_process(model, booster, records)
    names = model.features.names
    us = ours("rarecast", server, "fraud")
    peers = [
        uvicorn_peer("Hand-tuned FastAPI", "hand_tuned", folder, list),
        mlserver_peer("MLServer", program, folder, names),
        mlserver_peer(
            "MLServer, batching", program, folder, names, max_batch_size=16, max_batch_time=0.001
        ),
        uvicorn_peer("Ceiling: parse only", "ceiling", folder, None),
    ]
    with ExitStack() as running:
        workers = server.log.count("worker ready")
        for contender in [us, *peers]:
            contender.start(records[0])
            running.callback(contender.process.stop)
        wait_until(lambda: server.log.count("worker ready") > workers)
        _, matrix, probabilities, *_ = model.score(model.records.from_records(records[:BATCH]))
        check(us, records[:BATCH], probabilities[:, 1])
        for peer in peers[:-1]:
            check(peer, records[:BATCH], booster.predict(matrix))
        single = race([us, *peers], records, 1, 16, seconds)
        batch = race([us, *peers], records, BATCH, 4, seconds)
        print("\n| Server | Records/s | Ratio | p99, ms | Rows/s in batches | Ratio |")
        print("|---|---|---|---|---|---|")
        for c in [us, *peers]:
            (rate, p99), rows = single[c.name], batch[c.name][0]
            print(
                f"| {c.name} | {rate:,.0f} | {single[us.name][0] / rate:.2f} | {p99:.1f} "
                f"| {rows:,.0f} | {batch[us.name][0] / rows:.2f} |"
            )
        print("\n| rarecast | Records/s | p99, ms |\n|---|---|---|")
        claims = suite.records(suite.load("vehicle_claims"))
        others = race([ours("`auto` model", server, "auto")], records, 1, 16, seconds)
        others |= race([ours("24 category columns", server, "claims")], claims, 1, 16, seconds)
        others["While a job trains"] = while_training(server, us, records, seconds)
        for name, (rate, p99) in others.items():
            print(f"| {name} | {rate:,.0f} | {p99:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlserver", type=lambda path: Path(path).absolute())
    parser.add_argument("--seconds", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), arguments.mlserver, arguments.seconds)


if __name__ == "__main__":
    main()
