"""Turns what the servers list into tools, and withholds any that would not run under the rules meant for it."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mcp import types

from agents.config.checks.commands import command_problems
from agents.config.loader import Config, paging_problems, tool_problems
from agents.config.schema.rules.restrictions import restricts
from agents.config.schema.tools.mcp import ServerTool, entry_name, tool_name
from agents.config.yaml.problems import KeyPath, Problem
from agents.config_types.errors import did_you_mean
from agents.connections.catalog import Connections
from agents.mcp.headers import telling
from agents.mcp.listing import CHANGES_THINGS, INPUT_SCHEMA, NEEDS_TASK
from agents.mcp.results import text_of
from agents.mcp.schemas import parameters_from
from agents.mcp.server import Server
from agents.mcp.timeouts import McpTimeouts
from agents.tasks import cancel_and_wait
from agents.tools.base import Invocation, Runner, Tool
from agents.tools.results.masking import Mask
from approvals.rules.patterns import is_pattern, key_for, matches

log = logging.getLogger(__name__)


class ServerTools:
    """The tools of all MCP servers. They are updated in the background, so reading them never waits for a server."""

    def __init__(self, config: Config, timeouts: McpTimeouts, connections: Connections) -> None:
        self.servers = {
            name: Server(
                name,
                entry,
                config.folder,
                config.secrets,
                self._rebuild,
                timeouts.answer,
                connections.get(entry.connection or name) if entry.connection or entry.may_announce_login else None,
            )
            for name, entry in config.file.mcp.items()
        }
        self.tools: dict[str, Tool] = {}
        self.withheld: set[str] = set()
        """Tools, including those of signoff.yaml, whose rules or preview do not fit what a server has listed."""
        self.problems: list[Problem] = []
        """Where signoff.yaml and the servers' latest listings disagree."""
        self._config = config
        self._reported: set[Problem] = set()

    def server_of(self, name: str) -> Server | None:
        """The server that an entry of an agent's `tools:` stands for, or belongs to."""
        return self.servers.get(self._config.file.server_of(name) or "")

    def names_in(self, server: Server) -> list[str]:
        return [name for name in self.tools if self.server_of(name) is server]

    def _rebuild(self) -> None:
        found: list[Problem] = []
        tools = {tool.name: tool for server in self.servers.values() for tool in self._tools_of(server, found)}
        schemas = {name: tool.parameters for name, tool in tools.items()}
        unfit = list(tool_problems(self._config, schemas))
        found += paging_problems(self._config, schemas)
        found += command_problems(self._config.file, schemas)
        self.tools, self.withheld = tools, {name for name, _ in unfit}
        found += [Problem(problem.path, f"{problem.message} {name} is withheld.") for name, problem in unfit]
        self.problems = [*found, *self._missing()]
        for problem in self.problems:
            if problem not in self._reported:
                self._reported.add(problem)
                error = self._config.document.error(problem.path, problem.message)
                log.error("%s", self._config.secrets.mask(str(error)))

    def _tools_of(self, server: Server, found: list[Problem]) -> Iterator[Tool]:
        listing = server.listing or []
        uses = Counter(tool_name(server.name, listed.name) for listed in listing)
        for position, listed in enumerate(listing, 1):
            try:
                yield self._tool(server, listed, uses, position)
            except ValueError as error:
                found.append(Problem(("mcp", server.name), f'its tool "{listed.name}" is withheld: {error}.'))

    def _tool(self, server: Server, listed: types.Tool, uses: Counter[str], position: int) -> Tool:
        """Makes a tool of a server's listing. Raises ValueError with the reason to withhold it."""
        entry, secrets = self._config.file.mcp[server.name], self._config.secrets
        name = tool_name(server.name, listed.name)
        meta = listed.meta or {}
        if not listed.name:
            raise ValueError(f"entry {position} of the server's list has no name")
        if meta.get(NEEDS_TASK):
            raise ValueError("it can be called only as an MCP task, which Signoff does not support")
        if uses[name] > 1 and sum(each.name == listed.name for each in server.listing or ()) > 1:
            raise ValueError("the server lists different tools under this name")
        key = key_for(listed.name, entry.tools) or ""
        if key != listed.name:
            self._check_unnamed(server, listed, key, uses[name])
        settings = entry.tools.get(key, ServerTool())
        timeout = (settings.timeout or entry.timeout).total_seconds()
        try:
            parameters = parameters_from(meta.get(INPUT_SCHEMA), secrets)
        except ValueError as error:
            raise ValueError(f"its schema is not valid: {error}") from None
        return Tool(
            name=name,
            description=secrets.mask(listed.description or listed.title or listed.name).replace("\0", "").strip(),
            parameters=parameters,
            read_only=settings.read_only,
            timeout=timeout,
            max_bytes=entry.max_bytes,
            mask=Mask(settings.mask),
            runner=_McpRunner(server, listed, settings.read_only, timeout),
            connection=server.login,
            rank=0 if listed.name in entry.tools else position,
            pattern=entry_name(server.name, key) if is_pattern(key) else "",
        )

    def _check_unnamed(self, server: Server, listed: types.Tool, pattern: str, uses: int) -> None:
        """Checks a tool that has no entry of its own, but perhaps a `pattern`'s. Raises ValueError to withhold it."""
        entries, name = self._config.file.mcp[server.name].tools, tool_name(server.name, listed.name)
        if name in self._config.tools:
            raise ValueError(f"the file gives the name {name} to another tool")
        for own, meant in entries.items():
            if (meant.rules or meant.requesters or meant.channels or meant.mask) and _is_lacking(server, own):
                raise ValueError(f'the rules under "{own}", which the server lacks, may be meant for it')
            if matches(own, listed.name) and not matches(own, pattern) and restricts(meant):
                raise ValueError(f'it matches "{own}" as well as "{pattern}". Give it an entry of its own')
        if uses > 1:
            raise ValueError(f"several would be named {name}. List the one to use under `tools`")
        # The gate finds rules by the name that we give the tool, which may be shortened or have other characters.
        if self._config.file.entry_of(name) != (entry_name(server.name, pattern) if pattern else name):
            raise ValueError(f"the patterns match {name} and its own name differently. Give it an entry of its own")
        if pattern and entries[pattern].read_only and (listed.meta or {}).get(CHANGES_THINGS):
            raise ValueError(f'"{pattern}" would make it read-only, but the server says otherwise. Give it an entry')

    def _missing(self) -> Iterator[Problem]:
        file = self._config.file
        uses: dict[KeyPath, str] = {
            ("agents", agent, "tools", index): name
            for agent, entry in file.agents.items()
            for index, name in enumerate(entry.tools)
        }
        uses |= {("commands", name, "tool"): command.tool for name, command in file.commands.items()}
        for server in self.servers.values():
            if server.listing is None:
                continue
            own_names = [listed.name for listed in server.listing]
            for own in file.mcp[server.name].tools:
                if _is_lacking(server, own):
                    message = f"the server has no such tool, so this entry has no effect.{did_you_mean(own, own_names)}"
                    yield Problem(("mcp", server.name, "tools", own), message)
            names = [server.name, *(tool_name(server.name, own) for own in own_names)]
            for at, name in uses.items():
                if file.server_of(name) == server.name and name not in names:
                    yield Problem(at, f'the server {server.name} has no tool "{name}".{did_you_mean(name, names)}')


