"""Reads a file that a person typed, however their editor saved it."""

import json
from pathlib import Path

from agents.config_types.errors import ConfigError


def read_text(path: Path, max_megabytes: int = 1) -> str:
    """The file's text, with plain newlines and no byte-order mark. Raises ConfigError if it cannot be read."""
    return decoded(path, read_bytes(path, max_megabytes))


def decoded(path: Path, content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))  # YAML 1.2 allows the same encodings as JSON
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, errors="replace").count("\n") + 1
        advice = f"this is not {error.encoding.upper()} text. Save the file as UTF-8."
        raise ConfigError(f"{path}:{line}: {advice}") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ConfigError(f"{path}:{line}: this is not plain text, or it mixes encodings. Save the file as UTF-8.")
    return text


def read_bytes(path: Path, max_megabytes: int = 1) -> bytes:
    max_bytes = max_megabytes * 1024 * 1024
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise ConfigError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise ConfigError(f"{path}: this is a folder, and a file is needed.") from None
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise ConfigError(f"{path}: the file is over the limit of {max_megabytes} MB. Check that it is the right one.")
    return content
