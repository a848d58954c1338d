"""The `signoff` command. `commands` declares its subcommands, and the other folders carry them out."""

import gc
import sys
from typing import Annotated

import typer

from bot.cli.commands import auditing, operating, running, setting_up

app = typer.Typer(
    help="A Slack agent that asks before it acts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so tokens
    rich_markup_mode=None,
)
for group in (setting_up, running, operating, auditing):
    app.add_typer(group.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"signoff {version('signoff')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    from bot.cli.name_clash import name_clash

    # Imports make little garbage, and at Python's usual pace a sixth of a start goes to looking for it.
    gc.set_threshold(50_000, 50)
    if "--help" not in sys.argv and (clash := name_clash()):
        _fail(clash)
    try:
        app()
    except Exception as error:
        from agents.config_types.errors import ConfigError
        from storage.errors import DatabaseSetupError, DatabaseUnavailable

        if isinstance(error, DatabaseUnavailable):
            _fail(f"The database (DATABASE_URL) is unavailable: {error}")
        if isinstance(error, ConfigError | DatabaseSetupError):
            _fail(str(error))
        raise


def _fail(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)
