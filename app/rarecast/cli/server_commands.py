"""serve, api, worker, migrate and compile."""

import os
import shlex
import signal
import sys
import tempfile
from contextlib import ExitStack
from typing import Annotated

import typer
import uvicorn

from rarecast.cli.failures import local_settings
from rarecast.infra.processes import allow_many_open_files, signal_self_after, supervised_worker
from rarecast.infra.settings import Settings
from rarecast.infra.telemetry import set_up_logging
lazy from rarecast.auth.keys import set_first_key
lazy from rarecast.infra.migration import migrate_database
lazy from rarecast.training.worker.run import run_worker
lazy from rarecast.training.worker.warm_up import compile_kernels

app = typer.Typer()

DRAIN_SECONDS = 25

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
Workers = Annotated[int, typer.Option(min=1, help="How many API processes to run.")]


@app.command()
def serve(host: Host = "127.0.0.1", port: Port = 8000, workers: Workers = 1) -> None:
    """Migrate the database, then run the API and one worker."""
    with local_settings() as settings:
        _prepare(settings)
        with supervised_worker():
            _run_api(settings, host, port, workers)


@app.command()
def api(host: Host = "127.0.0.1", port: Port = 8000, workers: Workers = 1) -> None:
    """Run the API alone. Jobs wait for a worker."""
    with local_settings() as settings:
        _prepare(settings)
        _run_api(settings, host, port, workers)


@app.command()
def worker(supervised: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Run a worker alone."""
    if supervised:
        signal_self_after(lambda: os.read(0, 1), signal.SIGTERM)
        # Requests come first when the API and this worker share a machine.
        os.nice(10)

    with local_settings() as settings:
        set_up_logging()
        migrate_database(settings)
        # DBOS keeps one limit for all workers, so each takes one job, and there are several.
        with ExitStack() as others:
            for _ in range(settings.jobs_at_once - 1):
                others.enter_context(supervised_worker(RARECAST_JOBS_AT_ONCE="1"))
            run_worker(settings)
    # An ordinary exit would wait for the parked steps.
    os._exit(0)


@app.command()
def migrate() -> None:
    """Bring the database up to date. The other commands do this too as they start."""
    with local_settings() as settings:
        migrate_database(settings)
    typer.echo("The database is up to date.")


@app.command("compile")
def compile_ahead() -> None:
    """Compile the numeric kernels now. Otherwise each compiles at its first use."""
    for method in compile_kernels():
        typer.echo(f"Compiled {method}.")


def _prepare(settings: Settings) -> None:
    set_up_logging()
    migrate_database(settings, then=set_first_key)
    # uvicorn raises the signal again once it has drained; ending normally lets us clean up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def _run_api(settings: Settings, host: str, port: int, workers: int) -> None:
    typer.echo(_welcome(settings, host, port))
    allow_many_open_files()
    with ExitStack() as stack:
        if workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="rarecast-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "rarecast.main:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            loop="uvloop",
            http="rarecast.api.transport:Connection",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=60,
        )


def _welcome(settings: Settings, host: str, port: int) -> str:
    """The curl line reads the key from where it is; the key itself is never printed."""
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    key = "$RARECAST_API_KEY"
    if settings.api_key is None and settings.saved_key():
        key = f"$(cat {shlex.quote(str(settings.key_file.resolve()))})"
    url = f"http://{shown}:{port}"
    curl = f'curl -H "Authorization: Bearer {key}" {url}/methods'
    return f"rarecast is starting at {url}. Try:\n\n  {curl}\n"
