"""Traces values to the passages that a model had been shown when it wrote them."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

from approvals.evidence.calls import DEFAULT, Part, evidence_of, parts_of
from approvals.evidence.links import canonical
from approvals.evidence.matching import Text, Value, pieces_of, squashed
from approvals.evidence.message_edits import MessageEdit
from approvals.evidence.passages import BETWEEN_QUOTATIONS, BY_A_PERSON, UNTRUSTED, Passage, of_words
from approvals.types import Arguments, Evidence, Sighting

MAX_TRACED = 500
"""The values and links of one call that are looked for. Any more count as untrusted."""
_EDITED_OUT = "a message that was since edited or deleted"


class Sources:
    """All that a model has been shown, oldest first, as it bears on one requester's calls."""

    def __init__(self, passages: Iterable[Passage], requester: str, edits: Sequence[MessageEdit] = ()) -> None:
        self._passages = list(passages)
        self._requester = requester
        self._edits = [each for each in edits if each.author == requester or each.before is None]
        self._text = cache(Text)
        self._left_by = cache(lambda edit: of_words(edit.after, requester, edit.at))

    @cached_property
    def untrusted(self) -> bool:
        return any(map(self._is_untrusted, self._passages))

    @property
    def private(self) -> bool:
        return any(each.private for each in self._passages)

    def evidence(self, args: Arguments, defaults: Collection[str] = (), *, inside_texts: bool = False) -> Evidence:
        """Where each of a call's arguments came from. `defaults` names those that the model left out.

        With `inside_texts`, it also traces the pieces of each text that the model wrote, which only a grant asks about.
        """
        traced: dict[str, Sighting] = {}

        def sighting(name: str, part: Part) -> Sighting:
            if name in defaults or part is None or isinstance(part, bool):
                return DEFAULT
            if repr(part) not in traced and len(traced) < MAX_TRACED:
                traced[repr(part)] = self.trace(part)
            return traced.get(repr(part)) or Sighting(origin="untrusted", source="anywhere", certain=False)

        evidence = evidence_of(args, sighting, untrusted=self.untrusted, private=self.private)
        if not (inside_texts and self.untrusted):
            return evidence
        written = [
            part
            for name in args.keys() - defaults
            for part, seen in zip(parts_of(args[name]), evidence.parts[name], strict=True)
            if isinstance(part, str) and seen.origin in ("model", "untrusted")
        ]
        return evidence.model_copy(update={"untrusted_piece_at": self._latest_untrusted_piece(written)})

    def trace(self, part: str | float) -> Sighting:
        """The most trusted place where the value was seen, and of untrusted places the first."""
        value = Value(part)
        if not value.runs:
            return DEFAULT
        own = [each for each in self._passages if self._is_own(each) and self._has_whole(each, value)]
        taken_out_at = self._taken_out_at(value) if own else None
        typed = any(taken_out_at is None or each.sent_at > taken_out_at for each in own)
        if typed and not value.short:
            return Sighting(origin="requester")
        doubts, sent = (
            [Passage("untrusted", source=_EDITED_OUT, at=taken_out_at or 0)] if own and not typed else [],
            False,
        )
        for each in self._passages:
            if each.kind == "sent":
                sent = sent or each.text is None or self._text(each.text).could_yield(value)
            elif each.kind == "trusted":
                if not (value.short or sent) and self._has_whole(each, value) and not self._echoes(each, value):
                    return Sighting(origin="trusted", source=each.source)
            elif (self._is_untrusted(each) or each.kind == "quoted") and self._casts_doubt(each, value):
                doubts.append(each)
        if not doubts:
            return self._unvouched(value, typed) if value.short else Sighting(origin="model")
        first = min(doubts, key=lambda each: (each.text is None, each.at))
        certain = first.text is not None and not (value.short and typed)
        return Sighting(origin="untrusted", source=first.source, at=first.at, short=value.short, certain=certain)

    def has_seen(self, address: str) -> bool:
        """Whether this very address was in something that no model could have been steered to write."""
        value, wanted = Value(address), canonical(address)
        files = () if any(each.kind == "wrote_file" for each in self._passages) else ("file",)
        kinds, sent = (*BY_A_PERSON, "noted", "trusted", "untrusted", *files), False
        for each in self._passages:
            if each.kind == "sent":
                sent = sent or each.text is None or self._text(each.text).could_yield(value)
            elif each.kind in kinds and self._text(each.text or "").has_address(wanted):
                results = self._passages if each.kind == "file" else [each]  # a file may hold any call's result
                repeats = (sent and each.kind not in BY_A_PERSON) or any(self._echoes(one, value) for one in results)
                if not repeats:
                    return True
        return False

    def _latest_untrusted_piece(self, texts: list[str]) -> float | None:
        """When the newest of the texts' pieces that were seen only in untrusted content first arrived."""
        pieces = {piece for text in texts for piece in pieces_of(text)}
        if len(pieces) > MAX_TRACED:
            return max(each.at for each in self._passages if self._is_untrusted(each))
        untrusted = (seen for seen in map(self.trace, pieces) if seen.origin == "untrusted" and not seen.short)
        return max((seen.at for seen in untrusted if seen.at is not None), default=None)

    def _taken_out_at(self, value: Value) -> float | None:
        """When the requester last edited the value out of a message, or into a quotation."""
        return max(
            (
                edit.at
                for edit in self._edits
                if edit.before is None or self._text(edit.before).has_whole(value)
                if not any(self._is_own(each) and self._has_whole(each, value) for each in self._left_by(edit))
            ),
            default=None,
        )

    def _unvouched(self, value: Value, typed: bool) -> Sighting:
        """The sighting of a short value that nothing untrusted holds. A card must not call a typed one made up."""
        trusted = (each.source for each in self._passages if each.kind == "trusted" and self._has_whole(each, value))
        source = "" if typed else next(trusted, "")
        return Sighting(origin="model", source=source, short=True, certain=not (typed or source))

    def _is_own(self, passage: Passage) -> bool:
        return passage.kind in BY_A_PERSON and passage.author == self._requester

    def _is_untrusted(self, passage: Passage) -> bool:
        return passage.kind in UNTRUSTED or (passage.kind in BY_A_PERSON and not self._is_own(passage))

    def _has_whole(self, passage: Passage, value: Value) -> bool:
        if passage.kind != "quoted":
            return self._text(passage.text or "").has_whole(value)
        whole, texts = squashed(value.spellings[0]), (passage.text or "").split(BETWEEN_QUOTATIONS)
        return any(whole in (squashed(each), squashed(each[1:-1])) and Text(each).has_whole(value) for each in texts)

    def _echoes(self, passage: Passage, value: Value) -> bool:
        return bool(passage.arguments) and self._text(passage.arguments).could_yield(value)

    def _casts_doubt(self, passage: Passage, value: Value) -> bool:
        if passage.text is None:
            return not value.short
        # Here an echo must be plain to see: taking a planted value for one would lift the doubt from it.
        return self._text(passage.text).mentions(value) and not self._text(passage.arguments).has_whole(value)
