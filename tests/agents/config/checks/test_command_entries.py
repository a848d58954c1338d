"""`commands` and `slash_command` in signoff.yaml."""

import json

import pytest
from typer.testing import CliRunner

from agents.config_types.errors import ConfigError
from bot.cli import app
from tests.rig.setups.config import ENVIRON, FIRST_LINE, SHOP, load_shop


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("commands: {r: {tool: refnd}}", 'commands.r.tool: there is no tool "refnd". Did you mean "refund"'),
        ("commands: {r: {tool: refund, args: [order]}}", 'commands.r.args[0]: there is no argument "order"'),
        ("commands: {r: {tool: refund, args: [amount, amount]}}", 'commands.r.args[1]: "amount" is listed twice'),
        ("commands: {Help: {tool: refund}}", "commands.Help: this word lists the commands"),
        ("commands: {r: {tool: refund}, R: {tool: refund}}", "commands.R: capitals don't count"),
        ("slash_command: Ops", "slash_command: expected a slash"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, lines, message):
    with pytest.raises(ConfigError) as caught:
        load_shop(tmp_path, rest=lines)
    assert f"signoff.yaml:{FIRST_LINE}: {message}" in str(caught.value)


def test_a_command_cannot_stand_for_a_tool_that_runs_nothing(tmp_path):
    with pytest.raises(ConfigError, match="release is `approval_only`"):
        load_shop(
            tmp_path,
            rest="commands: {r: {tool: release}}",
            shop=f"{SHOP}  release: {{description: Ship., approval_only: true}}\n",
        )


def test_check_the_examples_and_the_manifest_know_the_commands(tmp_path):
    rules = """
        rules: [{when: 'agent == "(command)"', then: allow}]
        examples:
          - {args: {order_id: "7", amount: 1}, command: pay, expect: allow}
          - {args: {order_id: "7", amount: 1}, expect: ask}
    """
    rest = (
        "agents: {assistant: {tools: [refund]}}\nslash_command: /ops\ncommands: {pay: {tool: refund, args: [order_id]}}"
    )
    path = load_shop(tmp_path, rules, rest).path

    def printed(*arguments, environ=ENVIRON):
        result = CliRunner().invoke(app, [*arguments, "-c", str(path)], env=environ, catch_exceptions=False)
        assert result.exit_code == 0, result.stdout
        return " ".join(result.stdout.split())

    assert "/ops pay ORDER_ID amount=… [reason=…] calls refund" in printed("check")
    printed("policy", "test")
    manifest = json.loads(printed("manifest", "--json", "--http", "https://example.com", environ={}))
    [command] = manifest["features"]["slash_commands"]
    assert (command["command"], command["url"]) == ("/ops", "https://example.com/slack/events")
    assert command["should_escape"]
