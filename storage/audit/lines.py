"""An audit entry as it leaves the database: one line of JSON."""

import json

from storage.audit.chain import AuditEntry

_encode = json.JSONEncoder(ensure_ascii=False).encode


def line_of(entry: AuditEntry) -> str:
    return readable_json(fields_of(entry))


def fields_of(entry: AuditEntry) -> dict[str, object]:
    try:
        return vars(entry) | {"detail": json.loads(entry.detail)}
    except ValueError:  # a row that was tampered with is exported as text
        return dict(vars(entry))


def readable_json(value: object) -> str:
    """JSON with letters unescaped."""
    return printable(_encode(value))


def printable(text: str) -> str:
    """The text with JSON's escapes for invisible characters, which could reorder a line or command a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else _escaped(c) for c in text)


def _escaped(character: str) -> str:
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]
