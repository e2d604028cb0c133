"""This checkout's scoring speed beside that of others, on requests with ids and categories.

    python -m benchmarks.checkouts OTHER_CHECKOUT ... [--seconds 1]

Each trains its own models, and runs in this environment. Needs wrk.
"""

import argparse
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import suite
from benchmarks.serving import BATCH, ours, race
from tests.servers import Process, Server

TABLES = {"vehicle_claims": "24 categories", "credit_default": "23 numbers"}
MODEL = {"parameters": {"n_estimators": 300}, "folds": 2, "id_column": "id"}


def server_of(checkout, folder):
    roots = (str(checkout / root) for root in ("app", "models", "migrations"))
    return Server(folder, env={"PYTHONPATH": os.pathsep.join(roots)})


def compare(servers, name, seconds):
    table = suite.load(name)
    table.insert(0, "id", [f"T{row:08}" for row in range(len(table))])
    for server in servers.values():
        server.train(table.to_csv(index=False).encode(), name, "target", **MODEL)
    contenders = [ours(label, server, name) for label, server in servers.items()]
    records = suite.records(table[:10_000])
    loads = [(1, 16, 11), (1, 1, 11), (BATCH, 4, 3)]
    results = [
        race(contenders, records, size, clients, seconds, rounds) for size, clients, rounds in loads
    ]
    for label in servers:
        rates = " | ".join(f"{result[label][0]:,.0f}" for result in results)
        print(f"| {TABLES[name]} | {label} | {rates} | {results[0][label][1]:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="+", type=Path)
    parser.add_argument("--seconds", type=int, default=1)
    arguments = parser.parse_args()
    Process.isolation = {"process_group": 0}
    checkouts = {"this": Path(__file__).parents[1]} | {
        p.name: p.resolve() for p in arguments.others
    }
    print("| Table | Checkout | Records/s | From one client | Rows/s in batches | p99, ms |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        servers = {
            label: running.enter_context(server_of(path, Path(folder, label)))
            for label, path in checkouts.items()
        }
        for name in TABLES:
            compare(servers, name, arguments.seconds)


if __name__ == "__main__":
    main()
