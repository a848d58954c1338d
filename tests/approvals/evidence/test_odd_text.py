"""Origins and links, in text that is malformed or built to be slow."""

from hypothesis import given

from agents.text import clean
from agents.turn.unseen_links import unlinked
from approvals.evidence.links import links_in
from approvals.evidence.passages import Passage, of_words
from approvals.evidence.sources import Sources
from tests.rig.fuzzing import odd_text
from tests.rig.slack.drawing import seeded

texts = odd_text("http://", "a.com", "www.", "mailto:", "](", "]: ", "&#46;", "%2e", "```", "\n> ", "4444 ").map(clean)


@seeded
@given(texts, texts)
def test_any_value_has_an_origin_and_untrusted_text_vouches_for_none(text, value):
    sources = Sources([*of_words(text, "eve", 1), Passage("untrusted", text + value)], "ana")
    evidence = sources.evidence({"note": value})
    assert {evidence.origin["note"], *(link.origin for link in evidence.links)} <= {"untrusted", "model"}


@seeded
@given(texts)
def test_unlinking_any_text_only_adds_spaces_and_leaves_no_address(text):
    def letters(text):
        return text.replace("\u200b", "").replace(" ", "")

    assert letters(unlinked(text)) == letters(text)
    assert not [link for link in links_in(unlinked(text)) if "://" in link and "\u200b" not in link]


def test_a_value_that_is_seen_a_million_times_is_doubted_and_not_vouched_for():
    text = "7" * 1_000_000
    sources = Sources([Passage("trusted", text), Passage("untrusted", text)], "ana")
    assert [sources.trace("7" * length).origin for length in (5, 100_000)] == ["untrusted"] * 2
