"""Ending a command with one clear line instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer
from pydantic import ValidationError

from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import Settings


def fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


@contextmanager
def local_settings() -> Iterator[Settings]:
    """For commands that use the database and the store themselves."""
    try:
        settings = Settings()
    except ValidationError as error:
        fail(" ".join(f"RARECAST_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors()))
    try:
        yield settings
    except ServiceError as error:
        cause = getattr(error.__cause__, "orig", error.__cause__)
        fail(f"{error.detail} ({str(cause).splitlines()[0]})" if cause else error.detail)
    except OSError as error:
        fail(str(error))
