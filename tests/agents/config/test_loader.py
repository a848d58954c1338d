from datetime import timedelta
from pathlib import Path

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from approvals.rules.rule import Allow, Deny
from approvals.rules.tool_policy import Total
from approvals.types import Terms
from tests.rig.setups.config import AGENTS, FIRST_LINE, SHOP, load_shop


def refusal(*args, **kwargs):
    with pytest.raises(ConfigError) as caught:
        load_shop(*args, **kwargs)
    return str(caught.value)


def test_without_a_file_there_is_a_plain_assistant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config(None, {})
    assert (config.path, config.folder, config.default_agent, config.tools) == (None, tmp_path, "assistant", {})


def test_the_file_in_the_working_folder_is_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("signoff.yaml").write_text("agents: {desk: {}}")
    assert load_config(None, {}).default_agent == "desk"


def test_a_missing_file_or_a_broken_link_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=r"signoff\.yaml"):
        load_config(Path("signoff.yaml"), {})
    Path("signoff.yaml").symlink_to("gone.yaml")
    with pytest.raises(ConfigError, match=r"signoff\.yaml"):
        load_config(None, {})


def test_the_rules_become_a_policy(tmp_path):
    refund = """
        requesters: [support, U0BOSS0001]
        channels: [C0SUPPORT1, dm]
        totals: {day: {sum: amount, per: [order_id], within: 12h}}
        rules:
          - {when: "args.amount > 5000", then: deny, message: Use the bank.}
          - {when: "totals.day >= 100", then: ask, approvers: [finance, U0FIN00001, S0123ABCD], quorum: 2,
             self_approval: true, expires: 4h, remind: 1h, choices: [reject, approve], post_in: C0FINANCE1}
          - {then: allow}
    """
    policy = load_shop(tmp_path, refund, f"{AGENTS}\npeople: {{guests: true}}").policy
    tool = policy.of("refund")
    assert (policy.guests, policy.external, tool.read_only, policy.of("lookup_order").read_only) == (1, 0, 0, 1)
    assert (tool.requesters, tool.channels) == (("@support", "U0BOSS0001"), ("C0SUPPORT1", "dm"))
    assert tool.totals == {"day": Total("amount", ("order_id",), timedelta(hours=12))}
    assert [rule.then for rule in tool.rules] == [
        Deny("rule 1", "Use the bank."),
        Terms(
            rule="rule 2",
            approvers=("U0FIN00001", "U0FIN00002", "S0123ABCD"),
            quorum=2,
            self_approval=True,
            expires=timedelta(hours=4),
            remind=timedelta(hours=1),
            choices=("approve", "reject"),
            post_in="C0FINANCE1",
        ),
        Allow("rule 3"),
    ]


@pytest.mark.parametrize(
    ("rule", "key", "advice"),
    [
        ("{}", "", '"then" is missing'),
        ("{then: alow}", ".then", '"allow"'),
        ("{then: }", ".then", "has no value"),
        ("{wen: 'args.amount < 5', then: allow}", ".wen", 'Did you mean "when"?'),
        ("{when: , then: allow}", ".when", "has no value"),
        ("{when: ' ', then: allow}", ".when", "has no value"),
        ("{when: true, then: allow}", ".when", "remove `when`"),
        ("{when: false, then: allow}", ".when", "comment it out"),
        ("{when: '// later', then: allow}", ".when", "does not parse"),
        ("{when: 'args.amount >', then: allow}", ".when", "does not parse"),
        ("{when: 'args.amout > 5', then: allow}", ".when", 'Did you mean "amount"?'),
        ("{when: 'totals.day > 5', then: allow}", ".when", "no total `day`"),
        ("{when: '\"ops\" in user.groups', then: allow}", ".when", "finance, support"),
        ("{then: ask, approvers: }", ".approvers", "has no value"),
        ("{then: ask, approvers: []}", ".approvers", "empty"),
        ("{then: ask, approvers: finance}", ".approvers", "a list"),
        ("{then: ask, approvers: [fnance]}", ".approvers[0]", 'Did you mean "finance"?'),
        ("{then: ask, approvers: [SUPPORT]}", ".approvers[0]", 'Did you mean "support"?'),
        ("{then: ask, approvers: ['']}", ".approvers[0]", "no group"),
        ("{then: allow, approvers: [finance]}", ".approvers", "only with `then: ask`"),
        ("{then: deny, expires: 1h}", ".expires", "only with `then: ask`"),
        ("{then: ask, quorum: 0}", ".quorum", "at least 1"),
        ("{then: ask, quorum: true}", ".quorum", "whole number"),
        ("{then: ask, quorum: 2}", ".quorum", "the requester alone"),
        ("{then: ask, approvers: [finance, U0FIN00001], quorum: 3}", ".quorum", "only 2 people"),
        ("{then: ask, self_approval: false}", ".self_approval", "needs `approvers`"),
        ("{then: ask, remind: 24h}", ".remind", "shorter than"),
        ("{then: ask, expires: 1h, remind: 2h}", ".remind", "which is 1h"),
        ("{then: ask, choices: [reject]}", ".choices", "approve or edit"),
        ("{then: ask, post_in: C0FINANCE1}", ".post_in", "needs `approvers`"),
        ("{then: ask, approvers: [finance], post_in: finance}", ".post_in", "channel id"),
    ],
)
def test_a_mistaken_rule_is_refused_at_its_line(tmp_path, rule, key, advice):
    message = refusal(tmp_path, f"rules:\n  - {rule}")
    assert f"signoff.yaml:{FIRST_LINE + 1}: tools.refund.rules[0]{key}: " in message
    assert advice in message


