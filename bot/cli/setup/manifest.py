"""`signoff manifest`."""

import json
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from agents.config.loader import DEFAULT_PATH
from agents.config.schema.commands import DEFAULT_SLASH_COMMAND, slash_name
from agents.config.yaml.text import read_text
from agents.config.yaml.tree import parse_tree
from agents.config.yaml.variables import VariableError, expand
from agents.config_types.errors import ConfigError
from agents.proxies import is_web_address
from bot.slack.client.manifest import EVENTS_PATH, as_yaml, manifest


def print_manifest(address: str | None, *, command: str, agent: bool, as_json: bool) -> None:
    document = manifest(request_url=None if address is None else _request_url(address), agent=agent, command=command)
    print(json.dumps(document, indent=2) if as_json else as_yaml(document).rstrip("\n"))


def slash_command_in(path: Path | None, environ: Mapping[str, str]) -> str:
    """Reads only that key, since the app is made before the variables that the rest of the file needs are set."""
    if path is None and not DEFAULT_PATH.exists():
        return DEFAULT_SLASH_COMMAND
    path = path or DEFAULT_PATH
    if (node := parse_tree(path, read_text(path)).child("slash_command")) is None:
        return DEFAULT_SLASH_COMMAND
    try:
        return slash_name(str(expand(node.written or "", environ)))
    except (ValueError, VariableError) as error:
        raise ConfigError(f"{path}:{node.line}: slash_command: {error}") from None


def _request_url(address: str) -> str:
    """The request URL for the bot's public address, which may be given with or without the route's path."""
    address = address.strip()
    if is_web_address(address) and address.isprintable() and not {"?", "#"} & set(address):
        parts = urlsplit(address)
        if parts.scheme == "https" and parts.username is None:
            return address.rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
    raise ConfigError(
        "--http: expected the https address at which Slack can reach the bot, like https://signoff.example.com, "
        "with no login or query."
    )
