"""`mask`, for each kind of tool. Those of `sql` are with its other tests."""

import json
import logging

import pytest
from hypothesis import given

from agents.config_types.errors import ConfigError
from agents.tools.results.masking import WITHHELD, Mask
from tests.rig.fuzzing import mutations, odd_text
from tests.rig.mcp import STDIO, connected, load
from tests.rig.slack.drawing import seeded
from tests.rig.tools import opened

HIDDEN = "ana@example.com"
ISSUE = {"title": "Down", "author": {"name": "Ana", "email": HIDDEN}}
SHOWN = '{"title": "Down", "author": {"name": "Ana"}}'
MASK = "mask: [author.email]"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{"email": "kept", "n": 1.10, "author": {"Email": "x"}}', '{"email": "kept", "n": 1.10, "author": {}}'),
        ('{"error": {"in": [{"author": [{"email": "x"}]}]}}', '{"error": {"in": [{"author": [{}]}]}}'),
        ('{"author.email": "x", "coauthor": {"email": "kept"}}', '{"coauthor": {"email": "kept"}}'),
        (r'{"author": "{\"email\": \"x\", \"id\": 1}"}', r'{"author": "{\"id\": 1}"}'),
        (r'{"log": "sent {\"email\": \"x\"}"}', json.dumps({"log": WITHHELD})),
        ('{"author": {"email": "x"}}\n{"id": 2}\n', '{"author": {}}\n{"id": 2}'),
        ('{"author": {"email": "x"', WITHHELD),
        ('"x"', WITHHELD),
        ("author.email: x", WITHHELD),
        pytest.param("[" * 100_000, WITHHELD, id="deep"),
    ],
)
def test_fields_are_removed_and_what_cannot_be_read_is_withheld(text, shown):
    assert Mask(("author.email",)).text(text) == shown
    assert Mask().text(text) == text


async def test_http_results_and_errors(service):
    entry = f"{MASK}\nhttp: {{method: POST, url: '{service.url}/i', success: \"!has(response.body.no)\"}}"
    async with opened(entry) as tool:
        for status, reply, ending, shown in [
            (200, {"json": ISSUE}, "ok", SHOWN),
            (200, {"json": ISSUE | {"no": 1}}, "failed", '"Ana"'),
            (422, {"json": {"error": ISSUE}}, "failed", SHOWN),
            (500, {"text": f"Could not mail {HIDDEN}"}, "unknown", "HTTP 500"),
        ]:
            service.reply("POST", "/i", status=status, **reply)
            outcome = await tool()
            assert (outcome.status, shown in outcome.text, HIDDEN in outcome.text) == (ending, True, False)


async def test_a_commands_output_and_errors(tmp_path):
    (tmp_path / "issue").write_text(json.dumps(ISSUE))
    async with opened(f"{MASK}\ncommand: [cat, issue, {HIDDEN}]", tmp_path) as tool:
        assert (await tool()).text == f"Exit code 1.\nstdout:\n{SHOWN}\nstderr:\n{WITHHELD}"


async def test_a_functions_result_and_exceptions(tmp_path, caplog, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "masked_issues.py").write_text(
        "from langchain_core.tools import ToolException\n"
        "def get(fault: str):\n"
        f"    if fault: raise (ToolException if fault == 'tool' else KeyError)({HIDDEN!r})\n"
        f"    return {ISSUE!r}\n"
    )
    caplog.set_level(logging.DEBUG)
    async with opened(f"{MASK}\npython: masked_issues:get", tmp_path) as tool:
        texts = [(await tool(fault=fault)).text for fault in ("", "tool", "bug")]
    assert texts == [SHOWN, WITHHELD, f"KeyError: {WITHHELD}"]
    assert ("broke" in caplog.text, HIDDEN in caplog.text) == (True, False)


async def test_an_mcp_servers_blocks_and_errors(tmp_path):
    file = f"mcp: {{box: {{{STDIO}, tools: {{reply: {{{MASK}}}, refuse: {{{MASK}}}}}}}}}"
    reply = {"content": [{"type": "text", "text": f"By {HIDDEN}"}], "structuredContent": ISSUE}
    async with connected(tmp_path, file) as mcp:
        for failed in (False, True):
            outcome = await mcp.call("box_reply", text=json.dumps(reply | {"isError": failed}))
            assert outcome.text == f"{WITHHELD}\n{SHOWN}"
        assert (await mcp.call("box_refuse")).text == WITHHELD


@pytest.mark.parametrize("path", ["items[].email", "items.*.email", "items.0.email", "$.email", "a..b", "a, b"])
def test_a_path_that_could_match_nothing_stops_the_start(tmp_path, path):
    with pytest.raises(ConfigError, match=r"like author\.email"):
        load(tmp_path, f"tools: {{box: {{description: d, command: [df], mask: ['{path}']}}}}")


@seeded
@given(mutations([{"issues": [ISSUE], "log": json.dumps(ISSUE)}], keys=["author", "id"]), odd_text("\n{}", "[1]"))
def test_a_masked_field_is_never_shown_whatever_surrounds_it(result, noise):
    text = json.dumps(result)
    for each in (text, text + noise, noise + text, text[: -len(noise)]):
        assert HIDDEN not in Mask(("author.email",)).text(each)


def test_a_long_key_or_deep_nesting_does_not_stop_a_mask():
    mask, key, fields = Mask(("author.email",)), "k" * 2_000_000, dict.fromkeys(map(str, range(100_000)))
    assert mask.value({key: fields | ISSUE}) == {key: fields | json.loads(SHOWN)}
    deep = ISSUE
    for _ in range(5000):
        deep = [deep]
    assert mask.value(deep) == WITHHELD
