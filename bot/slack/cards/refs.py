"""What a button or a form carries, to say which approvals it was drawn from."""

import re
from dataclasses import dataclass

from approvals.types import Approval, Seen

DOUBLE_CLICK = 0.7
"""Seconds after a press in which a second one is expected at the same spot. Desktops allow about half a second."""

_REF = re.compile(r"(.+):([0-9]{1,9})(?:\.([0-9a-f]+))?")
_NUMBERED = re.compile(r"(.+):([0-9]{1,9})")


class Ref(Seen):
    def __str__(self) -> str:
        return ",".join(
            f"{one.approval}:{one.revision}" + (f".{one.digest}" if one.digest else "") for one in self.each()
        )

    @classmethod
    def to(cls, approval: Approval) -> "Ref":
        """A reference to the approval and, if it was read with its batch, to each call there in the same state."""
        return cls.of(*approval.decided_together)

    @classmethod
    def parse(cls, text: str | None) -> "Ref | None":
        parts = (text or "").split(",")
        found = [*filter(None, map(_REF.fullmatch, parts))]
        seen = [Seen(approval=each[1], revision=int(each[2]), digest=each[3] or "") for each in found]
        return cls(**seen[0].model_dump(exclude={"also"}), also=tuple(seen[1:])) if len(seen) == len(parts) else None


@dataclass(frozen=True)
class PageRef:
    """The value of a "read_page" button."""

    ref: Ref
    page: int

    def __str__(self) -> str:
        return f"{self.ref}:{self.page}"

    @classmethod
    def parse(cls, text: str | None) -> "PageRef | None":
        found = _NUMBERED.fullmatch(text or "")
        return cls(ref, int(found[2])) if found and (ref := Ref.parse(found[1])) else None
