"""Keeps what a tool reads within its cap, and says where it was cut."""

import codecs

CUT = "…[cut at "
"""The start of the note that marks truncated output. Masking looks for it, since a cut may have split a secret."""


def decoded(data: bytes, limit: int, encoding: str = "utf-8") -> str:
    """The first `limit` bytes as text. Pass one byte more, if there is one, and the text ends in a note."""
    whole = len(data) <= limit
    text = codecs.getincrementaldecoder(encoding)(errors="replace").decode(data[:limit], final=whole)
    return text if whole else f"{text}{CUT}{limit:,} bytes]"


def capped(text: str, limit: int) -> str:
    return decoded(text[: limit + 1].encode(errors="replace"), limit)
