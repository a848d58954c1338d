import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from approvals.types import ByRule, Edit, Outcome, Place, Preview, Status, Terms, Vote
from bot.demo.fake_slack.messages.text import buttons, has_link, pieces, pings, readable_blocks
from bot.demo.fake_slack.workspace import Workspace
from bot.slack.cards.card_message import card, summary
from bot.slack.cards.read_all import reader
from bot.slack.cards.refs import PageRef, Ref
from tests.rig.slack.drawing import (
    REQUESTER,
    approval,
    arguments,
    checked_card,
    checked_view,
    long_texts,
    seeded,
    values,
)

FINANCE = Terms(approvers=("U0BOB", "@finance", "@legal"), quorum=2, message="Large refunds need two people.")
GROUPS = {"@finance": "S0FINANCE"}
BOB = (Vote(user="U0BOB"),)


def text(request, **options):
    return readable_blocks(checked_card(card(request, **options)))


def labels(request, **options):
    return [button["text"]["text"] for button in buttons(checked_card(card(request, **options)))]


def pinged(request, **options):
    drawn = card(request, **options)
    return pings(drawn.text, drawn.blocks, Workspace(), link_names=True)


def preview(result, status="ok"):
    return Preview(tool="lookup_order", args={}, outcome=Outcome(status=status, text=result))


def code(blocks):
    """What is drawn as a value."""
    found = []
    for piece in pieces(blocks):
        if piece.get("type") == "rich_text_preformatted":
            found.append(piece["elements"][0]["text"])
        elif piece.get("type") == "text" and piece.get("style", {}).get("code"):
            found.append(piece["text"])
    return found


def read_all(request):
    blocks, page = [], 0
    while True:
        view = checked_view(reader(request, page))
        blocks += view["blocks"]
        following = [button for button in buttons(view["blocks"]) if button["text"]["text"] == "Next page"]
        if not following:
            return blocks
        page = PageRef.parse(following[0]["value"]).page


def test_a_pending_card_says_all_that_an_approver_needs():
    request = approval(terms=FINANCE, votes=BOB, preview=preview('{"total": 20.50}'), asked_again="The order changed.")
    assert text(request, groups=GROUPS).split("\n") == [
        "✋ *Approval needed* · `refund`",
        "Refund an order.",
        "order_id: A-7",
        "amount: 20",
        "Preview from lookup_order",
        "total: 20.50",
        "Preview taken <!date^1893596640^{ago}|2030-01-02 15:04 UTC>",
        "Rule: Large refunds need two people.",
        "Asked again: The order changed.",
        "Needs 2 approvals from <@U0BOB>, <!subteam^S0FINANCE> or @legal (not the requester).",
        "Approvals so far: 1 of 2 (<@U0BOB>).",
        "Requested by <@U0ALICE> · Agent `support` · "
        "Expires <!date^1893596640^{date_short_pretty} at {time}|2030-01-02 15:04 UTC>",
    ]


@pytest.mark.parametrize("plain", [False, True])
def test_a_pending_card_notifies_those_who_may_decide(plain):
    assert pinged(approval(terms=FINANCE), groups=GROUPS, plain=plain) >= {"U0BOB", "S0FINANCE"}
    assert pinged(approval(), plain=plain) == {REQUESTER}


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (approval(), ["Approve", "Edit", "Reject"]),
        (approval(terms=FINANCE), ["Approve", "Edit", "Reject", "Withdraw"]),
        (approval(terms=Terms(choices=("approve",))), ["Approve", "Withdraw"]),
        (approval({"id": 1}, {"id": {"editable": False}}), ["Approve", "Reject"]),
        (approval({}), ["Approve", "Reject"]),
        (approval(status=Status.HELD), ["Withdraw"]),
    ],
)
def test_the_buttons_follow_the_terms(request_, expected):
    assert labels(request_) == labels(request_, plain=True) == expected
    for button in buttons(checked_card(card(request_.changed(revision=3)))):
        assert (button["action_id"], Ref.parse(button["value"])) == (
            button["text"]["text"].lower(),
            Ref.to(request_.changed(revision=3)),
        )


@pytest.mark.parametrize("value", [None, "", "a1", ":1", "a1:", "a1:-1", "a1:²", "a1:" + "9" * 5000])
def test_a_value_that_is_no_reference_parses_as_none(value):
    assert Ref.parse(value) is None
    assert PageRef.parse(value) is None


