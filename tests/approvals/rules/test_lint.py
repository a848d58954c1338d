import itertools
from contextlib import suppress
from datetime import timedelta

import cel
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from approvals.rules.conditions import Condition, ConditionError
from approvals.rules.lint import lint, reach, references, syntax
from approvals.rules.rule import Allow, Rule
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import Terms
from tests.rig.fuzzing import odd_text
from tests.rig.slack.drawing import seeded

DAY = timedelta(days=1)
PARAMETERS = {
    "type": "object",
    "properties": {
        "amount": {"type": "number"},
        "count": {"type": "integer"},
        "reason": {"type": "string"},
        "rush": {"type": "boolean"},
        "env": {"type": "string", "enum": ["staging", "production"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "items": {"type": "array", "items": {"type": "object", "properties": {"sku": {"type": "string"}}}},
        "labels": {"type": "object"},
        "dry-run": {"type": "boolean"},
        "anything": {},
    },
}


def mistakes(tool, parameters=PARAMETERS):
    return list(lint(tool, parameters, groups=["finance"], agents=["desk"]))


def with_conditions(*sources):
    rules = tuple(Rule(source and Condition(source), Allow(f"rule {n}")) for n, source in enumerate(sources, start=1))
    return ToolPolicy(rules=rules, totals={"day": Total("amount", (), DAY)})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("args.amout > 1", "no argument `amout`"),
        ('args["amout"] > 1', "no argument `amout`"),
        ("(args) . amout > 1", "no argument `amout`"),
        ("has(args.amout)", "no argument `amout`"),
        ('"amout" in args', "no argument `amout`"),
        ("args.rush ? 1 > 0 : {1: [args.amout]}[1][0] > 0", "no argument `amout`"),
        ("amount > 1", "write `args.amount`"),
        ("args.env == production", "no variable `production`"),
        ("args.rush == True", "no variable `True`"),
        ("totals.week > 1", "no total `week`"),
        ('user.name == "Ana"', "`user` has no field `name`"),
        ("channel.private", "`channel` has no field `private`"),
        ('agent.name == "desk"', "`agent` is a string"),
        ('args.items.exists(i, i.code == "x")', "`i` has no field `code`"),
        ('args.items[0].code == "x"', "no field `code`"),
        ("args.items.all(i, true) && i > 1", "no variable `i`"),
        ("args.items.exists(i, v, true)", "list.exists(item, expression)"),
        ('args.reason.lower() == "x"', "no function `lower`"),
        ("len(args.reason) > 1", "no function `len`"),
        ('contains(args.reason, "x")', "value.contains("),
        ('user == "U1"', "write `user.id`"),
        ('"C1" != channel', "write `channel.id`"),
        ('user in ["U1", "U2"]', "write `user.id`"),
        ("user == args.reason", "write `user.id`"),
        ('user.id == "finance"', "in user.groups"),
        ('channel.id == "#general"', "not a channel id"),
        ('channel.id in ["C1", "dm"]', "channel.dm"),
        ('"fnance" in user.groups', "no group `fnance`"),
        ('"@finance" in user.groups', "no group `@finance`"),
        ('user.groups.exists(g, g == "ops")', "no group `ops`"),
        ('user.groups == "finance"', "is a list"),
        ('agent == "dsk"', "no agent `dsk`"),
        ('agent in ["desk", "sre"]', "no agent `sre`"),
        ('args.amount == "100"', "is a number"),
        ("7 != args.reason", "is a string"),
        ('args.rush == "true"', "is true or false"),
        ("args.count == true", "is a number"),
        ("args.amount == args.reason", "is a number"),
        ("args.reason != null", "has("),
        ('args.env == "prod"', 'is never `"prod"`'),
        ('args.env in ["staging", "prod"]', 'is never `"prod"`'),
        ("Order{id: 1} == args.anything", "protocol buffer"),
        (".args.rush", "dot"),
        (" || ".join(["args.rush"] * 1200), "too intricate"),
    ],
    ids=lambda text: text[:40],
)
def test_a_condition_that_cannot_mean_what_it_says_is_refused(source, message):
    first = mistakes(with_conditions(source))[0]
    assert message in first.message
    assert first.path == ("rules", 0, "when")


