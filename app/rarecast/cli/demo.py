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
    """Train and score synthetic tables: fraud, thyroid-like tests, and raw payments."""
    client = Client(url)
    typer.echo("All tables are synthetic. Their figures say nothing about real data.")
    payments = synthetic.payments()
    last_week = len(payments) * 9 // 10
    for kind, records, unseen, options in (
        ("fraud", synthetic.fraud(), synthetic.fraud(seed=1), {}),
        ("thyroid", synthetic.thyroid(), synthetic.thyroid(seed=1), {}),
        ("payments", payments[:last_week], payments[last_week:], synthetic.PAYMENT_HISTORY),
    ):
        name, table = f"synthetic-{kind}", synthetic.as_csv(records)
        if save:
            save.mkdir(parents=True, exist_ok=True)
            (save / f"{name}.csv").write_bytes(table)
            (save / f"{name}-new.csv").write_bytes(synthetic.as_csv(unseen))
        report = _train(client, name, table, list(records[0]), options)
        typer.echo()
        show_metrics(report)
        _score(client, report, unseen)


def _train(client: Client, name: str, table: bytes, columns: list[str], options: Any) -> Any:
    options = json.dumps({"id_column": columns[0], "parameters": {"effort": "quick"}} | options)
    form = {"name": name, "target": columns[-1], "options": options}
    job = client.call("POST", "/train", data=form, files={"file": (f"{name}.csv", table)})
    return client.trained(job)


def _score(client: Client, report: Any, unseen: synthetic.Records) -> None:
    target, reference = report["target"], f"{report['model']}:{report['version']}"
    case = next(record for record in unseen if record[target] == report["positive_class"])
    record = {name: value for name, value in case.items() if name != target}
    query = {"model": reference, "explain": True, "reasons": 2, "store": False}
    (answer,) = client.call("POST", "/predict", params=query, json=record)["predictions"]
    label, chances = answer["label"], answer["probabilities"]
    reasons = (r.get("text") or f"{r['feature']} is {r['value']}" for r in answer["reasons"])
    typer.echo(f"  A new {case[target]} case: {json.dumps(record)}")
    typer.echo(f"  Predicted {label}, with probability {chances[label]:.3f}: {'; '.join(reasons)}")