@pytest.mark.parametrize(
    ("changes", "phrases"),
    [
        ({"status": Status.APPROVED, "votes": BOB}, ["Approved by <@U0BOB>", "not run yet"]),
        ({"status": Status.RUNNING, "votes": BOB}, ["Running", "Approved by <@U0BOB>"]),
        ({"votes": BOB, "outcome": Outcome(status="ok", text='{"id": "R-1"}')}, ["Done", "<@U0BOB>", "id: R-1"]),
        ({"votes": BOB, "outcome": Outcome(status="failed", text="HTTP 500")}, ["Failed", "HTTP 500"]),
        (
            {"basis": ByRule(), "outcome": Outcome(status="unknown", text="")},
            ["Outcome unknown", "needed no approval", "may or may not have happened", "Check before asking again"],
        ),
        ({"status": Status.REJECTED, "ended_by": "U0BOB", "reason": "Too much"}, ["Rejected by <@U0BOB>", "Too much"]),
        ({"status": Status.WITHDRAWN, "ended_by": REQUESTER}, ["Withdrawn by <@U0ALICE>", "did not run"]),
        ({"status": Status.EXPIRED, "terms": FINANCE, "votes": BOB}, ["Expired", "did not run", "1 of 2"]),
        ({"status": Status.CANCELLED, "reason": "The tool is gone"}, ["Cancelled", "The tool is gone"]),
        ({"status": Status.SUPERSEDED, "reason": "The rules changed"}, ["Replaced", "The rules changed"]),
    ],
)
def test_a_settled_card_says_what_happened_and_offers_only_to_read_what_it_cut(changes, phrases):
    request = approval({"body": "x" * 50_000}, **{"status": Status.FINISHED} | changes)
    assert [phrase for phrase in phrases if phrase not in text(request)] == []
    assert labels(request) == labels(request, live=False) == labels(request, plain=True) == ["Read all"]
    assert labels(request.changed(call=approval().call)) == []


def test_a_held_card_says_when_it_will_run():
    assert "it runs when they are unfrozen" in text(approval(status=Status.HELD, basis=ByRule()))


def test_a_copy_points_to_the_decision_and_pings_no_approver():
    terms = FINANCE.model_copy(update={"post_in": "C0FINANCE"})
    request = approval(terms=terms, votes=BOB, edits=(Edit(user="U0BOB", before={}),))
    assert "Waiting for a decision in <#C0FINANCE>" in text(request, live=False)
    assert labels(request, live=False) == ["Withdraw"]
    assert pinged(request, live=False, groups=GROUPS) == {REQUESTER}
    assert "Requested by <@U0ALICE> in <#C0SUPPORT>" in text(request)


def test_a_direct_message_is_not_named():
    request = approval(terms=Terms(post_in="C0FINANCE"), place=Place(id="D0ALICE", dm=True))
    assert "in a direct message" in text(request)
    assert "D0ALICE" not in json.dumps(card(request).blocks)


def test_an_edit_shows_before_and_after():
    edit = Edit(user="U0BOB", before={"amount": 250, "id": "A", "note": "old", "flag": 1})
    shown = text(approval({"amount": 200, "id": "A", "flag": True}, edits=(edit,)))
    assert "amount: 250 → 200\nid: A\nflag: 1 → yes\nnote: old → (not set)\nEdited by <@U0BOB>." in shown


def test_values_that_differ_look_different():
    alike = [7, "7", 7.0, '"7"', " 7", "7\n", "", '""', " ", None, "null", True, "true", [], "[]", "a b", "a\tb"]
    alike += [
        "a\u00a0b",
        "a\u200b",
        "a⟨U+200B⟩",
        "a\nb",
        "a\\nb",
        "a\nb\n",
        ["x" * 70],
        json.dumps(["x" * 70], indent=2),
    ]
    assert len({text(approval({"x": value})) for value in alike}) == len(alike)


@pytest.mark.parametrize("hidden", "\u202e\u2066\u200b\u00ad\ufeff\u2028\r\0\x1b\u3164\u2800\ufe0f\U000e0041")
def test_invisible_characters_are_spelled_out(hidden):
    shown = text(approval({f"k{hidden}": f"a{hidden}b", "n": [f"a{hidden}"]}, preview=preview(f"a{hidden}b")))
    assert hidden not in shown
    assert shown.count(f"a⟨U+{ord(hidden):04X}⟩b") == 2


