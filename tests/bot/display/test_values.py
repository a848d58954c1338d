import json
from datetime import timedelta

import pytest
from hypothesis import given

from approvals.rules.totals import describe, for_a_refusal, stated_in
from approvals.types import Edit, Outcome, Preview, RunningTotal, Status
from bot.demo.fake_slack.messages.text import pings, readable_blocks
from bot.demo.fake_slack.workspace import Workspace
from bot.display.characters import visible
from bot.display.preview import preview_rows, preview_title
from bot.display.rows import argument_rows
from bot.display.titles import title
from bot.slack.cards.card_message import card
from bot.slack.cards.read_all import reader
from bot.terminal import cards
from tests.rig.slack.drawing import REQUESTER, approval, checked_card, long_texts, seeded, values

TEXT = {"type": "string"}
RESTART = "Restart {service} ({preview.replicas} replicas)"


def lines(rows):
    return [line.strip() for line in cards.rows(rows)]


def preview(result, **fields):
    text = result if isinstance(result, str) else json.dumps(result)
    return Preview(tool="status", args={}, outcome=Outcome(status="ok", text=text), **fields)


@pytest.mark.parametrize(
    ("value", "schema", "line"),
    [
        ("8", TEXT, "x: 8"),
        ("8", TEXT | {"title": "Order"}, "Order: 8"),
        ("8", {"type": ["string", "integer"]}, "x (text): 8"),
        ("", TEXT, "x (empty):"),
        ("", TEXT | {"default": "kept"}, "x (empty):"),
        (" 8\t", TEXT, "x: ⟨space⟩8⟨tab⟩"),
        ('"Hi" she said', TEXT, 'x: "Hi" she said'),
        (False, {"type": "boolean", "default": False}, "x: no"),
        (0, {"type": "integer", "default": 0}, "x: 0"),
        (["a@x.com", "7"], {"type": "array", "items": TEXT}, "x: a@x.com, 7"),
        (["a", "7"], {"type": "array"}, 'x: ["a", "7"]'),
        (
            {"force": True},
            {"title": "Options", "properties": {"force": {"title": "Force"}}},
            "Options \u203a Force: yes",
        ),
        ([{"sku": "1"}], {"type": "array", "items": {"properties": {"sku": TEXT}}}, "x \u203a #1 \u203a sku: 1"),
        ("p\u0430y", TEXT, "x (U+0430 is cyrillic small letter a): p⟨U+0430⟩y"),
    ],
)
def test_a_value_is_written_as_people_write_it(value, schema, line):
    assert lines(argument_rows(approval({"x": value}, {"x": schema}))) == [line]


def test_an_argument_that_is_empty_by_default_is_left_out_until_it_is_edited():
    schema = {"reason": TEXT | {"default": ""}}
    assert argument_rows(approval({"reason": ""}, schema)) == []
    emptied = approval({"reason": ""}, schema, edits=(Edit(user="U1", before={"reason": "late"}),))
    assert lines(argument_rows(emptied)) == ["reason (empty):", "reason, before: late"]


def test_a_title_cannot_pass_for_another_argument():
    request = approval({"to": 1, "bcc": 2}, {"to": {}, "bcc": {"title": "To"}})
    assert lines(argument_rows(request)) == ["to: 1", "To (bcc): 2"]


@seeded
@given(values, values)
def test_two_values_never_look_the_same(one, other):
    shown = [argument_rows(approval({"x": each})) for each in (one, other)]
    assert json.dumps(one) == json.dumps(other) or shown[0] != shown[1]


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("ceo@p\u0430ypal.com", "0430"),
        ("Pay \u0430\u0440\u0440\u04cf\u0435 now", "04CF"),
        ("\u041f\u0440\u0438\u0432\u0435\u0442 a@\u0430\u0441\u0435.com", "0441"),
        ("pr\u03bfd", "03BF"),
        ("\uff41pi", "FF41"),
        ("\U0001d5ee" + "pi", "1D5EE"),
        ("api\u2010prod", "2010"),
        ("example\u2024com", "2024"),
        ("adm\u0131n", "0131"),
        ("1\u0660", "0660"),
        ("cafe\u0301", "0301"),
    ],
)
def test_a_character_that_imitates_another_is_spelled_out(text, spelled):
    assert f"⟨U+{spelled}⟩" in visible(text)


@pytest.mark.parametrize(
    "text",
    [
        "\u0417\u0430\u043a\u0430\u0437 \u0441 \u0434\u043e\u043c\u0430, PDF-\u0444\u0430\u0439\u043b",
        "\u039a\u03b1\u03bb\u03b7\u03bc\u03ad\u03c1\u03b1",
        "APIを再起動します。",
        "Zoë Müller, café",
        "Ay\u015fe Y\u0131ld\u0131z",
        "9\u20135, it\u2019s 10\u03bcs per m² ❤️",
    ],
)
def test_ordinary_writing_in_any_language_is_left_alone(text):
    assert visible(text) == text


