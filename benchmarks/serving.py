"""rarecast beside a hand-tuned FastAPI app and MLServer: one process each, the same trees.

    pip install orjson 'treelite<5' tl2cgen
    python -m benchmarks.serving [--mlserver PROGRAM] [--seconds 2]

PROGRAM is `mlserver` in an environment with mlserver and mlserver-lightgbm. Needs wrk and gcc.
tl2cgen cannot read the models of Treelite 5.
Every record has an id. MLServer takes only numbers, and is compared on its own protocol.
"""

import argparse
import io
import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import tl2cgen
import treelite

from benchmarks import suite
from benchmarks.load import drive
from rarecast_models import TrainOptions, artifact, read_table
from rarecast_models.features.training_data import training_data
from rarecast_models.learners.boosting import Boosting
from rarecast_models.learners.fit import Prepared
from rarecast_models.model import Model
from tests.servers import KEY, Process, Server, free_port, wait_until

TREES, LEAVES, BATCH, ROUNDS = 300, 31, 1000, 5
SAME_MODEL = {"parameters": {"n_estimators": TREES, "num_leaves": LEAVES}, "folds": 2}
TABLES = ("creditcard", "vehicle_claims")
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

    url = f"http://127.0.0.1:{ports['http_port']}/v2/models/fraud/infer"
    return Contender(name, process, url, as_tensor(names), lambda a: a["outputs"][0]["data"])


def as_tensor(names):
    def body(records):
        data = [record[column] for record in records for column in names]
        shape = [len(records), len(names)]
        return {"inputs": [{"name": "x", "datatype": "FP64", "shape": shape, "data": data}]}

    return body


def prepare(server, name, folder):
    """Train over HTTP, and fit the same trees for the peers."""
    table, known = suite.load(name), set(server.data_dir.glob("models/*/model.joblib"))
    table.insert(0, "id", [f"T{number:09}" for number in range(len(table))])
    content = table.to_csv(index=False).encode()
    options = TrainOptions(id_column="id", validation="stratified", **SAME_MODEL)
    server.train(content, name, "target", **options.model_dump(exclude_unset=True))
    (saved,) = set(server.data_dir.glob("models/*/model.joblib")) - known
    server.train(content, f"{name}-auto", "target", "auto", id_column="id")
    model = artifact.loads(saved.read_bytes(), Model)
    sample = training_data(read_table(io.BytesIO(content), "target", options)).sample
    learner = Boosting(Prepared(sample), None, {"num_leaves": LEAVES, "learning_rate": 0.05}, 0)
    learner.boost(TREES)
    folder.mkdir()
    learner.booster.save_model(folder / "model.txt")
    trees = treelite.frontend.load_lightgbm_model(folder / "model.txt")
    tl2cgen.export_lib(trees, "gcc", folder / "model.so", {"parallel_comp": 4, "quantize": 1})
    columns = dict(zip(model.features.names, model.features.category_names, strict=True))
    (folder / "features.json").write_text(json.dumps(columns))
    texts = table.astype({column: str for column, own in columns.items() if own})
    return model, learner.booster, suite.records(texts.sample(10_000, random_state=0))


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


def report(contenders, records, seconds):
    single = race(contenders, records, 1, 16, seconds)
    batch = race(contenders, records, BATCH, 4, seconds)
    print("\n| Server | Records/s | Ratio | p99, ms | Rows/s in batches | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, (rate, p99) in single.items():
        rows, us = batch[name][0], contenders[0].name
        print(
            f"| {name} | {rate:,.0f} | {single[us][0] / rate:.2f} | {p99:.1f} "
            f"| {rows:,.0f} | {batch[us][0] / rows:.2f} |",
            flush=True,
        )


def compare(server, name, folder, arguments):
    model, booster, records = prepare(server, name, folder)
    some, names = records[:BATCH], model.features.names
    _, matrix, probabilities, *_ = model.score(model.records.from_records(some))
    np.testing.assert_allclose(
        model.scorer.predict(matrix)[:, 1], booster.predict(matrix), atol=1e-9
    )
    us = ours(name, server, name)
    check(us, some, probabilities[:, 1])
    peer = uvicorn_peer("Hand-tuned", "hand_tuned", folder, lambda a: [one["score"] for one in a])
    races = [[us, peer, ours("With `auto`", server, f"{name}-auto")]]
    if arguments.mlserver and not model.features.categorical.any():
        body = as_tensor([column.name for column in model.schema.columns])
        batching = {"max_batch_size": 16, "max_batch_time": 0.001}
        races.append([
            Contender("rarecast /v2", server, f"{server.url}/v2/models/{name}/infer", body, None),
            mlserver_peer("MLServer", arguments.mlserver, folder, names),
            mlserver_peer("MLServer, batching", arguments.mlserver, folder, names, **batching),
        ])  # fmt: skip
    for contenders in races:
        with ExitStack() as running:
            for other in (c for c in contenders if c.process is not server):
                other.start(records[0])
                running.callback(other.process.stop)
                check(other, some, booster.predict(matrix))
            report(contenders, records, arguments.seconds)
    rate, p99 = while_training(server, us, records, arguments.seconds)
    print(f"While a job trains: {rate:,.0f} records/s, p99 {p99:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlserver", type=lambda path: Path(path).absolute())
    parser.add_argument("--seconds", type=int, default=2)
    arguments = parser.parse_args()
    # In one session with wrk, as in one container, so that priorities count between them.
    Process.isolation = {"process_group": 0}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for name in TABLES:
            compare(server, name, Path(folder, name), arguments)


if __name__ == "__main__":
    main()
