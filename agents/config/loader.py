"""Loads `signoff.yaml`, with every check that needs no network."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agents.config.checks.budgets import budget_problems
from agents.config.checks.callers import direct_call_problems
from agents.config.checks.commands import command_problems
from agents.config.checks.connections import connection_problems
from agents.config.checks.credentials import leaks, secret_values
from agents.config.checks.entries import entry_problems
from agents.config.checks.escalation import page_problems
from agents.config.checks.options import declare_brought, load_graphs, load_instructions, option_problems
from agents.config.checks.references import reference_problems
from agents.config.checks.rules import people_problems, rule_problems
from agents.config.checks.team import declare_teams, team_problems
from agents.config.checks.unattended import unattended_problems
from agents.config.policy.build import build_policy
from agents.config.policy.previews import PreviewPlan
from agents.config.schema.file import File
from agents.config.schema.tools.mcp import entry_name
from agents.config.schema.tools.tool import Declared, declare
from agents.config.yaml.document import Document, read_document
from agents.config.yaml.problems import Problem
from agents.config_types.errors import ConfigError
from agents.config_types.section import sections
from agents.secrets import Secrets
from agents.tools.base import DeclarationError
from agents.tools.kinds.sql.database import OWN_DATABASE
from approvals.rules.policy import DEFAULTS, Policy
from approvals.types import Schema

DEFAULT_PATH = Path("signoff.yaml")

_PLAIN_ASSISTANT = "agents: {assistant: {}}"
_OTHER_SPELLINGS = ("signoff.yml", "signoff.yaml.txt", "Signoff.yaml")


@dataclass(frozen=True)
class Config:
    path: Path | None
    """The path of signoff.yaml. None for the built-in plain assistant."""
    folder: Path
    """Where relative paths start."""
    default_agent: str
    """Empty if the file has no agents."""
    policy: Policy
    # These may hold credentials, so they stay out of logs and tracebacks.
    file: File = field(repr=False)
    tools: Mapping[str, Declared] = field(repr=False)
    """Each tool that has an entry. Those of MCP servers have empty `parameters`, which only the server knows."""
    previews: Mapping[str, PreviewPlan] = field(repr=False)
    secrets: Secrets = field(repr=False)
    document: Document = field(repr=False)
    """The parsed YAML, for finding the line of a mistake that shows later."""
    graphs: Mapping[str, Any] = field(repr=False)
    """The prebuilt graphs, by agent."""
    instructions: Mapping[str, str] = field(repr=False)
    """The text of each agent's `instructions` file, for the agents that have one."""
    remarks: tuple[str, ...] = ()
    """What the operator should know of the `openapi` entries, such as the operations that a pattern could not offer."""


def load_config(path: Path | None, environ: Mapping[str, str], *, rules_only: bool = False) -> Config:
    """Loads `path`, or else `signoff.yaml` in the working folder, or else a plain assistant. Raises ConfigError.

    With `rules_only`, tools' and models' variables need not be set, and the result must not be used to run anything.
    """
    # A link that leads nowhere is a broken set-up, not a wish to run without rules.
    if path is None and os.path.lexists(DEFAULT_PATH):
        path = DEFAULT_PATH
    if path is None and (name := next(filter(os.path.isfile, _OTHER_SPELLINGS), None)):
        raise ConfigError(f"There is no {DEFAULT_PATH} here, but there is {name}. Rename it, or name it with -c.")
    document = (
        read_document(path, environ, stand_ins=rules_only) if path else Document(DEFAULT_PATH, _PLAIN_ASSISTANT, {})
    )
    folder = document.path.absolute().parent
    file = document.parse(File)
    _refuse_switches_as_text(document, file)
    remarks: list[str] = []
    if file.openapi:
        from agents.config.openapi.services import with_operations

        file, remarks = with_operations(document, file, folder)
    tools = _declare_tools(document, file, folder)
    if database_url := environ.get("DATABASE_URL"):
        _refuse_own_database(document, file, folder, database_url)
    document.raise_first(team_problems(file), option_problems(file))
    tools |= declare_brought(document, file) | {tool.name: tool for tool in declare_teams(file)}
    secrets = secret_values(document, file, tools.values())
    document.raise_first(leaks(document, secrets), _problems(file, tools))
    previews = _plan_previews(file, tools)
    policy = replace(build_policy(file, tools, previews), file_hash=document.sha256)
    document.raise_first(unattended_problems(file, policy), page_problems(file, tools, policy))
    return Config(
        path=path,
        folder=folder,
        default_agent=file.first_agent,
        policy=policy,
        file=file,
        tools=tools,
        previews=previews,
        secrets=Secrets(secrets),
        document=document,
        remarks=tuple(remarks),
        graphs={} if rules_only else load_graphs(document, file, folder),
        instructions={
            name: Secrets(secrets).mask(text) for name, text in load_instructions(document, file, folder).items()
        },
    )


