"""The commands for a model's decision log."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rarecast.cli.client import DEFAULT_URL, Client, Limit, Options, Url, model_path
from rarecast.cli.failures import fail
from rarecast.cli.tables import (
    AsJson,
    printable,
    show_classes,
    show_differences,
    show_json,
    show_metrics,
    show_table,
    show_warnings,
)

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The model.")]
Time = Annotated[str | None, typer.Option(help="Such as 2027-01-31, in UTC.")]


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@app.command()
def log(
    name: Name,
    on: Annotated[bool | None, typer.Option("--on/--off", help="Log each decision.")] = None,
    retention_days: Annotated[float | None, typer.Option(min=0, help="0 keeps all.")] = None,
    unreported: Annotated[str | None, typer.Option(help="unknown or commonest.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show or change the settings of a model's decision log."""
    body = _given(log=on, unreported=unreported)
    if retention_days is not None:
        body["retention_days"] = retention_days or None
    client, fields = Client(url), ["log", "retention_days", "unreported"]
    model = (
        client.call("PATCH", model_path(name), json=body)
        if body
        else client.call("GET", model_path(name))
    )
    return show_json(model) if as_json else show_table(fields, [[model[f] for f in fields]])


@app.command()
def decisions(
    name: Name,
    record_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one.")] = None,
    every: Annotated[bool, typer.Option("--all", help="List all, the newest first.")] = False,
    explain: Annotated[bool, typer.Option(help="With an id, give the main reasons.")] = False,
    limit: Limit = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the alerts that have no outcome yet, the highest score first, or look a decision up."""
    if record_id is None:
        queue = {} if every else {"alert": True, "has_outcome": False, "order": "score"}
        found = Client(url).call(
            "GET", model_path(name, "decisions"), params=queue | {"limit": limit}
        )
    else:
        path = model_path(name, "decisions", record_id)
        found = Client(url).call("GET", path, params={"explain": explain})
    if as_json:
        return show_json(found)
    fields = ["id", "scored_at", "version", "label", "action", "score", "outcome"]
    listed = found if record_id is None else [found, *found["earlier"]]
    show_table(fields, ([one[field] for field in fields] for one in listed))
    if record_id is not None:
        moved = {reason["feature"]: reason["contribution"] for reason in found["reasons"]}
        values = found["record"] | (found["history"] or {})
        rows = ([column, value, moved.get(column)] for column, value in values.items())
        show_table(["column", "value", "change in log odds"], rows)
    return None


@app.command()
def outcomes(
    name: Name,
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="Ids and labels: a table or .json.")
    ],
    options: Options = "{}",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Record what decisions turned out to be."""
    client, path, params = Client(url), model_path(name, "outcomes"), {"options": options}
    if file.suffix.lower() == ".json":
        found = client.call("POST", path, content=file.read_bytes(), params=params)
    else:
        found = client.upload(path, [file], {}, params=params)
    if as_json:
        return show_json(found)
    typer.echo(f"Recorded {found['accepted']:,} outcomes.")
    if unknown := found["unknown_ids"]:
        first = ", ".join(map(str, unknown[:10]))
        show_warnings([{"message": f"{len(unknown):,} ids are not in the log, such as {first}."}])
    return None


@app.command()
def performance(
    name: Name,
    against: Annotated[
        str | None, typer.Option(help="A version to score the same records.")
    ] = None,
    since: Time = None,
    until: Time = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show how the logged decisions turned out."""
    params = _given(against=against, since=since, until=until)
    found = Client(url).call("GET", model_path(name, "performance"), params=params)
    if as_json:
        return show_json(found)
    typer.echo(
        f"{name}, on {found['rows']:,} decisions. {found['without_outcome']:,} have no outcome, "
        f"and {found['too_recent']:,} are too recent to count."
    )
    if found["metrics"]:
        for title, part in (("Answered", found["metrics"]), ("Promised", found["promised"])):
            typer.echo(title)
            show_classes(part)
    if found["differences"]:
        typer.echo(f"{printable(against)} on the same records")
        show_classes(found["against"]["metrics"])
        show_differences(found["differences"])
    return show_warnings(found["warnings"])


@app.command()
def retrain(
    name: Name,
    version: Annotated[int, typer.Argument(help="The version whose method and options to use.")],
    files: Annotated[
        list[Path] | None, typer.Argument(exists=True, dir_okay=False, help="A new table.")
    ] = None,
    from_log: Annotated[bool, typer.Option(help="Add the log's labelled decisions.")] = False,
    options: Options = "{}",
    promote: Annotated[bool, typer.Option(help="Make the new version live.")] = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train a version again, on a new table or on its own rows plus the log's."""
    client, path = Client(url), model_path(name, "versions", str(version), "retrain")
    form = {"from_log": from_log, "options": options, "promote": promote}
    job = client.upload(path, files or [], form)
    (show_json if as_json else show_metrics)(client.trained(job))


@app.command()
def erase(
    name: Name,
    ids: Annotated[list[str] | None, typer.Option("--id", help="May be repeated.")] = None,
    entity: Annotated[list[str] | None, typer.Option(help="COLUMN=VALUE. May be repeated.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Delete logged decisions for good."""
    entities: dict[str, list[str]] = {}
    for column, sign, value in (pair.partition("=") for pair in entity or ()):
        if not sign:
            fail("Write --entity COLUMN=VALUE.")
        entities.setdefault(column, []).append(value)
    body = {"ids": ids or [], "entities": entities}
    found = Client(url).call("POST", model_path(name, "erase"), json=body)
    if as_json:
        return show_json(found)
    typer.echo(f"Erased {found['decisions']:,} decisions.")
    holders = found["versions_holding_rows"]
    return show_warnings(
        {"message": f"Version {n} holds logged rows until deleted."} for n in holders
    )