@pytest.mark.parametrize(
    "source",
    [
        "int(args.reason) > 5",
        "args.reason > 5",
        "args.count == 5.0 || args.amount in [1, 2.5, 0x10, 3u, -9223372036854775808, .5e1]",
        "args.reason == \"args.nope and user == 'U1'\" // args.nor_this",
        r'''args.reason in ['a\'args.x', r'\', """ "args.y" """]''',
        'args.items.exists(user, user.sku == "x") && user.id == "U1"',
        'args.items.map(args, args.sku).exists(channel, channel == "x")',
        'args.items.map(i, has(i.sku), i.sku).filter(s, s.startsWith("a")).size() > 0',
        'args.labels.team == "x" && "owner" in args.labels && args.anything.a.b == 1',
        'args["dry-run"] && args[args.reason] == 1',
        'args.note == null || args.note == "x"',
        "type(args.amount) == double && double(args.amount) * 1.2 > totals.day",
        '"finance" in user.groups && agent != "desk" && channel.id == "C1" && !channel.dm',
        "args.reason in user.groups || user.id == args.reason",
    ],
)
def test_a_sound_condition_passes(source):
    assert mistakes(with_conditions(source)) == []


@pytest.mark.parametrize("parameters", [{}, {"properties": {}, "additionalProperties": True}])
def test_any_argument_passes_when_the_schema_is_open(parameters):
    assert mistakes(with_conditions("args.whatever == 1"), parameters) == []


def test_every_listed_function_exists_in_the_library():
    moment = 'timestamp("2024-01-01T00:00:00Z")'
    calls = {name: f'{name}("1")' for name in references.FUNCTIONS if name != "path_under"}
    calls |= {"has": "has({}.a)", "duration": 'duration("1h")', "timestamp": moment}
    methods = {name: f"{moment}.{name}()" if "get" in name else f'"a".{name}("a")' for name in references.METHODS}
    methods |= {"size": '"a".size()'} | {name: f"[1].{name}(x, true)" for name in references.MACROS}
    for source in [*calls.values(), *methods.values(), *references.TYPES]:
        assert cel.evaluate(source) is not None


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (None, "args.amount > 1"),
        (None, None),
        ("true", None),
        ('args.reason.contains("x")', "(args['reason'].contains( 'x' ))"),
        ("args.amount >= 100", "args.amount >= 1000"),
        ("100 <= args.amount", "args.amount > 100.0"),
        ("args.amount < -5", "args.amount == -7"),
        ("totals.day >= 100", "args.rush && totals.day >= 1000"),
        ("args.rush && args.amount >= 100", "args.amount >= 1000 && args.rush && channel.dm"),
        ("args.rush || args.amount > 5", "args.amount > 9 || args.amount == 6"),
        ("args.amount > 5", "args.rush && (args.amount > 9 || args.amount == 6)"),
        ('args.reason in ["a", "b"]', 'args.reason == "a"'),
        ('args.env != "staging"', 'args.env == "production"'),
    ],
)
def test_a_rule_behind_a_wider_one_is_unreachable(earlier, later):
    [mistake] = mistakes(with_conditions(earlier, later))
    assert "unreachable: rule 1 matches" in mistake.message
    assert mistake.path[:2] == ("rules", 1)


@pytest.mark.parametrize("source", ["false", "args.amount > 100 && args.amount < 50", 'agent == "desk" && false'])
def test_a_rule_that_never_matches_is_unreachable(source):
    [mistake] = mistakes(with_conditions(source))
    assert "never true" in mistake.message


@pytest.mark.parametrize(
    "sources",
    [
        ("args.amount >= 1000", "args.amount >= 100", None),
        ("args.amount > 100", "args.amount >= 100"),
        ("args.amount >= 100", "args.count >= 1000"),
        ("args.amount >= 100 && args.rush", "args.amount >= 1000"),
        ("args.amount >= 100", "args.amount >= 1000 || args.rush"),
        ("args.amount >= 100", "!(args.amount >= 1000)"),
        ("args.anything == 1", "args.anything == true"),
        ("args.count > 9007199254740992.0", "args.count >= 9007199254740993"),
        ("args.amount >= 100", "args.amount < 100", None),
    ],
)
def test_a_rule_that_may_decide_a_call_is_left_alone(sources):
    assert mistakes(with_conditions(*sources)) == []


