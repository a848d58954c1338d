"""Puts a tool's result into text."""

import json
import re
from base64 import b64decode
from contextlib import suppress

from mcp import types

from agents.tools.base import FailedAtWork, NoAnswer, ToolFailed
from agents.tools.results.content import text_in
from agents.tools.results.masking import Mask
from agents.tools.results.output import capped


def text_of(result: types.CallToolResult | types.InputRequiredResult, max_bytes: int, mask: Mask) -> str:
    """A tool's result as text. Raises ToolFailed or NoAnswer."""
    if isinstance(result, types.InputRequiredResult):
        if result.input_requests:
            raise ToolFailed("The server would go on only with input from a person or a model, which was declined.")
        raise NoAnswer("The server has not finished, and asked for the call to be sent again.")
    parts = [_described(block) for block in result.content]
    if (data := result.structured_content) is not None and not _repeats(data, parts):
        parts.append(json.dumps(data, ensure_ascii=False))
    text = capped("\n".join(map(mask.text, parts)), max_bytes)
    if result.is_error:
        raise FailedAtWork(text or "The tool reported an error, without a reason.")
    return text or "Done. The tool returned nothing."


def _repeats(data: object, texts: list[str]) -> bool:
    """Whether the structured result says only what the texts do. Python's SDK wraps a plain value as `result`."""
    if (
        isinstance(data, dict)
        and list(data) in (["result"], ["content"])
        and _repeats(next(iter(data.values())), texts)
    ):
        return True
    if isinstance(data, list) and len(data) == len(texts) > 0 and all(map(_is_written_as, data, texts)):
        return True
    return any(_is_written_as(data, text) for text in texts)


def _is_written_as(value: object, text: str) -> bool:
    try:
        return value == text or bool(value == json.loads(text))
    except (ValueError, RecursionError):
        return False


def _described(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return f"[{block.type} not shown: {block.mime_type}, {_size(block.data)}]"
        case types.ResourceLink():
            return f"[link to {block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=resource):
            if isinstance(resource, types.TextResourceContents):
                return f"[{resource.uri}]\n{resource.text}"
            if re.match(r"text/|application/(.*\+)?(json|xml|yaml)", media_type := resource.mime_type or ""):
                with suppress(ValueError):
                    return f"[{resource.uri}]\n{text_in(b64decode(resource.blob), len(resource.blob), media_type)}"
            return f"[{resource.uri} not shown: {resource.mime_type or 'binary'}, {_size(resource.blob)}]"


def _size(base64: str) -> str:
    return f"{len(base64.rstrip('=')) * 3 // 4:,} bytes"
