"""A Swagger 2.0 or OpenAPI 3 document: its operations, and the references within it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from agents.config.openapi.reading import read_spec_file
from agents.config_types.errors import ConfigError

_METHODS = ("get", "head", "options", "post", "put", "patch", "delete", "trace")
_MAX_HOPS = 20

Node = dict[str, Any]


class Refused(Exception):
    """An operation can't become a tool. The text is the reason, as a clause without a full stop."""


@dataclass(frozen=True)
class Operation:
    name: str
    """Its `operationId`. Where that is missing or not unique, a name made of the method and the path."""
    method: str
    path: str
    node: Node = field(compare=False, repr=False)
    path_item: Node = field(compare=False, repr=False)

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def only_reads(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS")

    @property
    def summary(self) -> str:
        return prose(self.node.get("summary"), 200) or prose(self.node.get("description"), 200)


class Spec:
    def __init__(self, path: Path) -> None:
        """Reads the file. Nothing in it is resolved until it is needed. Raises ConfigError."""
        self.root: Node = mapping(read_spec_file(path))
        version = text_of(self.root.get("openapi") or self.root.get("swagger"))
        if not re.fullmatch(r"2(\.0)?|3(\.[01](\..*)?)?", version):
            why = f"it has version {prose(version, 20)}" if version else "it has no key `openapi` or `swagger`"
            raise ConfigError(f"{path}: this is not a Swagger 2.0, OpenAPI 3.0 or OpenAPI 3.1 spec: {why}.")
        self._resolver = Registry().resolver_with_root(Resource.opaque(self.root))
        self.unreadable_paths: dict[str, str] = {}
        """The paths whose operations can't even be listed, each with the reason."""
        found = list(self._operations())
        uses = Counter(operation.name for operation in found)
        self.operations: list[Operation] = [
            each if each.name and uses[each.name] == 1 else _named_by_route(each) for each in found
        ]

    @property
    def title(self) -> str:
        return prose(mapping(self.root.get("info")).get("title"), 200)

    @property
    def address(self) -> str:
        """Where the spec says that the service is. Only ever shown to the operator, as a suggestion."""
        if "swagger" in self.root:
            host = prose(self.root.get("host"), 200)
            return (f"https://{host}" if host else "") + prose(self.root.get("basePath"), 200).rstrip("/")
        return prose(mapping(next(iter(sequence(self.root.get("servers"))), None)).get("url"), 200).rstrip("/")

    @property
    def base_path(self) -> str:
        return re.sub(r"^([^/]*//)?[^/]*", "", self.address)

    @property
    def security_schemes(self) -> list[Node]:
        schemes = self.root.get("securityDefinitions") or mapping(self.root.get("components")).get("securitySchemes")
        return [mapping(scheme) for scheme in mapping(schemes).values()]

    def target(self, reference: object) -> Any:
        """What a `$ref` leads to. Raises Refused."""
        shown = prose(reference, 200)
        if not isinstance(reference, str) or not reference.startswith("#"):
            raise Refused(f"it refers to {shown}, outside the spec, which is never read. Bundle the spec into one file")
        try:
            return self._resolver.lookup(reference).contents
        except (Unresolvable, LookupError, ValueError, TypeError):
            raise Refused(f"it refers to {shown}, which the spec does not contain") from None

    def resolved(self, node: object) -> Node:
        """A parameter, body or path, which may be given by reference. Raises Refused."""
        for _ in range(_MAX_HOPS):
            if "$ref" not in mapping(node):
                return mapping(node)
            node = self.target(mapping(node)["$ref"])
        raise Refused("its references go in a circle")

    def _operations(self) -> Iterator[Operation]:
        for path, written in mapping(self.root.get("paths")).items():
            if path.startswith("x-"):
                continue
            try:
                item = self.resolved(written)
            except Refused as refusal:
                self.unreadable_paths[prose(path, 200)] = str(refusal)
                continue
            for method, node in item.items():
                if method.lower() in _METHODS and isinstance(node, dict):
                    yield Operation(prose(node.get("operationId"), 200), method.upper(), path, node, item)


def _named_by_route(operation: Operation) -> Operation:
    words = re.findall(r"[A-Za-z0-9]+", operation.path)
    return replace(operation, name="_".join([operation.method.lower(), *words]))


def mapping(value: object) -> Node:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text_of(value: object) -> str:
    return "" if isinstance(value, dict | list | None) else str(value)


def prose(value: object, max_length: int) -> str:
    """A spec's text as one printable line, without its links' addresses, cut at a word."""
    text = re.sub(r"<!--.*?-->|\[([^][]*)\]\([^()]*\)", r"\1", text_of(value)[: max_length * 4], flags=re.DOTALL)
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    return text if len(text) <= max_length else f"{text[:max_length].rsplit(' ', 1)[0]}…"
