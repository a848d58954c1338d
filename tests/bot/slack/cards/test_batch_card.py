"""A batch's card stays within Slack's limits whatever its calls hold, and hides nothing without Read all."""

from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.batches import MAX_ON_CARD, leading
from approvals.types import Outcome, Preview, Series, Status, Terms
from bot.demo.fake_slack.messages.text import buttons, readable_blocks
from bot.slack.cards.card_message import card
from bot.slack.cards.read_all import reader
from bot.slack.cards.refs import Ref
from bot.slack.forms.choose_form import choose_form, read_choice
from tests.rig.slack.drawing import approval, checked_card, checked_view, seeded, texts


def batch(calls):
    """From each call's arguments and other fields."""
    members = []
    for number, (args, fields) in enumerate(calls, 1):
        one = approval(args, terms=Terms(approvers=("@oncall",)), **fields)
        call = one.call.model_copy(update={"series": Series(id="s", number=number, length=len(calls))})
        members.append(one.model_copy(update={"id": f"{number:024x}", "call": call}))
    return leading(members).changed(together=tuple(members))


long_texts = texts | st.sampled_from(["x" * 4000, "a\n" * 900, "<!channel> " * 90])
arguments = st.dictionaries(texts, long_texts | st.integers(), max_size=5)
outcomes = st.builds(Outcome, status=st.sampled_from(["ok", "failed", "unknown"]), text=long_texts)
states = st.fixed_dictionaries(
    {"status": st.sampled_from(Status), "uncertain": st.booleans(), "reason": long_texts, "revision": st.just(10**8)},
    optional={
        "outcome": outcomes,
        "preview": st.builds(Preview, tool=st.just("look"), args=st.just({}), outcome=outcomes),
    },
)


@settings(seeded, max_examples=12)
@given(st.lists(st.tuples(arguments, states), min_size=2, max_size=4), st.booleans())
def test_slack_takes_any_batch(calls, full):
    drawn = batch((calls * MAX_ON_CARD)[:MAX_ON_CARD] if full else calls)
    for options in ({}, {"plain": True}, {"by_dm": True}, {"at_home": True, "decided": True}):
        checked_card(card(drawn, **options))
    checked_view(reader(drawn))
    checked_view(choose_form(drawn))
    assert Ref.parse(str(Ref.to(drawn))).matches(drawn)


def test_what_is_cut_is_behind_read_all():
    short, long = (batch([({"to": n, "body": f"{'x' * size}-end-{n}"}, {}) for n in range(12)]) for size in (20, 1500))
    labels = [[each["text"]["text"] for each in buttons(checked_card(card(drawn)))] for drawn in (short, long)]
    assert ("Read all" in labels[0], "Read all" in labels[1]) == (False, True)
    assert all(f"-end-{n}" in readable_blocks(card(short).blocks) for n in range(12))
    whole = "".join(readable_blocks(reader(long, page)["blocks"]) for page in range(4))
    assert all(f"-end-{n}" in whole for n in range(12))


def test_a_button_does_not_stand_for_a_call_that_joined_or_changed_later():
    two = [({"to": "a"}, {}), ({"to": "b"}, {})]
    ref = Ref.to(batch(two))
    assert not ref.matches(batch([*two, ({"to": "c"}, {})]))
    assert not ref.matches(batch([two[0], ({"to": "z"}, {})]))


def test_a_form_that_comes_back_without_its_ticks_rejects_nothing():
    drawn = batch([({"to": "a"}, {}), ({"to": "b"}, {})])
    assert "did not send your ticks" in str(read_choice(Ref.to(drawn), choose_form(drawn) | {"state": {"values": {}}}))
