"""What to change in a request that a provider has refused, so that no thread is stuck on its own history."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from agents.turn.model_types import Definition, HistoryPart

_ABOUT_A_SCHEMA = re.compile(r"schema|parameters|propert|function_declarations", re.IGNORECASE)
_TOOL_POSITION = re.compile(r"(?:tools(?:\[0\]\.function_declarations)?)[.\[](\d+)")


@dataclass(frozen=True)
class Remedies:
    workarounds: frozenset[str] = frozenset()
    """Names from the provider's `workarounds`."""
    withheld: frozenset[str] = frozenset()
    """The tools whose definitions were refused, as JSON: one that changes is offered again."""
    history: frozenset[HistoryPart] = frozenset()

    def offered(self, tools: Sequence[Definition]) -> Sequence[Definition]:
        return [tool for tool in tools if json.dumps(tool) not in self.withheld] if self.withheld else tools

    def after(self, refusal: str, workarounds: Mapping[str, str], tools: Sequence[Definition]) -> Iterator["Remedies"]:
        """Each way to go one step further, the likeliest first. Some may change nothing in a given request."""
        for name, pattern in workarounds.items():
            if name not in self.workarounds and re.search(pattern, refusal, re.IGNORECASE):
                yield replace(self, workarounds=self.workarounds | {name})
        if tool := _blamed(refusal, self.offered(tools)):
            yield replace(self, withheld=self.withheld | {json.dumps(tool)})
        parts: list[HistoryPart] = ["images", "calls"]
        if not re.search(r"image|media|vision|multimodal|too l(arge|ong)", refusal, re.IGNORECASE):
            parts.reverse()
        yield from (replace(self, history=self.history | {part}) for part in parts if part not in self.history)


def _blamed(refusal: str, tools: Sequence[Definition]) -> Definition | None:
    if not _ABOUT_A_SCHEMA.search(refusal):
        return None
    if (found := _TOOL_POSITION.search(refusal)) and int(found[1]) < len(tools):
        return tools[int(found[1])]
    quoted = set(re.findall(r"""(?:function|tool)\s+['"`]?([\w-]+)""", refusal, re.IGNORECASE))
    return next((tool for tool in tools if tool["function"]["name"] in quoted), None)
