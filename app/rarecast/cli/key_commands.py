"""keys create, list and revoke. They use the database itself, so a lost key locks nobody out."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

import typer
lazy from sqlalchemy.orm import Session

from rarecast.cli.failures import fail, local_settings
lazy from rarecast.auth import keys
lazy from rarecast.infra.db import Database, Window
lazy from rarecast.infra.migration import migrate_database

app = typer.Typer(help="Manage API keys, on the server's own machine.", no_args_is_help=True)


class ScopeChoice(StrEnum):
    predict = "predict"
    train = "train"
    log = "log"
    admin = "admin"


def _commit[T](change: Callable[[Session], T]) -> T:
    with local_settings() as settings:
        if settings.database_url is None and not settings.data_dir.exists():
            fail(f"There is no data folder {settings.data_dir}. Set RARECAST_DATA_DIR.")
        migrate_database(settings)
        return Database(settings).even_if_full(change)


@app.command()
def create(
    name: str, scope: Annotated[list[ScopeChoice], typer.Option(help="May be given several times.")]
) -> None:
    """Make a key and print it. It cannot be shown again."""
    scopes: list[Any] = [choice.value for choice in scope]
    key, secret = _commit(lambda session: keys.create(session, keys.LOCAL_ACTOR, name, scopes))
    typer.echo(f"Created key {key.id}:", err=True)
    typer.echo(secret)


@app.command("list")
def list_keys() -> None:
    """Show each key's id, scopes and name."""
    for key in _commit(lambda session: keys.listing(session, Window(limit=2**31 - 1))).items:
        state = "revoked" if key.revoked_at else ",".join(key.scopes)
        typer.echo(f"{key.id:24}  {state:23}  {key.name}")


@app.command()
def revoke(key_id: str) -> None:
    """Revoke a key by its id."""
    _commit(lambda session: keys.revoke(session, keys.LOCAL_ACTOR, key_id))
    typer.echo(f"Revoked key {key_id}.")
