import enum
import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from approvals.arguments import WHOLE
from approvals.types import Reject
from bot.demo.fake_slack.messages.text import pings, readable_blocks
from bot.demo.fake_slack.workspace import Workspace
from bot.slack.cards.refs import Ref
from bot.slack.forms.edit_form import field_errors, read_edit
from bot.slack.forms.forms import notice
from bot.slack.forms.reason_forms import read_reason, reject_form
from tests.rig.slack.drawing import approval, arguments, checked_view, seeded, values
from tests.rig.slack.forms import edit_form, edited, inputs, submitted, unchanged

TEXT, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}


def kind(block):
    element = block["element"]
    if element["type"] == "number_input":
        return "decimal" if element["is_decimal_allowed"] else "integer"
    return "lines" if element.get("multiline") else element["type"]


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (TEXT, "a", "plain_text_input"),
        (TEXT, "a\nb", "lines"),
        (TEXT, "a" * 200, "lines"),
        (TEXT | {"multiline": True}, "a", "lines"),
        (TEXT | {"maxLength": 9000}, "a", "lines"),
        (NUMBER, 20, "decimal"),
        (INTEGER, 20, "integer"),
        (INTEGER, 9007199254740993, "plain_text_input"),
        ({"type": ["integer", "null"]}, None, "integer"),
        ({"type": "boolean"}, True, "checkboxes"),
        ({"type": ["boolean", "null"]}, None, "static_select"),
        ({"enum": ["7", 7, None, [1], ""]}, 7, "static_select"),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "a", "static_select"),
        ({"enum": [f"v{n}" for n in range(101)]}, "v1", "plain_text_input"),
        ({"enum": ["a", "b" * 76]}, "a", "plain_text_input"),
        ({"type": "array"}, [1], "lines"),
        (True, "a", "plain_text_input"),
        ({"$ref": "#/nowhere"}, "a", "plain_text_input"),
    ],
)
def test_the_input_suits_the_schema(schema, value, expected):
    assert kind(inputs(approval({"x": value}, {"x": schema}))["x"]) == expected


class Priority(enum.StrEnum):
    LOW = "low"
    HIGH = "high"


class Node(BaseModel):
    children: list["Node"] = []


class Ticket(BaseModel):
    subject: str = Field(title="Headline", description="One line.")
    priority: Priority | None = None
    due_days: int | None = None
    size: Literal[1, 2] = 1
    tree: Node | None = None


def test_a_pydantic_schema_gives_a_typed_form():
    request = approval({"subject": "Hi"}, parameters=Ticket.model_json_schema())
    form = inputs(request)
    assert [*map(kind, form.values())] == ["plain_text_input", "static_select", "integer", "static_select", "lines"]
    assert [form[name]["label"]["text"] for name in ("subject", "due_days")] == ["Headline", "Due Days"]
    assert form["subject"]["hint"]["text"] == "One line."
    assert edited(request) == unchanged(request)
    revise = edited(request, priority="high", due_days="3", size="2", **{"tree.children": "[]"})
    assert revise.values == {"priority": "high", "due_days": 3, "size": 2, "tree": {"children": []}}


def test_a_schema_that_refers_to_itself_still_gives_a_form():
    loop = {"anyOf": [TEXT, {"$ref": "#/properties/x"}]}
    assert list(inputs(approval({"x": "a"}, {"x": loop}))) == ["x"]


