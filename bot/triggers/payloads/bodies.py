"""Turns the body of a webhook into a JSON object, and parts of that back into text, with every value as it was sent."""

import json
import re
from collections.abc import Iterable, Iterator
from email.message import Message
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value
from typing import Any
from urllib.parse import parse_qsl

from agents.json_values import Digits, as_json
from agents.text import clean, is_charset
from bot.slack.client.web_api import Payload

MAX_DEPTH = 100
MAX_PARTS = 1_000
_MAX_HEADER_BYTES = 1_000
_MAX_PATH = 300
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} deep."
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


class BadPayload(Exception):
    """A webhook's body can't be read. The exception's text is for its sender."""


def read(body: bytes, content_type: str) -> Payload:
    """Parses a JSON object or a form. A form whose only field holds a JSON object is that object. Raises BadPayload."""
    header = Message()
    header["Content-Type"] = clean(content_type)
    kind, charset = header.get_content_type(), _charset(header)
    try:
        # Unless it is told otherwise, curl calls everything a form.
        if kind == _FORM and b"=" in body and b"{" not in body.partition(b"=")[0]:
            charset = charset or "utf-8"
            fields = parse_qsl(body.decode(charset), keep_blank_values=True, encoding=charset, errors="strict")
            payload = _form(fields)
        elif kind == _MULTIPART:
            payload = _form(list(_parts(body, _parameter(header, "Content-Type", "boundary"))))
        else:
            payload = _loads(body.decode(charset).removeprefix("\ufeff") if charset else body)
    except UnicodeError:
        advice = "Send UTF-8, or name the encoding, as in Content-Type: application/json; charset=windows-1252."
        raise BadPayload(f"The body is not {charset or 'UTF-8'}. {advice}") from None
    except ValueError as error:
        raise BadPayload(f"The body is not JSON: {error}") from None
    except RecursionError:
        raise BadPayload(_TOO_DEEP) from None
    if not isinstance(payload, dict):
        raise BadPayload("The body must be a JSON object.")
    return payload


def embedded(text: str) -> Payload | None:
    """The JSON object that a field holds as text, if it does."""
    try:
        value = _loads(text)
    except (ValueError, RecursionError, BadPayload):
        return None
    return value if isinstance(value, dict) else None


def leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Each text, number and boolean inside, with its keys joined by dots. An overlong path is shortened."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, _path_to(key, path))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif value is not None:
        yield path, value if isinstance(value, str) else as_json(value)


def _path_to(key: str, parent: str) -> str:
    """Each value repeats the keys above it, so one long key over many values would fill the memory."""
    if len(parent) + len(key) < _MAX_PATH:
        return f"{parent}.{key}" if parent else key
    return f"….{key}" if len(key) < _MAX_PATH else "…"


def _loads(text: str | bytes) -> Any:
    # Not strict, since senders' templates put line breaks into strings as they are.
    value = json.loads(text, strict=False, parse_int=Digits, parse_float=Digits, object_pairs_hook=_gathered)
    level = [value]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for items in inside for item in items]):
            return value
    raise BadPayload(_TOO_DEEP)


def _gathered(pairs: list[tuple[str, Any]]) -> Payload:
    """A form's fields as an object. A name that comes with several different values has a list of them."""
    if len(fields := dict(pairs)) == len(pairs):
        return fields
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if values.count(values[0]) == len(values) else values for name, values in lists.items()}


def _form(fields: list[tuple[str, str]]) -> Payload:
    if not fields:
        raise BadPayload("The form has no fields.")
    return (embedded(fields[0][1]) if len(fields) == 1 else None) or _gathered(fields)


def _charset(headers: Message) -> str | None:
    if (charset := _parameter(headers, "Content-Type", "charset").lower()) and not is_charset(charset):
        raise BadPayload("The Content-Type names an unknown charset. Send UTF-8.")
    return charset or None


def _parameter(headers: Message, header: str, name: str) -> str:
    try:
        return clean(collapse_rfc2231_value(headers.get_param(name, "", header)))
    except (TypeError, ValueError):
        raise BadPayload(f"The parameters of {header} can't be read.") from None


def _parts(body: bytes, boundary: str) -> Iterable[tuple[str, str]]:
    """The fields of a multipart form. It is split here, since `email` takes minutes over nested or endless headers."""
    delimiter = rb"(?:\A|\r?\n)--" + re.escape(boundary.encode())
    fields = re.split(delimiter + rb"--[ \t]*(?:\r?\n|\Z)", body, maxsplit=1)[0] if boundary else b""
    parts = re.split(delimiter + rb"[ \t]*(?=\r?\n)", fields)[1:]
    if len(parts) > MAX_PARTS:
        raise BadPayload(f"The form has more than {MAX_PARTS:,} parts.")
    for part in parts:
        head, *rest = re.split(rb"\r?\n\r?\n", part, maxsplit=1)
        if len(head) > _MAX_HEADER_BYTES:
            raise BadPayload(f"A part of the form has more than {_MAX_HEADER_BYTES:,} bytes of headers.")
        field = HeaderParser().parsestr(head.decode().lstrip())
        field.set_payload(b"".join(rest).decode("ascii", "surrogateescape"))
        name, content = _parameter(field, "Content-Disposition", "name"), field.get_payload(decode=True)
        is_nested = field.get_content_maintype() in ("multipart", "message")
        if not isinstance(content, bytes) or is_nested or _parameter(field, "Content-Disposition", "filename"):
            raise BadPayload(f'The form\'s field "{name}" is a file. Send only text fields.')
        yield name, content.decode(_charset(field) or "utf-8")
