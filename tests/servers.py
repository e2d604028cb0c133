"""Real servers on loopback, started and stopped by the tests and the benchmarks."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import httpx
import psutil
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

KEY = "test-key"


# Below the range that the system deals to outgoing connections, one of which could otherwise take
# a port before its server starts. Each test process has a stretch of its own.
_PORTS = itertools.count(10_000 + os.getpid() % 100 * 200)


def free_port():
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_until(condition, seconds=120, pause=0.05):
    """Return the first true result. The limit only stops a hang; it is not a test of speed."""
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        if result := condition():
            return result
        time.sleep(pause)
    raise TimeoutError(f"{condition} was not met in {seconds} s")


class Process:
    """A `rarecast` command in a process group of its own. `settings` are RARECAST_* variables."""

    # Linux shares the processor between sessions first, so training is not starved by other work.
    isolation: ClassVar = {"start_new_session": True}

    def __init__(self, folder, *arguments, program=None, env=None, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = Path(settings.get("data_dir") or self.folder / "data")
        self.log_file = self.folder / "output.log"
        self.command = [*(program or [sys.executable, "-m", "rarecast"]), *map(str, arguments)]
        settings = {"api_key": KEY, **settings, "data_dir": self.data_dir}
        self.env = {
            k: v for k, v in os.environ.items() if not k.startswith(("RARECAST_", "AWS_"))
        } | (env or {})
        self.env |= {f"RARECAST_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
        self.process = None

    def start(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                **self.isolation,
            )
        return self

    def family(self):
        """This process and all of its descendants."""
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal_group(signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    @property
    def log(self):
        return self.log_file.read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


class Server(Process):
    """`rarecast serve` or `rarecast api`, with a client that holds the admin key."""

    def __init__(self, folder, command="serve", workers=1, **settings):
        self.port = free_port()
        super().__init__(folder, command, "--port", self.port, "--workers", workers, **settings)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = self.client(settings.get("api_key") or KEY)

    def client(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=900, trust_env=False)

    def start(self):
        super().start()
        return self.wait_until_up()

    def wait_until_up(self):
        def answers():
            assert self.process.poll() is None, self.log
            with suppress(httpx.TransportError):
                return self.http.get("/health").is_success

        wait_until(answers, pause=0.1)
        return self

    def submit(self, table, path="/train", wait=0, headers=None, params=None, **form):
        """Post a form. `table` is a file's bytes or None, and `options` may be a dictionary."""
        data = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in form.items()}
        files = None if table is None else {"file": ("table.csv", table)}
        params = {**(params or {}), **({"wait": wait} if wait else {})}
        return self.http.post(path, params=params, data=data, files=files, headers=headers)

    def train(self, table, name, target, method="none", **options):
        """Train to the end, and return the new version."""
        response = self.submit(
            table, wait=900, name=name, target=target, method=method, options=options
        )
        job = response.json()
        assert job["status"] == "succeeded", job
        return self.get(f"/models/{name}/versions/{job['version']}")

    def get(self, path, **params):
        response = self.http.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def predict(self, model, records, **params):
        response = self.http.post("/predict", params={"model": model, **params}, json=records)
        assert response.status_code == 200, response.text
        return response.json()


def postgres_folder():
    """Where PostgreSQL's server programs are, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, durable=False):
        self._durable = durable
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="rarecast-postgres-"))
        self._databases = 0
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)

    def _run(self, program, *arguments):
        command = [postgres_folder() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync={self._durable}"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_database(self):
        self._databases += 1
        address = f"postgresql://rarecast@127.0.0.1:{self.port}"
        with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE db{self._databases}")
        return f"{address}/db{self._databases}"

    def __enter__(self):
        self._run(
            "initdb", "-U", "rarecast", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *error):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)


class Pooler:
    """PgBouncer in transaction mode, which gives each transaction the next connection."""

    PATH = f"{os.environ['PATH']}:/usr/sbin"

    def __init__(self, postgres):
        self.port, self._folder, self._user = free_port(), postgres.folder, postgres._user
        (self._folder / "users").write_text('"rarecast" ""')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
            "server_round_robin = 1\n"
        )

    def __enter__(self):
        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        command = [shutil.which("pgbouncer", path=self.PATH), "--quiet", "pooler.ini"]
        self._process = subprocess.Popen(command, cwd=self._folder, user=self._user)
        wait_until(listens, seconds=20)
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()


class Bucket:
    """An S3 bucket, served by SeaweedFS."""

    def __init__(self, folder):
        self.ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
        arguments = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-filer", "-s3"]
        arguments += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
        arguments += ["-s3.port.iceberg=0", "-volume.preStopSeconds=0", "-volume.minFreeSpace=0"]
        for name, port in self.ports.items():
            arguments += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
        self.server = Process(folder, "server", *arguments, program=[shutil.which("weed")])
        self.env = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.ports['s3']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_REGION": "us-east-1",
        }
        self.server.env |= self.env

    def store(self, prefix):
        config = {k.lower(): v for k, v in self.env.items() if k != "AWS_ALLOW_HTTP"}
        return S3Store(
            "rarecast",
            prefix=prefix,
            config=config,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def paths(self, prefix):
        return {item["path"] for batch in self.store(prefix).list() for item in batch}

    def start(self):
        def takes_a_file():
            assert self.server.process.poll() is None, self.server.log
            with suppress(BaseError, OSError):
                return self.store("probe").put("file", bytes(2**16))

        self.server.start()
        # Just after it starts, SeaweedFS takes one file and then holds the next for up to 20 s.
        for _ in range(2):
            wait_until(takes_a_file, pause=0.3)
            time.sleep(1)
        return self

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.server.kill()
