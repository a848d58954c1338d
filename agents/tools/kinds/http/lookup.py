"""Reads a JSON document from a service whose API a built-in kind knows."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError
from yarl import URL

from agents.config_types.values import Text
from agents.tools.base import ToolFailed
from agents.tools.kinds.http.client import Client, Request

Shape = TypeVar("Shape", bound=BaseModel)


def _web_address(text: str) -> str:
    try:
        url = URL(str(text))
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or any(map(str.isspace, text)):
        raise ValueError("expected an address that starts with http:// or https:// and has no spaces.")
    return text


WebAddress = Annotated[Text, AfterValidator(_web_address)]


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
