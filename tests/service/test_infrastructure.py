"""Failovers, poolers, backups and wrong settings, on the real things."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from rarecast.synthetic import as_csv
from tests.servers import Pooler, Process, Server, wait_until
from tests.service.calls import (
    ENDLESS,
    QUICK,
    ROWS,
    TABLE,
    assert_problem,
    ended,
    quick_version,
)

FORM = {"name": "m", "target": "y", "method": "none"}


def run_sql(url, *statements):
    with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as c:
        for statement in statements:
            c.execute(statement)


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
def server(tmp_path_factory, url):
    with Server(tmp_path_factory.mktemp("own"), database_url=url) as running:
        yield running


def test_a_job_outlives_a_read_only_spell_which_readiness_shows(server, url):
    def read_only(value):
        name = url.rpartition("/")[2]
        others = f"FROM pg_stat_activity WHERE datname = '{name}' AND pid <> pg_backend_pid()"
        setting = f"ALTER DATABASE {name} SET default_transaction_read_only = {value}"
        # Those that connect meanwhile stay read-only, like connections to a demoted primary.
        run_sql(url, setting, *[f"SELECT pg_terminate_backend(pid) {others}"] * (value == "on"))

    job = server.submit(TABLE, options=QUICK, **FORM).json()
    wait_until(lambda: server.get(f"/jobs/{job['id']}")["status"] != "queued", pause=0.005)
    read_only("on")
    assert_problem(server.http.get("/health/ready"), 503, "database_unavailable")
    time.sleep(4)
    read_only("off")
    assert wait_until(lambda: server.http.get("/health/ready").is_success)
    assert ended(server, job)["status"] == "succeeded"


def test_a_job_whose_workflow_ended_in_an_error_is_run(tmp_path):
    with Server(tmp_path, "api") as server:
        job = server.submit(TABLE, options=QUICK, **FORM).json()
        with closing(sqlite3.connect(server.data_dir / "rarecast.db")) as db, db:
            assert db.execute("UPDATE workflow_status SET status = 'ERROR'").rowcount == 1
        with Process(tmp_path, "worker"):
            assert ended(server, job)["status"] == "succeeded"


def test_a_missing_table_is_a_fault_and_no_outage(server, url):
    run_sql(url, "ALTER TABLE datasets RENAME TO hidden")
    try:
        assert_problem(server.http.get("/datasets"), 500, "database_error", "UndefinedTable")
    finally:
        run_sql(url, "ALTER TABLE hidden RENAME TO datasets")


def test_deletions_and_revocations_at_once_are_audited_once(server):
    def audited(action):
        return len(server.get("/audit", action=action))

    version = server.train(TABLE, "holder", "y", "ded_knn")
    key = server.http.post("/keys", json={"name": "k", "scopes": ["predict"]}).json()
    paths = ["/models/holder/versions/1?force=true", f"/datasets/{version['dataset']}?force=true"]
    before = audited("version.delete")
    with ThreadPoolExecutor(18) as pool:
        answers = list(pool.map(server.http.delete, [*paths, f"/keys/{key['id']}"] * 6))
    assert {answer.status_code for answer in answers} <= {204, 404}
    assert (audited("version.delete") - before, audited("key.revoke")) == (1, 1)


def test_a_deletion_that_meets_a_publishing_job_leaves_no_rows_in_a_model(server, url):
    """Holding the model's name stops the job inside its last transaction."""
    quick_version(server, "raced")
    with psycopg.connect(url) as holder, ThreadPoolExecutor(1) as pool:

        def waiting(count):
            found = holder.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()
            return found[0] >= count

        holder.execute("SELECT 1 FROM models WHERE name = 'raced' FOR UPDATE")
        job = server.submit(TABLE, name="raced", target="y", method="ded_knn").json()
        wait_until(lambda: waiting(1))
        deletion = pool.submit(server.http.delete, f"/datasets/{job['dataset']}?force=true")
        wait_until(lambda: waiting(2), seconds=20)
        holder.commit()
        assert deletion.result().status_code == 204
    assert [version["version"] for version in server.get("/models/raced/versions")] == [1]


def test_it_starts_twice_and_works_through_pgbouncer(tmp_path, postgres):
    if not shutil.which("pgbouncer", path=Pooler.PATH):
        pytest.skip("PgBouncer is not installed (Debian: apt-get install pgbouncer)")
    with Pooler(postgres) as pooler:
        url = postgres.new_database().replace(str(postgres.port), str(pooler.port))
        with Server(tmp_path, database_url=url) as server, ThreadPoolExecutor(8) as pool:
            quick_version(server, "m")
            server.http.patch("/models/m", json={"log": True}).raise_for_status()
            assert all(pool.map(lambda row: server.predict("m", row) and server.get("/jobs"), ROWS))
            assert Process(tmp_path, "migrate", database_url=url).start().process.wait(60) == 0
        with psycopg.connect(url) as connection:
            locks = connection.execute(
                "SELECT 1 FROM pg_locks JOIN pg_database ON oid = database "
                "WHERE locktype = 'advisory' AND datname = current_database()"
            )
            assert locks.fetchall() == []


@pytest.mark.slow
def test_each_worker_keeps_its_own_jobs_at_once(tmp_path):
    with (
        Server(tmp_path, "api") as server,
        Process(tmp_path / "two", "worker", jobs_at_once=2, data_dir=server.data_dir) as first,
    ):
        wait_until(lambda: first.log.count("worker ready") == 2)
        with Process(tmp_path / "one", "worker", data_dir=server.data_dir):
            for _ in range(4):
                server.submit(TABLE, options=ENDLESS, **FORM)
            wait_until(lambda: len(server.get("/jobs", status="running")) >= 3)
            time.sleep(1)
            assert len(server.get("/jobs", status="queued")) == 1


def test_deleting_beside_a_backup_waits_for_nobody_and_is_wiped_after_it(tmp_path):
    def holds_text():
        return any(b"Zebulon" in path.read_bytes() for path in server.data_dir.glob("rarecast.db*"))

    with Server(tmp_path, "api") as server:
        table = as_csv([row | {"who": ["Zebulon", "Ann"][n % 2]} for n, row in enumerate(ROWS)])
        dataset = server.submit(table, "/datasets").json()["id"]
        with closing(sqlite3.connect(server.data_dir / "rarecast.db")) as backup:
            backup.execute("BEGIN")
            backup.execute("SELECT * FROM datasets").fetchall()
            # SQLite's own wait is 30 s.
            assert server.http.delete(f"/datasets/{dataset}", timeout=20).status_code == 204
            backup.rollback()
        assert wait_until(lambda: not holds_text(), seconds=30)


@pytest.mark.slow
def test_a_wrong_key_or_bucket_is_named_and_logged(tmp_path, bucket):
    wrong_key = bucket.env | {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    with Server(tmp_path, "api", storage_url="s3://rarecast/x", env=wrong_key) as server:
        assert_problem(server.submit(TABLE, "/datasets"), 503, "storage_misconfigured", "our key")
        assert ("403" in server.log, "not-the-secret" in server.log) == (True, False)
    with Server(tmp_path, "api", storage_url="s3://absent/x", env=bucket.env) as server:
        assert_problem(server.http.get("/health/ready"), 503, says="no such bucket")


def test_aws_profile_alone_is_refused_at_start(tmp_path):
    env = {"AWS_PROFILE": "bank", "AWS_ENDPOINT": "http://127.0.0.1:9"}
    worker = Process(tmp_path, "worker", storage_url="s3://rarecast", env=env).start()
    assert (worker.process.wait(60), "AWS_PROFILE" in worker.log) == (1, True)
