"""The commands that set Signoff up and check it."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.commands.options import File, NoBrowser, config_of, installation_of, settings_of

app = typer.Typer()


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
def check(config: File = None) -> None:
    """Validate the file offline, and print who may use and approve each tool."""
    from bot.cli.setup.check import check

    check(config_of(config))


@app.command()
def doctor(config: File = None) -> None:
    """Check Slack, the database, the models and the tools' connections, and say what to fix. Changes nothing."""
    from bot.cli.setup.doctor import run_doctor

    raise typer.Exit(0 if run_doctor(settings_of(config), config_of(config)) else 1)


@app.command()
def login(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A connection, or an MCP server with its own login.")],
    config: File = None,
    no_browser: NoBrowser = False,
) -> None:
    """Log in to a service with OAuth, for every replica. Works over SSH. Exits with 1 if the login is refused."""
    from bot.cli.login import command

    raise typer.Exit(0 if command.login(settings_of(config), config_of(config), name, browser=not no_browser) else 1)


@app.command()
def logout(name: Annotated[str, typer.Argument(metavar="NAME")], config: File = None) -> None:
    """Delete a login's tokens, and revoke them where the service announces how."""
    from bot.cli.login import command

    command.logout(settings_of(config), config_of(config), name)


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

    command = slash_command_in(config, installation_of(config).environment)
    print_manifest(http, command=command, agent=not no_agent, as_json=as_json)
