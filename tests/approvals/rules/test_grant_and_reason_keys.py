import pytest

from agents.config.rule_examples import failures
from agents.config_types.errors import ConfigError
from approvals.rules import reasons
from approvals.types import ReasonRule
from bot.cli.setup.check import check
from tests.rig.setups.config import AGENTS, SHOP, load_shop

TICKET = ReasonRule(pattern="CHG-[0-9]+")


@pytest.mark.parametrize(
    ("message", "ticket"),
    [
        ("drop it (CHG-12).", "CHG-12"),
        ("_CHG-12_ and again https://tickets.example/CHG-12", "CHG-12"),
        ("CHG-12, or was it CHG-13?", ""),
        ("CHG-12O4", ""),
        ("XCHG-12", ""),
        ("chg-12", ""),
        ("CHG-" + "1" * 500, ""),
        ("CHG-12 " + "x" * 4000, ""),
    ],
    ids=lambda text: text[:20],
)
def test_a_message_gives_its_ticket_only_if_that_is_unambiguous(message, ticket):
    assert reasons.choose(TICKET, "", reasons.tickets([TICKET], message)) == ticket


@pytest.mark.parametrize("words", ["", "\u200b", "...", "x" * 501], ids=len)
def test_these_are_no_reason(words):
    assert reasons.problem(ReasonRule(), words)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("rules: [{then: allow, grant: {}}]", "only with `then: ask`"),
        ("rules: [{then: ask, grant: }]", "has no value"),
        ("rules: [{then: ask, grant: {for: 60}}]", r"grant\.for: expected a duration"),
        ("rules: [{then: ask, grant: {fro: 1h}}]", 'Did you mean "for"'),
        ("rules: [{then: ask, grant: {calls: 0}}]", r"grant\.calls"),
        ("rules: [{then: ask, grant: {same: [order]}}]", 'no argument `order`. Did you mean "order_id"'),
        ("rules: [{then: ask, choices: [edit], grant: {}}]", "needs approve"),
        ("reason: CHG-1", "expected `true`, or a pattern"),
        ("reason:", "expected `true`, or a pattern"),
        ("reason: {patern: x}", 'Did you mean "pattern"'),
        ('reason: {pattern: "CHG-["}', r"reason\.pattern: is not a regular expression"),
        ('reason: {pattern: ".*"}', "matches empty text"),
    ],
)
def test_a_mistake_is_refused_with_its_key(tmp_path, entry, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load_shop(tmp_path, entry)


def test_a_grant_is_bound_to_its_rule_and_its_people_but_not_to_its_position(tmp_path):
    def grant(when="args.amount > 1", earlier="", shop=SHOP):
        entry = f'rules: [{earlier}{{when: "{when}", then: ask, approvers: [finance], grant: {{}}}}]'
        return load_shop(tmp_path, entry, shop=shop).policy.of("refund").rules[-1].then.grant

    assert grant() == grant(earlier='{when: "args.amount > 99", then: deny}, ')
    assert grant() != grant("args.amount > 2")
    assert grant() != grant(shop=SHOP.replace("U0FIN00002", "U0FIN00003"))


def test_check_and_policy_test_know_of_them(tmp_path, capsys):
    entry = """
    reason: true
    rules: [{then: ask, approvers: [finance], grant: {for: 2h, same: [order_id], calls: 3}}]
    examples: [{args: {order_id: A, amount: 1}, expect: ask, approvers: [finance]}]
    """
    schedule = "schedules: {daily: {cron: '0 9 * * *', channel: C0OPS, owner: U0BOB1, prompt: Go.}}"
    check(config := load_shop(tmp_path, entry, f"{AGENTS}\n{schedule}"))
    printed = " ".join(capsys.readouterr().out.split())
    assert "Allow covers 3 more call(s) with the same order_id for 2h" in printed
    assert "Refused for schedule:daily" in printed
    assert list(failures(config)) == []
