"""`signoff init`: a first `signoff.yaml` and `.env`, from an example."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agents.config import json_schema
from agents.config.loader import DEFAULT_PATH
from agents.config.names import suggest
from agents.config.yaml.tree import Node, parse_tree
from agents.config_types.errors import ConfigError
from bot.cli.setup.model_choice import model_lines
from bot.demo import scripts
from bot.slack.client.manifest import creation_link, manifest

STARTER = "starter"

_README = "README.md"
_POINTER_TO_README = re.compile(r"(\n#)? See README\.md beside this file\.")
_SLACK_VARIABLES = """\
# Signoff reads this file from beside signoff.yaml. Keep it out of version control.

# From https://api.slack.com/apps: the Bot User OAuth Token (xoxb-...) under "OAuth & Permissions".
SLACK_BOT_TOKEN=
# Under "Basic Information": an App-Level Token (xapp-...) with the scope connections:write.
SLACK_APP_TOKEN=
"""
_NEXT_STEPS = """\
1. Create the Slack app, and install it in your workspace:

{link}

2. Fill in .env. Its comments say where each value comes from.
3. signoff doctor    checks every connection, and says what to fix
4. signoff run       then invite @signoff to a channel and mention it

To try it before there is a Slack app, fill in the rest of .env and run `signoff sandbox`."""


def list_examples() -> None:
    titles = {STARTER: "One tool that asks first. Needs only Slack and a model"}
    titles |= {name: scripts.title(name) for name in scripts.names()}
    for name, title in titles.items():
        print(f"  {name:<12}{title}")


def init(example: str, folder: Path, provider: str | None = None) -> None:
    """Writes an example's files into the folder: all of them, or none. Raises ConfigError."""
    if example not in (known := [STARTER, *scripts.names()]):
        raise ConfigError(f'There is no example "{example}".{suggest(example, known)}')
    source = Path(__file__).with_name(STARTER) if example == STARTER else scripts.example_folder(example)
    files = _files_from(source, f"{_SLACK_VARIABLES}\n{model_lines(provider)}")
    _write_all(folder, files)
    print(f"Wrote {', '.join(files)}.\n\n{_NEXT_STEPS.format(link=creation_link(manifest()))}\n")
    if example == STARTER:
        print("For another start, run `signoff init EXAMPLE` in an empty folder:")
        list_examples()
    else:
        print(f"Put your own groups, channels and addresses in {DEFAULT_PATH}. See {source / _README}.")


def _files_from(source: Path, variables: str) -> dict[str, str]:
    beside = {
        path.name: path.read_text(encoding="utf-8")
        for path in sorted(source.iterdir())
        if path.is_file() and path.name != _README and not path.name.startswith(".")
    }
    text = _POINTER_TO_README.sub("", beside.pop(DEFAULT_PATH.name))
    return {
        DEFAULT_PATH.name: f"# yaml-language-server: $schema=./{json_schema.FILE_NAME}\n{text}",
        ".env": _dotenv(text, variables),
        json_schema.FILE_NAME: json_schema.schema_text(),
        **beside,
    }


def _dotenv(text: str, variables: str) -> str:
    first_uses: dict[str, str] = {}
    for name, key in _variables(parse_tree(DEFAULT_PATH, text), ()):
        if f"\n{name}=" not in variables:
            first_uses.setdefault(name, key)
    if any(key.startswith("triggers.") and key.endswith((".token", ".secret")) for key in first_uses.values()):
        variables += "\n# The port on which the bot takes webhooks.\nPORT=3000\n"
    return variables + "".join(f"\n# For {key} in {DEFAULT_PATH}.\n{name}=\n" for name, key in first_uses.items())


def _variables(node: Node, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """The `${NAME}` variables in the YAML, each with the key that uses it. Those in comments don't count."""
    if isinstance(node.value, dict):
        for key, entry in node.value.items():
            yield from _variables(entry, (*keys, key))
    elif isinstance(node.value, list):
        for item in node.value:
            yield from _variables(item, keys)
    else:
        yield from ((name, ".".join(keys)) for name in re.findall(r"(?<!\$)\$\{(\w+)\}", node.written or ""))


def _write_all(folder: Path, files: dict[str, str]) -> None:
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise ConfigError(
            f"Nothing was written, because this folder already has {', '.join(taken)}. "
            "Run `signoff init` in an empty folder, and copy what you need from there."
        )
    created: list[Path] = []
    try:
        for name, text in files.items():
            mode = 0o600 if name == ".env" else 0o666
            with open(os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                created.append(folder / name)
                file.write(text.encode())
        created.clear()
    except OSError as error:
        raise ConfigError(f"Nothing was written, because {name} can't be: {error.strerror}.") from None
    finally:
        for path in created:
            path.unlink()