SUBJECTS = st.sampled_from(["args.a", "args.a", 'args["a"]', "args.b", "-args.a"])
CONSTANTS = st.sampled_from(["0", "1", "1.0", "2", "-1", "1.5", '"x"', "true"])
SIGNS = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
ATOMS = st.one_of(
    st.builds("{} {} {}".format, SUBJECTS, SIGNS, CONSTANTS),
    st.builds("{} {} {}".format, CONSTANTS, SIGNS, SUBJECTS),
    st.builds("{} in [{}, {}]".format, SUBJECTS, CONSTANTS, CONSTANTS),
    st.sampled_from(["args.b", "true", "false", "has(args.a)"]),
)
CONDITIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        *(st.builds(form.format, inner, inner) for form in ["{} && {}", "{} || {}", "({}) && ({})", "!({}) || {}"])
    ),
    max_leaves=4,
)
VALUES = [-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.0, 1.25, 1.5, 1.75, 2, 3, "x", "y", True, False, None]
CALLS = [{"a": a, "b": b} for a, b in itertools.product(VALUES, VALUES)] + [{"b": b} for b in VALUES]


def outcome(condition, args):
    try:
        return condition.holds({"args": args})
    except ConditionError:
        return None


@seed(3)
@settings(max_examples=500, deadline=None, database=None)
@given(CONDITIONS, CONDITIONS)
def test_no_call_reaches_a_rule_that_was_called_unreachable(earlier, later):
    first, second = Condition(earlier), Condition(later)
    if reach.never_holds(syntax.parse(later)):
        assert not [args for args in CALLS if outcome(second, args)]
    elif reach.shadows(syntax.parse(earlier), syntax.parse(later)):
        assert not [args for args in CALLS if outcome(first, args) is False and outcome(second, args)]


@pytest.mark.parametrize(
    ("total", "key", "message"),
    [
        (Total("amout", (), DAY), ("sum",), "no argument `amout`"),
        (Total("reason", (), DAY), ("sum",), "can't be added up"),
        (Total("anything", (), DAY), ("sum",), "can't be added up"),
        (Total(None, ("env", "order"), DAY), ("per", 1), "no argument `order`"),
    ],
)
def test_a_total_needs_the_right_arguments(total, key, message):
    [mistake] = mistakes(ToolPolicy(totals={"day": total}))
    assert mistake.path == ("totals", "day", *key)
    assert message in mistake.message


@pytest.mark.parametrize(
    ("terms", "requesters", "key"),
    [
        (Terms(quorum=2), None, "quorum"),
        (Terms(approvers=("U1", "U2"), quorum=3), None, "quorum"),
        (Terms(approvers=("@finance",), quorum=2, choices=("edit", "reject")), None, "choices"),
        (Terms(approvers=("U1", "U2"), quorum=2), ("U1", "U2"), "approvers"),
        (Terms(approvers=("U1", "U2"), quorum=2), ("U1", "U3"), None),
        (Terms(approvers=("U1",)), ("@support",), None),
        (Terms(approvers=("@finance",), quorum=5), None, None),
    ],
)
def test_a_quorum_must_be_possible(terms, requesters, key):
    found = mistakes(ToolPolicy(rules=(Rule(None, terms),), requesters=requesters))
    assert [mistake.path for mistake in found] == ([("rules", 0, key)] if key else [])


PIECES = odd_text("args", ".items", ".all(x,", " in ", "&&", "1u", "0x1F", "b'\\xff'", 'r"\\"', '"\\ud800"', "//", ".?")


@seeded
@given(CONDITIONS, st.integers(0, 30), PIECES, st.integers(0, 6))
def test_any_condition_is_checked_or_refused(source, at, pieces, length):
    with suppress(ConditionError):
        tool = with_conditions(source, source[:at] + pieces[:length] + source[at:])
        assert all(mistake.path[0] == "rules" for mistake in mistakes(tool))


@pytest.mark.parametrize("source", ["args" + ".a" * 20_000, "size(" * 20_000], ids=["fields", "calls"])
def test_a_condition_that_would_crash_the_library_is_refused(source):
    with pytest.raises(ConditionError, match="more than 16,000 characters"):
        Condition(source)


def test_the_search_for_an_unreachable_rule_gives_up_in_time():
    first, second = (" && ".join(f"args.count != {n + start}" for n in range(200)) for start in (0, 1))
    lists = [f"args.count in {list(range(start, 2000))}" for start in (1, 0)]
    assert mistakes(with_conditions(first, second, f"args.amount > {'0' * 5000}")) == []
    assert mistakes(with_conditions(*lists)) == []
