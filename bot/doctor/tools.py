"""Whether what the tools rely on is there. No tool is called."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial

from agents.config import self_approval
from agents.config.loader import Config
from agents.config.schema.team import TeamEntry
from agents.connections.catalog import Connections
from agents.mcp.timeouts import McpTimeouts
from agents.tasks import in_background
from agents.team.checks import Checker
from agents.tools.base import Declaration, ToolFailed
from agents.tools.kinds.command.kind import Command
from agents.tools.kinds.email.addresses import sender_from
from agents.tools.kinds.email.kind import SendEmail
from agents.tools.kinds.sql.kind import Sql
from approvals.phrases import abridged
from bot.doctor.findings import Check, Finding, failed, ok, warning

_SECONDS_TO_START = 90.0
"""Longer than the timeouts of an MCP server and of the code sandbox, so that their own errors are reported."""
_SECONDS_TO_GREET = 20.0
_POWERS_SHOWN = 3


def tool_checks(config: Config, connections: Connections) -> Iterator[Check]:
    yield Check("Rules", partial(_approved_alone, config, [*config.file.guarded()]))
    if config.remarks:
        yield Check("OpenAPI", partial(_remarks, config))
    for name in config.file.mcp:
        yield Check(f"MCP server {name}", partial(_server, name, config, connections), _SECONDS_TO_START)
    for name, entry in config.file.tools.items():
        tool = replace(entry.declaration(name, config.folder), read_only=config.tools[name].read_only)
        if entry.send_email:
            yield Check(f"Tool {name}", partial(_mail_server, entry.send_email, tool, connections))
        elif entry.sql:
            yield Check(f"Tool {name}", partial(_account, entry.sql, tool))
        elif entry.command:
            yield Check(f"Tool {name}", partial(_program, entry.command, tool))
    for name, team in config.file.teams.items():
        yield Check(f"Code sandbox of {name}", partial(_code_sandbox, team), _SECONDS_TO_START)


async def _approved_alone(config: Config, tools: list[str]) -> AsyncIterator[Finding]:
    if alone := self_approval.approved_alone(config, tools):
        yield warning(self_approval.finding(alone), self_approval.ADVICE)


async def _remarks(config: Config) -> AsyncIterator[Finding]:
    for remark in config.remarks:
        yield warning(remark, "If that is not what you want, change its entry under `openapi`.")


async def _server(name: str, config: Config, connections: Connections) -> AsyncIterator[Finding]:
    from agents.mcp.catalog import ServerTools  # the MCP library is slow to import

    catalog = ServerTools(config, McpTimeouts(), connections)
    server = catalog.servers[name]
    async with in_background(server.keep_connected()):
        await server.next_check()
    if server.listing is None:
        keys = "`url` and `headers`" if config.file.mcp[name].url else "`command` and `env`"
        yield failed(server.trouble, "" if "`signoff login" in server.trouble else f"Check {keys} under mcp.{name}.")
        return
    yield ok(f"It lists {len(server.listing)} tool(s).")
    in_use = self_approval.known_offline(config)
    unlisted = [each for each in catalog.names_in(server) if each not in config.tools]
    async for finding in _approved_alone(config, [each for each in unlisted if {each, f"{name}_*"} & {*in_use}]):
        yield finding
    for problem in catalog.problems:
        offered = ", ".join(tool.name for tool in server.listing)
        yield failed(
            str(config.document.error(problem.path, problem.message)), f"Fit the file to its tools: {offered}."
        )


async def _mail_server(section: SendEmail, tool: Declaration, connections: Connections) -> AsyncIterator[Finding]:
    relay = await section.relay(replace(tool, timeout=min(tool.timeout, _SECONDS_TO_GREET)))
    try:
        if section.connection:
            relay = replace(relay, token=await connections[section.connection].token())
        await relay.greet(sender_from(section.sender).addr_spec)
    except ToolFailed as error:
        fix = f"Check `host`, `port`, `security`, `ca_file` and the login under tools.{tool.name}.send_email."
        yield failed(str(error).removeprefix("Nothing was sent. "), fix)
    else:
        how = "without TLS" if relay.security == "none" else "over TLS"
        yield ok(f"{relay.host}:{relay.port} answers {how}{', and accepts the login' if relay.username else ''}.")


async def _account(section: Sql, tool: Declaration) -> AsyncIterator[Finding]:
    try:
        powers = await section.account_powers(tool)
    except ToolFailed as error:
        yield failed(str(error), f"Check tools.{tool.name}.sql.url.")
        return
    if not tool.read_only:
        yield ok("Its database answers.")
        try:
            await section.check_countable(tool)
        except ToolFailed as error:
            yield failed(str(error), f"Check tools.{tool.name}.sql.statement, and the account's grants.")
    elif powers is None:
        yield warning("Its database answers, but its grants can't be checked.", "Make sure that it can only read.")
    elif powers:
        could = abridged(powers, _POWERS_SHOWN)
        yield warning(
            f"It is read-only, but its account could {could}.",
            "Give it a role that has only SELECT. A read-only transaction does not stop every function.",
        )
    else:
        yield ok("Its database answers, and it can only read.")


async def _program(section: Command, tool: Declaration) -> AsyncIterator[Finding]:
    if not await asyncio.to_thread((tool.folder / section.cwd).is_dir):
        yield failed(f"There is no folder {tool.folder / section.cwd}.", "Create it, or change `cwd`.")
    elif found := await section.find_program(tool.folder):
        yield ok(f"Its program is {found}.")
    else:
        yield failed(f"{section.run[0]} was not found, or is not executable.", "Install it, or write its full path.")


async def _code_sandbox(team: TeamEntry) -> AsyncIterator[Finding]:
    trouble = await Checker(team.sandbox, team.gates).unavailable()
    yield failed(trouble) if trouble else ok("It starts, and has the checkers and packages.")