def tool_problems(config: Config, schemas: Mapping[str, Schema]) -> Iterator[tuple[str, Problem]]:
    """The mistakes that show once MCP servers have given these schemas, each with the tool whose entry has it."""
    return entry_problems(config.file, _with_schemas(config, schemas))


def paging_problems(config: Config, schemas: Mapping[str, Schema]) -> Iterator[Problem]:
    """Likewise, the escalation steps whose page could never go out. No tool is withheld for that."""
    return page_problems(config.file, _with_schemas(config, schemas), config.policy)


def _with_schemas(config: Config, schemas: Mapping[str, Schema]) -> dict[str, Declared]:
    entries = {name: config.tools.get(config.file.entry_of(name)) for name in schemas}
    listed = {name: replace(tool, name=name, parameters=schemas[name]) for name, tool in entries.items() if tool}
    return {**config.tools, **listed}


def _refuse_switches_as_text(document: Document, file: File) -> None:
    """Refuses a bare `yes` or `no` where text is expected. Whoever writes `prompt: no` hardly means the word."""
    for path, section in sections(file):
        for key, value in section:
            if isinstance(value, str) and document.is_yes_or_no((*path, key)):
                advice = "Put it in quotes if you mean the word, or remove the key."
                raise document.error((*path, key), f"expected text, but `{value}` reads as true or false. {advice}")


def _refuse_own_database(document: Document, file: File, folder: Path, database_url: str) -> None:
    for name, entry in file.tools.items():
        if entry.sql and entry.sql.leads_to(database_url, folder):
            raise document.error(("tools", name, "sql", "url"), OWN_DATABASE)


def _declare_tools(document: Document, file: File, folder: Path) -> dict[str, Declared]:
    tools = {}
    for name, entry in file.tools.items():
        try:
            tools[name] = declare(name, entry, folder)
        except DeclarationError as error:
            raise document.error(("tools", name, *error.path), str(error)) from None
    for server, section in file.mcp.items():
        for own, settings in section.tools.items():
            name = entry_name(server, own)
            tools.setdefault(name, Declared(name, "", {}, settings.read_only, ()))
    return tools


def _problems(file: File, tools: Mapping[str, Declared]) -> Iterator[Problem]:
    """The mistakes that the schema can't find. To add a check, write it in `agents/config/checks` and call it here."""
    yield from reference_problems(file)
    yield from connection_problems(file)
    yield from direct_call_problems(file)
    yield from command_problems(file, {name: tools[name].parameters for name in file.tools})
    yield from budget_problems(file)
    yield from people_problems(("freeze", "who"), file.freeze.who, file)
    yield from rule_problems(*file.ruled()[DEFAULTS], {}, file)
    yield from (problem for _, problem in entry_problems(file, tools))


def _plan_previews(file: File, tools: Mapping[str, Declared]) -> dict[str, PreviewPlan]:
    return {
        name: PreviewPlan.of(preview, tools[name].parameters, tools[preview.tool].parameters, recheck=entry.recheck)
        for name, (_, entry) in file.guarded().items()
        if (preview := entry.preview)
    } | {name: PreviewPlan.of_dry_run(tools[name]) for name, entry in file.tools.items() if entry.dry_run}
