"""Shows a text a part at a time, each within `max_chars`.

A line too long to show counts as several, so that `offset` reaches all of any file.
"""

import re
from collections.abc import Iterator
from itertools import islice

from agents.tools.base import ToolFailed

WIDEST = 2_000
AROUND_A_MATCH = 100
_FOR_A_NUMBER, _FOR_NOTES = 12, 200


def page(text: str, offset: int, limit: int, max_chars: int) -> str:
    """One page of numbered lines, and where the next page starts. Raises ToolFailed."""
    shown: list[str] = []
    split, total, left = False, 0, max_chars - _FOR_NOTES
    for total, line in enumerate(_lines(text, max_chars), 1):
        if offset < total <= offset + limit and left >= 0 and (left := left - len(line[1]) - _FOR_A_NUMBER) >= 0:
            goes_on = line[0] == line[1] and line.end() < len(text)
            shown.append(f"{line[1]}↩" if goes_on else line[1].removesuffix("\r"))
            split |= goes_on
    if total == 0:
        return "The file is empty."
    if not shown:
        raise ToolFailed(f"The offset is past the end: the file has {total} lines.")
    end = offset + len(shown)
    onward = f" Go on with offset {end}." if end < total else ""
    legend = " ↩ marks a line that goes on in the next." if split else ""
    numbered = "\n".join(f"{number:>{len(str(end))}}  {line}" for number, line in enumerate(shown, offset + 1))
    return f"{numbered}\n[Lines {offset + 1} to {end} of {total}.{onward}{legend}]"


def found(text: str, wanted: str, max_chars: int, most: int) -> list[tuple[int, str]]:
    """The first lines in which `wanted` starts, numbered as `page` does."""
    return list(islice(_matches(text, wanted, max_chars), most))


def _matches(text: str, wanted: str, max_chars: int) -> Iterator[tuple[int, str]]:
    at = text.find(wanted)
    for number, line in enumerate(_lines(text, max_chars), 1):
        if at < 0:
            return
        if at < line.end():
            yield number, _around(text, at, min(len(wanted), AROUND_A_MATCH))
            at = text.find(wanted, line.end())


def _around(text: str, at: int, length: int) -> str:
    start, end = max(at - AROUND_A_MATCH, 0), at + length + AROUND_A_MATCH
    before = ("…" if start else "") + text[start:at]
    after = text[at:end] + ("…" if end < len(text) else "")
    return before.rpartition("\n")[2] + after.partition("\n")[0].removesuffix("\r")


def _lines(text: str, max_chars: int) -> Iterator[re.Match[str]]:
    """The text's lines, one at a time: splitting a large text in one call would hold up every other thread."""
    return re.finditer(rf"(?!\Z)([^\n]{{0,{min(WIDEST, max_chars // 2)}}})(?:\r?\n)?", text)
