"""The model's copy of a tool, held to what providers are reported to refuse, and passed through their own classes."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from agents.tools.base import Runner, Tool
from agents.tools.schemas.definitions import definitions, with_own_names

TEXT = {"type": "string"}
NODE = {
    "type": "object",
    "properties": {"label": TEXT, "children": {"type": "array", "items": {"$ref": "#/$defs/node"}}},
}
LAYERS = {f"n{n}": {"properties": {f"p{k}": {"$ref": f"#/$defs/n{n + 1}"} for k in range(30)}} for n in range(30)}
ODD_FIELDS = {
    "array without items": ({"type": "array"}, [1]),
    "nested array without items": ({"type": "array", "items": {"type": ["array", "null"]}}, [[1], None]),
    "tuple": ({"type": "array", "prefixItems": [TEXT, {"type": "integer"}], "items": False}, ["a", 1]),
    "draft-04 tuple": ({"type": "array", "items": [TEXT]}, ["a"]),
    "draft-04 bound": ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1),
    "anything": (True, {"x": 1}),
    "items of anything": ({"type": "array", "items": True}, [None]),
    "several types": ({"type": ["object", "string", "null"], "properties": {"x": TEXT}}, {"x": "y"}),
    "numbers listed": ({"enum": [1, 2, None]}, 2),
    "an empty choice": ({"type": "string", "enum": ["", "on"]}, ""),
    "constants": ({"oneOf": [{"const": "on"}, {"const": "off"}]}, "off"),
    "unicode pattern": ({"type": "string", "pattern": r"^\p{L}+$"}, "é"),
    "unanchored pattern": ({"type": "string", "pattern": r"\S", "maxLength": 65_536, "format": "uri"}, "x"),
    "cycle": ({"$ref": "#/$defs/node"}, {"label": "a", "children": [{"children": [{"label": "c"}]}]}),
    "cycle through the root": ({"$ref": "#"}, {"a": {"a": {}}}),
    "reference to itself": ({"$ref": "#/properties/a"}, 1),
    "reference to nothing": ({"$ref": "https://127.0.0.1:9/schema"}, 1),
    "references that multiply": ({"$ref": "#/$defs/n0"}, {"p0": {"p1": {}}}),
    "required but not described": ({"type": "object", "required": ["x"]}, {"x": 1}),
    "a field called $ref": ({"type": "object", "properties": {"$ref": TEXT}, "default": {"$ref": "x"}}, {"$ref": "y"}),
}


class Idle(Runner):
    async def run(self, invocation):
        return ""


class BuiltIn(Idle):
    built_in = True


def tool(schema=None, name="tool", description="A tool.", runner=Idle, rank=0):
    return Tool(name, description, {"type": "object"} | (schema or {}), False, 1, 1, runner(), rank)


def shown(schema=None, **more):
    (definition,) = definitions([tool(schema, **more)])
    return definition["function"]


def check_portable(schema):
    known = {"type", "description", "default", "properties", "required", "additionalProperties", "items", "enum"}
    assert schema.keys() <= known | {"anyOf", "minimum", "maximum"}
    assert isinstance(schema.get("type", ""), str)
    assert ("items" in schema) == (schema.get("type") == "array")
    assert all(choice and isinstance(choice, str) for choice in schema.get("enum", ()))
    assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
    for inner in [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]:
        check_portable(inner)
    if "items" in schema:
        check_portable(schema["items"])


def check_for_gemini(schema):
    assert (schema.items is not None) == (schema.type == "ARRAY")
    for inner in filter(None, [*(schema.properties or {}).values(), *(schema.any_of or ()), schema.items]):
        check_for_gemini(inner)


@pytest.mark.parametrize(("field", "value"), ODD_FIELDS.values(), ids=ODD_FIELDS)
def test_the_copy_is_portable_and_takes_what_the_tool_takes(field, value):
    # Not at the top: they take seconds, and every process of a run collects this file.
    from langchain_anthropic import ChatAnthropic
    from langchain_google_genai._function_utils import convert_to_genai_function_declarations

    offered = definitions([tool({"properties": {"a": field, "never": False}, "$defs": {"node": NODE} | LAYERS})])
    parameters = offered[0]["function"]["parameters"]
    check_portable(parameters)
    assert list(parameters["properties"]) == ["a"]
    assert r"\p{" not in json.dumps(parameters)
    Draft202012Validator.check_schema(parameters)
    Draft202012Validator(parameters).validate({"a": value})
    # A private function, as no public one shows the converted schema. pyproject.toml bounds the package's version.
    check_for_gemini(convert_to_genai_function_declarations(offered)[0].function_declarations[0].parameters)
    claude = ChatAnthropic(model="any", api_key="none", base_url="http://127.0.0.1:9").bind_tools(offered)
    assert claude.kwargs["tools"][0]["input_schema"] == parameters


def test_a_plain_schema_keeps_its_meaning_and_its_limits_are_told():
    fields = {
        "id": {"type": "string", "pattern": "^[A-Z]+$", "description": "The order.", "editable": False},
        "amount": {"type": "number", "exclusiveMinimum": 0, "maximum": 500},
        "speed": {"enum": ["slow", "fast"], "default": "slow"},
        "copies": {"enum": [1, 2]},
    }
    assert shown({"properties": fields, "required": ["id"]})["parameters"] == {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The order. (pattern: ^[A-Z]+$)"},
            "amount": {"type": "number", "maximum": 500, "description": "(exclusiveMinimum: 0)"},
            "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
            "copies": {"type": "integer", "description": "(values: [1, 2])"},
        },
        "required": ["id"],
    }


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_alternatives_at_the_top_become_one_object(union):
    ways = [{"properties": {"by": {"const": way}, way: TEXT}, "required": ["by", way]} for way in ("sms", "mail")]
    assert shown({union: ways, "not": {"required": ["fax"]}})["parameters"] == {
        "type": "object",
        "properties": {"by": {"type": "string", "enum": ["sms", "mail"]}, "sms": TEXT, "mail": TEXT},
        "required": ["by"],
        "description": "Give one of these sets of arguments: sms; or mail.",
    }


def test_parts_at_the_top_are_joined():
    parts = [{"$ref": "#/definitions/first"}, {"properties": {"b": TEXT}, "required": ["b"]}]
    parameters = shown({"allOf": parts, "definitions": {"first": {"properties": {"a": TEXT}}}})["parameters"]
    assert parameters == {"type": "object", "properties": {"a": TEXT, "b": TEXT}, "required": ["b"]}


def test_a_tool_without_arguments_or_description_has_both():
    assert shown(description=" ") == {
        "name": "tool",
        "description": "tool",
        "parameters": {"type": "object", "properties": {}},
    }


def test_a_long_description_goes_on_in_the_schema_and_an_enormous_one_is_cut():
    function = shown(description="Some words. " * 200)
    assert len(function["description"]) <= 1024
    assert f"{function['description']} {function['parameters']['description']}" == ("Some words. " * 200).strip()
    assert len(json.dumps(shown({"properties": {"a": {"description": "x" * 10**6}}}, description="x" * 10**6))) < 17_000


def test_odd_argument_names_are_changed_for_the_model_and_changed_back():
    names = ["$top", "top", "$filter", "ids[]", "größe", "名前", "", "x" * 65, "x" * 66]
    schema = {"properties": dict.fromkeys(names, TEXT), "required": names}
    parameters = shown(schema)["parameters"]
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in parameters["properties"])
    assert parameters["required"] == list(parameters["properties"])
    assert with_own_names(tool(schema), dict(zip(parameters["properties"], names, strict=True))) == {
        n: n for n in names
    }


def test_a_schema_too_large_to_show_costs_only_its_tool(caplog):
    huge = tool({"properties": {f"p{n}": TEXT for n in range(5_000)}}, name="huge")
    assert [each["function"]["name"] for each in definitions([huge, tool()])] == ["tool"]
    assert "huge is not offered" in caplog.text


def test_too_many_tools_leave_out_the_last_of_the_largest_server(caplog):
    large = [tool(name=f"large_{n}", rank=n) for n in range(1, 131)]
    rest = [tool(name="small_1", rank=1), tool(name="refund"), tool(name="task", runner=BuiltIn)]
    for _ in range(2):
        offered = [each["function"]["name"] for each in definitions([*large, *rest])]
    assert offered == [each.name for each in [*large[:125], *rest]]
    (line,) = caplog.messages
    assert "limit of 128" in line
    assert "large_126, large_127, large_128, large_129, large_130." in line
