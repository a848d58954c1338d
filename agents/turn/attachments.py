"""Stores the files that came with a message, and says what the model is shown of them."""

import asyncio
import re
from dataclasses import dataclass
from typing import Self

from agents.files.documents import Attachment, Unreadable
from agents.files.store import ConversationFiles, NoRoom
from agents.turn.events import Attached
from agents.turn.prompts import as_data
from storage.conversations.files import File

MAX_IMAGES = 5
"""The most images in one request to a model."""


@dataclass(frozen=True)
class Excerpt:
    text: str
    figures: str = ""
    """How much of the whole text the excerpt is, like "40 of its 900 lines". Empty if nothing was cut."""


@dataclass(frozen=True)
class TextEnds:
    """As much of a text as its excerpts need, so that a long text does not have to stay in memory."""

    start: str
    end: str
    chars: int
    lines: int

    @classmethod
    def of(cls, text: str, max_chars: int) -> Self:
        end = text[max(0, len(text) - max_chars) :]
        return cls(text[:max_chars], end, len(text), _count_lines(text))

    def excerpt(self, max_chars: int) -> Excerpt:
        """The text's start and end, in whole lines. A log's news is at its end, and half a row would read as a row."""
        if self.chars <= max_chars:
            return Excerpt(self.start)
        head, tail = self.start[: max_chars * 2 // 3], self.end[len(self.end) - max_chars // 3 :]
        first, last = head[: head.rfind("\n") + 1], tail.partition("\n")[2]
        if not (in_lines := len(first) > len(head) / 2 and len(last) > len(tail) / 2):
            first, last = head, tail
        shown = len(first) + len(last)
        figures = f"{shown:,} of its {self.chars:,} characters"
        left_out = f"{self.chars - shown:,} of {self.chars:,} characters"
        if in_lines:
            above, below = _count_lines(first), _count_lines(last)
            figures = f"{above + below:,} of its {self.lines:,} lines (the first {above:,} and the last {below:,})"
            left_out = f"{self.lines - above - below:,} of {self.lines:,} lines"
            first = first.removesuffix("\n")
        return Excerpt(f"{first}\n[Cut: {left_out} are left out here.]\n{last}", figures)


def excerpt(text: str, max_chars: int) -> str:
    """At most `max_chars` of the text, and a line that marks the cut."""
    return TextEnds.of(text, max_chars).excerpt(max_chars).text


def _count_lines(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


@dataclass(frozen=True)
class _Added:
    name: str
    path: str | None
    """Where the file is stored. None if the conversation's storage was full."""
    text: TextEnds | None
    """The start and end of the file's text. None for an image."""
    notes: tuple[str, ...]


class MessageFiles:
    """One message's files. Each is stored as it is added, and only what the prompt needs stays in memory."""

    def __init__(self, files: ConversationFiles, max_chars: int, *, takes_images: bool, has_file_tools: bool) -> None:
        """`max_chars` is how much all of them together may put in the prompt."""
        self._files = files
        self._max_chars = max_chars
        self._takes_images = takes_images
        self._has_file_tools = has_file_tools
        self._added: list[_Added] = []

    async def add(self, attachment: Attachment) -> None:
        """Stores one attachment. Raises Unreadable for an image that the model will not get."""
        if attachment.is_image and not self._takes_images:
            raise Unreadable("The model that I use does not take images.")
        if attachment.is_image and sum(each.text is None for each in self._added) >= MAX_IMAGES:
            raise Unreadable(f"I look at {MAX_IMAGES} images at a time. Send it in a message of its own.")
        name = re.sub(r'[\x00-\x1f/\\"<>`]', "_", attachment.name).strip(". ")[-100:] or "file"
        path, text, notes = None, None, attachment.notes
        try:
            file = File(f"/attachments/{name}", attachment.media_type, attachment.content)
            path = await self._files.write(file, keep_existing=True)
        except NoRoom as error:
            if attachment.is_image:
                raise Unreadable(f"I have no room for it. {error}") from None
            notes = (*notes, f"I have no room to keep it. {error}")
        if not attachment.is_image:
            text = await asyncio.to_thread(lambda: TextEnds.of(attachment.content.decode(), self._max_chars))
        self._added.append(_Added(name, path, text, notes))

    def shown(self) -> tuple[Attached, list[str]]:
        """What the model gets, and a notice for the people about each file that it does not get just as it was sent."""
        attached, notices, share = Attached(), [], self._share()
        for each in self._added:
            cut = each.text.excerpt(share) if each.text else Excerpt("(an image)")
            remarks = [f"[The sender is told: {' '.join(each.notes)}]"] if each.notes else []
            attached.texts.append(as_data(f"attached file {each.path or each.name}", "\n".join([*remarks, cut.text])))
            if each.path and not each.text:
                attached.images.append(each.path)
            if notes := [*each.notes, *([self._too_long(each, cut)] if cut.figures else [])]:
                notices.append(f"`{each.name}`: {' '.join(notes)}")
        return attached, notices

    def _share(self) -> int:
        """The most characters that one file may put in the prompt. What short files leave unused goes to long ones."""
        sizes, left = sorted(each.text.chars for each in self._added if each.text), self._max_chars
        for done, size in enumerate(sizes):
            if size > (share := left // (len(sizes) - done)):
                return share
            left -= size
        return self._max_chars

    def _too_long(self, file: _Added, cut: Excerpt) -> str:
        if self._has_file_tools and file.path:
            return f"It is too long to take in at once, so I begin with {cut.figures}, and can look up the rest."
        return f"It is too long for me, so I read only {cut.figures}. Send any other part that matters by itself."
