"""The commands that test the rules and read the audit log."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.commands.options import File, Since, Until, config_of, settings_of

app = typer.Typer()
policy_app = typer.Typer(help="Work with the approval rules.", no_args_is_help=True, rich_markup_mode=None)
audit_app = typer.Typer(help="Read and check the audit log.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(policy_app, name="policy")
app.add_typer(audit_app, name="audit")


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


class ReportFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    HTML = "html"


@policy_app.command("test")
def policy_test(config: File = None) -> None:
    """Run the examples written beside the rules, and name the rules that none reaches. Needs no secrets."""
    from bot.cli.setup.policy import run_examples

    raise typer.Exit(0 if run_examples(config_of(config, rules_only=True)) else 1)


@policy_app.command("replay")
def policy_replay(
    config: File = None,
    since: Since = None,
    until: Until = None,
    show: Annotated[int, typer.Option(min=0, metavar="N", help="How many calls to list for each change.")] = 20,
    allow_unjudged: Annotated[
        bool, typer.Option("--allow-unjudged", help="Exit with 0 even if a fact of some call is not on record.")
    ] = False,
) -> None:
    """Judge past calls under this file, and list what would change. Exits with 1 if anything would, or might."""
    from bot.cli.audit.replay import replay

    same = replay(
        settings_of(config), config_of(config, rules_only=True), since, until, show, allow_unjudged=allow_unjudged
    )
    raise typer.Exit(0 if same else 1)


@audit_app.command()
def report(
    config: File = None,
    format: Annotated[ReportFormat, typer.Option(help="HTML is one page, with a chart.")] = ReportFormat.TABLE,
    since: Since = None,
    until: Until = None,
) -> None:
    """Print a row for each call (who asked, under which rule, who decided, what came of it), and a summary."""
    from bot.cli.audit.report import report

    report(settings_of(config), format, since, until)


@audit_app.command()
def export(
    config: File = None,
    format: Annotated[Format, typer.Option(help="JSON Lines or CSV.")] = Format.JSONL,
    since: Since = None,
    until: Until = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="Only this tool.")] = None,
    person: Annotated[str | None, typer.Option(metavar="ID", help="Only what this user did or requested.")] = None,
) -> None:
    """Write the audit log to standard output."""
    from bot.cli.audit import log

    log.export(settings_of(config), as_csv=format is Format.CSV, since=since, until=until, tool=tool, person=person)


@audit_app.command()
def verify(
    config: File = None,
    head: Annotated[str | None, typer.Option(metavar="HASH", help="A head hash that you kept earlier.")] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Check this export, which needs no database.")
    ] = None,
) -> None:
    """Check the log's hash chain, and print its head hash. Exits with 1 if it is broken."""
    from bot.cli.audit import log

    raise typer.Exit(0 if log.verify(file or settings_of(config), head) else 1)
