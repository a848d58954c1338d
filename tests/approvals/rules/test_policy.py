from datetime import timedelta

import pytest

from approvals.people import LookupFailed, Membership, may_vote, quorum_met, quorum_possible
from approvals.rules.conditions import Condition, ConditionError
from approvals.rules.facts import Facts
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Deny, Rule
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import Call, Person, Place, Terms, Vote

ANA = Person(id="U1", name="Ana")
SUPPORT = Place(id="C1")
GROUPS = {"finance": ("U2", "@finance"), "staff": ("U1",)}
FINANCE = Terms(rule="rule 2", approvers=("U2", "@finance"))


def judge(tool, args=None, *, person=ANA, place=SUPPORT, membership=None, totals=None, **policy):
    call = Call(
        key="k", conversation="c", turn="t", agent="desk", tool="refund", args=args or {}, requester=person, place=place
    )
    return Policy({"refund": tool}, GROUPS, **policy).judge(
        Facts(call=call, requester=membership or Membership(person.id), totals=totals or {})
    )


def allow_when(source):
    return ToolPolicy(rules=(Rule(Condition(source), Allow("rule 1")),))


@pytest.mark.parametrize(
    ("amount", "verdict"),
    [(5000.01, Deny("rule 1", "No.")), (5000, FINANCE), (100.0, FINANCE), (99.99, Allow("rule 3"))],
)
def test_the_first_matching_rule_decides(amount, verdict):
    rules = (
        Rule(Condition("args.amount > 5000"), Deny("rule 1", "No.")),
        Rule(Condition("args.amount >= 100"), FINANCE),
        Rule(None, Allow("rule 3")),
    )
    assert judge(ToolPolicy(rules=rules), {"amount": amount}) == verdict


def test_without_a_match_only_a_read_only_tool_runs():
    assert judge(ToolPolicy(read_only=True)) == Allow("default")
    assert judge(allow_when("false")) == Terms()
    assert not Policy().of("unheard_of").read_only


@pytest.mark.parametrize(
    "source",
    [
        'user.id == "U1" && !user.guest && !user.external',
        'user.groups == ["staff"]',
        'user["groups"] == ["staff"]',
        'channel.id == "C1" && !channel.dm && !channel.shared',
        'agent == "desk"',
        "totals.day == 70",
    ],
)
def test_a_condition_sees_who_asks_and_where(source):
    assert judge(allow_when(source), totals={"day": 70.0}) == Allow("rule 1")


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("args.missing > 1", "there is no value for 'missing'"),
        ("args.reason > 1", "wrong type"),
        ("int(args.reason) > 1", "int"),
        ("args.amount * 1.2 > 1", "wrong type"),
        ("size(args.amount) > 1", "`size` is not defined, or not for such values"),
        ("args.amount / 0 > 1", "division by zero"),
        ("args.amount", "not true or false"),
        ('!("staff" in user["gro" + "ups"])', "there is no value for 'groups'"),
    ],
)
def test_a_condition_that_fails_refuses_the_call_and_says_why(source, why):
    tool = ToolPolicy(rules=(Rule(Condition(source), Allow("rule 1")), Rule(None, Allow("rule 2"))))
    verdict = judge(tool, {"amount": 5, "reason": "late"})
    assert isinstance(verdict, Deny)
    assert why in verdict.message
    assert ".." not in verdict.message


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("args.a >", "it ends too soon"),
        ("args.a > 1 and args.b", "write `&&` for `and`"),
        ("args.a > 1 ||\n  args.b OR args.c", "write `||` for `or`"),
        ("args.a = 1", "write `==` for `=`"),
        ('args.a == "open', 'at `"open`'),
        ("args.a > 1e999", "invalid double literal"),
    ],
)
def test_a_syntax_error_is_one_readable_line(source, advice):
    with pytest.raises(ConditionError, match="does not parse") as caught:
        Condition(source)
    assert advice in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("kind", ["guest", "external"])
def test_outsiders_are_refused_unless_the_file_lets_them_in(kind):
    person, tool = Person(id="U9", name="Kim", **{kind: True}), ToolPolicy(read_only=True)
    assert judge(tool, person=person, guests=kind != "guest", external=kind != "external").rule == "people"
    assert judge(tool, person=person, guests=kind == "guest", external=kind == "external") == Allow("default")


def test_a_tool_works_only_in_its_channels():
    dm = Place(id="D1", dm=True)
    assert judge(ToolPolicy(channels=("C1",))) == Terms()
    assert judge(ToolPolicy(channels=("dm",)), place=dm) == Terms()
    assert judge(ToolPolicy(channels=("dm",))).rule == "channels"
    assert judge(ToolPolicy(channels=("C1",)), place=dm).rule == "channels"


