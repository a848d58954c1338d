"""The pieces of text that a model has been shown, each with who wrote it, and how their total size is limited."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from approvals.evidence.matching import runs_in, squashed
from approvals.evidence.quotations import LIKE_AN_ID, words_in

MAX_CHARS = 50_000
"""For each kind of passage, in one summary or one subagent's result."""
_OVERHEAD = 200
_GAP = "…"
"""Takes the place of what is left out, so that words from either side of it form no value together."""
BETWEEN_QUOTATIONS = "\x1e"

Kind = Literal["typed", "quoted", "trusted", "untrusted", "relayed", "file", "noted", "sent", "wrote_file"]
"""
- typed: a person's own words.
- quoted: the texts that a person put between quotation marks. Each is their word as a whole, but no part of it is.
- trusted, untrusted: a result, or other text from outside the model.
- relayed: untrusted, and a model may have written it.
- file: read from the conversation's files. It is untrusted, and relayed if the model has written any file.
- noted: the requester's note from a conversation that had read nothing untrusted. It vouches only for links in answers.
- sent: the arguments of a call that changed something, which a later result may merely repeat.
- wrote_file: has no text, and says only that the model has written a file.
"""
UNTRUSTED: tuple[Kind, ...] = ("untrusted", "relayed", "file")
BY_A_PERSON: tuple[Kind, ...] = ("typed", "quoted")


@dataclass(frozen=True)
class Passage:
    """It is stored as JSON with a message, so a new field needs a default."""

    kind: Kind
    text: str | None = ""
    """None if it is not known, so that it may have held anything."""
    source: str = ""
    """What a card calls it, after "from"."""
    at: float = 0
    """When it arrived, in seconds since the epoch."""
    author: str = ""
    """The id of the person who typed it."""
    arguments: str = ""
    """The text of the arguments of the call whose result it is."""
    private: bool = False
    sent_at: float = 0
    """When a person sent it, by the chat system's clock. For several messages, when they sent the first."""

    @property
    def size(self) -> int:
        return len(self.text or "") + len(self.arguments) + _OVERHEAD


def of_words(text: str, author: str, at: float, sent_at: float = 0) -> list[Passage]:
    """What a person wrote, with what they quoted or pasted set apart."""
    words = words_in(text)
    own = Passage("typed", words.own, "another person's message", at, author, sent_at=sent_at)
    quoted = BETWEEN_QUOTATIONS.join(each.replace(BETWEEN_QUOTATIONS, " ") for each in words.in_marks)
    quotations = [
        replace(own, kind="quoted", text=quoted, source="a quotation"),
        Passage("untrusted", "\n".join(words.foreign), "a quotation", at),
    ]
    return [own, *(each for each in quotations if each.text)]


def limited(passages: Iterable[Passage], remembered: str) -> list[Passage]:
    """The passages within `MAX_CHARS` for each kind. No value gains trust by what is left out.

    `remembered` is all that the model will still be shown of them. Results first lose the words that are neither in it
    nor like an id or an address, and then the oldest passages go.
    """
    kept, known = _with_words_joined(dict.fromkeys(passages)), squashed(remembered)
    for kind in dict.fromkeys(each.kind for each in kept):
        if kind in ("trusted", *UNTRUSTED) and _is_over(kept, kind):
            kept = _narrowed(kept, kind, lambda word: bool(LIKE_AN_ID.search(word)) or _is_in(word, known))
            if _is_over(kept, kind):
                stand_ins = _stand_ins([each for each in kept if each.kind == kind])
                kept = [*_narrowed(kept, kind, lambda word: _is_in(word, known)), *stand_ins]
        kept = _without_oldest(kept, kind)
    return kept


def _is_over(passages: list[Passage], kind: Kind) -> bool:
    return sum(each.size for each in passages if each.kind == kind) > MAX_CHARS


def _is_in(word: str, known: str) -> bool:
    runs = runs_in(word)
    return all(run in known for run in runs) or any(len(run) > 5 and run in known for run in runs)


def _with_words_joined(passages: Iterable[Passage]) -> list[Passage]:
    """Each person's messages go into a few passages, so that many short ones fit."""
    joined: list[Passage] = []
    latest: dict[tuple[Kind, str], int] = {}
    for each in passages:
        if each.kind not in BY_A_PERSON or each.text is None:
            joined.append(each)
            continue
        place = latest.get((each.kind, each.author))
        if place is not None and joined[place].size + each.size < MAX_CHARS // 10:
            earlier, gap = joined[place], f" {_GAP} " if each.kind == "typed" else BETWEEN_QUOTATIONS
            sent_at = min(earlier.sent_at, each.sent_at)
            joined[place] = replace(each, text=f"{earlier.text}{gap}{each.text}", sent_at=sent_at)
        else:
            latest[each.kind, each.author] = len(joined)
            joined.append(each)
    return joined


def _narrowed(passages: list[Passage], kind: Kind, is_wanted: Callable[[str], bool]) -> list[Passage]:
    def narrowed(passage: Passage) -> Passage:
        if passage.kind != kind or not passage.text:
            return passage
        words = passage.text.split()
        wanted = set(filter(is_wanted, set(words) - {_GAP}))
        text = re.sub(f"{_GAP}(?: {_GAP})+", _GAP, " ".join(word if word in wanted else _GAP for word in words))
        return replace(passage, text=text) if wanted else Passage(kind, private=passage.private)

    return list(dict.fromkeys(map(narrowed, passages)))


def _without_oldest(passages: list[Passage], kind: Kind) -> list[Passage]:
    room, gone = MAX_CHARS, list[Passage]()
    for each in reversed(passages):
        if each.kind == kind and each.size > room:
            gone.append(each)
        elif each.kind == kind:
            room -= each.size
    if not gone:
        return passages
    first, dropped = passages.index(gone[-1]), set(gone)
    return [*passages[:first], *_stand_ins(gone), *(each for each in passages[first:] if each not in dropped)]


def _stand_ins(gone: list[Passage]) -> list[Passage]:
    """Replaces passages of one kind whose text is lost. These vouch for nothing, and cast any doubt that those did."""
    kind, at, private = gone[0].kind, max(each.at for each in gone), any(each.private for each in gone)
    text = None if kind in (*BY_A_PERSON, "sent", *UNTRUSTED) else ""
    # Another person's words make a conversation untrusted. Of any two authors, one is not the requester.
    authors = list(dict.fromkeys(each.author for each in gone))[:2]
    return [Passage(kind, text, "earlier content", at, author, private=private) for author in authors]
