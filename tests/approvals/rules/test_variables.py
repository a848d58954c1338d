"""`now`, `preview`, `path_under` and the origins, from the file to the verdict, and their mistakes."""

from datetime import datetime

import pytest

from agents.config.rule_examples import failures
from agents.config_types.errors import ConfigError
from approvals.people import Membership
from approvals.rules.conditions import Condition, ConditionError
from approvals.rules.facts import Facts
from approvals.rules.rule import Allow, Deny, FactMissing
from approvals.types import Outcome, Person, Preview
from tests.rig.approvals import call
from tests.rig.setups.config import AGENTS, load_shop


def allowing(folder, condition, more="", rest=""):
    rules = f"preview: lookup_order\nrules: [{{when: '{condition}', then: allow}}]\n{more}"
    return load_shop(folder, rules, f"{AGENTS}\n{rest}")


def facts(**more):
    return Facts(**{"call": call("k", 20), "requester": Membership("UREQ")} | more)


@pytest.mark.parametrize(
    ("folder", "inside", "outside"),
    [
        (
            "/srv/data",
            ["/srv/data", "/srv/data/", "//srv///data/a", "/srv/x/../data/./a", "/../srv/data/a", "/srv/data/..a"],
            ["/srv/data-old/a", "/srv/data/../a", "/srv/data/a/../..", "srv/data/a", "/srv", "/SRV/data", ""],
        ),
        ("/", ["/", "/a/../.."], ["a"]),
        ("out/", ["out/a", "./out/a"], ["../out/a", "out/../../out/a", "/out/a"]),
        (".", ["a", "a/.."], ["..", "a/../../b", "/a", ""]),
        ("", [], ["a", "/a", ""]),
    ],
)
def test_path_under_resolves_dots_and_slashes(folder, inside, outside):
    condition = Condition("path_under(args.path, args.folder)")
    assert [path for path in inside + outside if condition.holds({"args": {"path": path, "folder": folder}})] == inside
    with pytest.raises(ConditionError, match="wrong type"):
        condition.holds({"args": {"path": 7, "folder": folder}})


@pytest.mark.parametrize(
    ("instant", "local"),
    [
        ("2027-01-31T23:30:00Z", '["2027-02-01", "mon", 0, 30]'),
        ("2027-03-28T00:59:00Z", '["2027-03-28", "sun", 1, 59]'),
        ("2027-03-28T01:00:00Z", '["2027-03-28", "sun", 3, 0]'),
    ],
)
def test_now_is_in_the_files_time_zone(tmp_path, instant, local):
    config = allowing(
        tmp_path, f"[now.date, now.weekday, now.hour, now.minute] == {local}", rest="timezone: Europe/Berlin"
    )
    assert config.policy.judge(facts(at=datetime.fromisoformat(instant))) == Allow("rule 1")


@pytest.mark.parametrize(
    ("condition", "text", "refusal"),
    [
        ('preview == "up"', "up\n", ""),
        ('preview.owner == "Ana@Shop.example"', '{"owner": "Ana@SHOP.example"}', ""),
        ("size(preview) < 500", "[1, 2]\n[There are more pages.]", "only a part of its result"),
        ("preview.left > 1", '{"total": 5}', "no value for 'left'"),
        ("preview.left > 1", '{"left": NaN}', "wrong type"),
    ],
)
def test_a_preview_is_parsed_and_refuses_when_it_cannot_be_read(tmp_path, condition, text, refusal):
    preview = Preview(tool="lookup_order", args={}, outcome=Outcome(status="ok", text=text))
    verdict = allowing(tmp_path, condition).policy.judge(facts(preview=preview))
    assert refusal in verdict.message if refusal else verdict == Allow("rule 1")


@pytest.mark.parametrize("variable", ["now", "preview", "origin", "links", "conversation", "alert"])
def test_a_fact_that_was_not_gathered_is_never_guessed(tmp_path, variable):
    triggered = call("k", 20).model_copy(update={"requester": Person(id="trigger:a", name="a"), "evidence": None})
    verdict = allowing(tmp_path, f"size({variable}) >= 0").policy.judge(facts(call=triggered))
    assert (type(verdict), isinstance(verdict, Deny), verdict.variable) == (FactMissing, True, variable)


