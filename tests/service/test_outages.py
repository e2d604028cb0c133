"""An API process and a worker that share only PostgreSQL and a bucket, each of which goes down."""

import os
import socket
import subprocess

import pytest

from tests.servers import KEY, Postgres, Process, Server, wait_until
from tests.service.calls import QUICK, ROWS, TABLE, assert_problem, ended, quick_version

FORM = {"name": "steady", "target": "y", "method": "none", "options": QUICK}


@pytest.mark.usefixtures("postgres")
@pytest.mark.slow
def test_loaded_models_outlive_outages_and_everything_recovers(tmp_path, bucket):
    with Postgres() as database:
        shared = {
            "database_url": database.new_database(),
            "storage_url": "s3://rarecast/live",
            "env": bucket.env,
        }
        api = Server(tmp_path / "api", "api", outage_grace_seconds=8, **shared)
        with Process(tmp_path / "worker", "worker", **shared), api:
            dataset = quick_version(api, "steady")["dataset"]
            scores = api.predict("steady", ROWS)
            assert len(bucket.paths("live")) == 3
            assert not api.data_dir.exists()

            database.stop()
            assert api.predict("steady", ROWS) == scores
            assert api.get("/health")["live"]
            for path in ("/health/ready", "/jobs"):
                assert_problem(api.http.get(path), 503, "database_unavailable")
            assert_problem(api.client("unknown").get("/methods"), 503)
            # A revocation would go unseen, so keys are trusted only for a while.
            wait_until(
                lambda: api.http.post("/predict?model=steady", json=ROWS[0]).status_code == 503
            )
            database.start()
            wait_until(lambda: api.http.get("/health/ready").is_success)

            bucket.server.stop()
            assert api.predict("steady", ROWS) == scores
            refused = api.submit(TABLE, **FORM)
            assert_problem(refused, 503, "storage_unavailable")
            assert refused.headers["Retry-After"]
            assert_problem(api.http.get("/health/ready"), 503)
            assert api.http.delete(f"/datasets/{dataset}").status_code == 204
            bucket.start()
            assert ended(api, api.submit(TABLE, **FORM).json())["version"] == 2
            wait_until(lambda: not any(dataset in path for path in bucket.paths("live")))


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount, check=False).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_a_clear_error_and_no_damage(tmp_path, small_disk):
    with Server(tmp_path, data_dir=small_disk) as server:
        quick_version(server, "steady")
        scores = server.predict("steady", ROWS)
        key = server.http.post("/keys", json={"name": "k", "scopes": ["predict"]}).json()
        spare = server.submit(TABLE, "/datasets").json()
        wait_until((small_disk / "rarecast.db.reserve").exists)
        filler = small_disk / "filler"
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(9 * 2**20))
        assert_problem(server.submit(TABLE, **FORM), 507, "disk_full")
        assert server.predict("steady", ROWS) == scores
        assert server.http.delete(f"/keys/{key['id']}").status_code == 204
        assert server.client(key["key"]).get("/models").status_code == 401
        assert server.http.delete(f"/datasets/{spare['id']}").status_code == 204
        filler.unlink()
        assert quick_version(server, "steady")["version"] == 2
        assert len(server.get("/datasets")) == 2


def test_large_requests_beyond_the_limit_are_told_to_come_back(tmp_path):
    with Server(tmp_path, "api", max_large_requests=1) as server:
        head = f"POST /datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
        head += "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 20000000\r\n\r\n"

        def status():
            return server.submit(b"\0" * 9_000_000, "/datasets").status_code

        with socket.create_connection(("127.0.0.1", server.port)) as slow_client:
            slow_client.sendall(head.encode())
            assert server.get("/datasets") == []
            assert status() == 429
        wait_until(lambda: status() == 422)
