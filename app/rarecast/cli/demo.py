"""`rarecast demo`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from rarecast import synthetic
from rarecast.cli.client import DEFAULT_URL, Client, Url
from rarecast.cli.tables import show_metrics

app = typer.Typer()


@app.command()
def demo(
    url: Url = DEFAULT_URL,
    save: Annotated[
        Path | None, typer.Option(file_okay=False, help="Also write the tables to this folder.")
    ] = None,
) -> None:
    """Train and score a synthetic fraud table and a synthetic thyroid-like table."""
    client = Client(url)
    typer.echo("Both tables are synthetic. Their figures say nothing about real data.")
    for kind, make in (("fraud", synthetic.fraud), ("thyroid", synthetic.thyroid)):
        name, records, unseen = f"synthetic-{kind}", make(), make(seed=1)
        table = synthetic.as_csv(records)
        if save:
            save.mkdir(parents=True, exist_ok=True)
            (save / f"{name}.csv").write_bytes(table)
            (save / f"{name}-new.csv").write_bytes(synthetic.as_csv(unseen))
        report = _train(client, name, table, list(records[0]))
        typer.echo()
        show_metrics(report)
        _score(client, report, unseen)


def _train(client: Client, name: str, table: bytes, columns: list[str]) -> Any:
    form = {"name": name, "target": columns[-1], "options": json.dumps({"id_column": columns[0]})}
    job = client.call("POST", "/train", data=form, files={"file": (f"{name}.csv", table)})
    return client.trained(job)


def _score(client: Client, report: Any, unseen: synthetic.Records) -> None:
    target, reference = report["target"], f"{report['model']}:{report['version']}"
    case = next(record for record in unseen if record[target] == report["positive_class"])
    record = {name: value for name, value in case.items() if name != target}
    answer = client.call("POST", "/predict", params={"model": reference}, json=record)
    label, chances = (answer["predictions"][0][field] for field in ("label", "probabilities"))
    typer.echo(f"  A new {case[target]} case: {json.dumps(record)}")
    typer.echo(f"  Predicted {label}, with probability {chances[label]:.3f}")
