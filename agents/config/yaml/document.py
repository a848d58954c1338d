"""A YAML file of the operator's, able to say on which line each of its mistakes is."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agents.config.yaml.problems import KeyPath, Problem, first_problem
from agents.config.yaml.stand_ins import with_stand_ins
from agents.config.yaml.text import decoded, read_bytes
from agents.config.yaml.tree import MAX_DEPTH, TOO_DEEP, Node, parse_tree
from agents.config.yaml.variables import VariableError, conceal, expand
from agents.config_types.errors import ConfigError
from agents.config_types.values import parts_of

Model = TypeVar("Model", bound=BaseModel)


def read_document(path: Path, environ: Mapping[str, str], *, stand_ins: bool = False) -> "Document":
    """Reads a YAML mapping and expands its `${NAME}`s from `environ`. Raises ConfigError for any mistake."""
    content = read_bytes(path)
    return Document(path, decoded(path, content), environ, hashlib.sha256(content).hexdigest(), stand_ins=stand_ins)


class Document:
    """The content of the file at `path`. `data` is plain JSON-like data; `variables` are those that it used."""

    def __init__(
        self, path: Path, text: str, environ: Mapping[str, str], sha256: str = "", *, stand_ins: bool = False
    ) -> None:
        """With `stand_ins`, an unset variable is no mistake unless a verdict may depend on it."""
        self.path = path
        self.sha256 = sha256
        self._stand_ins = stand_ins
        self.variables: dict[str, str] = {}
        self._lines = text.split("\n")
        self._redirects: dict[KeyPath, KeyPath] = {}
        self._root = parse_tree(path, text)
        self.data: dict[str, Any] = self._expanded(self._root, (), environ)

    def parse(self, model: type[Model], context: object = None) -> Model:
        """Validates the content, and raises the first problem as a ConfigError."""
        try:
            return model.model_validate(self.data, context=context)
        except ValidationError as error:
            problem = first_problem(error, model, self._root)
        # Raised out here so that it holds no reference to pydantic's error, which quotes its input.
        raise self.error(problem.path, problem.message)

    def raise_first(self, *found: Iterable[Problem]) -> None:
        """Raises a ConfigError for the first of these problems, if there is one."""
        for problem in chain(*found):
            raise self.error(problem.path, problem.message)

    def redirect(self, derived: KeyPath, written: KeyPath) -> None:
        """Has errors at or under `derived`, a part that the loader added, point at the part that it was made from."""
        self._redirects[derived] = written

    def error(self, path: Sequence[str | int], message: str) -> ConfigError:
        """An error about the value at `path`, placed on the line of its nearest ancestor if the file lacks it.

        Where `message` repeats what that value took from the environment, the variable's name is shown instead.
        """
        path = self._as_written(path)
        node, _ = self._nearest(path)
        used = {name: value for name, value in self.variables.items() if _mentions(node, f"${{{name}}}")}
        return self._error_at(node.line, path, conceal(message, used))

    def describe(self, path: Sequence[str]) -> str:
        """Where the key at `path` stands, for a message that asks the operator to change it."""
        written = self._as_written(path)
        return f"{'.'.join(map(str, written))} (line {self._nearest(written)[0].line} of {self.path.name})"

    def raw(self, path: Sequence[str | int]) -> str | None:
        """The scalar at `path` as it was written, variables unexpanded. None if there is no scalar there."""
        node, exact = self._nearest(path)
        return node.written if exact else None

    def is_yes_or_no(self, path: Sequence[str | int]) -> bool:
        """Whether the value is a bare word that YAML 1.2 reads as text, and older YAML as true or false."""
        node, exact = self._nearest(path)
        return exact and node.unquoted and str(node.written).lower() in ("yes", "no", "on", "off")

    def _as_written(self, path: Sequence[str | int]) -> KeyPath:
        for length in range(len(path), 0, -1):
            if written := self._redirects.get(tuple(path[:length])):
                return (*written, *path[length:])
        return tuple(path)

    def _nearest(self, path: Sequence[str | int]) -> tuple[Node, bool]:
        node = self._root
        for step in path:
            if (child := node.child(step)) is None:
                return node, False
            node = child
        return node, True

    def _expanded(self, node: Node, path: KeyPath, environ: Mapping[str, str]) -> Any:
        if len(path) > MAX_DEPTH:
            raise self._error_at(node.line, (), TOO_DEEP)
        if isinstance(node.value, list):
            return [self._expanded(item, (*path, index), environ) for index, item in enumerate(node.value)]
        if isinstance(node.value, dict):
            for key, entry in node.value.items():
                if "${" in key:
                    raise self._error_at(entry.line, (*path, key), "variables work only in values. Write the key out.")
            return {key: self._expanded(entry, (*path, key), environ) for key, entry in node.value.items()}
        if not isinstance(node.value, str):
            return node.value
        try:
            text = expand(node.value, with_stand_ins(environ, path, node.value) if self._stand_ins else environ)
        except VariableError as error:
            line = self._line_of(node, node.value.count("${", 0, error.offset))
            raise self._error_at(line, path, str(error)) from None
        self.variables.update({part.variable: part.text for part in parts_of(text) if part.variable})
        return text

    def _line_of(self, scalar: Node, earlier: int) -> int:
        """The line of the `${` that comes after `earlier` others in a scalar, which may span many lines."""
        for number, line in enumerate(self._lines[scalar.text_line - 1 :], start=scalar.text_line):
            earlier -= line.count("${")
            if earlier < 0:
                return number
        return scalar.line

    def _error_at(self, line: int, path: Sequence[str | int], message: str) -> ConfigError:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
        return ConfigError(f"{self.path}:{line}: {key}: {message}" if key else f"{self.path}:{line}: {message}")


def _mentions(node: Node, reference: str) -> bool:
    if isinstance(node.value, dict):
        return any(_mentions(entry, reference) for entry in node.value.values())
    if isinstance(node.value, list):
        return any(_mentions(item, reference) for item in node.value)
    return reference in (node.written or "")
