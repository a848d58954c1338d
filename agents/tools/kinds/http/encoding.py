"""Writes a call's values as a query, a form, text or JSON."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal
from urllib.parse import urlencode

from agents.json_values import leaves
from agents.tools.templates import as_text
from approvals.arguments import Problems
from approvals.types import Arguments

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

Style = Literal["comma", "space", "pipe", "tab", "brackets"]

_SEPARATORS = {"comma": ",", "space": " ", "pipe": "|", "tab": "\t"}


class _Bracketed(dict[str, Any]):
    """The plain values inside an object or list, each by what follows the parameter's name, such as `[tags][0]`."""


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def styled(args: Arguments, styles: Mapping[str, Style]) -> Arguments:
    """The arguments, with the lists and objects that have a style written in it."""
    written = dict(args)
    for name, style in styles.items():
        if style == "brackets" and isinstance(args.get(name), dict | list):
            written[name] = _Bracketed({"".join(f"[{step}]" for step in at): leaf for at, leaf in leaves(args[name])})
        elif isinstance(args.get(name), list):
            written[name] = _SEPARATORS[style].join(map(as_text, args[name])) if args[name] else None
    return written


def style_problems(args: Arguments, styles: Mapping[str, Style]) -> Problems:
    """Finds values that the service would split differently from how the rules and the approvers saw them."""
    found: Problems = {}
    for name, style in styles.items():
        value = args.get(name)
        if style == "brackets":
            if any({"[", "]"} & set(str(step)) for at, _ in leaves(value) for step in at):
                found[name] = "Its keys are sent in square brackets, so they can't contain any."
        elif isinstance(value, list) and any(_SEPARATORS[style] in as_text(item) for item in value):
            found[name] = f"Its items are sent with a {style} between them, so none can contain one."
    return found


def pairs(fields: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, str]]:
    """The fields of a query or a form. A list repeats its name, and null is left out."""
    for name, value in fields:
        if isinstance(value, _Bracketed):
            yield from pairs((name + suffix, leaf) for suffix, leaf in value.items())
        else:
            items = value if isinstance(value, list) else [value]
            yield from ((name, as_text(item)) for item in items if item is not None)


def encoded(body: Any, content_type: str) -> tuple[bytes, str]:
    """The body's bytes in this content type, and the `Content-Type` to send with them."""
    media = media_type(content_type)
    if media == FORM and isinstance(body, dict):
        return urlencode(list(pairs(body.items()))).encode(), content_type
    if media == MULTIPART and isinstance(body, dict):
        boundary = uuid.uuid4().hex  # random, so no value can contain it
        parts = (_part(boundary, name, value) for name, value in pairs(body.items()))
        return f"{''.join(parts)}--{boundary}--\r\n".encode(), f"{MULTIPART}; boundary={boundary}"
    if media.startswith("text/") and "json" not in media and isinstance(body, str):
        return body.encode(), content_type
    return json.dumps(body, ensure_ascii=False).encode(), content_type


def _part(boundary: str, name: str, value: str) -> str:
    quoted = name.translate({ord(character): f"%{ord(character):02X}" for character in '"\\\r\n'})
    return f'--{boundary}\r\nContent-Disposition: form-data; name="{quoted}"\r\n\r\n{value}\r\n'