def test_after_several_edits_a_card_shows_what_was_first_asked():
    edits = tuple(Edit(user="U1", before={"amount": amount, "to": to}) for amount, to in [(250, "a"), (200, "b")])
    drawn = readable_blocks(card(approval({"amount": 120, "to": "a"}, edits=edits)).blocks)
    assert "amount: 250 (first asked) → 120\nto: a (edited, and now as first asked)" in drawn


def test_a_title_is_filled_from_the_arguments_and_from_a_preview_of_them():
    shown = preview({"replicas": 3}, made_for={"service": "api"})
    assert title(approval({"service": "api"}, title=RESTART, preview=shown)) == "Restart api (3 replicas)"
    edited = approval({"service": "db"}, title=RESTART, preview=shown)
    assert title(edited) == "Restart db (? replicas)"
    assert preview_title(edited).endswith("(of the values before the edit)")
    assert title(approval({"a": {"b": True}}, title="{{{a.b}}} {a.c}")) == "{yes} ?"


def test_a_value_in_a_title_is_set_apart_from_the_teams_words():
    request = approval({"service": "api (1 replicas)\nin staging {service}"}, title=RESTART, tool="restart")
    assert title(request) == 'Restart "api (1 replicas) in staging {service}" (? replicas)'
    heading, titled, *_ = card(request).blocks
    spans = titled["elements"][0]["elements"]
    assert [span["text"] for span in spans if "code" not in span["style"]] == ["Restart ", " (", " replicas)"]
    assert "`restart`" in heading["text"]["text"]


@seeded
@given(long_texts, long_texts)
def test_no_value_in_a_title_pings_anyone_or_adds_a_line(service, replicas):
    request = approval({"service": service}, title=RESTART, preview=preview({"replicas": replicas}))
    drawn = card(request)
    checked_card(drawn)
    assert pings(drawn.text, drawn.blocks, Workspace(), link_names=True) == {REQUESTER}
    assert "\n" not in title(request)


def test_a_preview_is_shown_as_fields_beside_what_the_call_would_set():
    shown = preview('{"id": "7", "price": 20.50, "replicas": 3, "owner": {"team": "web"}, "zones": ["a", "b"]}')
    assert lines(preview_rows(approval({"price": 20.5, "replicas": 5}, preview=shown))) == [
        "id: 7",
        "price: 20.50",
        "replicas (this call: 5): 3",
        "owner \u203a team: web",
        "zones: a, b",
    ]


def test_a_preview_with_a_repeated_key_hides_neither_value():
    assert lines(preview_rows(approval(preview=preview('{"a": 1, "a": 2}')))) == ['┆ {"a": 1, "a": 2}']


def test_a_changed_field_of_a_long_preview_comes_first():
    fields = {f"f{n}": n for n in range(50)}
    shown = preview(fields | {"f49": "down"}, before=json.dumps(fields))
    assert lines(preview_rows(approval(preview=shown)))[:2] == ["f49: down", "f49, before: 49"]


def test_a_changed_text_is_shown_as_a_diff():
    [changes, now] = preview_rows(approval(preview=preview("a\nb\nd", before="a\nb\nc")))
    assert (changes.value.text.split("\n")[1:], changes.value.note) == ([" b", "-c", "+d"], "lines: 1 added, 1 removed")
    assert now.value.text == "a\nb\nd"


def test_a_preview_that_is_a_diff_says_how_large_it_is():
    [row] = preview_rows(approval(preview=preview("--- a\n+++ b\n@@ -1 +1,2 @@\n-x\n+y\n+z\n")))
    assert (row.name, row.value.note) == ("Diff", "lines: 2 added, 1 removed")


def test_a_total_is_split_exactly_and_only_its_own_words_are_taken_from_a_refusal():
    total = RunningTotal(name="day", sum="amount", per=(), within=timedelta(days=1), value=0.6, own=0.1, waiting=0.2)
    words = "0.6 (0.1 from this call, 0.3 already run, 0.2 only waiting). It adds up amount over 24 hours."
    assert describe(total) == words
    assert stated_in(f"No such key: [x](http://a). {for_a_refusal([total])}") == f"Running total day: {words}"


def test_read_all_on_a_copy_leaves_out_every_result_of_a_batch():
    done = approval(status=Status.FINISHED, outcome=Outcome(status="ok", text="for the thread only"))
    batch = approval(together=(approval(), done))
    assert "for the thread only" in readable_blocks(reader(batch)["blocks"])
    assert "for the thread only" not in readable_blocks(reader(batch, with_outcome=False)["blocks"])
