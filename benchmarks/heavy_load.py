"""Small /predict calls beside each kind of heavy load, with the API held to 2 GiB.

    python -m benchmarks.heavy_load

The limit is the service's own setting. The run fails if the process's peak memory passes it.
"""

import io
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from benchmarks import suite
from tests.servers import KEY, Process, Server

LIMIT, MIB = 2 * 2**30, 2**20
CSV = {"Content-Type": "text/csv"}


def prepare(server):
    """Return each load: how many requests at once, their path, and what they send."""
    rng, cards = np.random.default_rng(0), suite.data_file("creditcard").read_bytes()
    wide = pd.DataFrame(rng.normal(size=(300, 1999)).round(3)).add_prefix("c")
    wide["target"] = (wide["c0"] > 1) * 1
    many = pd.DataFrame({"a": rng.integers(10, size=3000), "b": rng.integers(10, size=3000)})
    many["target"] = 10 * many["a"] + many["b"]
    claims, linear = suite.load("vehicle_claims"), {"estimator": "logistic"}
    for name, table, parameters in (
        ("claims", claims, {}), ("wide", wide, linear), ("many", many, linear)
    ):  # fmt: skip
        content = table.to_csv(index=False).encode()
        server.train(content, name, "target", folds=2, parameters=parameters)
    dataset = server.submit(cards, "/datasets", target="target").json()["id"]
    note, parquet = pa.DictionaryArray.from_arrays([0] * 4000, ["x" * MIB]), io.BytesIO()
    pyarrow.parquet.write_table(pa.table({"note": note}), parquet, store_schema=False)
    digits = "a,b\n" + "".join(f"{n % 10},{random.randrange(10)}\n" for n in range(220_000))
    explain, book = "/predict?explain=true&model=", suite.SHARED / "inputs/faults/long_notes.xlsx"
    return suite.records(claims[:1])[0], {
        "20 /train calls on a data set": (
            20, "/train", {"data": {"dataset": dataset, "name": "cards"}}
        ),
        "45 batches of 300, explained": (
            45, explain + "claims", {"json": suite.records(claims[:300])}
        ),
        "16 explanations on 2,000 columns": (
            16, explain + "wide", {"json": suite.records(wide[:1])}
        ),
        "220,000 rows on 100 classes": (
            1, "/predict?model=many", {"content": digits, "headers": CSV}
        ),
        "63 MiB of JSON numbers": (
            2, "/predict?model=claims", {"content": b"[" + b"1," * (63 * MIB // 2) + b"1]"}
        ),
        "Parquet with a repeated text": (1, "/datasets", {"files": {"file": parquet.getvalue()}}),
        "A workbook with one": (1, "/datasets", {"files": {"file": book.read_bytes()}}),
    }  # fmt: skip


def send(url, count, request):
    def one(_):
        headers = {"Authorization": f"Bearer {KEY}"} | request.get("headers", {})
        with client.stream("POST", url, **request | {"headers": headers}) as answer:
            for _ in answer.iter_raw():
                pass
        return answer.status_code

    with httpx.Client(timeout=600, trust_env=False) as client, ThreadPoolExecutor(count) as pool:
        return dict(Counter(pool.map(one, range(count))))


def peak_mb(server):
    """The kernel's own high-water mark, which is then reset."""
    folder = Path(f"/proc/{server.process.pid}")
    kilobytes = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0])
    (folder / "clear_refs").write_text("5")
    assert kilobytes * 1024 < LIMIT, kilobytes
    return kilobytes / 1000


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1) as other,
        Server(folder, "api", api_memory_bytes=LIMIT) as server,
    ):
        with Process(folder, "worker"):
            record, loads = prepare(server)
        print("| Load | Statuses | Seconds | Peak MB | p99 of small calls, ms | Slowest |")
        for name, (count, path, request) in loads.items():
            server.predict("claims", record)
            started, waits = time.monotonic(), []
            load = other.submit(send, server.url + path, count, request)
            while not load.done():
                began = time.monotonic()
                server.predict("claims", record)
                waits.append(1000 * (time.monotonic() - began))
                time.sleep(0.005)
            print(
                f"| {name} | {json.dumps(load.result())} | {time.monotonic() - started:.1f} "
                f"| {peak_mb(server):,.0f} | {np.quantile(waits, 0.99):.0f} | {max(waits):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
