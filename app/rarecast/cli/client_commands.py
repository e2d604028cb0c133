"""The commands that talk to a running service."""

import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from rarecast.cli.client import DEFAULT_URL, Client, Limit, Options, Url, model_path
from rarecast.cli.tables import (
    AsJson,
    in_words,
    printable,
    show_differences,
    show_json,
    show_metrics,
    show_table,
    show_warnings,
)

app = typer.Typer()

Files = Annotated[
    list[Path],
    typer.Argument(exists=True, dir_okay=False, help="A table, or several with the same columns."),
]
Target = Annotated[str, typer.Option(help="The column that holds the label.")]
Reference = Annotated[str, typer.Argument(help="NAME, NAME@ALIAS or NAME:VERSION.")]


@app.command()
def train(
    files: Files,
    name: Annotated[str, typer.Option(help="The model that gets the new version.")],
    target: Target,
    method: str = "auto",
    options: Options = "{}",
    promote: Annotated[bool, typer.Option(help="Make the new version live.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train a model, wait for it, and show its metrics."""
    client = Client(url)
    form = {
        "name": name,
        "target": target,
        "method": method,
        "options": options,
        "promote": promote,
    }
    report = client.trained(client.upload("/train", files, form))
    (show_json if as_json else show_metrics)(report)


@app.command()
def predict(
    model: Reference,
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A table, or a .json file.")
    ],
    explain: Annotated[bool, typer.Option(help="Give the main reasons.")] = False,
    options: Options = "{}",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Score a file, and print the predictions as CSV."""
    headers = {
        "Content-Type": "application/json" if file.suffix.lower() == ".json" else "text/csv",
        "Accept": "application/json" if as_json else "text/csv",
    }
    params = {"model": model, "explain": explain, "options": options}
    with (
        file.open("rb") as body,
        Client(url).stream(
            "POST", "/predict", params=params, content=body, headers=headers
        ) as response,
    ):
        if sys.stdout.isatty():
            for line in response.iter_lines():
                typer.echo(printable(line))
        else:
            sys.stdout.buffer.writelines(response.iter_bytes())
        if codes := response.headers.get("Rarecast-Warnings"):
            show_warnings([{"message": f"{codes}; --json has the details."}])


@app.command()
def evaluate(
    model: Reference,
    files: Files,
    against: Annotated[str | None, typer.Option(help="A second model to compare it with.")] = None,
    keep_as: Annotated[str, typer.Option(help="Add it to the report, under this name.")] = "",
    options: Options = "{}",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Test a model on a labelled file."""
    params = {"model": [model, against] if against else model}
    form = {"options": options, "keep_as": keep_as}
    found = Client(url).upload("/evaluate", files, form, params=params)
    if as_json:
        return show_json(found)
    show_metrics(found)
    if against:
        show_metrics(found["against"])
        show_differences(found["differences"])
    return None


@app.command()
def compare(
    files: Files,
    target: Target,
    methods: Annotated[str, typer.Option(help="Names with commas between, or a JSON array.")],
    options: Options = "{}",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Run several methods on the same folds, and rank them."""
    client = Client(url)
    form = {"target": target, "methods": methods, "options": options}
    job = client.finish(client.upload("/compare", files, form), "comparing")
    if as_json:
        return show_json(job)
    headings = ["method", "average precision", "rare F1", "fit, s", "against none"]
    show_table(headings, map(_entry_row, job["comparison"]["entries"]))
    show_warnings(job["comparison"]["warnings"])
    return typer.echo(f"{job['comparison']['summary']} (Job {job['id']})")


def _entry_row(entry: dict[str, Any]) -> list[Any]:
    if entry["error"]:
        return [entry["name"], None, None, None, entry["error"]]
    metrics, gains = entry["metrics"], entry["against_baseline"]
    verdict = gains and in_words(gains["average_precision"])
    return [
        entry["name"],
        metrics["average_precision"],
        metrics["rare_f1"],
        entry["fit_seconds"],
        verdict,
    ]


@app.command()
def models(
    name: Annotated[str | None, typer.Argument(help="List this model's versions.")] = None,
    limit: Limit = 100,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the models, or one model's versions."""
    path = model_path(name, "versions") if name else "/models"
    found = Client(url).call("GET", path, params={"limit": limit})
    if as_json:
        show_json(found)
    elif name:
        fields = ("version", "method", "threshold", "recall", "precision", "average_precision")
        _show_fields([version | version["rule"] for version in found], *fields, "created_at")
    else:
        _show_fields(
            [m | {"live": m["aliases"].get("live")} for m in found],
            "name",
            "live",
            "latest_version",
        )


@app.command()
def jobs(
    cancel: Annotated[str | None, typer.Option(help="Cancel the job with this id.")] = None,
    limit: Limit = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the latest jobs."""
    client = Client(url)
    if cancel:
        found = [client.call("POST", f"/jobs/{quote(cancel, safe='')}/cancel")]
    else:
        found = client.call("GET", "/jobs", params={"limit": limit})
    if as_json:
        show_json(found)
    else:
        _show_fields(found, "id", "model", "method", "status", "progress", "error")


def _show_fields(items: list[dict[str, Any]], *fields: str) -> None:
    show_table(
        [field.replace("_", " ") for field in fields], ([item[f] for f in fields] for item in items)
    )
