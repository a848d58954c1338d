"""Reads a JSON document from a service whose API a built-in kind knows."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from yarl import URL

from agents.tools.base import ToolFailed
from agents.tools.kinds.http.client import Client, Request

Shape = TypeVar("Shape", bound=BaseModel)


async def look_up(
    client: Client, url: URL, shape: type[Shape], max_bytes: int, headers: Mapping[str, str] | None = None
) -> Shape:
    """Fetches the JSON at `url`, and validates it as `shape`. Raises ToolFailed, NotReached or NoAnswer."""
    reply = await client.send(Request("GET", url, {"Accept": "application/json", **(headers or {})}), max_bytes)
    if reply.fault:
        raise reply.fault
    if not reply.whole:
        raise ToolFailed(f"The reply from {url.host} is larger than the tool's `max_bytes`.")
    try:
        return shape.model_validate_json(reply.content.text)
    except ValidationError:
        raise ToolFailed(f"The reply from {url.host} is not the JSON that this service should send.") from None
