"""What a call changes, as far as its tool's definition tells. Calls that change the same thing compete."""

import re
from dataclasses import dataclass

from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Call, Schema
from storage.calls import ledger

_AN_ID = re.compile(r"(^|[_-])(id|ID)$|[a-z](Id|ID)$")
_VAGUE = {"id", "name", "key", "path"}
"""Names that say nothing of the kind of thing, so that equal values in unrelated tools mean nothing."""


@dataclass(frozen=True)
class Affected:
    arguments: tuple[str, ...]
    """Those that name the thing. Empty if none is known to, and then only an identical call has the same digest."""
    digest: str


def affected_by(call: Call, tool: ToolPolicy, parameters: Schema) -> Affected:
    """The thing is named by the tool's `lock`, or else by what its preview needs, or else by `naming_arguments`."""
    locked = {name: name for name in tool.lock or ()}
    sources = locked or dict(tool.previewed) or {name: name for name in naming_arguments(parameters)}
    values = {name: call.args[source] for name, source in sources.items() if source in call.args}
    if not values:
        return Affected((), ledger.digest(call.tool, call.args))
    kind = (tool.preview or call.tool) if values.keys() <= _VAGUE else ""
    # As text, since one tool's order 8 is another's order "8".
    named = {name: str(value) if type(value) is int else value for name, value in values.items()}
    return Affected(tuple(sources[name] for name in values), ledger.digest(kind, named))


def naming_arguments(parameters: Schema) -> list[str]:
    """The required arguments that are named like ids or, if there are none, the only required text."""
    fields, required = parameters.get("properties", {}), parameters.get("required", ())
    if ids := [name for name in required if _AN_ID.search(name)]:
        return ids
    texts = [name for name in required if isinstance(fields.get(name), dict) and fields[name].get("type") == "string"]
    return texts if len(texts) == 1 else []
