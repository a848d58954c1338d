"""What an operation takes, and where in the request each value goes."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from agents.config.openapi.schemas import Rewriter, is_file
from agents.config.openapi.spec import Node, Operation, Refused, Spec, mapping, prose, sequence, text_of
from agents.tools.kinds.http.encoding import FORM, JSON, MULTIPART, Style, media_type

Place = Literal["path", "query", "header", "field", "body"]
"""`field` is a property of the body, and `body` the whole of one that has no properties."""

PATH_SLOT = re.compile(r"\{([^{}]+)\}")

_STYLES: dict[str, Style] = {"form": "comma", "simple": "comma", "spaceDelimited": "space", "pipeDelimited": "pipe"}
_SWAGGER_STYLES: dict[str, Style | None] = {"ssv": "space", "tsv": "tab", "pipes": "pipe", "multi": None}
# Signoff or the operator sets these. An argument could send the request elsewhere, or as someone else.
_OWN_HEADERS = re.compile(
    r"accept(-encoding)?|authorization|connection|content-(type|length|encoding)|cookie|expect|forwarded|host"
    r"|idempotency-key|proxy-.*|te|transfer-encoding|upgrade|x-forwarded-.*|x-(original|rewrite)-ur[il]"
    r"|x-(http-)?method(-override)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Input:
    place: Place
    name: str
    schema: object = field(repr=False)
    """As the spec has it."""
    required: bool
    style: Style | None = None
    examples: Sequence[object] = ()


class Inputs:
    """`fixed` are the places and names, with headers in lower case, that signoff.yaml fills. Raises Refused."""

    def __init__(self, spec: Spec, operation: Operation, fixed: Collection[tuple[str, str]]) -> None:
        self._spec = spec
        self._operation = operation
        logins = (each for each in spec.security_schemes if each.get("type") == "apiKey")
        self._fixed = {*fixed, *map(_identity, logins)}
        self.headers: dict[str, str] = {}
        """The constant headers that the spec asks for."""
        self.left_out: dict[str, str] = {}
        """The optional inputs that can't be sent, each with the reason."""
        written = [*sequence(operation.path_item.get("parameters")), *sequence(operation.node.get("parameters"))]
        parameters = {_identity(each): each for each in map(spec.resolved, written)}
        self.inputs = [*self._in_path(parameters), *self._outside_body(parameters), *self._in_body(parameters)]

    def _in_path(self, parameters: dict[tuple[str, str], Node]) -> Iterator[Input]:
        for name in dict.fromkeys(PATH_SLOT.findall(self._operation.path)):
            parameter = parameters.get(("path", name), {"in": "path", "name": name, "type": "string"})
            yield from self._parameter("path", parameter | {"required": True})

    def _outside_body(self, parameters: dict[tuple[str, str], Node]) -> Iterator[Input]:
        for (place, name), parameter in parameters.items():
            if (place, name) in self._fixed or place in ("path", "body", "formData"):
                continue
            if (place, name) == ("header", "accept"):
                version = prose(parameter.get("default") or mapping(parameter.get("schema")).get("default"), 200)
                self.headers |= {"Accept": version} if version else {}
            elif place == "query" or (place == "header" and not _OWN_HEADERS.fullmatch(name)):
                yield from self._parameter("query" if place == "query" else "header", parameter)
            elif place == "cookie" and ("header", "cookie") not in self._fixed:
                self._leave_out(name, parameter, "is a cookie, which only a `Cookie` among the `headers` can give")
            elif place not in ("header", "cookie"):
                self._leave_out(name, parameter, "has no `in` that says where it goes")

    def _parameter(self, place: Place, parameter: Node) -> Iterator[Input]:
        name, content = text_of(parameter.get("name")), next(iter(mapping(parameter.get("content")).values()), None)
        # Swagger 2.0 has the schema's keywords on the parameter itself.
        written = mapping(content or parameter).get("schema") or parameter
        schema = {"allOf": [written]} | {key: parameter[key] for key in ("description",) if key in parameter}
        types = Rewriter(self._spec).by_type(schema)
        required = parameter.get("required") is True
        items = Rewriter(self._spec).by_type(types.get("array", {}).get("items"))
        style = text_of(parameter.get("style")) or ("simple" if place in ("path", "header") else "form")
        exploded = parameter.get("explode", style == "form") is True and place in ("query", "field")
        if not name:
            raise Refused("one of its parameters has no name")
        if any(map(is_file, [*types.values(), *items.values()])):
            self._leave_out(name, parameter, "is a file to upload")
        elif content and "array" not in types:  # an object is written as JSON anyway
            yield Input(place, name, schema, required)
        elif style == "deepObject" and place in ("query", "field"):
            yield Input(place, name, schema, required, "brackets")
        elif "object" in types and place == "field":
            yield Input(place, name, schema, required)
        elif exploded and types.keys() == {"object"} and types["object"].get("properties"):
            fields, needed = Rewriter(self._spec).fields(types["object"])
            yield from (Input(place, key, node, required and key in needed) for key, node in fields.items())
        elif content or style not in _STYLES or "object" in types:
            self._leave_out(name, parameter, f"is written in a style that Signoff lacks ({_style_of(style, types)})")
        elif "array" in types and "swagger" in self._spec.root:
            joined = _SWAGGER_STYLES.get(text_of(parameter.get("collectionFormat")), "comma")
            yield Input(place, name, schema, required, joined)
        else:
            yield Input(place, name, schema, required, _STYLES[style] if "array" in types and not exploded else None)

    def _in_body(self, parameters: dict[tuple[str, str], Node]) -> list[Input]:
        body = self._spec.resolved(self._operation.node.get("requestBody")) or self._swagger_body(parameters)
        offered = mapping(body.get("content"))
        if not offered:
            return []
        if self._operation.method in ("GET", "HEAD"):
            self._leave_out("body", body, f"can't go with a {self._operation.method}")
            return []
        content_type = min(offered, key=_preference)
        content, media = mapping(offered[content_type]), media_type(content_type)
        types = Rewriter(self._spec).by_type(content.get("schema"))
        is_text = media.startswith("text/") and types.keys() <= {"string", ""}
        if not (is_text or _is_json(media) or media in (FORM, MULTIPART)):
            raise Refused(f"its body is {prose(', '.join(offered), 200)}, and only JSON, forms and text can be sent")
        self.headers["Content-Type"] = JSON if "*" in media else prose(content_type, 200)
        if media in (FORM, MULTIPART):
            return self._in_form(content, types.get("object", {}), parameters)
        if not is_text and any(map(is_file, types.values())):
            raise Refused("its body is a file to upload")
        fields, required = Rewriter(self._spec).fields(types["object"] if types.keys() - {"null"} == {"object"} else {})
        examples = self._examples(content)
        if fields:
            return [
                Input("field", name, node, name in required, examples=[mapping(each).get(name) for each in examples])
                for name, node in fields.items()
            ]
        whole = {"type": "string"} if is_text else content.get("schema")
        described = {"allOf": [whole], "description": body.get("description") or "The request's body."}
        return [Input("body", "body", described, body.get("required") is True, examples=examples)]

    def _examples(self, content: Node) -> list[object]:
        found = [content.get("example")]
        for example in mapping(content.get("examples")).values():
            with suppress(Refused):
                found.append(self._spec.resolved(example).get("value"))
        return found

    def _in_form(self, content: Node, schema: Node, parameters: dict[tuple[str, str], Node]) -> list[Input]:
        fields, required = Rewriter(self._spec).fields(schema)
        encodings = mapping(content.get("encoding"))
        written = [each for (place, _), each in parameters.items() if place == "formData"] + [
            mapping(encodings.get(name)) | {"name": name, "schema": node, "required": name in required}
            for name, node in fields.items()
        ]
        inputs = [found for parameter in written for found in self._parameter("field", parameter)]
        if not inputs and self.left_out.keys() & {text_of(each.get("name")) for each in written}:
            raise Refused("its form has nothing but a file to upload")
        if not inputs and (schema.get("additionalProperties") or not schema):
            raise Refused("its form does not name its fields")
        return inputs

    def _swagger_body(self, parameters: dict[tuple[str, str], Node]) -> Node:
        """Swagger 2.0's `body` or `formData` parameters, as OpenAPI 3 has them."""
        consumes = sequence(self._operation.node.get("consumes", self._spec.root.get("consumes")))
        media = [text_of(each) for each in consumes]
        if any(place == "formData" for place, _ in parameters):
            return {"content": {MULTIPART if MULTIPART in media and FORM not in media else FORM: {}}}
        body = next((each for (place, _), each in parameters.items() if place == "body"), None)
        return body | {"content": dict.fromkeys(media or [JSON], body)} if body else {}

    def _leave_out(self, name: str, node: Node, reason: str) -> None:
        if node.get("required") is True:
            raise Refused(f"it needs `{prose(name, 80)}`, which {reason}")
        self.left_out[prose(name, 80)] = reason


def _identity(parameter: Node) -> tuple[str, str]:
    place, name = text_of(parameter.get("in")), text_of(parameter.get("name"))
    return place, name.lower() if place == "header" else name


def _style_of(style: str, types: Collection[str]) -> str:
    return f"{prose(style, 40)}, for an object" if "object" in types else prose(style, 40)


def _is_json(media: str) -> bool:
    return media.endswith(("/json", "+json")) or media in ("*/*", "application/*")


def _preference(content_type: str) -> list[bool]:
    """Sorts the content types that an operation takes, with the best first."""
    media = media_type(content_type)
    return [media != JSON, not _is_json(media), media != FORM, not media.startswith("text/"), media != MULTIPART]
