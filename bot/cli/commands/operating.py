"""The commands that look after a running installation."""

from enum import StrEnum
from typing import Annotated

import typer

from bot.cli.commands.options import File, config_of, settings_of

app = typer.Typer()
schedules_app = typer.Typer(help="See and start scheduled runs.", no_args_is_help=True, rich_markup_mode=None)
grants_app = typer.Typer(help="See and revoke what Allow has granted.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(schedules_app, name="schedules")
app.add_typer(grants_app, name="grants")


class Grouping(StrEnum):
    AGENT = "agent"
    PERSON = "person"
    MODEL = "model"
    DAY = "day"


@schedules_app.command("list")
def schedules_list(config: File = None) -> None:
    """Print each schedule and its next run."""
    from bot.cli.operations.schedules import list_schedules

    list_schedules(config_of(config))


@schedules_app.command("run")
def schedules_run(name: Annotated[str, typer.Argument(metavar="NAME")], config: File = None) -> None:
    """Have the bot run a schedule now."""
    from bot.cli.operations.schedules import run_now

    run_now(settings_of(config), config_of(config), name)


@grants_app.command("list")
def grants_list(config: File = None) -> None:
    """Print each grant that is in force, with its id."""
    from bot.cli.operations import grants

    grants.list_grants(settings_of(config))


@grants_app.command("revoke")
def grants_revoke(
    grant: Annotated[str | None, typer.Argument(metavar="[ID]", help="From `signoff grants list`.")] = None,
    config: File = None,
    everything: Annotated[bool, typer.Option("--all", help="Every grant.")] = False,
) -> None:
    """End a grant at once, on every replica."""
    from bot.cli.operations import grants

    grants.revoke(settings_of(config), grant, everything=everything)


@app.command()
def freeze(
    config: File = None,
    tool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this tool, MCP server or OpenAPI service.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the audit log.")] = "",
) -> None:
    """Hold all state-changing tools, or one, on every replica."""
    from bot.cli.operations import freezing

    freezing.freeze(settings_of(config), tool, reason, lambda: config_of(config, rules_only=True))


@app.command()
def unfreeze(
    config: File = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="End only this freeze, and not all.")] = None,
) -> None:
    """Let frozen tools run again, their calls on hold first."""
    from bot.cli.operations import freezing

    freezing.unfreeze(settings_of(config), tool)


@app.command()
def usage(
    config: File = None,
    by: Annotated[Grouping, typer.Option(help="What each row stands for.")] = Grouping.AGENT,
    since: Annotated[str, typer.Option(metavar="TIME", help="From this date, time or age on.")] = "30d",
) -> None:
    """Show where the tokens and the money went."""
    from bot.cli.operations.usage import show_usage

    show_usage(settings_of(config), config_of(config), by, since)


@app.command()
def forget(
    what: Annotated[str, typer.Argument(metavar="WHAT", help="A thread's link or conversation id, or a user id.")],
    config: File = None,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Erase a thread, or a person's conversations and notes."""
    from bot.cli.operations.forget import forget

    raise typer.Exit(0 if forget(settings_of(config), config_of(config), what, yes=yes) else 1)


@app.command()
def restored(config: File = None) -> None:
    """Say that the database was restored from a backup, so that nothing in it runs twice unasked."""
    from bot.cli.operations.restoring import declare_restored

    declare_restored(settings_of(config))
