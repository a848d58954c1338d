"""Lists are typed plainly, objects open into fields, and the form says what submitting it will do."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.arguments import problems
from approvals.rules.conditions import Condition
from approvals.rules.rule import Allow, Deny, Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Terms, Vote
from bot.demo.fake_slack.messages.text import readable_blocks
from bot.slack.forms.edit_form import field_errors, read_edit
from tests.rig.slack.drawing import approval, checked_view, seeded, texts, values
from tests.rig.slack.forms import edit_form, edited, inputs, submitted, unchanged

TEXT, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
ANN, BOB = "ann@example.com", "bob@example.com"


def listed(items, entry, item=TEXT, name="x"):
    """The new list, or the error at its input."""
    result = edited(approval({name: items}, {name: {"type": "array", "items": item}}), **{name: entry})
    return result[name] if isinstance(result, dict) else result.values.get(name, "untouched")


def test_a_list_is_shown_with_one_item_on_each_line():
    block = inputs(approval({"to": [ANN, BOB]}, {"to": {"type": "array", "items": TEXT}}))["to"]
    assert (block["element"]["initial_value"], "JSON" in block["hint"]["text"]) == (f"{ANN}\n{BOB}", False)


@pytest.mark.parametrize(
    "entry",
    [
        f"{ANN}\n{BOB}",
        f" {ANN} ,{BOB},\r\n\r\n",
        f"{ANN}; {BOB};",
        f"{ANN}\t{BOB}",
        f"{ANN}\u00a0and {BOB}.",
        f'"Lee, Ann" <{ANN}>, Bob O\'Neil <{BOB}>',
        f"Lee, Ann <{ANN}>; Stone, Bob <{BOB}>",
        f"Ann Lee ({ANN}), '{BOB}'",
        f"{ANN} <{ANN}>, <{BOB}>, {ANN}",
        f"<mailto:{ANN}|{ANN}> mailto:{BOB}",
        f"- {ANN}\n• \u202a{BOB}\u202c",
        f'["{ANN}", "{BOB}"]',
    ],
)
def test_addresses_are_read_as_people_type_and_paste_them(entry):
    assert listed(["old@example.com"], entry) == [ANN, BOB]
    assert listed([], entry, name="cc") == [ANN, BOB]


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        (f"{ANN}, bob", '"bob" is not an email address'),
        (f"bob, Ann <{ANN}>", '"bob" is not an email address'),
        (f"{ANN} <{BOB}>", "two addresses in one entry"),
        (f"{ANN}{BOB}", "is not an email address"),
        (f'["{ANN}", ', "Not valid JSON"),
    ],
)
def test_no_part_of_a_list_of_addresses_is_dropped_or_guessed(entry, error):
    assert error in listed([ANN], entry)


@pytest.mark.parametrize(
    ("item", "items", "entry", "expected"),
    [
        (TEXT, ["web"], "web, api;db\n007", ["web", "api", "db", "007"]),
        (TEXT, ["web"], 'New York, "Paris, Texas"', ["New York", "Paris, Texas"]),
        (TEXT, ["Stop, then wait"], "Stop, then wait\nStart, then look", ["Stop, then wait", "Start, then look"]),
        (TEXT, ["e\u0301"], "é\nb", ["e\u0301", "b"]),
        (TEXT, ["[1]"], "[1]\n[WIP] b", ["[1]", "[WIP] b"]),
        (TEXT, ["a", "b"], "a, b\n", "untouched"),
        (TEXT, ["a"], None, []),
        (TEXT, [ANN], f'{ANN}, "root"', [ANN, "root"]),
        (TEXT, ["two\nlines"], '["two\\nlines", "b"]', ["two\nlines", "b"]),
        (INTEGER, [1], "1,2 3; 9007199254740993", [1, 2, 3, 9007199254740993]),
        (NUMBER, [1.0], "1.0\n2.5, 3", [1.0, 2.5, 3]),
        ({"enum": ["a", "b", 3]}, ["b"], ["a", "b", "3"], ["b", "a", 3]),
        ({"enum": ["a", "b"]}, ["b", "a"], ["a", "b"], "untouched"),
    ],
)
def test_other_lists_come_back_typed(item, items, entry, expected):
    assert repr(listed(items, entry, item)) == repr(expected)


@pytest.mark.parametrize(("item", "entry"), [(INTEGER, "1,000"), (NUMBER, "1,5")])
def test_a_comma_that_may_be_part_of_a_number_is_not_guessed_at(item, entry):
    assert "one number or several" in listed([7], entry, item)


ADDRESS = {
    "type": "object",
    "properties": {
        "city": TEXT | {"minLength": 1},
        "floor": INTEGER | {"exclusiveMinimum": 0},
        "country": TEXT | {"editable": False},
        "geo": {"type": "object", "properties": {"lat": NUMBER, "lon": NUMBER}, "required": ["lat", "lon"]},
    },
    "required": ["city"],
}
OSLO = {"country": "NO", "city": "Oslo", "floor": 2.0}


def nested(value, schema, entries):
    result = edited(approval({} if value is None else {"x": value}, {"x": schema}), **entries)
    return result if isinstance(result, dict) else repr(result.values.get("x", result.cleared))


def test_an_object_opens_into_fields_and_only_the_changed_one_changes():
    request = approval({"x": OSLO}, {"x": ADDRESS})
    labels = [block["label"]["text"] for block in inputs(request).values()]
    assert labels == ["x \u203a city", "x \u203a floor", "x \u203a geo \u203a lat", "x \u203a geo \u203a lon"]
    assert "x \u203a country: NO" in readable_blocks(checked_view(edit_form(request))["blocks"])
    assert nested(OSLO, ADDRESS, {"x.city": "Bergen"}) == repr(OSLO | {"city": "Bergen"})
    assert nested(OSLO, ADDRESS, {"x.floor": None}) == repr({"country": "NO", "city": "Oslo"})
    assert nested(None, ADDRESS, {"x.city": "Bergen"}) == repr({"city": "Bergen"})


def test_each_error_is_at_its_own_field():
    errors = nested(OSLO, ADDRESS, {"x.city": None, "x.floor": "0", "x.geo.lat": "59.9"})
    assert errors == {"x.city": "Required.", "x.floor": "This must be more than 0.", "x.geo.lon": "Required."}
    view = edit_form(approval({"a": 1, "x": OSLO}, {"a": INTEGER, "x": ADDRESS}))
    assert field_errors({"x": "Denied."}, view) == {"x.city": "x: Denied."}


def test_an_optional_object_goes_only_when_all_of_it_is_emptied():
    assert nested({"city": "Oslo"}, ADDRESS, {"x.city": None}) == repr(frozenset("x"))
    flags = {"type": "object", "properties": {"n": INTEGER, "dry": {"type": "boolean"}}}
    assert nested({"n": 1, "dry": False}, flags, {"x.n": None}) == repr({"dry": False})


def test_an_object_with_any_names_can_gain_and_lose_entries():
    labels, schema = {"env": "prod", "tier": "1"}, {"type": "object"}
    entries = {"x.env": None, "x.tier": "2", "x.+": "team: pay\nurl=https://a.example/?b=1\nrank: 3"}
    expected = {"tier": "2", "team": "pay", "url": "https://a.example/?b=1", "rank": "3"}
    assert nested(labels, schema, entries) == repr(expected)
    assert nested(labels, schema, {"x.+": "env: dev"}) == {"x.+": "env has a value already."}


def test_items_of_a_list_of_objects_are_changed_removed_and_added():
    item = {"type": "object", "properties": {"sku": TEXT, "count": INTEGER}, "required": ["sku", "count"]}
    items = [{"sku": "A", "count": 1}, {"sku": "B", "count": 2}, {"count": 3, "sku": "C"}]
    entries = {"x.0.-": ["true"], "x.1.count": "5", "x.new.sku": "D", "x.new.count": "1"}
    expected = [{"sku": "B", "count": 5}, items[2], {"sku": "D", "count": 1}]
    assert nested(items, {"type": "array", "items": item}, entries) == repr(expected)
    many = approval({"x": items * 15}, {"x": {"type": "array", "items": item}})
    assert list(inputs(many)) == ["x"]


def test_a_name_with_a_dot_is_not_taken_for_a_path():
    request = approval({"x": {"a": 1}, "x.a": 2}, {"x": {"type": "object"}, "x.a": INTEGER})
    assert edited(request, **{"x.a": "3"}).values == {"x.a": 3}


@settings(seeded, max_examples=60)
@given(st.dictionaries(texts, values, max_size=4), st.lists(texts, max_size=3), st.lists(values, max_size=3))
def test_values_beside_a_changed_one_stay_exactly_as_they_were(others, words, anything):
    args = {"x": others | {"n": 1, "words": words, "anything": anything}}
    request = approval(args, {"x": {"type": "object"}})
    assert edited(request) == unchanged(request)
    if "x.n" in inputs(request):
        assert repr(edited(request, **{"x.n": "2"}).values) == repr({"x": args["x"] | {"n": 2}})


def test_a_form_that_the_release_opened_still_submits():
    released = json.loads(Path(__file__).with_name("released_edit_form.json").read_text())
    request = approval(released["args"], released["properties"])
    assert read_edit(request, submitted(released["view"])[0]).values == {}
    typed = {"to": [ANN, "a, b"], "cc": None, "address": {"city": "Bergen"}, "items": [], "labels": {"a": 1}, "n": 2}
    view, _ = submitted(released["view"], tags=None, **{name: json.dumps(value) for name, value in typed.items()})
    edit = read_edit(request, view)
    assert (edit.values, edit.cleared) == (typed, {"tags"})


@pytest.mark.parametrize(
    ("schema", "value", "words"),
    [
        (NUMBER | {"exclusiveMinimum": 0}, 0, "This must be more than 0."),
        ({"anyOf": [NUMBER | {"maximum": 5}, {"type": "null"}]}, 6, "This must be at most 5."),
        ({"anyOf": [NUMBER, {"type": "null"}]}, "a", "This must be a number or null."),
        (TEXT | {"minLength": 1}, "", "This can't be empty."),
        (TEXT | {"maxLength": 2}, "abc", "This must have at most 2 characters, and has 3."),
        ({"enum": ["a", 1]}, "b", 'This must be one of "a", 1.'),
        ({"items": {"format": "email"}}, [ANN, "bob"], 'Item 2 ("bob") must be an email address, such as ' + ANN + "."),
        ({"uniqueItems": True}, [1, 1], "This can't have the same item twice."),
        (ADDRESS, {"city": "a", "geo": {"lat": 1}}, '"geo" needs "lon".'),
        ({"not": TEXT}, "a", "This is not allowed."),
        ({"anyOf": [False, TEXT]}, 1, "This is not allowed."),
    ],
)
def test_errors_are_in_plain_words(schema, value, words):
    assert problems({"x": value}, {"properties": {"x": schema}}) == {"x": words}


ONE, TWO = Terms(approvers=("@finance",)), Terms(approvers=("@finance",), quorum=2)
LARGE = Condition("args.amount > 100")


@pytest.mark.parametrize(
    ("terms", "verdicts", "state", "said", "unsaid"),
    [
        (ONE, [Deny("r", ""), Allow("r"), ONE], {}, "Submitting runs the call", "If"),
        (ONE, [TWO, ONE], {}, "it waits for them instead", "will not run"),
        (ONE, [ONE], {"frozen": True}, "will not run the call yet", "runs the call"),
        (ONE, [ONE], {"recheck": True}, "asks again first", "will not run"),
        (TWO, [TWO], {}, "New values need 2 approvals", "If"),
        (TWO, [TWO], {"votes": (Vote(user="U2"),)}, "If you change nothing, yours is the last", "may be enough"),
        (TWO, [TWO, ONE], {}, "your approval may be enough", "change nothing"),
    ],
)
def test_the_form_says_whether_submitting_runs_the_call(terms, verdicts, state, said, unsaid):
    rules = (*(Rule(LARGE, verdict) for verdict in verdicts[:-1]), Rule(None, verdicts[-1]))
    policy = ToolPolicy(rules=rules, recheck=state.get("recheck", False))
    form = edit_form(approval(terms=terms, votes=state.get("votes", ())), policy, frozen=state.get("frozen", False))
    text = readable_blocks(checked_view(form)["blocks"])
    assert (said in text, unsaid in text) == (True, False)
