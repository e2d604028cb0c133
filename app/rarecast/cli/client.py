"""Talking to a running service."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import httpx
import typer
from rich.console import Console
from rich.progress import Progress

from rarecast.cli.failures import fail, local_settings
from rarecast.cli.tables import printable

Url = Annotated[str, typer.Option(envvar="RARECAST_URL", help="The service's address.")]
Options = Annotated[str, typer.Option(help="One JSON object, as in the API.")]
Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many to list.")]
DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """Any refusal ends the command with the service's own explanation."""

    def __init__(self, url: str) -> None:
        headers = {"Authorization": f"Bearer {_find_key()}"}
        self._http = httpx.Client(
            base_url=url, headers=headers, timeout=httpx.Timeout(None, connect=10)
        )

    @contextmanager
    def stream(self, method: str, path: str, **arguments: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **arguments) as response:
                if "problem+json" in response.headers.get("content-type", ""):
                    fail(printable(json.loads(response.read())["detail"]))
                if not response.is_success:
                    fail(f"The server answered {response.status_code}.")
                yield response
        except httpx.HTTPError as error:
            fail(f"No answer from {self._http.base_url} ({error}). Is `rarecast serve` running?")

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        with self.stream(method, path, **arguments) as response:
            return json.loads(response.read())

    def upload(self, path: str, files: list[Path], form: dict[str, Any], **arguments: Any) -> Any:
        with ExitStack() as opened:
            parts = [("file", opened.enter_context(file.open("rb"))) for file in files]
            return self.call("POST", path, data=form, files=parts, **arguments)

    def finish(self, job: dict[str, Any], title: str) -> dict[str, Any]:
        """Show a job's progress until it ends. Return it if it succeeded."""
        with Progress(console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(title, total=1)
            while job["status"] in ("queued", "running"):
                progress.update(
                    bar, completed=job["progress"], description=f"{title}: {job['stage']}"
                )
                job = self.call("GET", f"/jobs/{job['id']}", params={"wait": 0.5})
        if job["status"] != "succeeded":
            fail(printable(job["error"] or f"Job {job['id']} was cancelled."))
        return job

    def trained(self, job: dict[str, Any]) -> Any:
        """Wait for a training job, and return the report on its new version."""
        job = self.finish(job, job["model"])
        return self.call("GET", f"/models/{job['model']}/versions/{job['version']}")


def model_path(name: str, *more: str) -> str:
    return "/".join(["/models", *(quote(part, safe="") for part in (name, *more))])


def _find_key() -> str:
    with local_settings() as settings:
        key = settings.api_key.get_secret_value() if settings.api_key else settings.saved_key()
    return key or fail(f"No key: set RARECAST_API_KEY, or run this where {settings.key_file} is.")
