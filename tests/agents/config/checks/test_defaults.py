"""`defaults.rules`, and the tools that `check` names because a requester can approve them alone."""

import pytest

from agents.config_types.errors import ConfigError
from approvals.people import Membership
from approvals.rules.facts import Facts
from bot.cli.setup.check import check
from tests.rig.approvals import call
from tests.rig.setups.config import load_shop

SERVER = "mcp: {box: {url: 'http://127.0.0.1:9', tools: {peek: {read_only: true}, wipe: {}}}}"
AGENTS = "agents: {assistant: {tools: [refund, box], memory: true}}"
FINANCE = "{then: ask, approvers: [finance]}"
TRIGGER = "triggers: {hook: {token: a-long-webhook-token, channel: C0INCIDENT, prompt: Look.}}"


def load(folder, defaults="", refund="", more=""):
    return load_shop(
        folder, refund, "\n".join([SERVER, AGENTS, more, defaults and f"defaults: {{rules: [{defaults}]}}"])
    )


def test_they_cover_each_state_changing_call_that_no_rule_of_its_tool_matches(tmp_path):
    defaults = f"{{when: 'has(args.amount) && args.amount > 900', then: deny, name: cap}}, {FINANCE}"
    policy = load(tmp_path, defaults, "rules: [{when: 'args.amount < 10', then: allow}]").policy

    def rule(tool, amount=20):
        made = call("k", amount).model_copy(update={"tool": tool})
        return policy.judge(Facts(call=made, requester=Membership("UREQ"))).rule

    assert [rule("refund", amount) for amount in (5, 20, 901)] == ["rule 1", "default rule 2", "cap"]
    assert {rule(tool) for tool in ("box_wipe", "box_unlisted", "save_note")} == {"default rule 2"}
    assert {rule(tool) for tool in ("lookup_order", "box_peek")} == {"default"}


@pytest.mark.parametrize(
    ("defaults", "refund", "named"),
    [
        ("", "", "refund, box_wipe, save_note, delete_note, box_*"),
        (FINANCE, "", None),
        (FINANCE, "rules: [{when: 'args.amount < 10', then: ask}]", "refund"),
        (FINANCE, "rules: [{then: ask, approvers: [finance], self_approval: true}]", "refund"),
        (FINANCE, "rules: [{then: ask, approvers: [finance], self_approval: true, quorum: 2}]", None),
        ("{when: channel.dm, then: deny}", "rules: [{then: allow}]", "box_wipe, save_note, delete_note, box_*"),
    ],
)
def test_check_names_the_tools_that_a_requester_can_approve_alone(tmp_path, capsys, defaults, refund, named):
    check(load(tmp_path, defaults, refund))
    lines = [line for line in capsys.readouterr().out.splitlines() if "alone" in line]
    assert lines == ([f"A requester can approve these alone: {named}."] if named else [])


def test_they_give_a_triggers_run_its_approvers(tmp_path):
    assert load(tmp_path, FINANCE, more=TRIGGER).file.triggers


@pytest.mark.parametrize(
    ("defaults", "refund", "more", "message"),
    [
        ("{then: ask, approvers: [finanse]}", "", "", r"defaults.rules\[0\].approvers\[0\]: there is no group"),
        ("{then: deny}, {then: allow}", "", "", r"defaults.rules\[1\].*unreachable"),
        ("{when: 'preview.a == 1', then: deny}", "", "", r"defaults.rules\[0\].when: .*no `preview`"),
        ("{then: ask, escalate: [{after: 1m, tool: pager}]}", "", "", r"defaults.rules\[0\].*no tool"),
        ("{then: ask}", "", TRIGGER, r"defaults.rules\[0\]: trigger:hook could ask"),
        ("{then: deny, name: stop}", "rules: [{then: allow, name: stop}]", "", "has this name too"),
        ("{then: deny, message: '${SHOP_TOKEN}'}", "", "", "holds a secret"),
    ],
)
def test_a_mistake_in_them_is_reported_at_its_place(tmp_path, defaults, refund, more, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, defaults, refund, more)
