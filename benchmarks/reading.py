"""Time and memory of the table reader: `python -m benchmarks.reading`.

Each measurement runs in a fresh process. The exit status is 1 if a goal is missed.
"""

import gzip
import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rarecast import synthetic
from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.records import RecordReader
from rarecast_models.errors import LimitError
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.options import Limits, TableOptions

MEMORY_CAP = 10**9
MOST_GROWTH = 12
MOST_SECONDS_TO_REFUSE = 10
MEGABYTE_OF_ROWS = b"1,a\n2,b\n" * 2**17


@dataclass(frozen=True)
class Cost:
    """`memory` is how far the work raised the process's peak, in MB."""

    cpu: float
    wall: float
    memory: float

    def __str__(self) -> str:
        return f"{self.cpu:6.2f} s CPU {self.wall:6.2f} s wall {self.memory:6.0f} MB"


def peak_memory() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def cost_of(work: Callable[[], object], repeats: int) -> Cost:
    before, runs = peak_memory(), []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        work()
        runs.append((time.process_time() - cpu, time.perf_counter() - wall, peak_memory() - before))
    return Cost(*map(min, zip(*runs, strict=True)))


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    # A child of the fork server does not inherit this process's peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def read(path: Path) -> Any:
    with path.open("rb") as file:
        return read_table(file, "target")


def warm_up() -> None:
    read_table(io.BytesIO(synthetic.as_csv(synthetic.thyroid(100))), "diagnosis")


def our_cost(path: Path, repeats: int = 5) -> Cost:
    warm_up()
    return cost_of(partial(read, path), repeats)


def pandas_cost(path: Path) -> Cost:
    import pandas as pd

    return cost_of(partial(pd.read_csv, path), 5)


def refusal(path: Path) -> tuple[str, Cost]:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warm_up()
    outcome = ["NOT REFUSED"]

    def attempt() -> None:
        try:
            read(path)
        except LimitError as error:
            outcome.append(error.code)

    cost = cost_of(attempt, 1)
    return outcome[-1], cost


def scoring_costs(path: Path) -> dict[str, float]:
    """Return the microseconds of CPU that each way of encoding takes for a record."""
    import pandas as pd

    schema = read(path).schema
    reader = RecordReader(schema)
    frame = pd.read_csv(path, nrows=1000).drop(columns="target")
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    text, settings = frame[:1].to_csv(index=False).encode(), (TableOptions(), Limits())
    body, bodies = json.dumps(records).encode(), [json.dumps(r).encode() for r in records]
    ways = {
        "JSON, alone": lambda: list(map(reader.from_json, bodies)),
        "JSON, 1,000 at once": lambda: reader.from_json(body),
        "CSV, alone": lambda: [
            [*FileReader(schema, io.BytesIO(text), *settings).rows()] for _ in records
        ],
    }
    return {way: cost_of(work, 5).cpu * 1e6 / len(records) for way, work in ways.items()}


def write_over_limit_files(folder: Path) -> list[Path]:
    import openpyxl

    limits, header = Limits(), b"x,target\n"
    megabytes = limits.max_bytes // 2**20 + 1
    folder.mkdir()
    with (folder / "large.csv").open("wb") as file:
        file.write(header + MEGABYTE_OF_ROWS)
        file.truncate(limits.max_bytes + 1)
    expanding = gzip.compress(header) + gzip.compress(MEGABYTE_OF_ROWS) * megabytes
    (folder / "expanding.csv.gz").write_bytes(expanding)
    with (
        zipfile.ZipFile(
            folder / "expanding.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as zipped,
        zipped.open("table.csv", "w", force_zip64=True) as member,
    ):
        member.writelines([header, *[MEGABYTE_OF_ROWS] * megabytes])
    names = b"".join(b"c%d," % number for number in range(limits.max_columns))
    rows = (b"1," * limits.max_columns + b"a\n") * 50_000
    (folder / "wide.csv").write_bytes(names + b"target\n" + rows)
    (folder / "one_line.csv").write_bytes(b"a," * 10**8)
    classes = b"".join(b"1,class %d\n" % number for number in range(limits.max_classes + 1))
    (folder / "classes.csv").write_bytes(header + classes * 200_000)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ALL1000000"] = "target", 1
    book.save(folder / "far_cell.xlsx")
    return sorted(folder.iterdir())


def compare(packed: Path, folder: Path) -> list[bool]:
    header, rows = gzip.decompress(packed.read_bytes()).split(b"\n", 1)
    plain, tenfold = folder / "creditcard.csv", folder / "tenfold.csv"
    for path, copies in ((plain, 1), (tenfold, 10)):
        with path.open("wb") as file:
            file.writelines([header, b"\n", *[rows] * copies])
    goals, ours = [], {}
    for path in (plain, packed):
        ours[path], theirs = apart(our_cost, path), apart(pandas_cost, path)
        print(f"{path.name:18} read_table {ours[path]}\n{'':18} pandas     {theirs}")
        goals += [ours[path].cpu <= theirs.cpu, ours[path].wall <= theirs.wall]
    large = apart(our_cost, tenfold, 3)
    growth = large.cpu / ours[plain].cpu, large.memory / ours[plain].memory
    print(f"{'ten times the rows':18} read_table {large}")
    print(f"{'':18} CPU grows {growth[0]:.1f}-fold and memory {growth[1]:.1f}-fold")
    tenfold.unlink()
    return [*goals, max(growth) <= MOST_GROWTH]


def main() -> int:
    from benchmarks.suite import data_file

    with tempfile.TemporaryDirectory() as name:
        goals = compare(data_file("creditcard"), Path(name))
        print(f"\nOver a limit, with memory capped at {MEMORY_CAP / 1e9:.0f} GB")
        for path in write_over_limit_files(Path(name) / "over"):
            code, cost = apart(refusal, path)
            print(f"{path.name:18} {code:18} {cost}")
            goals.append(code != "NOT REFUSED" and cost.cpu <= MOST_SECONDS_TO_REFUSE)
    print("\nEncoding for scoring, in µs of CPU a record")
    for name in ("creditcard", "thyroid_sick"):
        costs = apart(scoring_costs, data_file(name))
        print(f"{name:18}", "; ".join(f"{way}: {cost:.1f}" for way, cost in costs.items()))
    print(f"\n{sum(goals)} of {len(goals)} goals met")
    return 0 if all(goals) else 1


if __name__ == "__main__":
    sys.exit(main())
