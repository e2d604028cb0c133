"""Single payments with history, beside a hand-built peer on Valkey. Each payment is sent once.

    python -m benchmarks.history_speed VALKEY_SERVER

Needs wrk, and `pip install orjson 'valkey[libvalkey]'`. Valkey keeps its append-only file and
syncs it once a second, while rarecast syncs before every answer.
"""

import argparse
import importlib
import statistics
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from benchmarks import events, suite
from benchmarks.history_accuracy import OPTIONS
from benchmarks.load import drive
from benchmarks.serving import LEAVES, SAME_MODEL, TREES, ours, uvicorn_peer
from tests.servers import Postgres, Process, Server, wait_until

SECONDS, ROUNDS, PER_ROUND, CLIENTS = 3, 5, 60_000, 16
PEER_TRAINING_ROWS = 60_000


def start_peer(stack, folder, program, past):
    """Fill Valkey with the same past, and fit as many trees of the same size on its features."""
    flags = ["--port", 0, "--unixsocket", "valkey.sock", "--appendonly", "yes", "--save", ""]
    stack.enter_context(Process(folder, *flags, program=[program]))
    wait_until((folder / "valkey.sock").exists)
    with chdir(folder):
        peer = importlib.import_module("benchmarks.peers.with_valkey")
        seconds = (pd.to_datetime(past["TX_DATETIME"]) - pd.Timestamp(0)).dt.total_seconds()
        recent = past.assign(seconds=seconds)[seconds > seconds.max() - 2 * peer.REACH]
        pipeline = peer.store.pipeline(transaction=False)
        for row in recent.itertuples():
            member = {peer.pack(row.seconds, row.TX_AMOUNT, row.TRANSACTION_ID): row.seconds}
            for key in (f"c{row.CUSTOMER_ID}", f"t{row.TERMINAL_ID}"):
                for name in [key, f"f{key}"][: 1 + int(row.target)]:
                    pipeline.zadd(name, member)
            if len(pipeline) > 10_000:
                pipeline.execute()
        pipeline.execute()
        last = past[-PEER_TRAINING_ROWS:]
        matrix = np.array(list(map(peer.features, suite.records(last))))
    settings = {"objective": "binary", "num_leaves": LEAVES, "learning_rate": 0.05}
    settings |= {"lambda_l2": 1, "max_delta_step": 2, "verbosity": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(matrix, last["target"] == "1"), TREES)
    booster.save_model(folder / "model.txt")
    contender = uvicorn_peer("FastAPI, Valkey, LightGBM", "with_valkey", folder, None)
    contender.body = lambda records: records[0]
    contender.start(suite.records(last[-1:])[0])
    stack.callback(contender.process.stop)
    return contender


def start_ours(stack, folder, title, past, **settings):
    server = stack.enter_context(Server(folder, **settings))
    content = past.to_csv(index=False).encode()
    server.train(content, "cards", "target", **SAME_MODEL | OPTIONS["handbook"])
    # Every API process loads the model at its first request.
    drive(f"{server.url}/predict?model=cards&store=false", suite.records(past[-9:]), CLIENTS, 3)
    return ours(title, server, "cards")


def race(contenders, records):
    loads, sent = {c.name: [] for c in contenders}, {c.name: 0 for c in contenders}
    for _ in range(ROUNDS):
        for c in contenders:
            bodies = records[sent[c.name] :][:PER_ROUND]
            loads[c.name].append(load := drive(c.url, bodies, CLIENTS, SECONDS))
            taken = int(load.per_second * (SECONDS + 0.2))
            assert taken < len(bodies), "the payments ran out, so some were sent twice"
            sent[c.name] += taken
    peer = statistics.median(load.per_second for load in loads[contenders[0].name])
    print("| | Records a second | Ratio | p99, ms |\n|---|---|---|---|")
    for name, runs in loads.items():
        rate = statistics.median(load.per_second for load in runs)
        p99 = statistics.median(load.p99_ms for load in runs)
        print(f"| {name} | {rate:,.0f} | {rate / peer:.1f} | {p99:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("valkey_server")
    program, table = parser.parse_args().valkey_server, events.load("handbook")
    past, future = table[: -ROUNDS * PER_ROUND], table[-ROUNDS * PER_ROUND :]
    Process.isolation = {"process_group": 0}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        url = stack.enter_context(Postgres(durable=True)).new_database()
        shared = {"title": "PostgreSQL, two API processes", "database_url": url, "workers": 2}
        contenders = [
            start_peer(stack, Path(folder, "peer"), program, past),
            start_ours(stack, Path(folder, "sqlite"), "SQLite", past),
            start_ours(stack, Path(folder, "postgresql"), past=past, **shared),
        ]
        race(contenders, suite.records(future))


if __name__ == "__main__":
    main()
