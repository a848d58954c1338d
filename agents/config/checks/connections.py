"""Checks that each `connection` names one, and that one without `token_url` has an MCP server to announce it."""

from collections.abc import Iterator

from agents.config.names import refers
from agents.config.schema.file import File
from agents.config.schema.tools.openapi import OperationEntry
from agents.config.yaml.problems import KeyPath, Problem


def connection_problems(file: File) -> Iterator[Problem]:
    announced: set[str] = set()
    for path, name in connection_uses(file).items():
        yield from refers(path, name, "connection", file.connections)
        if name in file.connections and not file.connections[name].token_url:
            if path[0] != "mcp" or name in announced:
                advice = "Add it: only a connection that serves one MCP server, and nothing else, can do without."
                yield Problem(path, f"the connection {name} has no `token_url`. {advice}")
            announced.add(name)
    for name, entry in file.connections.items():
        if not entry.token_url and name not in announced:
            yield Problem(("connections", name), "needs `token_url`, or an MCP server whose `connection` it is.")
        if name in file.mcp and file.mcp[name].may_announce_login:
            advice = f"Add `connection: {name}` to the server, or rename one of them."
            yield Problem(("connections", name), f"`signoff login {name}` could also mean the MCP server. {advice}")


def connection_uses(file: File) -> dict[KeyPath, str]:
    """Each `connection` key in the file, with its value."""
    uses: dict[KeyPath, str] = {}
    for name, tool in file.tools.items():
        if (connection := tool.kind.connection_name) and isinstance(tool, OperationEntry):
            uses["openapi", tool.service, "connection"] = connection
        elif connection:
            uses["tools", name, "http" if tool.http else "send_email", "connection"] = connection
    return uses | {("mcp", name, "connection"): each.connection for name, each in file.mcp.items() if each.connection}
