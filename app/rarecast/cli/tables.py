"""Showing the service's answers in a terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

AsJson = Annotated[bool, typer.Option("--json", help="Print the service's answer as JSON.")]
# Wide enough that a script finds each row on one line.
PIPED_WIDTH = 200


def printable(value: Any) -> str:
    """A label may hold escape codes, which a terminal would obey."""
    if isinstance(value, float):
        return f"{value:.3f}"
    text = "-" if value is None else str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show_json(answer: Any) -> None:
    typer.echo(json.dumps(answer, indent=2))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(
        *(Column(h, overflow="fold") for h in headings), box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    console.print(table)


def show_warnings(warnings: Iterable[dict[str, str]]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {printable(warning['message'])}", err=True)


def show_classes(metrics: dict[str, Any]) -> None:
    names = ("support", "precision", "recall", "f1", "average_precision")
    show_table(
        ["class", "rows", "precision", "recall", "F1", "average precision"],
        ([label, *(found[n] for n in names)] for label, found in metrics["per_class"].items()),
    )


def show_metrics(report: dict[str, Any]) -> None:
    typer.echo(f"{report['model']}:{report['version']}, on {report['rows']:,} test rows")
    for sentence in (report.get("headline"), report.get("validation", {}).get("reason")):
        if sentence:
            typer.echo(printable(sentence))
    show_classes(report["metrics"])
    if report["actions"]:
        rows = ([name, *found.values()] for name, found in report["actions"].items())
        show_table(["action", "rows", "cases", "precision so far", "recall so far"], rows)
    show_warnings(report["warnings"])


def show_differences(differences: dict[str, Any]) -> None:
    rows = ([name, d["difference"], in_words(d)] for name, d in differences.items())
    show_table(["metric", "first less second", ""], rows)


def in_words(difference: dict[str, Any]) -> str:
    return "within noise" if difference["is_noise"] else "beyond noise"
