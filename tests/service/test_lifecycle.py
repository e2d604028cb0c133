"""Starting, stopping and being killed."""

import gzip
import json
import re
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from tests.servers import Process, Server, free_port, wait_until
from tests.service.calls import (
    ENDLESS,
    QUICK,
    ROWS,
    TABLE,
    assert_problem,
    ended,
    quick_version,
    start_endless_job,
    stored_files,
    wait_until_fitting,
)

# Long enough to be interrupted, and short enough to wait for.
SLOW = {"parameters": {"estimator": "forest", "n_estimators": 400}}


def run(server, *arguments):
    command = [sys.executable, "-m", "rarecast", *arguments]
    return subprocess.run(command, env=server.env, capture_output=True, text=True, check=False)


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))


def fitting_child(server):
    """It is the deepest descendant: serve, worker, fork server, child."""
    return max(server.family(), key=lambda process: len(process.parents()))


@pytest.mark.slow
def test_the_first_start_makes_a_key_and_the_demo_finds_it(tmp_path):
    with Server(tmp_path, api_key=None, data_dir=tmp_path / "my data") as server:
        key_file = server.data_dir / "api-key"
        key = key_file.read_text().strip()
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        assert_problem(server.client(None).get("/methods"), 401, "missing_key")
        curl = next(line for line in server.log.splitlines() if "curl" in line)
        assert b'"smote"' in subprocess.check_output(f"{curl} -sS --noproxy '*'", shell=True)
        demo = run(server, "demo", "--url", server.url)
        assert demo.returncode == 0, demo.stderr
        assert "synthetic-fraud:1" in demo.stdout
        assert "Predicted hyperthyroid" in demo.stdout
    assert key not in server.log
    assert "Is `rarecast serve` running?" in run(server, "demo", "--url", server.url).stderr


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_after_kill_9_scores_are_the_same_and_the_job_finishes(tmp_path, request, database):
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
    with Server(tmp_path, database_url=url, worker_timeout_seconds=2) as server:
        server.train(TABLE, "kept", "y", "smote")
        scores = server.predict("kept", ROWS)
        job = server.submit(TABLE, name="kept", target="y", method="none", options=SLOW).json()
        wait_until_fitting(server, job["id"])
        server.kill()
        server.start()
        assert server.predict("kept", ROWS) == scores
        assert (ended(server, job)["status"], ended(server, job)["version"]) == ("succeeded", 2)
        assert server.log.count(f'"job started","job":"{job["id"]}"') == 2
        wait_until(lambda: len(stored_files(server)) == 2 + 2 * 2)


@pytest.mark.slow
def test_no_process_outlives_the_server_and_stopping_requeues_the_job(tmp_path):
    with Server(tmp_path, job_max_crashes=1) as server:
        quick_version(server, "counts")
        job = start_endless_job(server, "long")
        server.predict("counts", ROWS[0])
        for stop in (lambda: server.process.kill(), lambda: server.signal_group(signal.SIGTERM)):
            family = server.family()
            stop()
            server.process.wait(60)
            wait_until(partial(all_gone, family))
            server.start()
            # Had the stop counted as a crash, the job would now be given up.
            wait_until_fitting(server, job["id"])
            counted = server.get("/models/counts/drift")["rows"]
            server.predict("counts", ROWS[:7])
        # The seven rows scored just before the clean stop were saved.
        assert counted >= 7


def test_limits_fail_one_job_and_harm_no_other(tmp_path):
    settings = {
        "job_max_crashes": 2,
        "max_queued_jobs": 1,
        "max_json_bytes": 5000,
        "max_file_bytes": 50_000,
    }
    with Server(tmp_path, worker_timeout_seconds=2, **settings) as server:
        job = start_endless_job(server, "poison")
        form = {"name": "next", "target": "y", "method": "none", "options": QUICK}
        queued = server.submit(TABLE, **form).json()
        full = server.submit(TABLE, **form)
        assert_problem(full, 429, "queue_full")
        assert full.headers["Retry-After"]
        first = fitting_child(server)
        first.kill()
        wait_until(lambda: '"crashes":1' in server.log)
        wait_until_fitting(server, job["id"])
        # Now the worker itself: the server starts another, which takes the job over.
        server.family()[1].kill()
        assert ended(server, job)["error_code"] == "crashed"
        assert ended(server, queued)["status"] == "succeeded"

        assert_problem(server.http.post("/predict?model=next", json=ROWS), 413, says="5,000")
        chunks = iter([b"[" + b" " * 3000, b" " * 3000 + b"]"])
        assert_problem(server.http.post("/predict?model=next", content=chunks), 413)
        for table in (TABLE * 200, gzip.compress(TABLE + TABLE.partition(b"\n")[2] * 20)):
            assert_problem(server.submit(table, "/datasets"), 413)


