"""Prints docs/reference.md. `make docs` renews the file."""

import re
from enum import StrEnum

import typer.main

from agents.field_docs import field_doc
from bot.cli import app
from bot.settings import Settings
from bot.slack.client.manifest import EVENTS_PATH
from tests.docs.keys import key_tables, table
from tests.rig.bot import ROOT

ALWAYS, CALLERS = "Always", "With `api.callers`"
ROUTES = {
    "GET /healthz": (ALWAYS, "None", "[Is the process alive?](running.md#the-listener)"),
    "GET /readyz": (ALWAYS, "None", "[Can it reach the database and Slack?](running.md#the-listener)"),
    "GET /metrics": (ALWAYS, "None", "[Metrics](operating.md#metrics)"),
    "POST /slack/events": ("In HTTP mode", "Slack's signature", "[Events and clicks](running.md#the-listener)"),
    "POST /hooks/{name}": ("For a trigger with a `token`", "That token", "[Start a run](triggers.md#webhooks)"),
    "POST /chat": (CALLERS, "A caller's token", "[Send a message](api.md)"),
    "POST /review": (CALLERS, "A caller's token", "[Decide reviews](api.md#decisions)"),
    "GET /threads/{thread_id}": (CALLERS, "A caller's token", "[Read a thread](api.md)"),
    "GET /threads/{thread_id}/files/{file_id}": (CALLERS, "A caller's token", "[Get a file](api.md)"),
    "POST /calls": (CALLERS, "A caller's token", "[Call a tool](calls.md#over-http)"),
    "GET /calls/{id}": (CALLERS, "A caller's token", "[Read a call](calls.md#over-http)"),
    "DELETE /calls/{id}": (CALLERS, "A caller's token", "[Withdraw a call](calls.md#over-http)"),
    "GET /tools": (CALLERS, "A caller's token", "[List the caller's tools](calls.md#over-http)"),
    "POST /mcp": (CALLERS, "A caller's token", "[Tools for MCP clients](calls.md#tools-for-other-agents)"),
    "GET /openapi.json": (CALLERS, "None", "[The API's description](openapi.json)"),
}


def commands(command, name):
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from commands(inner, f"{name} {word}")
        return
    yield f"### `{name}`"
    yield " ".join(command.help.split())
    if command.params:
        yield table(["Argument", "Default", "Meaning"], [_parameter(each) for each in command.params])


def _parameter(parameter):
    choices = "|".join(type(parameter.default)) if isinstance(parameter.default, StrEnum) else ""
    words = [", ".join(parameter.opts)] if parameter.param_type_name == "option" else []
    if not getattr(parameter, "is_flag", False):
        words.append(parameter.metavar or choices or parameter.name.upper())
    default = f"`{parameter.default}`" if parameter.default else ""
    return [f"`{' '.join(words)}`", "required" if parameter.required else default, parameter.help or ""]


def variables():
    rows = [
        [f"`{field.title or name.upper()}`", f"`{field.default}`" if field.default else "", field_doc(Settings, name)]
        for name, field in Settings.model_fields.items()
    ]
    return table(["Variable", "Default", "Meaning"], rows)


def routes():
    source = "".join(
        path.read_text() for path in (ROOT / "bot").rglob("*.py") if "demo" not in path.relative_to(ROOT).parts
    )
    declared = re.findall(r'\bweb\.(get|post|put|patch|delete)\(\s*(?:f?"([^"]+)"|EVENTS_PATH)', source)
    served = {f"{method.upper()} {path or EVENTS_PATH}" for method, path in declared}
    assert served == ROUTES.keys(), f"ROUTES and the code differ in {served ^ ROUTES.keys()}."
    return table(["Route", "Served", "Credential", "For"], [[f"`{route}`", *about] for route, about in ROUTES.items()])


def page():
    parts = [
        "# Reference",
        "[Commands](#commands) · [Environment](#environment) · [signoff.yaml](#signoffyaml) · [Routes](#routes)",
        "`make docs` generates this page from the code.",
        "## Commands",
        *commands(typer.main.get_command(app), "signoff"),
        "## Environment",
        "A `.env` file beside `signoff.yaml` is read too. The real environment wins; an empty value counts as unset.",
        variables(),
        "## signoff.yaml",
        "`NAME` stands for a key of a map, and `[]` for each item of a list. A duration is written `30s`, `15m`, `4h` "
        "or `2d`, and a size as bytes or like `500KB`. In text, `${NAME}` takes a value from the environment, once, at "
        "load; `$${` is a literal `${`.",
        *key_tables(),
        "## Routes",
        "The listener serves these on `HOST` and `PORT`, in plain HTTP.",
        routes(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
