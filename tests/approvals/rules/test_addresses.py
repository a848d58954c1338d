"""Capitals in an email address change no verdict for the worse."""

import pytest

from approvals.rules.conditions import Condition
from approvals.rules.rule import Allow, Deny, Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Terms
from tests.approvals.rules.test_policy import judge

STRICT = [Deny("rule 1", "No."), Terms(rule="rule 1")]


def verdict(when, then, otherwise, to):
    return judge(ToolPolicy(rules=(Rule(Condition(when), then), Rule(None, otherwise))), {"to": ["bo@example.com", to]})


@pytest.mark.parametrize("then", STRICT)
@pytest.mark.parametrize(
    ("when", "to"),
    [
        ('args.to.exists(a, a.endsWith("@rival.example"))', "ann@RIVAL.Example"),
        ('args.to.exists(a, a.endsWith("@Rival.example"))', "ann@rival.example"),
        ('"chief@example.com" in args.to', "Chief@Example.com"),
        ("'Chief@example.com' in args.to", "CHIEF@example.com"),
        ('args.to.exists(a, a.startsWith("all@"))', "ALL@example.com"),
        ('args.to.exists(a, a.contains("<chief@example.com>"))', "The Chief <Chief@EXAMPLE.com>"),
        (r'args.to.exists(a, a.matches("^\\S+@rival\\.example$"))', "ann@Rival.example"),
        ('args.to.exists(a, a.endsWith("RC1"))', "library@2.0-RC1"),
        ('args.to.exists(a, a.endsWith("Rival.example"))', "ann@Rival.example"),
        ('args.to.exists(a, a.endsWith(".Rival.example"))', "ann@mail.RIVAL.example"),
        ('args.to.exists(a, a.contains("Rival"))', "ann@Rival.example"),
        (r'args.to.exists(a, a.matches("@Rival\\.example$"))', "ann@Rival.example"),
    ],
)
def test_capitals_get_past_no_rule_that_denies_or_asks(when, to, then):
    assert verdict(when, then, Allow("rule 2"), to) == then
    assert verdict(when, then, Allow("rule 2"), "Ann@Example.com") == Allow("rule 2")


def test_a_rule_that_allows_ignores_the_case_of_the_domain_alone():
    allow, deny = Allow("rule 1"), Deny("rule 2", "No.")
    assert verdict('args.to.all(a, a.endsWith("@example.com"))', allow, deny, "Ann@EXAMPLE.com") == allow
    assert verdict('args.to[1] == "Ann@Example.com"', allow, deny, "Ann@Example.com") == allow
    assert verdict('args.to[1] == "ann@example.com"', allow, deny, "ANN@example.com") == deny
    assert verdict('args.to[1].endsWith("Example.com")', allow, deny, "ann@Example.com") == allow


def test_a_rule_against_other_domains_does_not_take_capitals_for_one():
    allow, deny = Allow("rule 2"), Deny("rule 1", "No.")
    assert verdict('!args.to[1].endsWith("@example.com")', deny, allow, "Ann@EXAMPLE.com") == allow