@pytest.mark.slow
def test_time_and_memory_limits_and_a_failing_entry(tmp_path):
    with Server(tmp_path, "api") as server:
        quick = {"name": "q", "target": "y", "method": "none", "options": QUICK}
        with Process(tmp_path, "worker", job_memory_bytes=2**20):
            job = server.submit(TABLE, wait=300, **quick | {"options": ENDLESS}).json()
            assert (job["error_code"], "RARECAST_JOB_MEMORY_BYTES" in job["error"]) == (
                "memory_limit",
                True,
            )
        with Process(tmp_path, "worker", job_timeout_seconds=0.5):
            job = server.submit(TABLE, wait=300, **quick | {"options": ENDLESS}).json()
            assert job["error_code"] == "time_limit"
        with Process(tmp_path, "worker") as worker:
            methods = json.dumps([{"method": "smote", "parameters": ENDLESS["parameters"]}])
            job = server.submit(TABLE, "/compare", target="y", methods=methods).json()
            wait_until(lambda: server.get(f"/jobs/{job['id']}")["stage"] == "smote: fitting")
            fitting_child(worker).kill()
            entries = ended(server, job)["comparison"]["entries"]
            assert [(e["name"], e["rank"], bool(e["error"])) for e in entries] == [
                ("none", 1, False),
                ("smote", None, True),
            ]


def test_several_api_processes_follow_flips_and_revocations_and_add_up_counts(tmp_path):
    with Server(tmp_path, workers=2) as server:
        quick_version(server, "flip")
        quick_version(server, "flip", ignore=["a"])
        expected = {n: server.predict(f"flip:{n}", ROWS[0])["predictions"] for n in (1, 2)}
        key = run(server, "keys", "create", "gateway", "--scope", "predict").stdout.strip()
        flipping = True

        def ask():
            # A new connection each time, so that both processes are reached.
            headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
            return server.http.post("/predict?model=flip", json=ROWS[0], headers=headers)

        def load(_):
            answers = []
            while flipping:
                answers.append(ask().raise_for_status().json())
            return answers

        with ThreadPoolExecutor(3) as pool:
            results = pool.map(load, range(3))
            try:
                for flip in range(100):
                    server.http.put(
                        "/models/flip/aliases/live", json={"version": 2 - flip % 2}
                    ).raise_for_status()
            finally:
                flipping = False
            answers = [answer for result in results for answer in result]
        assert {answer["version"] for answer in answers} == {1, 2}
        assert all(answer["predictions"] == expected[answer["version"]] for answer in answers)
        wait_until(
            lambda: (
                sum(server.get("/models/flip/drift", version=n)["rows"] for n in (1, 2))
                == len(answers) + 2
            )
        )
        counted = re.search(
            r'requests_total{method="POST",route="/predict",status="200"} (\d+)',
            server.http.get("/metrics").text,
        )
        assert int(counted[1]) == len(answers) + 2

        wait_until(lambda: all(ask().json()["version"] == 1 for _ in range(20)))
        key_id = run(server, "keys", "list").stdout.splitlines()[-1].split()[0]
        assert run(server, "keys", "revoke", key_id).returncode == 0
        wait_until(lambda: all(ask().status_code == 401 for _ in range(20)))


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"database_url": "mysql://root:hunter2@localhost/db"}, "RARECAST_DATABASE_URL must be"),
        (
            {"database_url": "postgresql://me:hunter2@127.0.0.1:{port}/db"},
            "database cannot be reached",
        ),
        ({"max_columns": "many"}, "RARECAST_MAX_COLUMNS"),
    ],
)
def test_a_bad_setting_ends_the_command_with_one_line(tmp_path, settings, says):
    settings = {name: value.format(port=free_port()) for name, value in settings.items()}
    result = run(Process(tmp_path, **settings), "migrate")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert says in result.stderr
    assert "hunter2" not in result.stderr
