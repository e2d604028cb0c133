"""The `rarecast` command. Only the server commands import the service, so the rest stay quick."""

import typer

from rarecast.cli import (
    bundle_commands,
    client_commands,
    demo,
    key_commands,
    log_commands,
    server_commands,
)

app = typer.Typer(
    help="Find rare cases in tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(server_commands.app)
app.add_typer(client_commands.app)
app.add_typer(log_commands.app)
app.add_typer(bundle_commands.app)
app.add_typer(demo.app)
app.add_typer(key_commands.app, name="keys")
