"""From upload to a live model, over HTTP: elapsed time, and the peak memory of all processes.

python -m benchmarks.training [--data creditcard] [METHOD ...]
"""

import argparse
import tempfile
import time

from benchmarks import suite
from benchmarks.load import peak_memory
from rarecast_models.catalogue.listing import METHODS
from tests.servers import Server


def follow(server, job):
    """Return the ended job, and the longest that its progress stood still."""
    moved_at, longest = time.monotonic(), 0.0
    while job["status"] in ("queued", "running"):
        before, job = job["progress"], server.get(f"/jobs/{job['id']}", wait=0.5)
        longest = max(longest, time.monotonic() - moved_at)
        if job["progress"] != before:
            moved_at = time.monotonic()
    return job, longest


def measure(server, table, method):
    with peak_memory(server.family) as peak:
        started = time.monotonic()
        job, still = follow(
            server, server.submit(table, name=method, target="target", method=method).json()
        )
        assert job["status"] == "succeeded", job
        version = server.get(f"/models/{method}/versions/{job['version']}")
        server.predict(method, version["example"])
        seconds = time.monotonic() - started
    figures = (seconds, peak[0], still)
    cells = " | ".join(f"{figure:,.0f}" for figure in figures)
    speed = version["provenance"]["microseconds_per_row"]
    print(
        f"| `{method}` | {cells} | {version['average_precision']:.3f} | {speed:,.1f} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--data", default="creditcard")
    arguments = parser.parse_args()
    table = suite.data_file(arguments.data).read_bytes()
    print("| Method | Seconds | Peak MB | Longest pause, s | Average precision | µs a row |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for method in arguments.methods:
            measure(server, table, method)


if __name__ == "__main__":
    main()
