"""What `signoff check` and `policy test` make of callers' tools."""

import pytest

from agents.config_types.errors import ConfigError
from bot.cli.setup.policy import run_examples
from tests.rig.setups.config import SHOP, load_shop

RELEASE = "  release: {description: Ship., args: {build: {type: string}}, approval_only: true, %s}\n"
ANAS = "tools: [refund], on_behalf_of: U0ANA00001"


def caller(entry):
    return f"api: {{callers: {{ci: {{token: {'c' * 32}, {entry}}}}}}}"


@pytest.mark.parametrize(
    ("refund", "rest", "words"),
    [
        ("", caller("tools: [refund]"), "never approves its own call"),
        ("rules: [{when: 'args.amount < 5', then: allow}]", caller("tools: [refund]"), "no rule matches"),
        (
            "rules: [{then: ask, approvers: ['api:ci'], self_approval: true}]",
            caller("tools: [refund]"),
            "nobody to ask",
        ),
        ("requesters: [bots]", caller("tools: [refund]"), "nobody to ask"),
        ("rules: [{then: ask, approvers: [U0ANA00001]}]", caller(ANAS), "too few people other than U0ANA00001"),
        ("rules: [{then: ask, approvers: [U0ANA00001, U0BOB00001], quorum: 2}]", caller(ANAS), "too few people"),
        (
            "rules: [{then: ask, approvers: ['api:ci', U0BOB00001], quorum: 2}]",
            caller("tools: [refund]"),
            "nobody to ask",
        ),
        ("", caller("tools: [refnud]"), "Did you mean"),
        ("", caller("tools: [refund], on_behalf_of: ana"), "Slack user id"),
        ("", caller("on_behalf_of: U0ANA00001"), "Give it `tools`"),
        ("approval_only: true", "", "has http and approval_only"),
        ("", "schedules: {daily: {cron: '0 9 * * *', channel: C0A1, owner: U0A1, prompt: a}}", "the file has none"),
    ],
)
def test_a_mistake_is_named(tmp_path, refund, rest, words):
    shop = SHOP.replace("groups:\n", "groups:\n  bots: ['api:ci']\n") if "bots" in refund else SHOP
    with pytest.raises(ConfigError, match=words):
        load_shop(tmp_path, refund, rest, shop=shop)


@pytest.mark.parametrize(
    ("refund", "entry"),
    [
        ("", "tools: [lookup_order]"),
        ("", ANAS),
        ("rules: [{then: ask, approvers: [U0ANA00001], self_approval: true}]", ANAS),
        ("""rules: [{when: 'user.id != "U0ANA00001"', then: ask, approvers: [U0ANA00001]}]""", ANAS),
        ("""rules: [{when: '"finance" in user.groups', then: allow}, {then: ask, approvers: [U0ANA00001]}]""", ANAS),
        ("rules: [{when: 'agent == \"api:ci\"', then: ask, approvers: [finance]}]", "tools: [refund]"),
    ],
)
def test_a_caller_with_someone_to_ask_needs_no_agent(tmp_path, refund, entry):
    assert load_shop(tmp_path, refund, caller(entry)).default_agent == ""


def test_an_approval_only_tool_offers_edit_only_if_its_rule_asks_and_is_for_no_agent(tmp_path):
    def load(entry, rest=""):
        return load_shop(tmp_path, "", rest, shop=f"tools:\n{RELEASE % entry}")

    config = load("""rules: [{when: 'args.build == "a"', then: ask, choices: [approve, edit]}, {then: ask}]""")
    choices = [rule.then.choices for rule in config.policy.of("release").rules]
    assert choices == [("approve", "edit"), ("approve", "reject")]
    for entry, rest in [("lock: [build]", ""), ("read_only: true", ""), ("", "agents: {a: {tools: [release]}}")]:
        with pytest.raises(ConfigError, match=r"caller|approval_only"):
            load(entry, rest)


@pytest.mark.parametrize(("person", "expect"), [("U0ANA00001", "ask"), ("U0FIN00001", "deny")])
def test_an_example_can_be_a_callers_call_for_a_person(tmp_path, person, expect):
    refund = f"""
        rules: [{{when: 'agent == "api:ci"', then: ask, approvers: [finance], quorum: 2}}, {{then: allow}}]
        examples: [{{args: {{order_id: "7", amount: 1}}, caller: ci, for: {person}, expect: {expect}}}]
    """
    assert run_examples(load_shop(tmp_path, refund, caller("tools: [refund]")))