@pytest.mark.parametrize(
    ("schema", "value", "entry", "expected"),
    [
        (NUMBER, 20, "25", 25),
        (NUMBER, 20, "12.50", 12.5),
        (INTEGER, 1, "9007199254740993", 9007199254740993),
        (NUMBER, 1, "9007199254740993.0", 9007199254740993),
        (NUMBER, 0.1 + 0.2, "0.3", 0.3),
        (TEXT, "a", "R&D <b> &amp; :tada: 👩‍👩‍👧 <@U0EVE>\t", "R&D <b> &amp; :tada: 👩‍👩‍👧 <@U0EVE>\t"),
        (TEXT, "a\nb", "\n a\n\n\nb \n", "\n a\n\n\nb \n"),
        ({"type": "object"}, {}, '{"id": 9007199254740993, "n": 1.10}', {"id": 9007199254740993, "n": 1.1}),
        ({"type": ["string", "number"]}, "a", "1.2345678901234567891", "1.2345678901234567891"),
        (TEXT, "a", " 7 ", " 7 "),
        (TEXT, " a", "a", "a"),
        (TEXT, "a\r\nb", "a\nc", "a\r\nc"),
        (TEXT, "a", None, ""),
        ({"type": ["integer", "null"]}, 1, None, None),
        ({"type": "boolean"}, True, [], False),
        ({"type": "boolean"}, False, ["true"], True),
        ({"enum": [7, "7"]}, 7, '"7"', "7"),
        ({"type": "array"}, [1], "[true]", [True]),
        ({"type": ["string", "integer"]}, "a", "8", 8),
        ({"type": ["string", "integer"]}, "7", '"8"', "8"),
        ({"type": ["string", "integer"]}, 7, "true", "true"),
        ({"type": ["string", "integer"]}, 7, "many", "many"),
    ],
)
def test_an_entry_comes_back_typed(schema, value, entry, expected):
    request = approval({"x": value}, {"x": schema}, required=["x"])
    view, complaints = submitted(edit_form(request), x=entry)
    assert complaints == {}
    assert json.dumps(read_edit(request, view).values) == json.dumps({"x": expected})


@pytest.mark.parametrize(
    ("value", "entry"),
    [(20, "20.0"), (20.0, "20"), ("a\r\nb", "a\nb"), ("  ", None), ([1, 2], "[1,2]"), ("e\u0301", "é")],
)
def test_the_same_value_written_another_way_is_no_change(value, entry):
    schema = {"type": {str: "string", list: "array"}.get(type(value), "number")}
    request = approval({"x": value}, {"x": schema})
    assert edited(request, x=entry) == unchanged(request)


@pytest.mark.parametrize("stored", ["R&D 🎉", "R&amp;D 🎉\n", "R&D :tada:\n"])
def test_an_untouched_input_is_no_change_however_slack_stored_its_text(stored):
    request = approval({"x": "R&D 🎉\n"}, {"x": TEXT})
    form = edit_form(request)
    form["blocks"][-1]["element"]["initial_value"] = stored
    assert read_edit(request, submitted(form)[0]) == unchanged(request)


def test_an_emptied_field_is_cleared_unless_it_is_required():
    args, properties = {"n": 1, "s": "a"}, {"n": INTEGER, "s": TEXT | {"minLength": 1}}
    assert edited(approval(args, properties), n=None, s=None).cleared == {"n", "s"}
    assert edited(approval(args, properties, required=args), n=None, s=None) == {"n": "Required.", "s": "Required."}