@pytest.mark.parametrize(
    ("line", "key", "advice"),
    [
        ("rules:", "rules", "has no value"),
        ("rules: [null]", "rules[0]", "has no value"),
        ("rules: [{then: allow}, {then: deny}]", "rules[1].then", "unreachable"),
        ("read_only: 'yes'", "read_only", "true or false"),
        ("requesters:", "requesters", "has no value"),
        ("requesters: []", "requesters", "empty"),
        ("requesters: [suport]", "requesters[0]", 'Did you mean "support"?'),
        ("channels:", "channels", "has no value"),
        ("channels: []", "channels", "empty"),
        ("channels: [general]", "channels[0]", "channel id"),
        ("totals: {day: {sum: }}", "totals.day.sum", "has no value"),
        ("totals: {day: {sum: reason}}", "totals.day.sum", "can't be added up"),
        ("recheck: true", "recheck", "needs a `preview`"),
        ("preview: lookup", "preview", 'Did you mean "lookup_order"?'),
        ("preview: refund", "preview", "its own preview"),
        ("preview: {tool: lookup_order, args: {}}", "preview", 'needs "order_id"'),
        ("preview: {tool: lookup_order, args: {order: x}}", "preview.args.order", 'Did you mean "order_id"?'),
        ("preview: {tool: lookup_order, args: {order_id: '{order}'}}", "preview.args.order_id", '"order_id"?'),
        ("preview: {tool: lookup_order, args: {order_id: '{amount}'}}", "preview.args.order_id", "differ in type"),
        ("preview: {tool: lookup_order, args: {order_id: 'A{order_id}'}}", "preview.args.order_id", "alone"),
        ("preview: {tool: lookup_order, args: {order_id: {order_id}}}", "preview.args.order_id", "quotes"),
        ("preview: {tool: lookup_order, args: {order_id: A7, detail: long}}", "preview.args.detail", "short"),
        ("examples: [{expect: allow, quorum: 2}]", "examples[0].quorum", "only with `expect: ask`"),
        ("examples: [{expect: ask, agent: asistant}]", "examples[0].agent", 'Did you mean "assistant"?'),
        ("examples: [{expect: ask, totals: {day: 5}}]", "examples[0].totals.day", "no total"),
        ("examples: [{expect: ask, approvers: [ops]}]", "examples[0].approvers[0]", "no group"),
    ],
)
def test_a_mistake_beside_the_rules_is_refused_at_its_line(tmp_path, line, key, advice):
    message = refusal(tmp_path, line)
    assert f"signoff.yaml:{FIRST_LINE}: tools.refund.{key}: " in message
    assert advice in message


@pytest.mark.parametrize("members", ["[]", "", "[alice]", "[support]", "[SRE]", "['@']", "['<@U1>']", "[7]"])
def test_a_group_holds_only_ids_and_user_groups(tmp_path, members):
    assert "signoff.yaml:2: groups.finance" in refusal(tmp_path, shop=SHOP.replace("[U0FIN00001, U0FIN00002]", members))


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("agents: {a: {tools: [refnd]}}", 'agents.a.tools[0]: there is no tool "refnd". Did you mean "refund"?'),
        ("agents: {a: {tools: [refund, refund]}}", "agents.a.tools[1]: "),
        ("agents: {a: {model: big}}", 'agents.a.model: there is no model "big".'),
        ("default_agent: b\nagents: {a: {}}", 'default_agent: there is no agent "b". Choose from: a.'),
        ("models: {m: {name: x, fallback: n}}\nagents: {a: {}}", 'models.m.fallback: there is no model "n".'),
        ("models: {m: {name: x, fallback: m}}\nagents: {a: {}}", "models.m.fallback: "),
        (
            "models: {l: {name: x, fallback: m}, m: {name: x, fallback: n}, n: {name: x, fallback: m}}\n" + AGENTS,
            "models.m.fallback: the fallbacks go in a circle: m -> n -> m.",
        ),
    ],
)
def test_a_name_must_refer_to_something(tmp_path, rest, expected):
    assert f"signoff.yaml:{FIRST_LINE}: {expected}" in refusal(tmp_path, rest=rest)


