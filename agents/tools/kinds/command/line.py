"""Builds a command line in which a tool's argument stays a value, and can't become an option or shell code."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from agents.tools.base import Declaration, DeclarationError
from agents.tools.identity import SLOTS
from agents.tools.templates import KeyPath, Slot, Template, as_text
from approvals.arguments import Problems
from approvals.types import Arguments, Schema

_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")


class CommandLine:
    def __init__(self, words: Sequence[str], env: Mapping[str, str], tool: Declaration, path: KeyPath) -> None:
        """`path` is where the words are in the tool's entry. Raises DeclarationError."""
        self._schemas = {**tool.args, **SLOTS}
        self._words = [_parse(word, tool, (*path, index)) for index, word in enumerate(words)]
        self._env = {name: _parse(text, tool, ("command", "env", name)) for name, text in env.items()}
        if self._words[0].names or not words[0]:
            raise DeclarationError((*path, 0), "must name the program, which no argument may choose")
        for index, word in enumerate(self._words):
            if self._names_an_option(word):
                raise DeclarationError((*path, index), "lets an argument choose an option; give the argument an `enum`")
            if _is_script(words, index) and len(word.pieces) > 1 and any(map(self._is_free_text, word.names)):
                raise DeclarationError(
                    (*path, index),
                    "the shell would run the argument as code; pass it after the script, as in [sh, -c, 'echo \"$1\"', "
                    'sh, "{name}"]',
                )

    @property
    def names(self) -> set[str]:
        return {name for template in [*self._words, *self._env.values()] for name in template.names}

    def argv(self, args: Arguments) -> list[str]:
        return [text for word in self._words for text in _expand(word, args)]

    def env(self, args: Arguments) -> dict[str, str]:
        return {name: template.text(args) for name, template in self._env.items()}

    def problems(self, args: Arguments) -> Problems:
        found: Problems = {}
        for word in self._words:
            match word.pieces:
                case (Slot(name), *_) if not (args.get(name) and _is_listed(self._schemas[name])):
                    if any(text.startswith("-") for text in _expand(word, args)):
                        found[name] = "Would start a word of the command with `-`, and so be read as an option."
        for name in self.names:
            if any("\0" in text for text in _texts(args.get(name))):
                found[name] = "A program can't be given a NUL character."
        return found

    def _names_an_option(self, word: Template) -> bool:
        match word.pieces:
            case ("-" | "--", Slot(name), *_):
                return not _is_listed(self._schemas[name])
        return False

    def _is_free_text(self, name: str) -> bool:
        schema = self._schemas[name]
        return not (_is_listed(schema) or "pattern" in schema or schema.get("type") in ("integer", "number", "boolean"))


def _parse(text: str, tool: Declaration, path: KeyPath) -> Template:
    if "\0" in text:
        raise DeclarationError(path, "a program can't be given a NUL character")
    return Template.parse(text, tool, path)


def _is_listed(schema: Schema) -> bool:
    """Whether the operator wrote out every value that the argument can take."""
    return "enum" in schema or "const" in schema or (schema.get("type") == "array" and _has_listed_items(schema))


def _has_listed_items(schema: Schema) -> bool:
    return "prefixItems" not in schema and isinstance(schema.get("items"), dict) and _is_listed(schema["items"])


def _is_script(words: Sequence[str], index: int) -> bool:
    after_a_shell = any(PurePath(word).name in _SHELLS for word in words[:index])
    return after_a_shell and re.fullmatch(r"-[a-z]*c[a-z]*", words[index - 1]) is not None


def _expand(word: Template, args: Arguments) -> list[str]:
    return _texts(word.value(args))


def _texts(value: object) -> list[str]:
    return [as_text(item) for item in (value if isinstance(value, list) else [value])]
