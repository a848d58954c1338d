"""Turns the bytes that a tool got into text for the model, or into a line that says what they are."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from agents.files.documents import Unreadable, read_document
from agents.files.documents.decoding import decode
from agents.files.documents.formats import kind_of
from agents.text import is_charset
from agents.tools.results.output import CUT, capped, decoded

_BINARY_TYPE = re.compile(r"(?:audio|font|image|video)/(?!.*(?:xml|mpegurl))|.*(?:protobuf|msgpack|cbor)$")
"""Media types that are always binary. A short reply of such a type could pass for text in some encoding."""


@dataclass(frozen=True)
class Content:
    text: str
    notes: tuple[str, ...] = ()
    """What was assumed or left out."""

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"[{note}]" for note in self.notes)])


def text_in(data: bytes, limit: int, media_type: str = "", charset: str | None = None) -> Content:
    """The text in `data`. Pass one byte more than `limit`, if there is one, so that the cut is noted. May block."""
    with suppress(Unreadable):
        if kind_of("", data, media_type) is None and (data.isascii() or not _BINARY_TYPE.match(media_type)):
            return _decoded(data, limit, charset)
    size = f"{len(data):,}" if len(data) <= limit else f"over {limit:,}"
    return Content(f"[{media_type or 'binary data'}, {size} bytes, not shown]")


async def text_or_document_in(data: bytes, limit: int, media_type: str, charset: str | None) -> Content:
    """Like `text_in`, but also extracts the text of a whole PDF, Word or Excel file, which can take seconds."""
    with suppress(Unreadable):
        if len(data) <= limit and kind_of("", data, media_type) in ("pdf", "office"):
            document = await read_document("", data, media_type)
            return Content(capped(document.content.decode(), limit), document.notes)
    return await asyncio.to_thread(text_in, data, limit, media_type, charset)


def _decoded(data: bytes, limit: int, charset: str | None) -> Content:
    if charset and is_charset(charset):
        text = decoded(data, limit, charset).removeprefix("\ufeff")
        if "\0" not in text:  # some frameworks add a charset to whatever they send
            return Content(text)
    found = decode(data[:limit])
    # Masking finds the start of a secret only if it stands right before the cut.
    text = found.text if len(data) <= limit else found.text.rstrip("\ufffd") + f"{CUT}{limit:,} bytes]"
    return Content(text, (f"This is not Unicode. It was read as {found.assumed}.",) if found.assumed else ())
