"""The `signoff` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from agents.config.loader import Config
    from bot.installation import Installation
    from bot.settings import Settings

app = typer.Typer(
    help="A Slack agent that asks before it acts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so tokens
    rich_markup_mode=None,
)
policy_app = typer.Typer(help="Work with the approval rules.", no_args_is_help=True, rich_markup_mode=None)
audit_app = typer.Typer(help="Read and check the audit log.", no_args_is_help=True, rich_markup_mode=None)
schedules_app = typer.Typer(help="See and start scheduled runs.", no_args_is_help=True, rich_markup_mode=None)
grants_app = typer.Typer(help="See and revoke what Allow has granted.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(schedules_app, name="schedules")
app.add_typer(policy_app, name="policy")
app.add_typer(audit_app, name="audit")
app.add_typer(grants_app, name="grants")

File = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The file to use. Default: signoff.yaml.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The page's port. 0 picks a free one.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="From this date, time or age (7d) on.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this date, time or age.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Don't open the page.")]

DEFAULT_PORT = 8765


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


class ReportFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    HTML = "html"


class Grouping(StrEnum):
    AGENT = "agent"
    PERSON = "person"
    MODEL = "model"
    DAY = "day"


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


@app.command()
def init(
    example: Annotated[str, typer.Argument(metavar="[EXAMPLE]", help="The example to start from.")] = "starter",
    only_list: Annotated[bool, typer.Option("--list", help="List the examples, and write nothing.")] = False,
    provider: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="openai, anthropic, google, bedrock or openai-chat. Default: ask, or openai without a terminal.",
        ),
    ] = None,
) -> None:
    """Write a first signoff.yaml and .env here, and print the link that creates the Slack app."""
    from bot.cli.setup.init import init, list_examples

    if only_list:
        list_examples()
    else:
        init(example, Path(), provider)


@app.command()
def connect(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A Swagger 2.0 or OpenAPI 3 file, as JSON or YAML.")],
    operations: Annotated[
        list[str] | None, typer.Argument(metavar="[OPERATION]...", help='Ids, or patterns such as "GET /orders/*".')
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The entry's name. Default: from the spec's title.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="The service's address.")] = None,
) -> None:
    """List a spec's operations, and print an `openapi` entry for signoff.yaml. Sends and writes nothing."""
    from bot.cli.setup.connect import connect

    connect(spec, operations or [], name, url)


@app.command()
def run(config: File = None) -> None:
    """Run the bot."""
    from bot.cli.serving import run_bot
    from bot.timings import Timings

    run_bot(_settings(config), _config(config), _installation(config), Timings())


@app.command()
def demo(
    example: Annotated[str, typer.Option(metavar="NAME", help="Which of the examples to show.")] = "support",
    port: Port = DEFAULT_PORT,
    no_browser: NoBrowser = False,
) -> None:
    """Try Signoff in a local Slack stand-in, with an example shop. Needs no account or key."""
    from bot.cli.sandbox import run_demo

    run_demo(_installation(None).environment, port, browser=not no_browser, example=example)


@app.command()
def sandbox(config: File = None, port: Port = DEFAULT_PORT, no_browser: NoBrowser = False) -> None:
    """Try your own file and model in the Slack stand-in. Its tools are real."""
    from bot.cli.sandbox import run_sandbox

    run_sandbox(_installation(config).environment, _config(config), port, browser=not no_browser)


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

    raise typer.Exit(0 if run_chat(_settings(config), _config(config), agent, user) else 1)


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


@app.command()
def check(config: File = None) -> None:
    """Validate the file offline, and print who may use and approve each tool."""
    from bot.cli.setup.check import check

    check(_config(config))


@app.command()
def doctor(config: File = None) -> None:
    """Check Slack, the database, the models and the tools' connections, and say what to fix. Changes nothing."""
    from bot.cli.setup.doctor import run_doctor

    raise typer.Exit(0 if run_doctor(_settings(config), _config(config)) else 1)


@app.command()
def login(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A connection, or an MCP server with its own login.")],
    config: File = None,
    no_browser: NoBrowser = False,
) -> None:
    """Log in to a service with OAuth, for every replica. Works over SSH. Exits with 1 if the login is refused."""
    from bot.cli.login import command

    raise typer.Exit(0 if command.login(_settings(config), _config(config), name, browser=not no_browser) else 1)


@app.command()
def logout(name: Annotated[str, typer.Argument(metavar="NAME")], config: File = None) -> None:
    """Delete a login's tokens, and revoke them where the service announces how."""
    from bot.cli.login import command

    command.logout(_settings(config), _config(config), name)


@app.command()
def schema() -> None:
    """Print the JSON Schema of signoff.yaml, for editors."""
    from agents.config.json_schema import schema_text

    print(schema_text(), end="")