def test_an_agent_needs_the_permission_of_its_tools(tmp_path):
    assert 'agents.assistant.tools[1]: refund needs the permission "pay"' in refusal(tmp_path, "permission: pay")
    config = load_shop(tmp_path, "permission: pay", "agents: {a: {tools: [refund], permissions: [pay]}}")
    assert config.file.permission_for("refund") == "pay"


def test_a_mistake_in_a_declaration_gets_its_line(tmp_path):
    assert "signoff.yaml:11: tools.lookup_order.http" in refusal(tmp_path, shop=SHOP.replace("/{order_id}", "/{id}"))


def test_a_preview_must_be_read_only(tmp_path):
    message = refusal(tmp_path, "preview: lookup_order", shop=SHOP.replace("read_only: true", "read_only: false"))
    assert "lookup_order must be `read_only: true`" in message


@pytest.mark.parametrize(
    ("preview", "arguments"),
    [
        ("lookup_order", {"order_id": "A7", "detail": "short"}),
        ("{tool: lookup_order, args: {order_id: '{reason}', detail: full}}", {"order_id": "B1", "detail": "full"}),
        ("{tool: lookup_order, args: {order_id: '${FIXED}'}}", {"order_id": "{reason}", "detail": "short"}),
    ],
)
def test_a_preview_takes_its_arguments_from_the_call(tmp_path, preview, arguments):
    plan = load_shop(tmp_path, f"preview: {preview}\nrecheck: true", FIXED="{reason}").previews["refund"]
    assert (plan.tool, plan.recheck) == ("lookup_order", True)
    assert plan.arguments({"order_id": "A7", "amount": 5, "reason": "B1"}) == arguments


def test_every_kind_of_secret_is_masked(tmp_path):
    rest = """
        models:
          default:
            name: ${MODEL}
            base_url: http://ana:typed-login@127.0.0.1:9/v1
            api_key: typed-key
            headers: {X-Org: "org ${ORG}", X-Title: Signoff}
          other: {name: "${OTHER_TOKEN}", base_url: "${GATEWAY}"}
        agents: {a: {prompt: "You work for ${COMPANY}."}}
    """
    environ = {"MODEL": "small", "ORG": "org-7731a", "OTHER_TOKEN": "by-name", "COMPANY": "Acme"}
    config = load_shop(tmp_path, rest=rest, GATEWAY="http://bo:env-login@127.0.0.1:9", **environ)
    for secret in ["shop-token-123", "typed-login", "typed-key", "org-7731a", "by-name", "env-login"]:
        assert config.secrets.mask(secret) == "[secret]"
        assert secret not in repr(config)
    assert config.secrets.mask("small Signoff Acme") == "small Signoff Acme"


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"rest": "agents: {a: {prompt: 'Use ${SHOP_TOKEN}'}}"}, "agents.a.prompt"),
        ({"rest": "agents: {a: {description: '${SAME}'}}"}, "agents.a.description"),
        ({"rest": "agents: {a: {prompt: 'See ${DATABASE}'}}"}, "agents.a.prompt"),
        ({"rest": "agents: {a: {prompt: 'Use a-long-secret-typed-twice'}}"}, "agents.a.prompt"),
        ({"refund": "rules: [{then: deny, message: '${SHOP_TOKEN}'}]"}, "tools.refund.rules[0].message"),
        ({"shop": SHOP.replace("Refund an order.", "${SHOP_TOKEN}")}, "tools.refund.description"),
        ({"shop": SHOP.replace('default: ""', 'default: "${SHOP_TOKEN}"')}, "tools.refund.args.reason.default"),
    ],
)
def test_a_secret_may_not_be_put_where_it_would_be_seen(tmp_path, changes, key):
    secret = "a-long-secret-typed-twice"
    message = refusal(tmp_path, **changes, SHOP_TOKEN=secret, SAME=secret, DATABASE="postgres://ana:hunter2@db/x")
    assert f": {key}: " in message
    assert "holds a secret" in message
    assert secret not in message
    assert "hunter2" not in message


def test_a_weak_password_may_be_an_ordinary_word_in_a_prompt(tmp_path):
    config = load_shop(tmp_path, rest="agents: {a: {prompt: You know postgres.}}", SHOP_TOKEN="postgres")
    assert config.file.agents["a"].prompt == "You know postgres."