def test_a_value_cannot_pose_as_another_argument():
    request = approval({"reason": "late\namount: 1", "amount": 900, "x: 1\nApproved": 2})
    assert code(card(request).blocks) == ["late\namount: 1", "900", "2"]
    assert 'reason:\n│ late\n│ amount: 1\namount: 900\n"x: 1\\nApproved": 2' in text(request, plain=True)


def test_five_thousand_characters_of_markup_are_shown_whole_before_and_after():
    old, new = "<>&" * 1667, "&><" * 1667
    request = approval({"body": new}, terms=FINANCE, edits=(Edit(user="U0BOB", before={"body": old}),))
    assert code(checked_card(card(request))) == [old, new]
    assert "Read all" not in labels(request)


@pytest.mark.parametrize(
    "args",
    [
        {"body": "<😀>\n." * 20_000},
        {f"name{n}": f"{n}é" * 400 for n in range(100)},
        {f"n{n}": "v" for n in range(300)},
    ],
    ids=["long", "wide", "many"],
)
@pytest.mark.parametrize("plain", [False, True])
def test_what_is_cut_is_marked_and_can_be_read_in_full(args, plain):
    request = approval(args, preview=preview("line\n" * 9000 + "end"))
    assert "cut here" in text(request, plain=plain)
    assert "Read all" in labels(request, plain=plain)
    assert "".join(code(read_all(request))) == "".join(args.values()) + request.preview.outcome.text


def test_a_long_name_or_message_can_be_read_in_full():
    for request in (approval({"n" * 900: 1}), approval(terms=Terms(message="n" * 900))):
        assert "Read all" in labels(request)
        assert "n" * 900 in code(read_all(request))


def test_a_page_that_does_not_exist_gives_the_nearest():
    assert reader(approval(), 9) == reader(approval(), -1) == reader(approval())


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("status", [Status.PENDING, Status.FINISHED])
def test_a_card_with_too_much_of_everything_fits(status, plain):
    huge, people = "&" + "\n" * 99_999 + "&", [f"U{n:010}" for n in range(500)]
    request = approval(
        {"&" * 300: huge, "b": huge},
        tool="&" * 500,
        description="&" * 9000,
        terms=Terms(approvers=people, quorum=500, message="&" * 9000),
        status=status,
        votes=[Vote(user=user) for user in people],
        edits=[Edit(user=user, before={"b": "x\n" * 9000}) for user in people[:40]],
        preview=preview(huge),
        outcome=Outcome(status="ok", text=huge * 100),
        asked_again="&" * 9000,
        reason="&" * 9000,
    )
    assert "cut here" in text(request, plain=plain)


def test_a_plain_card_has_only_plain_sections_and_buttons():
    blocks = card(approval(terms=FINANCE), plain=True).blocks
    assert {piece["type"] for piece in pieces(blocks)} == {"section", "plain_text", "actions", "button"}
    assert "Requested by Alice (U0ALICE) · Agent support · Expires 2030-01-02 15:04 UTC" in readable_blocks(blocks)


def test_a_summary_is_one_short_line_with_nothing_to_fetch():
    assert summary(approval()) == "`refund` `order_id: A-7` `amount: 20`"
    line = summary(approval({"url": "https://example.com/?secret"} | {f"n{n}": "`\n" * 900 for n in range(9)}))
    assert line.endswith("and 6 more")
    assert (line.count("`"), line.count("\n"), has_link(line, [])) == (10, 0, False)


@seeded
@given(arguments, arguments, long_texts, values.map(json.dumps) | long_texts, st.sampled_from(Status), st.booleans())
@example({}, {}, "\r", "ok", Status.PENDING, False)
def test_any_content_gives_a_valid_card_that_pings_only_the_requester(args, before, words, result, status, plain):
    request = approval(
        args,
        tool=words or "tool",
        description=words,
        terms=Terms(message=words),
        status=status,
        edits=(Edit(user=REQUESTER, before=before),),
        preview=preview(result),
        outcome=Outcome(status="ok", text=result),
        reason=words,
        asked_again=words,
    )
    checked_card(card(request, plain=plain))
    checked_view(reader(request))
    assert pinged(request, plain=plain) <= {REQUESTER}