def test_only_requesters_may_request():
    tool = ToolPolicy(requesters=("U2", "@support"))
    assert judge(tool).rule == "requesters"
    assert judge(tool, membership=Membership("U1", groups=frozenset({"@support"}))) == Terms()
    assert judge(tool, membership=Membership("U1", unknown=frozenset({"@support"}))).rule == "look-up"


def test_a_failed_look_up_refuses_only_once_a_rule_needs_it():
    rules = (
        Rule(Condition("size(args.groups) == 0"), Allow("rule 1")),
        Rule(Condition('!("finance" in user.groups)'), Allow("rule 2")),
    )
    unsure = Membership("U1", unknown=frozenset({"@finance"}))
    assert judge(ToolPolicy(rules=rules), {"groups": []}, membership=unsure) == Allow("rule 1")
    assert judge(ToolPolicy(rules=rules), {"groups": ["x"]}, membership=unsure).rule == "look-up"


def test_groups_are_looked_up_only_for_tools_that_need_them():
    tools = {"a": allow_when('"staff" in user.groups'), "b": allow_when("args.groups == []")}
    policy = Policy(tools | {"c": ToolPolicy(requesters=("@support",))}, GROUPS)
    assert [policy.asks_about(tool) for tool in "abc"] == [{"U1", "U2", "@finance"}, set(), {"@support"}]


def test_a_call_that_nobody_could_approve_is_refused_at_once():
    terms = Terms(rule="rule 1", approvers=("U1", "U2"), quorum=2)
    tool = ToolPolicy(rules=(Rule(None, terms),))
    assert isinstance(judge(tool), Deny)
    assert judge(tool, person=Person(id="U3", name="Bo")) == terms


def test_a_total_adds_exactly_over_calls_that_are_alike():
    total = Total("amount", ("order",), timedelta(hours=24))
    others = [
        {"order": " a7", "amount": 0.2},
        {"order": "B1", "amount": 500},
        {"order": "A7", "amount": -90},
        {"order": "A7"},
    ]
    assert total.of({"order": "A7", "amount": 0.1}, others) == 0.3
    assert Total(None, ("order",), total.within).of({"order": "A7"}, others) == 4
    assert Total(None, (), total.within).of({}, others) == 5


@pytest.mark.parametrize(
    ("voter", "terms", "may"),
    [
        (Membership("U1"), Terms(), True),
        (Membership("U2"), Terms(), False),
        (Membership("U2"), FINANCE, True),
        (Membership("U3"), FINANCE, False),
        (Membership("U3", frozenset({"@finance"})), FINANCE, True),
        (Membership("U1", frozenset({"@finance"})), FINANCE, False),
        (Membership("U1"), Terms(approvers=("U1",), self_approval=True), True),
        (Membership("U1"), Terms(approvers=("U2",), self_approval=True), False),
    ],
)
def test_who_may_vote(voter, terms, may):
    assert may_vote(voter, terms, requester="U1") is may


def test_a_quorum_counts_distinct_people_who_may_vote():
    terms = Terms(approvers=("U1", "U2", "@finance"), quorum=2)
    votes = [Vote(user="U2"), Vote(user="U2", groups={"@finance"}), Vote(user="U1"), Vote(user="U4", groups={"@ops"})]
    assert not quorum_met(votes, terms, "U1")
    assert quorum_met([*votes, Vote(user="U3", groups={"@finance"})], terms, "U1")


def test_whether_a_quorum_is_possible():
    assert not quorum_possible(Terms(quorum=2))
    assert not quorum_possible(Terms(approvers=("U1", "U1"), quorum=2))
    assert quorum_possible(Terms(approvers=("S0123",), quorum=9))
    assert quorum_possible(Terms(approvers=("U1", "U2"), quorum=2, self_approval=True), "U1")


async def test_membership_keeps_failed_look_ups_apart():
    class Directory:
        async def members(self, group, *, fresh):
            assert fresh
            if group == "@down":
                raise LookupFailed("no answer")
            return {"@in": frozenset({"U1"}), "S0123": frozenset({"U2"})}[group]

    found = await Membership.look_up(Directory(), "U1", ["U7", "@in", "S0123", "@down"], fresh=True)
    assert found.among(["@down", "@in"])
    assert not found.among(["S0123", "U7"])
    with pytest.raises(LookupFailed, match="@down"):
        found.among(["@down", "S0123"])
