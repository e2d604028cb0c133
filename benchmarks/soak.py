"""Mixed load for a while. Passes if memory and open files end where they were after warming up.

python -m benchmarks.soak [--minutes 10]
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.load import resident_mb
from rarecast import synthetic
from tests.servers import Server

RECORDS = synthetic.fraud(3000)
TABLE = synthetic.as_csv(RECORDS)
CSV = {"Content-Type": "text/csv", "Accept": "text/csv"}


def score(server, n):
    for record in RECORDS[n % 50 * 50 :][:50]:
        server.predict("steady", record | {"merchant": f"unseen {n}"})
    server.predict("steady", RECORDS[:500])
    server.predict("steady", RECORDS[:3], explain=True)
    server.http.post("/predict?model=steady", content=TABLE, headers=CSV).raise_for_status()
    assert server.http.post(f"/predict?model=absent{n}", json={}).status_code == 404
    assert server.http.post("/predict?model=steady", json={"amount": n}).status_code == 422
    time.sleep(0.3)


def manage(server, n):
    version = server.train(TABLE, "changing", "outcome", folds=2, seed=n)
    server.predict("changing", RECORDS[0])
    server.submit(TABLE, "/evaluate", params={"model": "changing"}).raise_for_status()
    for path in ("/jobs", "/metrics", "/audit", "/models/steady/drift"):
        server.http.get(path).raise_for_status()
    for path in ("/models/changing", f"/datasets/{version['dataset']}"):
        server.http.delete(path, params={"force": True}).raise_for_status()
    time.sleep(3)


def repeat_until(end, work, server):
    rounds = 0
    while time.monotonic() < end:
        work(server, rounds)
        rounds += 1
    return rounds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = parser.parse_args().minutes * 60
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        ThreadPoolExecutor() as pool,
    ):
        server.train(TABLE, "steady", "outcome")
        watched = dict(zip(("API", "worker"), server.family(), strict=False))
        end, readings = time.monotonic() + seconds, []
        rounds = [pool.submit(repeat_until, end, work, server) for work in (score, score, manage)]
        while time.monotonic() < end:
            time.sleep(1)
            readings.append(
                {(name, "MB"): resident_mb([p]) for name, p in watched.items()}
                | {(name, "open files"): p.num_fds() for name, p in watched.items()}
            )
        print("Rounds of scoring, scoring and managing:", [future.result() for future in rounds])
    fifth = len(readings) // 5
    for key in readings[0]:
        by_fifth = [
            statistics.median(r[key] for r in readings[n * fifth :][:fifth]) for n in range(5)
        ]
        print(*key, [round(value) for value in by_fifth])
        assert by_fifth[-1] <= 1.05 * by_fifth[1] + 2, key


if __name__ == "__main__":
    main()
