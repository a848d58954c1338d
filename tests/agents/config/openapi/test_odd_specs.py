"""A spec that is malformed, or built to be slow, gives tools or a refusal."""

import json
from contextlib import suppress

import pytest
from hypothesis import given

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from approvals.arguments.validation import schema_error
from tests.rig.fuzzing import mutations, odd_text
from tests.rig.slack.drawing import seeded

FILE = "openapi: {shop: {spec: spec, url: 'http://127.0.0.1:9', tools: {'*': {}}}}"
ORDER = {
    "required": ["note"],
    "properties": {
        "note": {"type": "string", "pattern": "^a", "maxLength": 9, "enum": ["a"]},
        "sum": {"oneOf": [{"type": "number", "minimum": 0}, {"type": "null"}]},
        "parts": {"type": "array", "items": {"allOf": [{"$ref": "#/order"}]}},
    },
}
KEYWORDS = ["type", "$ref", "allOf", "anyOf", "items", "properties", "required", "const", "default", "in", "content"]
VALUES = ["#", "#/openapi/0", "#/%ff", {"$ref": "#"}, "object", "array", "header", "body", "formData", "(?au)"]


def spec(schema, parameters=()):
    operation = {"parameters": list(parameters), "requestBody": {"content": {"application/json": {"schema": schema}}}}
    return {"openapi": "3.0.0", "paths": {"/orders/{id}": {"put": operation}}, "order": ORDER}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spec")
    (folder / "signoff.yaml").write_text(FILE)

    def load(spec):
        text = spec if isinstance(spec, str) else json.dumps(spec)
        (folder / "spec").write_text(text, encoding="utf-8", errors="surrogatepass")
        return [tool.parameters for tool in load_config(folder / "signoff.yaml", {}).tools.values()]

    return load


@seeded
@given(mutations([spec({"$ref": "#/order"}, [{"in": "query", "name": "q", "schema": {}}])], KEYWORDS, VALUES))
def test_any_spec_gives_valid_schemas_or_a_refusal(load, spec):
    with suppress(ConfigError):
        for schema in load(spec):
            assert schema_error(schema) is None
            assert json.dumps(schema, ensure_ascii=False, allow_nan=False).encode()


@seeded
@given(odd_text(": ", "- ", "&a ", "*a", "<<: ", "!!set ", "---\n", '"\\ud800"', "\n  ", "paths: "))
def test_any_yaml_without_operations_is_refused(load, text):
    with pytest.raises(ConfigError):
        load(f"openapi: 3.0.0\n{text}")


@pytest.mark.parametrize("pattern", ["(((a{999}){999}){999})", "(?V1)(?V0)", "(?au)a"])
def test_a_pattern_that_cannot_be_compiled_is_left_out(load, pattern):
    (schema,) = load(spec({"properties": {"note": {"type": "string", "pattern": pattern}}}))
    assert schema["properties"]["note"] == {"type": "string"}


def test_long_lists_of_required_fields_are_compared_in_time(load):
    option = {"properties": {"0": {}}, "required": list(map(str, range(30_000)))}
    assert load(spec({"oneOf": [option, option]}))[0]["required"] == ["id", "body_0"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (spec({"properties": {"a": {"properties": {"\ud800": {}}}}}), "broken unicode character"),
        (spec({}, ({"in": "query", "name": chr(0x4E00 + n)} for n in range(501))), "a tool can have 500"),
        (f"a: &a {{b: 1}}\nc: {{<<: [{'*a, ' * 21}]}}", "merges more than 20"),
    ],
    ids=["surrogate", "arguments", "merges"],
)
def test_what_is_past_a_limit_is_refused(load, spec, cause):
    with pytest.raises(ConfigError, match=cause):
        load(spec)


def test_yaml_that_expands_past_the_limit_is_refused(load):
    wide = ", ".join(f"k{number}: 1" for number in range(4000))
    with pytest.raises(ConfigError, match="expands to more than"):
        load(f"a: &a {{{wide}}}\nb: [{'{<<: *a}, ' * 2600}]")


def test_a_length_that_cannot_be_stored_is_left_out(load):
    (schema,) = load(spec({"properties": {"note": {"type": "string", "maxLength": 10**400}}}))
    assert schema["properties"]["note"] == {"type": "string"}
