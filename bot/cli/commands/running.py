"""The commands that run the bot, or talk to it."""

import os
from typing import Annotated

import typer

from bot.cli import early_imports
from bot.cli.commands.options import File, NoBrowser, config_of, installation_of, settings_of

app = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The page's port. 0 picks a free one.")]
DEFAULT_PORT = 8765


@app.command()
def run(config: File = None) -> None:
    """Run the bot."""
    early_imports.import_without_options()
    from bot.cli.serving import run_bot
    from bot.timings import Timings

    run_bot(settings_of(config), config_of(config), installation_of(config), Timings())


@app.command()
def demo(
    example: Annotated[str, typer.Option(metavar="NAME", help="Which of the examples to show.")] = "support",
    port: Port = DEFAULT_PORT,
    no_browser: NoBrowser = False,
) -> None:
    """Try Signoff in a local Slack stand-in, with an example shop. Needs no account or key."""
    from bot.cli.sandbox import run_demo

    run_demo(installation_of(None).environment, port, browser=not no_browser, example=example)


@app.command()
def sandbox(config: File = None, port: Port = DEFAULT_PORT, no_browser: NoBrowser = False) -> None:
    """Try your own file and model in the Slack stand-in. Its tools are real."""
    from bot.cli.sandbox import run_sandbox

    run_sandbox(installation_of(config).environment, config_of(config), port, browser=not no_browser)


@app.command()
def chat(
    config: File = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the file's default agent.")] = None,
    user: Annotated[
        str | None, typer.Option("--as", metavar="USER", help="Have the rules judge requests as this Slack user's.")
    ] = None,
) -> None:
    """Talk to an agent in the terminal, under the same rules. Its tools are real."""
    from bot.cli.chat import run_chat

    raise typer.Exit(0 if run_chat(settings_of(config), config_of(config), agent, user) else 1)


@app.command()
def call(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="One of the caller's tools.")],
    args: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Its arguments.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it is needed. The card shows it.")] = None,
    person: Annotated[
        str | None, typer.Option("--for", metavar="USER", help="The Slack user behind it, who then can't approve it.")
    ] = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Withdraw it after this long, like 30m.")] = None,
    key: Annotated[
        str | None, typer.Option(metavar="TEXT", help="An idempotency key: running this again follows the same call.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole reply, and not only the result.")] = False,
) -> None:
    """Call a tool through the bot at SIGNOFF_URL, with SIGNOFF_TOKEN, and wait for its end. Needs no file.

    Exit codes: 0 done, 1 failed, 2 no call was made, 3 unknown, 4 denied, 5 rejected, 6 expired, 7 withdrawn,
    8 cancelled, 9 lost track of it.
    """
    from bot.cli.calling import command

    raise typer.Exit(command.call(tool, args or [], command.Options(reason, person, timeout, key, as_json), os.environ))
