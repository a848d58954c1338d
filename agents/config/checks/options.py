"""Checks and loads what the agents' options refer to: subagents, built-in tools, results, graphs and instructions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from agents.config.names import refers
from agents.config.schema.agents import AgentEntry, Memory
from agents.config.schema.file import File
from agents.config.schema.tools import built_in
from agents.config.schema.tools.built_in import ASK_PERSON, BUILT_IN
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.document import Document
from agents.config.yaml.problems import Problem
from agents.config.yaml.text import read_text
from agents.config_types.errors import ConfigError
from agents.tools.base import DeclarationError
from agents.tools.kinds.python.kind import load
from agents.tools.schemas.parameters import object_schema
from approvals.types import Schema

INSTRUCTIONS = "AGENTS.md"
MAX_INSTRUCTIONS_LENGTH = 20_000


def option_problems(file: File) -> Iterator[Problem]:
    for name, agent in file.agents.items():
        yield from _subagents(file, name, agent)
    for name in file.built_in:
        yield from refers(("built_in", name), name, "built-in tool", BUILT_IN)
        if name in BUILT_IN and not file.brings(name):
            yield Problem(("built_in", name), f"no agent has this tool. Give one `{BUILT_IN[name].option}`.")
        if fixed := file.built_in[name].model_fields_set & {
            "read_only",
            "idempotent",
            "trusted_result",
            "private_result",
        }:
            yield Problem(("built_in", name, min(fixed)), "is fixed for a built-in tool. Use `rules`.")
    for index, rule in enumerate(file.built_in[ASK_PERSON].rules if ASK_PERSON in file.built_in else ()):
        if rule.then == "ask":
            at = ("built_in", ASK_PERSON, "rules", index, "then")
            yield Problem(at, "a question goes to its requester, and is never approved. Write `allow` or `deny`.")
    for name in file.brought():
        if name in file.tools or file.server_of(name):
            where = ("tools", name) if name in file.tools else ("mcp", file.server_of(name) or "")
            yield Problem(where, f'an agent\'s options bring a tool named "{name}". Choose another name for this.')
    spoken_to = {
        file.default_agent,
        *(agent for entry in file.channels.values() for agent in (entry.agent, *entry.agents)),
    }
    for name, agent in file.agents.items():
        if agent.graph and (name in spoken_to or len(file.agents) == 1):
            yield Problem(
                ("agents", name, "graph"), "a graph can only be a subagent. List it under another's `subagents`."
            )


def _subagents(file: File, name: str, agent: AgentEntry) -> Iterator[Problem]:
    for index, subagent in enumerate(agent.subagents):
        path = ("agents", name, "subagents", index)
        yield from refers(path, subagent, "agent", file.agents)
        if subagent in agent.subagents[:index]:
            yield Problem(path, f'"{subagent}" is listed twice. Remove one.')
        elif circle := _way_back(file, subagent, name, ()):
            yield Problem(path, f"the subagents go in a circle: {' -> '.join([name, *circle])}. Remove one of them.")
        elif subagent in file.agents and not file.agents[subagent].description.strip():
            yield Problem(("agents", subagent), f"add a `description`: it is all that {name} knows of this subagent.")


def _way_back(file: File, start: str, goal: str, seen: tuple[str, ...]) -> list[str]:
    if start == goal:
        return [goal]
    onward = () if start in seen or start not in file.agents else file.agents[start].subagents
    way = next(filter(None, (_way_back(file, each, goal, (*seen, start)) for each in onward)), [])
    return [start, *way] if way else []


def declare_brought(document: Document, file: File) -> dict[str, Declared]:
    """Declares the tools that agents' options add. Here `read_only` means: runs unasked, and is safe to repeat."""
    tools = {
        name: Declared(name, tool.description, tool.parameters, tool.reach != "beyond", ())
        for name, tool in BUILT_IN.items()
        if file.brings(name)
    }
    for agent, entry in file.agents.items():
        if entry.output is not None:
            name, schema = built_in.result_tool(agent), _output(document, agent, entry.output)
            tools[name] = Declared(name, built_in.RESULT_DESCRIPTION, schema, True, ())
        if entry.graph:
            name = built_in.interrupts_of(agent)
            tools[name] = Declared(name, f"Whatever {agent} asks people about.", {}, False, ())
    return tools


def _output(document: Document, agent: str, schema: Schema) -> Schema:
    at = ("agents", agent, "output")
    if schema.get("type", "object") != "object" or not isinstance(schema.get("properties"), dict):
        raise document.error(at, "expected a JSON Schema of `type: object`, with `properties`.")
    try:
        object_schema(schema["properties"])
        Draft202012Validator.check_schema(schema)
    except DeclarationError as error:
        raise document.error((*at, "properties", *error.path[1:]), str(error)) from None
    except SchemaError as error:
        raise document.error((*at, *error.absolute_path), f"{error.message}.") from None
    known = {"type", "properties", "required", "additionalProperties", "description", "title", "$defs", "$schema"}
    combining = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentRequired"}
    document.raise_first(*(refers((*at, key), key, "keyword", known | combining) for key in schema))
    required = [name for name, field in schema["properties"].items() if "default" not in field]
    return {"type": "object", "required": required, "additionalProperties": False} | schema


def load_graphs(document: Document, file: File, folder: Path) -> dict[str, Any]:
    graphs = {}
    for name, agent in file.agents.items():
        try:
            graph = load(agent.graph, folder) if agent.graph else None
        except DeclarationError as error:
            raise document.error(("agents", name, "graph"), str(error)) from None
        if agent.graph and not (hasattr(graph, "ainvoke") and hasattr(graph, "aget_state")):
            raise document.error(
                ("agents", name, "graph"), "this is no compiled graph. Name the result of `.compile()`."
            )
        if graph is not None:
            graphs[name] = graph
    return graphs


def load_instructions(document: Document, file: File, folder: Path) -> dict[str, str]:
    found = {}
    for name, agent in file.agents.items():
        path = folder / (agent.memory.instructions if isinstance(agent.memory, Memory) else INSTRUCTIONS)
        if isinstance(agent.memory, Memory) or (agent.memory and path.exists()):
            try:
                found[name] = read_text(path).strip()
            except ConfigError as error:
                raise document.error(("agents", name, "memory"), str(error)) from None
            if len(found[name]) > MAX_INSTRUCTIONS_LENGTH:
                too_long = (
                    f"{path.name} is over {MAX_INSTRUCTIONS_LENGTH:,} characters, and is sent with every model call."
                )
                raise document.error(("agents", name, "memory"), too_long)
    return found