@app.command()
def manifest(
    http: Annotated[str | None, typer.Option(metavar="URL", help="For HTTP mode, at this public address.")] = None,
    no_agent: Annotated[bool, typer.Option("--no-agent", help="Without the agent feature, which bars guests.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="JSON instead of YAML.")] = False,
    config: File = None,
) -> None:
    """Print the manifest that creates the Slack app."""
    from bot.cli.setup.manifest import print_manifest, slash_command_in

    command = slash_command_in(config, _installation(config).environment)
    print_manifest(http, command=command, agent=not no_agent, as_json=as_json)


@policy_app.command("test")
def policy_test(config: File = None) -> None:
    """Run the examples written beside the rules, and name the rules that none reaches. Needs no secrets."""
    from bot.cli.setup.policy import run_examples

    raise typer.Exit(0 if run_examples(_config(config, rules_only=True)) else 1)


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
        _settings(config), _config(config, rules_only=True), since, until, show, allow_unjudged=allow_unjudged
    )
    raise typer.Exit(0 if same else 1)


@schedules_app.command("list")
def schedules_list(config: File = None) -> None:
    """Print each schedule and its next run."""
    from bot.cli.operations.schedules import list_schedules

    list_schedules(_config(config))


@schedules_app.command("run")
def schedules_run(name: Annotated[str, typer.Argument(metavar="NAME")], config: File = None) -> None:
    """Have the bot run a schedule now."""
    from bot.cli.operations.schedules import run_now

    run_now(_settings(config), _config(config), name)


@grants_app.command("list")
def grants_list(config: File = None) -> None:
    """Print each grant that is in force, with its id."""
    from bot.cli.operations import grants

    grants.list_grants(_settings(config))


@grants_app.command("revoke")
def grants_revoke(
    grant: Annotated[str | None, typer.Argument(metavar="[ID]", help="From `signoff grants list`.")] = None,
    config: File = None,
    everything: Annotated[bool, typer.Option("--all", help="Every grant.")] = False,
) -> None:
    """End a grant at once, on every replica."""
    from bot.cli.operations import grants

    grants.revoke(_settings(config), grant, everything=everything)


@audit_app.command()
def report(
    config: File = None,
    format: Annotated[ReportFormat, typer.Option(help="HTML is one page, with a chart.")] = ReportFormat.TABLE,
    since: Since = None,
    until: Until = None,
) -> None:
    """Print a row for each call (who asked, under which rule, who decided, what came of it), and a summary."""
    from bot.cli.audit.report import report

    report(_settings(config), format, since, until)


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

    log.export(_settings(config), as_csv=format is Format.CSV, since=since, until=until, tool=tool, person=person)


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

    raise typer.Exit(0 if log.verify(file or _settings(config), head) else 1)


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

    freezing.freeze(_settings(config), tool, reason, lambda: _config(config, rules_only=True))


@app.command()
def unfreeze(
    config: File = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="End only this freeze, and not all.")] = None,
) -> None:
    """Let frozen tools run again, their calls on hold first."""
    from bot.cli.operations import freezing

    freezing.unfreeze(_settings(config), tool)


@app.command()
def usage(
    config: File = None,
    by: Annotated[Grouping, typer.Option(help="What each row stands for.")] = Grouping.AGENT,
    since: Annotated[str, typer.Option(metavar="TIME", help="From this date, time or age on.")] = "30d",
) -> None:
    """Show where the tokens and the money went."""
    from bot.cli.operations.usage import show_usage

    show_usage(_settings(config), _config(config), by, since)


@app.command()
def forget(
    what: Annotated[str, typer.Argument(metavar="WHAT", help="A thread's link or conversation id, or a user id.")],
    config: File = None,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Erase a thread, or a person's conversations and notes."""
    from bot.cli.operations.forget import forget

    raise typer.Exit(0 if forget(_settings(config), _config(config), what, yes=yes) else 1)


@app.command()
def restored(config: File = None) -> None:
    """Say that the database was restored from a backup, so that nothing in it runs twice unasked."""
    from bot.cli.operations.restoring import declare_restored

    declare_restored(_settings(config))


def _installation(path: Path | None) -> "Installation":
    from bot.installation import find_installation

    return find_installation(path, os.environ)


def _settings(path: Path | None) -> "Settings":
    from bot.settings import Settings

    return Settings.from_environment(_installation(path).environment)


def _config(path: Path | None, *, rules_only: bool = False) -> "Config":
    from agents.config.loader import load_config

    return load_config(path, _installation(path).environment, rules_only=rules_only)


def main() -> None:
    from bot.cli.name_clash import name_clash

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
