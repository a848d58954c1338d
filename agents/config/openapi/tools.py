"""Makes the entry of an ordinary `http` tool from one operation."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from agents.config.openapi.arguments import fitted, named
from agents.config.openapi.inputs import PATH_SLOT, Input, Inputs
from agents.config.openapi.spec import Operation, Refused, Spec, prose
from agents.config.schema.tools.openapi import OperationEntry, OperationSettings, ServiceEntry
from agents.config.schema.tools.tool import ToolEntry
from agents.config_types.errors import did_you_mean
from agents.config_types.values import Expanded, Part, parts_of
from agents.tools.base import DeclarationError
from agents.tools.kinds.http.kind import Http
from agents.tools.schemas.parameters import check_argument
from approvals.arguments import unstorable
from approvals.types import Schema

_MAX_DESCRIPTION = 600
_CHECKED_WITH = ("type", "enum")
"""What the operator's keywords must fit. The spec's others would fail the strict check that is meant for typos."""


def operation_entry(
    spec: Spec, operation: Operation, name: str, service: ServiceEntry, settings: OperationSettings
) -> OperationEntry:
    """The tool for an operation of the service `name`. Raises Refused, or DeclarationError for the `settings`."""
    if not re.fullmatch(r"/[^#]*", operation.path) or ".." in operation.path.split("/"):
        raise Refused("its path must start with `/`, and have no `#` or `..`")
    if not operation.path.isprintable() or {"{", "}"} & set(PATH_SLOT.sub("", operation.path)):
        raise Refused("its path has a stray brace or a control character")
    if operation.method == "TRACE":
        raise Refused("a TRACE would echo the credentials")
    fixed = [*(("header", key.lower()) for key in service.headers), *(("query", key) for key in service.query)]
    description = settings.description or _description(operation)
    try:
        inputs = Inputs(spec, operation, fixed)
        arguments = _chosen(named(inputs.inputs), settings.args)
        schemas = fitted(spec, arguments, description)
    except RecursionError:
        raise Refused("its schemas are nested too deeply") from None
    written = [schemas, [each.name for each in arguments.values()]]
    if problem := unstorable(written):
        raise Refused(f"its arguments can't be stored ({problem.rstrip('.').lower()})")
    if r"\u0000" in json.dumps(written):
        raise Refused("one of its names or values has a NUL character")
    for argument, keywords in settings.args.items():
        if keywords is not False:
            schemas[argument] |= keywords
            checked = {
                key: value for key, value in schemas[argument].items() if key in keywords or key in _CHECKED_WITH
            }
            check_argument(argument, checked)
    http = _shared(Http, service, settings) | _request(operation, service, arguments, inputs.headers)
    own: dict[str, Any] = {
        "description": description,
        "args": schemas,
        "http": Http.model_construct(**http),
        "service": name,
        "route": operation.route,
        "required": tuple(key for key, each in arguments.items() if each.required and "default" not in schemas[key]),
        "left_out": inputs.left_out,
    }
    return OperationEntry.model_construct(**_shared(ToolEntry, service, settings) | own)


def _shared(section: type[BaseModel], *sources: BaseModel) -> dict[str, Any]:
    """What the sources set of the keys that `section` has too. A later source prevails."""
    given = ((key, getattr(source, key)) for source in sources for key in source.model_fields_set)
    return {key: value for key, value in given if key in section.model_fields and value is not None}


def _description(operation: Operation) -> str:
    summary, details = operation.summary, prose(operation.node.get("description"), _MAX_DESCRIPTION)
    if not operation.node.get("summary") or details.startswith(summary):
        return details or summary or operation.route
    return f"{summary.removesuffix('.')}.\n{details}" if details else summary


def _chosen(arguments: dict[str, Input], changes: Mapping[str, Schema | bool]) -> dict[str, Input]:
    for name, keywords in changes.items():
        if name not in arguments:
            hint = did_you_mean(name, arguments) or f" It has: {', '.join(arguments) or 'none'}."
            raise DeclarationError(("args", name), f"the operation has no such argument.{hint}")
        if keywords is False and arguments[name].required:
            raise DeclarationError(("args", name), "the operation needs it. To fix its value, use `const`")
    chosen = {name: each for name, each in arguments.items() if changes.get(name) is not False}
    # A fixed value that a call could leave out would not be fixed.
    fixed = [name for name, keywords in changes.items() if isinstance(keywords, dict) and "const" in keywords]
    return chosen | {name: replace(chosen[name], required=True) for name in fixed}


def _request(
    operation: Operation, service: ServiceEntry, arguments: Mapping[str, Input], constant: Mapping[str, str]
) -> dict[str, Any]:
    """The keys of the `http` section that place the arguments."""

    def slots(place: str) -> dict[str, str]:
        return {each.name: f"{{{name}}}" for name, each in arguments.items() if each.place == place}

    path = PATH_SLOT.sub(lambda slot: slots("path")[slot[1]], operation.path)
    given = {key.lower() for key in service.headers}
    headers = {key: re.sub(r"[{}]", "", value) for key, value in constant.items() if key.lower() not in given}
    return {
        "method": operation.method,
        "url": Expanded([*parts_of(service.url), Part(path[1:] if service.url.endswith("/") else path)]),
        "query": slots("query") | service.query,
        "headers": headers | slots("header") | service.headers,
        "body": slots("body").get("body") or slots("field") or None,
        "styles": {name: each.style for name, each in arguments.items() if each.style},
    }
