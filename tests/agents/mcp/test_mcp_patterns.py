"""A key with `*` under a server's `tools` is the entry of each tool that it matches."""

import json

import pytest

from agents.config_types.errors import ConfigError
from tests.rig.fakes.mcp_server import tool
from tests.rig.mcp import Remote, connected, load


@pytest.fixture
async def server(tmp_path):
    async with Remote(tmp_path) as remote:
        yield lambda tools: f"mcp: {{box: {{url: '{remote.url}/mcp', tools: {tools}}}}}"


@pytest.mark.parametrize(
    ("entries", "listed", "why"),
    [
        ("{'get_*': {read_only: true}}", tool("get_and_drop", annotations={"readOnlyHint": False}), "says otherwise"),
        ("{'get_*': {rules: [{when: args.text > 1, then: deny}]}}", tool("get_x", {"properties": {"a": {}}}), "text"),
        ("{'*_drop': {rules: [{then: deny}]}}", tool("x" * 70 + "_drop"), "match box_xxx"),
        ("{'*': {read_only: true}, 'dorp_*': {rules: [{then: deny}]}}", tool("drop_it"), "may be meant for it"),
        ("{'get_*': {read_only: true}, '*_user': {mask: [email]}}", tool("get_user"), 'matches "*_user" as well'),
    ],
)
async def test_a_tool_that_a_pattern_does_not_fit_is_withheld(tmp_path, server, caplog, entries, listed, why):
    (tmp_path / "tools.json").write_text(json.dumps([listed]))
    async with connected(tmp_path, server(entries)) as mcp:
        assert [name for name in await mcp.tools() if name.startswith(f"box_{listed['name'][:20]}")] == []
    assert why in caplog.text


def test_an_entry_keeps_the_restrictions_of_its_patterns_and_none_of_their_permissions(tmp_path, server):
    entries = """{
      '*': {mask: [email], requesters: [U0ANA00001], rules: [{then: ask, approvers: [U0BEN00001]}]},
      'pay*': {mask: [iban], rules: [{when: args.amount > 99, then: deny}, {then: allow}]},
      pay: {timeout: 1m}, pay_back: {rules: [{then: ask}]}, look: {read_only: true}}"""
    config = load(tmp_path, server(entries))
    assert config.file.mcp["box"].tools["pay"].mask == ("iban", "email")
    pay, pay_back, look = (config.policy.of(f"box_{name}") for name in ("pay", "pay_back", "look"))
    assert [type(each).__name__ for each in pay.verdicts] == ["Deny", "Terms"]
    assert (pay.approvers, pay_back.approvers) == ({"U0BEN00001"}, set())
    assert (look.never_asks, look.requesters) == (True, ("U0ANA00001",))


def test_totals_need_one_tool(tmp_path, server):
    with pytest.raises(ConfigError, match="`totals` count the calls of one tool"):
        load(tmp_path, server("{'pay*': {totals: {calls: {within: 1h}}}}"))
