import json

import pytest

from agents.config_types.errors import ConfigError
from agents.registry.registry import Registry, open_tools
from agents.tools.base import DeclarationError
from tests.rig.tools import declared, entry_from

HTTP = "http: {url: 'http://127.0.0.1/x'}"


def test_arguments_become_one_closed_schema_in_file_order():
    tool = declared(
        f"""
        args:
          order: {{type: string, editable: false}}
          note: {{type: string, default: "", multiline: true}}
          amount: {{type: number}}
        permission: refunds
        {HTTP}
        """
    )
    assert list(tool.parameters["properties"]) == ["order", "note", "amount"]
    assert tool.parameters["properties"]["order"] == {"type": "string", "editable": False}
    assert tool.parameters["required"] == ["order", "amount"]
    assert tool.parameters["additionalProperties"] is False
    assert not tool.read_only


@pytest.mark.parametrize(
    ("args", "path", "advice"),
    [
        ("n: {type: number, maximun: 5}", ("n", "maximun"), 'Did you mean "maximum"'),
        ("n: {type: array, items: {maxLenght: 5}}", ("n", "items", "maxLenght"), '"maxLength"'),
        ("n: {properties: {a: {anyOf: [{tpye: x}]}}}", ("n", "properties", "a", "anyOf", 0, "tpye"), '"type"'),
        ("n: {type: str}", ("n", "type"), '"string"'),
        ("n: {type: string, maximum: 5}", ("n", "maximum"), "no effect"),
        ("n: {type: number, maximum: lots}", ("n", "maximum"), "not valid JSON Schema"),
        ("n: {type: string, pattern: '('}", ("n", "pattern"), "not valid JSON Schema"),
        ("n: {type: string, format: emial}", ("n", "format"), '"email"'),
        ("n: {type: number, maximum: 5, default: 6}", ("n", "default"), "does not fit"),
        ("n: {type: string, default: null}", ("n", "default"), "To allow null"),
        ("n: {type: string, required: true}", ("n", "required"), "unless it has a `default`"),
        ("n: {type: string, editable: 'no'}", ("n", "editable"), "true or false"),
        ("n: {type: array, items: {editable: false}}", ("n", "items", "editable"), "whole argument"),
        ("order-id: {type: string}", ("order-id",), "letters, digits"),
        ("in: {type: string}", ("in",), "keyword"),
    ],
)
def test_a_mistake_in_an_argument_is_named(args, path, advice):
    with pytest.raises(DeclarationError) as error:
        declared(f"args: {{{args}}}\n{HTTP}")
    assert error.value.path == ("args", *path)
    assert advice in str(error.value)


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("read_only: true", "does not say how the tool runs"),
        (f"{HTTP}\ncommand: [date]", "has http and command"),
        (f"{HTTP}\nmax_bytes: 0", "max_bytes: expected a size"),
        (f"{HTTP}\nmax_bytes: true", "max_bytes: expected a size"),
        ("command: kubectl get pods", "command: expected a list"),
        ("command: [sleep, 0.5]", r"command\[1\]: .*quotes"),
        ("command: {run: [date], enw: {}}", "env"),
        ("python: [a]", "python: expected text"),
    ],
)
def test_a_mistake_in_an_entry_is_named(entry, advice):
    with pytest.raises(ConfigError, match=advice):
        entry_from(entry)


def test_a_description_is_needed():
    with pytest.raises(DeclarationError) as error:
        declared(f"description: ''\n{HTTP}")
    assert error.value.path == ("description",)


@pytest.mark.parametrize(("written", "size"), [("10MB", 10_000_000), ("500 kb", 500_000), (2048, 2048)])
def test_sizes(written, size):
    assert entry_from(f"max_bytes: {json.dumps(written)}\n{HTTP}").max_bytes == size


def test_credentials_are_told_from_other_settings():
    tool = declared(
        """
        http:
          method: POST
          url: "${BASE}/x?api_key=in-the-url"
          headers: {Authorization: "Bearer ${A}", X-Api-Key: typed-in, Accept: application/json}
          query: {region: "${REGION}", access_token: "${B}"}
          body: {project_key: SUPPORT, login: {password: hunter22}}
        """,
        BASE="http://127.0.0.1",
        A="first",
        B="second",
        REGION="europe",
    )
    assert set(tool.credentials) == {"in-the-url", "first", "typed-in", "second", "hunter22"}
    assert "hunter22" not in repr(tool)


async def test_an_agent_is_offered_only_what_it_lists(tmp_path):
    async with open_tools(dict.fromkeys("abc", entry_from(HTTP)), tmp_path) as tools:
        registry = Registry(tools)
        offer = await registry.offered(["c", "a"])
        assert (list(offer.tools), offer.unavailable) == (["c", "a"], {})
        assert (registry.get("b").timeout, registry.get("b").max_bytes) == (30, 10_000_000)
        assert registry.get("d") is None


@pytest.mark.parametrize(
    "kind",
    [
        "http: {method: POST, url: 'http://127.0.0.1', body: {id: 7}}",
        "http: {method: POST, url: 'http://127.0.0.1', body: {note: '{{dry_run}}', '{dry_run}': 1}}",
        "command: [deploy]",
    ],
)
def test_an_argument_that_is_never_sent_must_be_marked(kind):
    with pytest.raises(DeclarationError, match=r"never sent.*for_approver") as error:
        declared(f"args: {{dry_run: {{type: boolean}}}}\n{kind}")
    assert error.value.path == ("args", "dry_run")
    marked = declared(f"args: {{dry_run: {{type: boolean, for_approver: true}}}}\n{kind}")
    assert marked.description.endswith("with no effect on what runs: dry_run.)")


def test_an_argument_that_is_sent_may_not_be_marked():
    with pytest.raises(DeclarationError, match="does use the argument"):
        declared("args: {build: {type: string, for_approver: true}}\ncommand: [deploy, '{build}']")
