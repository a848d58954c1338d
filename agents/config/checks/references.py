"""Checks that the parts of signoff.yaml fit together."""

from collections.abc import Iterator

from agents.config.names import caller_problems, refers, tool_list_problems
from agents.config.schema.file import File
from agents.config.schema.tools.mcp import entry_name
from agents.config.yaml.problems import Problem
from agents.config_types.errors import did_you_mean


def reference_problems(file: File) -> Iterator[Problem]:
    yield from refers(("default_agent",), file.default_agent, "agent", file.agents)
    for name, agent in file.agents.items():
        yield from refers(("agents", name, "model"), agent.model, "model", file.models)
    for check in (_server_names, _server_previews, _agents_tools, _permissions, _fallbacks, _channels, _callers):
        yield from check(file)


def _callers(file: File) -> Iterator[Problem]:
    for group, members in file.groups.items():
        for index, who in enumerate(members):
            yield from caller_problems(("groups", group, index), who, file)
    owners: dict[str, str] = {}
    for name, caller in file.api.callers.items():
        path = ("api", "callers", name)
        if owners.setdefault(caller.token, name) != name:
            yield Problem((*path, "token"), f"{owners[caller.token]} has the same token. Give each caller its own.")
        for index, agent in enumerate(caller.agents):
            yield from refers((*path, "agents", index), agent, "agent", file.agents)
            if agent in file.agents and file.agents[agent].graph:
                yield Problem((*path, "agents", index), "a graph can only be a subagent. Name its supervisor.")


def _server_names(file: File) -> Iterator[Problem]:
    """Finds clashes with an MCP server's name. A tool's rules are found by its name, so that must be unambiguous."""
    owners = {name: f"tools.{name}" for name in file.tools}
    for server, entry in file.mcp.items():
        if server in file.tools:
            yield Problem(("mcp", server), f'there is also a tool named "{server}". Rename one of them.')
        for other in file.mcp:
            if server.startswith(f"{other}_"):
                message = f'this could also be the name of a tool of the server "{other}". Rename one of the servers.'
                yield Problem(("mcp", server), message)
        for own in entry.tools:
            if (name := entry_name(server, own)) in owners:
                message = f"this would be named {name}, as {owners[name]} is. Rename or remove one of them."
                yield Problem(("mcp", server, "tools", own), message)
            owners[name] = f"mcp.{server}.tools.{own}"


def _server_previews(file: File) -> Iterator[Problem]:
    entries = file.guarded()
    for at, entry in entries.values():
        if entry.preview and entry.preview.tool not in entries and (server := file.server_of(entry.preview.tool)):
            advice = f"List it under mcp.{server}.tools, by the server's own name, with `read_only: true`."
            yield Problem((*at, "preview"), f"{entry.preview.tool} is not known to be read-only. {advice}")


def _agents_tools(file: File) -> Iterator[Problem]:
    for name, agent in file.agents.items():
        yield from tool_list_problems(("agents", name, "tools"), agent.tools, file)


def _permissions(file: File) -> Iterator[Problem]:
    for name, agent in file.agents.items():
        for index, tool in enumerate(agent.tools):
            needed = file.permission_for(tool)
            if needed and needed not in agent.permissions:
                misspelt = any(did_you_mean(granted, [needed]) for granted in agent.permissions)
                advice = "Check the spelling in" if misspelt else "Remove the tool, or add that to"
                message = f'{tool} needs the permission "{needed}". {advice} the agent\'s `permissions`.'
                yield Problem(("agents", name, "tools", index), message)


def _fallbacks(file: File) -> Iterator[Problem]:
    for name, model in file.models.items():
        path = ("models", name, "fallback")
        yield from refers(path, model.fallback, "model", file.models)
        chain, following = [name], model.fallback
        while following in file.models and following not in chain:
            chain.append(following)
            following = file.models[following].fallback
        if following == name:
            yield Problem(path, f"the fallbacks go in a circle: {' -> '.join([*chain, name])}. Remove one of them.")


def _channels(file: File) -> Iterator[Problem]:
    for channel, entry in file.channels.items():
        yield from refers(("channels", channel, "agent"), entry.agent, "agent", file.agents)
        for index, agent in enumerate(entry.agents):
            yield from refers(("channels", channel, "agents", index), agent, "agent", file.agents)