def test_a_macro_may_still_name_its_item_like_a_variable(tmp_path):
    assert allowing(tmp_path, "[args.amount].all(preview, preview > 1)").policy.judge(facts()) == Allow("rule 1")


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ('origin.amont == "requester"', "no argument `amont`"),
        ('origin.amount == "user"', "no origin `user`"),
        ('origin == "requester"', "never equals"),
        ('links.all(each, each.origin in ["requester", "trustd"])', "no origin `trustd`"),
        ('links.all(each, each.domain == "a")', "has no field `domain`"),
        ("conversation.tainted", "has no field `tainted`"),
        ('now.weekday == "monday"', "no weekday `monday`"),
        ('now.hour == "9"', "never equals"),
        ("now.hour == 24", "is never `24`"),
        ('now.date >= "2027-1-5"', "is not a date"),
        ('alert.severity == "high"', "has no field `severity`"),
        ("alert.labels.tier == 1", "never equals"),
        ('reason.text == "a"', "has no field `text`"),
        ("path_under(args.reason)", "takes a path and a folder"),
        ('path_under(args.amount, "/a")', "both as text"),
    ],
)
def test_check_finds_a_mistake_in_any_variable(tmp_path, condition, message):
    with pytest.raises(ConfigError, match=rf"signoff.yaml:\d+: tools.refund.rules.*{message}"):
        allowing(tmp_path, condition)


def test_a_rule_cannot_read_a_preview_that_the_tool_lacks(tmp_path):
    with pytest.raises(ConfigError, match="the tool has no `preview`"):
        load_shop(tmp_path, "rules: [{when: 'preview.left > 1', then: allow}]")


RULES = """
preview: lookup_order
rules:
  - {when: 'links.exists(each, each.origin == "untrusted")', then: deny, name: link}
  - {when: 'conversation.untrusted && origin.order_id != "requester"', then: ask, name: planted}
  - {when: 'conversation.private', then: ask, name: private}
  - {when: 'reason.contains("INC") || has(alert.labels.env)', then: allow, name: incident}
  - {when: 'now.weekday == "sat" || now.date == "2027-12-24" || now.hour < 9', then: deny, name: closed}
  - {when: 'args.amount > preview.refundable', then: deny, name: too-much}
  - {then: allow, name: fine}
examples:
"""


def failing(folder, *examples):
    args = "args: {order_id: A7, amount: 20, reason: 'see https://a.example/x'}"
    listed = "".join(f"  - {{{args}, {example}}}\n" for example in examples)
    return [each.message for each in failures(load_shop(folder, RULES + listed, f"{AGENTS}\ntimezone: Asia/Tokyo"))]


def test_examples_can_give_every_variable(tmp_path):
    assert not failing(
        tmp_path,
        "origin: {reason: untrusted}, expect: deny, rule: link",
        "links: {'https://a.example/x': untrusted}, expect: deny, rule: link",
        "origin: {order_id: untrusted}, expect: ask, rule: planted",
        "origin: {order_id: requester}, conversation: {untrusted: true, private: true}, expect: ask, rule: private",
        "reason: INC-4, expect: allow, rule: incident",
        "alert: {labels: {env: prod}}, expect: allow, rule: incident",
        "now: {weekday: sat}, expect: deny, rule: closed",
        "now: {date: 2027-12-24}, expect: deny, rule: closed",
        "now: {hour: 8, minute: 59}, expect: deny, rule: closed",
        "now: {hour: 9}, preview: {refundable: 19}, expect: deny, rule: too-much",
        "now: {hour: 9}, preview: {refundable: 20}, expect: allow, rule: fine",
    )


def test_an_example_does_not_pass_as_a_denial_for_want_of_a_fact(tmp_path):
    first, second = failing(tmp_path, "expect: deny", "now: {hour: 9}, expect: deny")
    assert ("Give the example a `now`" in first, "Give the example a `preview`" in second) == (True, True)
