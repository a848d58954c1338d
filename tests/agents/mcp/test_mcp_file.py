"""The `mcp:` section: what is checked offline, and what when a server has listed its tools."""

import json
import re
from pathlib import Path

import pytest

from agents.config.rule_examples import failures
from agents.config.schema.tools.mcp import tool_name
from agents.config_types.errors import ConfigError
from bot.cli.setup.check import check
from tests.rig.fakes.mcp_server import tool
from tests.rig.mcp import STDIO, connected, load

ROOT = Path(__file__).parents[3]
OWN = "{description: Ours., command: ['true']}"


def box(more=""):
    return f"mcp: {{box: {{{STDIO}, {more}}}}}"


def add_tools(folder, *tools):
    (folder / "tools.json").write_text(json.dumps(tools))


@pytest.mark.parametrize(
    ("text", "tools", "message"),
    [
        ("mcp: {box: {}}", "[]", "either `command` or `url`"),
        (box("url: 'http://127.0.0.1:9'"), "[]", "either `command` or `url`"),
        (box("headers: {A: b}"), "[]", "only with `url`"),
        ("mcp: {box: {url: 'http://127.0.0.1:9', env: {A: b}}}", "[]", "only with `command`"),
        ('mcp: {box: {url: "http://127.0.0.1:9", headers: {A: "b\\nC: d"}}}', "[]", "no line break"),
        ("mcp: {box: {command: ['']}}", "[]", "start with a program"),
        (box("tools: {pay: {readonly: true}}"), "[]", 'Did you mean "read_only"'),
        (box(), "[boxx]", 'Did you mean "box"'),
        (box("permission: pay"), "[box]", 'needs the permission "pay"'),
        (box("permission: pay"), "[box_echo]", 'needs the permission "pay"'),
        (f"{box()}\ntools: {{box: {OWN}}}", "[]", "also a tool"),
        (f"{box('tools: {pay: {}}')}\ntools: {{box_pay: {OWN}}}", "[]", "as tools.box_pay is"),
        (box("tools: {a.b: {}, a_b: {}}"), "[]", "would be named box_a_b"),
        (f"mcp: {{box: {{{STDIO}}}, box_eu: {{{STDIO}}}}}", "[]", "Rename one of the servers"),
        (box("tools: {pay: {rules: [{then: ask, approvers: [finance]}]}}"), "[]", 'no group "finance"'),
        (box("tools: {pay: {preview: box_echo}}"), "[]", "not known to be read-only"),
        (box("tools: {echo: {}, pay: {preview: box_echo}}"), "[]", "must be `read_only: true`"),
        (box("env: {API_KEY: '${BOX}'}, tools: {pay: {rules: [{then: deny, message: '${BOX}'}]}}"), "[]", "secret"),
    ],
)
def test_mistakes_that_stop_the_start(tmp_path, text, tools, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text, tools, BOX="box-key-12345")


def test_names_fit_every_provider_and_long_ones_stay_apart():
    names = [tool_name("box", own) for own in ("admin.users/list", "größe", "x" * 70 + "a", "x" * 70 + "b")]
    assert names[:2] == ["box_admin_users_list", "box_gr__e"]
    assert all(re.fullmatch(r"box_[\w-]{1,60}", name, re.ASCII) for name in names)
    assert names[2] != names[3]


def test_examples_run_offline(tmp_path):
    examples = "[{args: {amount: 9}, expect: deny}, {args: {amount: 1}, expect: allow}]"
    config = load(
        tmp_path, box(f"tools: {{pay: {{rules: [{{when: args.amount > 5, then: deny}}], examples: {examples}}}}}")
    )
    assert [failure.path for failure in failures(config)] == [("mcp", "box", "tools", "pay", "examples", 1)]


def test_check_shows_listed_tools_and_the_rest(tmp_path, capsys):
    agents = "default_agent: all\nagents: {all: {tools: [box]}, some: {tools: [box_pay]}}"
    check(load(tmp_path, f"{box('tools: {echo: {read_only: true}}')}\n{agents}"))
    printed = " ".join(capsys.readouterr().out.split())
    assert "box_echo (read-only) Agents all Requesters" in printed
    assert "box_* (any other tool of the MCP server box) Agents all, some (only box_pay)" in printed
    assert not (tmp_path / "pids").exists()


def test_the_manuals_example_is_valid(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/tools/mcp.md").read_text(), re.DOTALL)[1]
    assert load(tmp_path, example, TICKETS_TOKEN="token").previews["git_git_commit"].tool == "git_git_diff_staged"


@pytest.mark.parametrize(
    "entry",
    [
        "{rules: [{when: args.amout > 5, then: deny}, {then: allow}]}",
        "{totals: {day: {sum: amout}}, rules: [{when: totals.day > 5, then: deny}]}",
        "{preview: {tool: box_echo, args: {amount: '{amout}'}}}",
    ],
)
async def test_a_tool_whose_entry_names_a_wrong_argument_is_withheld(tmp_path, caplog, entry):
    async with connected(tmp_path, box(f"tools: {{echo: {{read_only: true}}, pay: {entry}}}")) as mcp:
        assert {"box_pay", "box_echo"} & set(await mcp.tools()) == {"box_echo"}
        assert mcp.registry.get("box_pay") is None
    assert re.search(r'ERROR.*signoff.yaml.*Did you mean "amount"\? box_pay is withheld', caplog.text)


async def test_names_that_the_server_lacks_are_logged(tmp_path, caplog):
    async with connected(tmp_path, box("tools: {pai: {read_only: true}}"), "[box_pay, box_ecko]") as mcp:
        assert await mcp.tools() == ["box_pay"]
    assert 'this entry has no effect. Did you mean "pay"?' in caplog.text
    assert 'no tool "box_ecko". Did you mean "box_echo"?' in caplog.text


async def test_a_misspelt_name_does_not_free_a_tool_from_its_rules(tmp_path, caplog):
    async with connected(tmp_path, box("tools: {pai: {rules: [{then: deny}]}, echo: {}}")) as mcp:
        assert await mcp.tools() == ["box_echo"]
    assert 'the rules under "pai"' in caplog.text


async def test_no_tool_runs_under_the_entry_of_another(tmp_path, caplog):
    add_tools(tmp_path, *map(tool, ["a_b", "a.b", "a/b", "c_d", "e.f", "e/f"]))
    text = f"{box('tools: {a.b: {read_only: true}, c.d: {read_only: true}}')}\ntools: {{box_pay: {OWN}}}"
    async with connected(tmp_path, text) as mcp:
        assert (await mcp.call("box_a_b")).text == "a.b {}"
        assert {"box_c_d", "box_e_f", "box_pay"}.isdisjoint(await mcp.tools())
        assert mcp.registry.get("box_pay").description == "Ours."
    assert set(re.findall(r'its tool "(.*?)" is withheld', caplog.text)) == {"pay", "a_b", "a/b", "c_d", "e.f", "e/f"}


async def test_a_broken_schema_costs_only_its_own_tool(tmp_path, caplog):
    add_tools(tmp_path, tool("broken", {"type": "object", "properties": {"a": {"type": "string", "pattern": "("}}}))
    async with connected(tmp_path, box(), "[box_broken, box_pay]") as mcp:
        assert await mcp.tools() == ["box_pay"]
    assert '"broken" is withheld: its schema is not valid' in caplog.text
