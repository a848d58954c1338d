"""Finds the secrets in signoff.yaml, and the places where one would be shown to the model or to people."""

from collections.abc import Iterable, Iterator

from agents.config.schema.file import File
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.document import Document
from agents.config.yaml.problems import KeyPath, Problem
from agents.config_types.values import parts_of
from agents.json_values import leaves
from agents.secrets import Secrets, in_url, named_like_a_secret
from agents.tools.credentials import credentials_in_headers
from agents.tools.templates import from_environment

_SHOWN: tuple[tuple[str, ...], ...] = (
    ("agents", "*", "prompt"),
    ("agents", "*", "description"),
    ("agents", "*", "planning", "rules"),
    ("triggers", "*", "prompt"),
    ("triggers", "*", "match"),
    ("schedules", "*", "prompt"),
    ("defaults", "rules"),
    ("tools", "*", "description"),
    ("tools", "*", "args"),
    ("tools", "*", "rules"),
    ("tools", "*", "card"),
    ("tools", "*", "preview"),
    ("tools", "*", "examples"),
    *(("openapi", "*", "tools", "*", key) for key in ("description", "args", "rules", "card", "preview", "examples")),
    *(("mcp", "*", "tools", "*", key) for key in ("rules", "card", "preview", "examples")),
)
"""Everything under these keys may reach a prompt, a card or a terminal."""

_UNMISTAKABLE = 16  # a shorter secret, such as the password "postgres", may be in a prompt as an ordinary word


def secret_values(document: Document, file: File, tools: Iterable[Declared]) -> set[str]:
    values = {value for name, value in document.variables.items() if named_like_a_secret(name)}
    for tool in tools:
        values.update(tool.credentials)
    for server in file.mcp.values():
        values.update(server.credentials())
    values.update(file.audit.push.credentials() if file.audit.push else ())
    values.update(each.client_secret for each in file.connections.values() if each.client_secret)
    values.update(caller.token for caller in file.api.callers.values())
    values.update(trigger.credential for trigger in file.triggers.values() if trigger.credential)
    for model in file.models.values():
        values.update([model.api_key] if model.api_key else [])
        values.update(
            part for header in credentials_in_headers(model.headers) for part in from_environment(header) or [header]
        )
    settings = [text for path, text in _texts(document.data) if not _is_shown(path)]
    for text in [*settings, *document.variables.values()]:
        values.update(login for login in in_url(text) if not (login.startswith("{") and login.endswith("}")))
    return values


def leaks(document: Document, values: set[str]) -> Iterator[Problem]:
    secrets, unmistakable = Secrets(values), Secrets(value for value in values if len(value) >= _UNMISTAKABLE)
    advice = "and the model or people in Slack would see it. Remove it: a secret belongs in a tool's headers or URL."
    for path, text in _texts(document.data):
        if not _is_shown(path):
            continue
        for part in parts_of(text):
            if part.variable and (named_like_a_secret(part.variable) or secrets.mask(part.text) != part.text):
                yield Problem(path, f"${{{part.variable}}} holds a secret, {advice}")
        if unmistakable.mask(text) != text:
            yield Problem(path, f"this holds a secret, {advice}")


def _is_shown(path: KeyPath) -> bool:
    return any(
        len(path) >= len(keys) and all(key in ("*", step) for key, step in zip(keys, path, strict=False))
        for keys in _SHOWN
    )


def _texts(value: object) -> Iterator[tuple[KeyPath, str]]:
    return ((path, leaf) for path, leaf in leaves(value) if isinstance(leaf, str))
