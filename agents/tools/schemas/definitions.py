"""The tool definitions that a model is shown, and the mapping of its arguments back to each tool's own names."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from agents.tools.base import Tool
from agents.tools.schemas.portable_schema import MAX_CHARACTERS, TooLarge, portable, shortened
from approvals.types import Arguments

log = logging.getLogger(__name__)

MAX_TOOLS = 128
"""The most tools that a model is shown. OpenAI refuses a request with more."""

_MAX_FUNCTION_DESCRIPTION = 1_024  # some Azure deployments refuse more
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # Anthropic refuses any other


def definitions(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    """The tools' definitions in OpenAI's chat completions format, which each provider's class converts to its own.

    A tool that does not fit is left out, and named once in the log.
    """
    copies = [(tool, copy) for tool in tools if (copy := _copy_of(tool))]
    if len(copies) > MAX_TOOLS:
        by_need = sorted((tool for tool, _ in copies), key=lambda tool: (not tool.runner.built_in, tool.rank))
        left_out = frozenset(tool.name for tool in by_need[MAX_TOOLS:])
        _log_left_out(left_out)
        copies = [(tool, copy) for tool, copy in copies if tool.name not in left_out]
    return [{"type": "function", "function": json.loads(copy[0])} for _, copy in copies]


def with_own_names(tool: Tool, args: Arguments) -> Arguments:
    """A model's arguments, under the names that the tool itself has for them."""
    _, own_names = _copy_of(tool) or ("", {})
    renamed = {own_names.get(name, name): value for name, value in args.items()}
    return renamed if len(renamed) == len(args) else args


def _copy_of(tool: Tool) -> tuple[str, dict[str, str]] | None:
    return _copy(tool.name, tool.description, json.dumps(tool.parameters))


@lru_cache(maxsize=4_096)
def _copy(name: str, description: str, schema: str) -> tuple[str, dict[str, str]] | None:
    """The function's definition as JSON, and the tool's own name for each argument that the model knows by another."""
    try:
        parameters = portable(json.loads(schema))
    except TooLarge:
        log.error("The tool %s is not offered: its arguments take over %s characters", name, f"{MAX_CHARACTERS:,}")
        return None
    aliases = _aliases(list(parameters["properties"]))
    parameters["properties"] = {aliases.get(own, own): field for own, field in parameters["properties"].items()}
    if "required" in parameters:
        parameters["required"] = [aliases.get(own, own) for own in parameters["required"]]
    start, rest = _split(shortened(description.strip() or name))
    if rest:
        parameters["description"] = f"{rest}\n{parameters.get('description', '')}".strip()
    function = {"name": name, "description": start, "parameters": parameters}
    return json.dumps(function), {alias: own for own, alias in aliases.items()}


def _aliases(names: list[str]) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for name in names:
        if not _ARGUMENT_NAME.fullmatch(name):
            alias = re.sub(r"[^A-Za-z0-9_.-]", "_", name).strip("_")
            if not _ARGUMENT_NAME.fullmatch(alias) or alias in names or alias in aliases.values():
                alias = f"{alias[:50] or 'argument'}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
            aliases[name] = alias
    return aliases


def _split(description: str) -> tuple[str, str]:
    """What a function's description can hold, up to the end of a line or a word, and the rest."""
    if len(description) <= _MAX_FUNCTION_DESCRIPTION:
        return description, ""
    ends = (description.rfind(gap, _MAX_FUNCTION_DESCRIPTION // 2, _MAX_FUNCTION_DESCRIPTION) for gap in "\n ")
    end = next((each for each in ends if each > 0), _MAX_FUNCTION_DESCRIPTION)
    return description[:end], description[end:].strip()


@lru_cache(maxsize=64)
def _log_left_out(names: frozenset[str]) -> None:
    log.warning(
        "An agent has more tools than the limit of %d, so its model is not offered these: %s. "
        "Name the tools that it needs in its `tools`, or divide them among subagents",
        MAX_TOOLS,
        ", ".join(sorted(names)),
    )