def _is_lacking(server: Server, key: str) -> bool:
    return not any(matches(key, listed.name) for listed in server.listing or ())


@dataclass(frozen=True)
class _McpRunner(Runner):
    applies_mask = True

    server: Server
    listed: types.Tool
    read_only: bool
    timeout: float

    async def run(self, invocation: Invocation) -> str:
        # An approval can take hours. A write is never sent twice, so it first checks that the session is still open.
        with invocation.masking_errors(), telling(invocation.identity):
            result = await self.server.call(
                self.listed, invocation.args, check_first=not self.read_only, connect_timeout=self.timeout / 2
            )
        return await asyncio.to_thread(text_of, result, invocation.max_bytes, invocation.mask)


@asynccontextmanager
async def open_servers(config: Config, timeouts: McpTimeouts, connections: Connections) -> AsyncIterator[ServerTools]:
    """Connects to the servers, and waits a limited time for each first attempt: an old card may be clicked at once."""
    catalog = ServerTools(config, timeouts, connections)
    first_checks = [asyncio.create_task(server.next_check()) for server in catalog.servers.values()]
    keepers = [asyncio.create_task(server.keep_connected()) for server in catalog.servers.values()]
    try:
        await asyncio.wait(first_checks, timeout=timeouts.start)
        for name, check in zip(catalog.servers, first_checks, strict=True):
            if not check.done():
                log.warning("MCP server %s has not answered yet. Starting without it", name)
        yield catalog
    finally:
        await cancel_and_wait(*first_checks, *keepers)
