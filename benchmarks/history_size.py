"""From upload to live with history: time and peak memory, for `handbook` and multiples of it.

    python -m benchmarks.history_size [COPIES ...]

Each copy has customers, terminals and payment ids of its own. Memory is that of all the service's
processes together, with shared pages counted once.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks import events, suite
from benchmarks.history_accuracy import OPTIONS
from benchmarks.load import peak_memory, proportional_mb
from tests.servers import Server


def write(table, copies, path):
    for copy in range(copies):
        moved = {name: table[name] + copy * 10**7 for name in events.IDS["handbook"]}
        table.assign(**moved).to_csv(path, mode="a", header=copy == 0, index=False)


def main(*sizes):
    table = events.load("handbook")
    for copies in map(int, sizes or (1, 10)):
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            write(table, copies, path := Path(folder, "table.csv"))
            started, form = time.monotonic(), {"options": OPTIONS["handbook"], "target": "target"}
            with peak_memory(server.family, proportional_mb) as peak, path.open("rb") as file:
                job, stage = server.submit(file, name="cards", **form).json(), None
                while job["status"] in ("queued", "running"):
                    if (job := server.get(f"/jobs/{job['id']}", wait=1))["stage"] != stage:
                        stage, seconds = job["stage"], time.monotonic() - started
                        print(f"  {stage} at {seconds:.0f} s, peak {peak[0]:,.0f} MB", flush=True)
                server.predict("cards", suite.records(table[-1:]))
            seconds, rows = time.monotonic() - started, copies * len(table)
            print(f"{rows:,} rows: {seconds:.0f} s, {peak[0]:,.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
