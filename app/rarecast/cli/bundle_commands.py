"""The commands that take a version from one service to another."""

import hashlib
from pathlib import Path
from typing import Annotated

import typer

from rarecast.cli.client import DEFAULT_URL, Client, Url, model_path
from rarecast.cli.failures import fail
from rarecast.cli.tables import AsJson, printable, show_json, show_warnings

app = typer.Typer()


@app.command()
def export(
    name: str,
    version: int,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The zip file to write.")],
    url: Url = DEFAULT_URL,
) -> None:
    """Save a version as a bundle, to import elsewhere or to score from Python."""
    path = model_path(name, "versions", str(version), "export")
    with Client(url).stream("GET", path) as response:
        content, headers = response.read(), response.headers
    if hashlib.sha256(content).hexdigest() != headers["Rarecast-SHA256"]:
        fail("The bundle was changed on its way here, and has not been saved.")
    try:
        file.touch(0o600, exist_ok=False)
        file.write_bytes(content)
    except OSError as error:
        fail(f"Cannot write {file}: {error.strerror}.")
    typer.echo(f"Wrote {file}, with SHA-256 {headers['Rarecast-SHA256']}.")
    if headers["Rarecast-Holds-Training-Rows"] == "true":
        show_warnings([{"message": "It holds training rows. Guard it as you do the table."}])


@app.command("import")
def import_bundle(
    name: Annotated[str, typer.Argument(help="The model that gets the new version.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A bundle.")],
    seed: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table of past events, for its history."),
    ] = None,
    promote: Annotated[bool, typer.Option(help="Make the new version live.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Add an exported version to a model."""
    client, form = Client(url), {"promote": str(promote)}
    if seed:
        form["dataset"] = client.upload("/datasets", [seed], {})["id"]
    version = client.upload(model_path(name, "import"), [file], form)
    if as_json:
        return show_json(version)
    origin, sha256 = version["provenance"]["imported"].values()
    typer.echo(f"{name}:{version['version']} is {printable(origin)}, with SHA-256 {sha256}.")
    return show_warnings(version["warnings"])
