"""Adds the chosen operations of each `openapi` entry to the file's tools."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yarl import URL

from agents.config.openapi.choosing import choose
from agents.config.openapi.spec import Operation, Refused, Spec
from agents.config.openapi.tools import operation_entry
from agents.config.schema.file import File
from agents.config.schema.tools.mcp import tool_name
from agents.config.schema.tools.openapi import OperationEntry, OperationSettings, ServiceEntry
from agents.config.yaml.document import Document
from agents.config_types.errors import ConfigError
from agents.config_types.section import Section
from agents.tools.base import Declaration, DeclarationError
from agents.tools.kinds.http.kind import Http
from approvals.rules.patterns import is_pattern


def with_operations(document: Document, file: File, folder: Path) -> tuple[File, list[str]]:
    """The file with a tool for each chosen operation, and remarks on what was left out. Raises ConfigError."""
    tools, members, remarks = dict(file.tools), {}, []
    for name, section in file.openapi.items():
        if name in file.tools or name in file.mcp or file.server_of(name):
            raise document.error(("openapi", name), "a tool or an MCP server could have this name. Rename one of them.")
        service = _Service(document, name, section, folder)
        members[name] = service.tools(taken=[*tools, *file.openapi, *file.mcp])
        tools |= members[name]
        remarks += service.remarks
    lists = {key: _spelt_out(getattr(file, key), members) for key in file.model_fields_set & {"agents", "api"}}
    return file.model_copy(update={"tools": tools, **lists}), remarks


def checked_entry(
    spec: Spec, operation: Operation, name: str, service: ServiceEntry, settings: OperationSettings
) -> OperationEntry:
    """Like `operation_entry`, but a request that `http` can't send is refused too."""
    entry = operation_entry(spec, operation, name, service, settings)
    try:
        entry.kind.signature(entry.declaration(name, Path()))
    except DeclarationError as error:
        if error.path[1] in OperationSettings.model_fields:
            raise DeclarationError(error.path[1:], str(error)) from None
        raise Refused(f"`{error.path[-1]}` {error}") from None
    return entry


class _Service:
    def __init__(self, document: Document, name: str, section: ServiceEntry, folder: Path) -> None:
        self._document = document
        self._name = name
        self._section = section
        self._at = ("openapi", name)
        self._shared = section.model_fields_set & Http.model_fields.keys()
        try:
            shared = Http(**{key: getattr(section, key) for key in self._shared})
            shared.signature(Declaration(name, {}, read_only=False, timeout=1, folder=folder))
        except DeclarationError as error:
            raise document.error((*self._at, *error.path[1:]), str(error)) from None
        try:
            self._spec = Spec(folder / section.spec)
        except ConfigError as error:
            raise document.error((*self._at, "spec"), str(error)) from None
        self.remarks = [f"{name}: {path} is left out: {why}." for path, why in self._spec.unreadable_paths.items()]
        if (base := self._spec.base_path) and URL(str(section.url)).path == "/":
            self.remarks.append(f"{name}: the spec has its operations under {base}, but `url` does not end in that.")

    def tools(self, taken: list[str]) -> dict[str, OperationEntry]:
        try:
            chosen = choose(self._section.tools, self._spec.operations)
        except DeclarationError as error:
            unread = "".join(f" {remark}" for remark in self.remarks[: len(self._spec.unreadable_paths)][:3])
            raise self._document.error((*self._at, "tools", *error.path), f"{error}{unread}") from None
        tools: dict[str, OperationEntry] = {}
        for operation, (key, settings) in chosen.items():
            at, name = (*self._at, "tools", key), tool_name(self._name, operation.name)
            try:
                if name in taken:
                    raise DeclarationError((), f"{operation.route} would be named {name}, which is taken")
                if name in tools:
                    raise Refused(f"another operation is named {name} too")
                tools[name] = self._entry(operation, key, settings)
            except DeclarationError as error:
                which = f" (for {operation.name})" if is_pattern(key) and error.path[:1] == ("args",) else ""
                raise self._document.error((*at, *error.path), f"{error}{which}") from None
            except Refused as refusal:
                text = f"{operation.name} ({operation.route}) is refused: {refusal}."
                if not is_pattern(key):
                    raise self._document.error(at, f"{text} Remove it, or write it as an `http` tool.") from None
                self.remarks.append(f"{self._name}: {text}")
                continue
            self._document.redirect(("tools", name), at)
            for each in self._shared - self._section.tools[key].model_fields_set:
                self._document.redirect(("tools", name, "http", each), (*self._at, each))
        if not tools:
            raise self._document.error((*self._at, "tools"), f"none of these can be used. {self.remarks[-1]}")
        return tools

    def _entry(self, operation: Operation, key: str, settings: OperationSettings) -> OperationEntry:
        if settings.read_only and is_pattern(key) and not operation.only_reads:
            advice = f'Narrow it, as in "GET /*", or give {operation.name} an entry of its own'
            raise DeclarationError(("read_only",), f"the pattern would mark {operation.route} as read-only. {advice}")
        return checked_entry(self._spec, operation, self._name, self._section, settings)


def _spelt_out(value: Any, members: Mapping[str, Mapping[str, object]], key: str = "") -> Any:
    """A part of the file in whose lists of `tools` each service's name is replaced by its tools."""
    match value:
        case Section():
            given = {name: _spelt_out(getattr(value, name), members, name) for name in value.model_fields_set}
            return value.model_copy(update=given)
        case dict():
            return {name: _spelt_out(inner, members) for name, inner in value.items()}
        case tuple() if key == "tools":
            unlisted = {name: [tool for tool in members[name] if tool not in value] for name in members}
            # The first takes the name's place and the others go last, so that errors point at the right item.
            listed = [tool for name in value for tool in unlisted.get(name, [name])[:1]]
            return (*listed, *(tool for name in value for tool in unlisted.get(name, [])[1:]))
    return value