@pytest.mark.parametrize(
    ("schema", "value", "entry"),
    [
        *[(NUMBER, 1, entry) for entry in ("NaN", "inf", "1,5", "1_000", "1e999", "ten", "9" * 5000)],
        (INTEGER, 1, "1.5"),
        *[(NUMBER, 1, entry) for entry in ("1.000000000000000001", "12345678901234567.89", "1e-400")],
        ({"type": "array"}, [], "[0.1234567890123456789]"),
        (True, "a", '{"a": 0.1234567890123456789}'),
        *[({"type": "array"}, [], entry) for entry in ("[1,", "[NaN]", "[1e999]", '[{"a":1,"a":2}]', "[" * 2500)],
        (True, {"a": 1}, '{"a": 2'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_entry_is_a_problem_at_its_field(schema, value, entry):
    assert list(edited(approval({"x": value}, {"x": schema}), x=entry)) == ["x"]


def test_locked_and_long_values_are_shown_and_cannot_be_changed():
    request = approval({"id": "A-7", "body": "b" * 3001, "n": 1}, {"id": {"editable": False}, "never": False})
    assert list(inputs(request)) == ["n"]
    view, _ = submitted(edit_form(request))
    assert f"id: A-7\nbody: \n{'b' * 3001}" in readable_blocks(view["blocks"])
    view["state"]["values"] = {name: {"any-action": {"value": "2"}} for name in ("id", "body", "never", "other", "n")}
    assert read_edit(request, view).values == {"n": 2}


def test_a_value_that_a_browser_would_count_as_too_long_is_kept_out_of_the_form():
    assert list(inputs(approval({"fits": "🎉" * 1500, "long": "🎉" * 1501}))) == ["fits"]


def test_a_form_with_nothing_to_edit_cannot_be_submitted():
    assert "submit" not in checked_view(edit_form(approval({}, parameters={})))


@pytest.mark.parametrize("schema", [TEXT, *({"enum": ["a", *(f"{n}{c * 70}" for n in range(99))]} for c in "x😀")])
def test_a_huge_schema_fits_and_prefers_arguments_that_have_a_value(schema):
    request = approval({"p299": "a"}, {f"p{n}": schema for n in range(300)})
    assert list(inputs(request))[-1] == "p299"


def test_a_form_from_an_older_revision_keeps_that_revision():
    view, _ = submitted(edit_form(approval()), amount="5")
    assert read_edit(approval(revision=2), view) == unchanged(approval())
    assert read_edit(approval({"amount": 4000}), view) == unchanged(approval())
    assert list(read_edit(approval(), view | {"private_metadata": "other:1"})) == [WHOLE]


def test_problems_without_an_input_go_to_the_first():
    view = edit_form(approval({"id": 1, "a": 1, "b": 1}, {"id": {"editable": False}}))
    errors = field_errors({WHOLE: "Denied.", "id": "Locked.", "a": "Low.", "b": "High."}, view)
    assert errors == {"a": "Low. Denied. id: Locked.", "b": "High."}


@pytest.mark.parametrize(("entry", "reason"), [(None, ""), (" Too much.\n", "Too much.")])
def test_a_rejection_carries_its_optional_reason(entry, reason):
    view, complaints = submitted(reject_form(approval(revision=2)), reason=entry)
    expected = Reject(approval="a1", revision=2, digest=approval().digest, reason=reason)
    assert (read_reason(Reject, Ref.parse(view["private_metadata"]), view), complaints) == (expected, {})


@pytest.mark.parametrize("words", ["", "<!here> " * 1000])
def test_a_notice_fits_and_can_only_be_closed(words):
    view = checked_view(notice(words, words))
    assert (view["close"]["text"], "submit" in view) == ("Close", False)


TYPES = st.sampled_from(["string", "number", "integer", "boolean", "array", "object", "null"])
schemas = st.recursive(
    st.booleans()
    | st.builds(dict, type=TYPES | st.lists(TYPES, min_size=1, unique=True))
    | st.builds(dict, enum=st.lists(values, max_size=4)),
    lambda inner: st.builds(dict, anyOf=st.lists(inner, min_size=1, max_size=3)),
    max_leaves=3,
)


@seeded
@given(arguments, st.data())
def test_an_untouched_form_can_be_submitted_and_changes_nothing(args, data):
    properties = {
        name: data.draw(schemas | st.sampled_from([TEXT, NUMBER, {"enum": [args.get(name), "other"]}]))
        for name in [*args, "absent"]
    }
    request = approval(args, properties, required=data.draw(st.sampled_from([[], list(args)])))
    view, complaints = submitted(edit_form(request))
    assert complaints == {}
    assert read_edit(request, view) == unchanged(request)
    assert not pings("", view["blocks"] + checked_view(reject_form(request))["blocks"], Workspace())
