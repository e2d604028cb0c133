"""Run many jobs while processes are killed and the database and the store go down.

    python -m benchmarks.faults [--sqlite] [--jobs 100] [--kills 30]

Passes if each accepted job ends exactly once, with one version, whose file is there, and
each decision answered meanwhile is in the log, once.
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from rarecast.synthetic import as_csv
from tests.made_tables import blobs
from tests.servers import Bucket, Postgres, Process, Server, wait_until

MODELS = 5


class Cluster:
    """Two API processes and two workers. With PostgreSQL and S3 they share no disk."""

    def __init__(self, folder, stack, sqlite):
        settings = {"worker_timeout_seconds": 3, "training_threads": 1}
        self.postgres = self.bucket = None
        if sqlite:
            settings["data_dir"] = folder / "data"
        else:
            self.postgres = stack.enter_context(Postgres())
            self.bucket = stack.enter_context(Bucket(folder / "s3"))
            settings |= {"database_url": self.postgres.new_database(), "env": self.bucket.env}
            settings["storage_url"] = "s3://rarecast/faults"
        self.folder = folder
        self.apis = [Server(folder / f"api{n}", "api", **settings) for n in range(2)]
        self.workers = [Process(folder / f"worker{n}", "worker", **settings) for n in range(2)]
        for process in self.apis + self.workers:
            Process.start(process)
            stack.callback(process.kill)
        for api in self.apis:
            api.wait_until_up()

    def call(self, request):
        """Try either API process until one gives an answer that is not "try again"."""

        def attempt():
            with suppress(httpx.TransportError):
                response = request(random.choice(self.apis))
                return None if response.status_code == 503 else response.raise_for_status()

        return wait_until(attempt, 300, pause=0.2)

    def get(self, path, **params):
        return self.call(lambda api: api.http.get(path, params=params)).json()

    def ended(self):
        return sum(job["finished_at"] is not None for job in self.get("/jobs", limit=1000))

    def revive(self):
        """Do what a supervisor would."""
        for process in self.apis + self.workers:
            if process.process.poll() is not None:
                process.kill()
                Process.start(process)

    def kill_one(self, rng):
        kind = rng.choice(["api", "worker", "worker", "deepest child"])
        victim = rng.choice(self.apis if kind == "api" else self.workers)
        with suppress(psutil.NoSuchProcess):
            victim.family()[-1 if kind == "deepest child" else 0].kill()
        return kind

    def restart_database(self):
        self.postgres.stop()
        time.sleep(5)
        self.postgres.start()

    def interrupt_store(self):
        self.bucket.server.stop()
        time.sleep(5)
        self.bucket.start()

    def stored_files(self):
        if self.bucket:
            return len(self.bucket.paths("faults"))
        return len(list((self.folder / "data").glob("*/*/*")))


def submit(cluster, number):
    form = {"name": f"m{number % MODELS}", "target": "y", "method": "none"}
    form["options"] = {"parameters": {"n_estimators": 30}, "folds": 2, "id_column": "id"}
    rows = [row | {"id": f"T{n}"} for n, row in enumerate(blobs(180, 20, seed=number))]
    table, headers = as_csv(rows), {"Idempotency-Key": str(number)}
    return cluster.call(lambda api: api.submit(table, headers=headers, **form)).json()["id"]


def score_until(cluster, done):
    """Score records, alone and in batches, retrying as a client would. Return the answers by id."""
    wait_until(lambda: any(m["name"] == "m0" for m in cluster.get("/models")), 300, pause=0.5)
    cluster.call(lambda api: api.http.patch("/models/m0", json={"log": True}))
    answers, rows = {}, blobs(180, 20)
    while not (answers and done.wait(0.02)):
        number = len(answers)
        body = [row | {"id": f"{number}-{n}"} for n, row in enumerate(rows[: 1 + number % 2 * 20])]
        response = cluster.call(
            lambda api, body=body: api.http.post("/predict?model=m0", json=body)
        )
        answers |= {one["id"]: one["probabilities"] for one in response.json()["predictions"]}
    return answers


def verify_log(cluster, answers):
    logged = []
    while some := cluster.get("/models/m0/decisions", limit=1000, offset=len(logged)):
        logged += some
    assert len(logged) == len(answers) > 0
    assert {decision["id"]: decision["probabilities"] for decision in logged} == answers


def run_with_faults(cluster, jobs, kills):
    """Spread the submissions and the faults evenly over the work. Return the job ids."""
    rng, killed, accepted = random.Random(0), Counter(), []
    faults = [lambda: killed.update([cluster.kill_one(rng)])] * kills
    if cluster.postgres:
        faults.insert(kills // 3, cluster.restart_database)
        faults.insert(2 * kills // 3, cluster.interrupt_store)
    with ThreadPoolExecutor(2) as pool:
        for done, fault in enumerate(faults):
            due = jobs * (done + 1) // len(faults)
            accepted += [pool.submit(submit, cluster, n) for n in range(len(accepted), due)]
            time.sleep(rng.uniform(0.1, 1.5))
            fault()
            wait_until(lambda due=due: cluster.ended() >= due - 8, 600, pause=0.5)
    wait_until(lambda: cluster.ended() >= jobs, 600, pause=0.5)
    return [future.result() for future in accepted], killed


def verify(cluster, accepted):
    jobs = cluster.get("/jobs", limit=1000)
    assert sorted(job["id"] for job in jobs) == sorted(set(accepted)) == sorted(accepted)
    versions = [
        v
        for model in cluster.get("/models")
        for v in cluster.get(f"/models/{model['name']}")["versions"]
    ]
    made = sorted((v["job"], v["model"], v["version"]) for v in versions)
    assert made == sorted(
        (j["id"], j["model"], j["version"]) for j in jobs if j["status"] == "succeeded"
    )
    for name, count in Counter(v["model"] for v in versions).items():
        assert sorted(v["version"] for v in versions if v["model"] == name) == list(
            range(1, count + 1)
        )
    assert len(cluster.get("/audit", action="version.create", limit=1000)) == len(versions)
    for _, name, number in made:
        # Loading a model checks its file against the stored hash.
        path = f"/predict?model={name}:{number}"
        cluster.call(lambda api, path=path: api.http.post(path, json={"a": 0, "b": 0, "noise": 0}))
    outcomes = Counter(job["error_code"] or job["status"] for job in jobs)
    assert set(outcomes) <= {"succeeded", "crashed"}, outcomes
    return outcomes, len(jobs) + 2 * len(versions)


def run(folder, sqlite, jobs, kills):
    with ExitStack() as stack:
        cluster, done = Cluster(folder, stack, sqlite), threading.Event()

        def supervise():
            while not done.wait(0.3):
                cluster.revive()

        supervisor = threading.Thread(target=supervise)
        supervisor.start()
        stack.callback(supervisor.join)
        stack.callback(done.set)
        with ThreadPoolExecutor(1) as pool:
            scoring = pool.submit(score_until, cluster, over := threading.Event())
            try:
                accepted, killed = run_with_faults(cluster, jobs, kills)
            finally:
                over.set()
        verify_log(cluster, scoring.result())
        outcomes, needed = verify(cluster, accepted)
        attempts = sum(worker.log.count('"job started"') for worker in cluster.workers)
        spare = cluster.stored_files() - needed
        return {
            "jobs": outcomes,
            "attempts": attempts,
            "kills": killed,
            "decisions": len(scoring.result()),
            "files awaiting the sweep": spare,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--kills", type=int, default=30)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(run(Path(folder), **vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
