"""Makes the links in an answer that were seen nowhere unclickable, since their addresses may carry what the model read.

A zero-width space after each dot and colon keeps an address from being linked, and leaves it readable. Slack does not
promise to leave addresses in code alone, so a code block is spared only names such as `self.user.id`.
"""

import html
import re
from collections.abc import Callable
from itertools import islice

from agents.turn.events import ModelAsked, Progress, Report, TextArrived
from approvals.evidence.links import host_of, links_in, trimmed

HasSeen = Callable[[str], bool]

_BREAK = "\u200b"
_WORD = re.compile(r"(?:\][(:]\s[\s>]*|\S)+", re.ASCII)
"""A link's target stays with its label, even after a space or on the next line of a quotation."""
_TARGET = re.compile(
    r"\]\([\s>]*<?((?:[^\s()<>]|\([^\s()<>]*\))*)(>?\))?"
    r"|(?:\]:[\s>]*<?|<)((?:[a-z][\w+.-]{0,31}:|[/\\]{2})[^\s<>|]+)",
    re.IGNORECASE | re.ASCII,
)
_NOT_A_TARGET = re.compile(r"\w+::[\w:,*&]*")
"""As in `vector<std::string>`."""
_NOT_A_TARGET_IN_CODE = re.compile(r"(?!https?:|mailto:|tel:|sms:)\w+:[\w:,*&]*/?", re.IGNORECASE)
"""Also as in `<xs:element>`."""
_UNCLOSED_TARGET = re.compile(r"(?:\][(:][\s>]*<[^<>]*|<https?:[^<>|]*)\Z", re.IGNORECASE)
"""Between angle brackets an address may go on after a space."""
_AUTOLINK = re.compile(r"(?<!<)(?:https?://|\b(?:tel|sms):(?=\+?\d))[^\s<]+", re.IGNORECASE | re.ASCII)
"""The most that Markdown takes for a bare address, which can be several addresses with nothing but commas between."""
_FENCE = re.compile(r"^.*(?:```|~~~).*", re.MULTILINE)
_MAX_BLOCKS = 50
_MAY_LEAD_SOMEWHERE = re.compile(r"[:./&%\\]")
_SPELLING = re.compile(r"&#?\w{1,10};|\\([!-/:-@\[-`{-~])")


def unlinked(markdown: str, has_seen: HasSeen = lambda _: False, *, whole: bool = True) -> str:
    """The text with no link left but those to addresses that were seen. Only a `whole` text shows where code is."""
    blocks = _code_blocks(markdown) if whole else []

    def checked(word: re.Match[str]) -> str:
        in_code = any(word.start() in block for block in blocks)
        return word[0] if _is_safe(word[0], has_seen, in_code=in_code) else _broken(word[0])

    return _WORD.sub(checked, markdown)


def _code_blocks(markdown: str) -> list[range]:
    """Where the code blocks are, up to the first unusual fence. After that, Slack might see them elsewhere."""
    blocks, fences = [], _FENCE.finditer(markdown)
    for opening, closing in islice(zip(fences, fences, strict=False), _MAX_BLOCKS):
        if not (re.fullmatch(r"```\w*", opening[0]) and closing[0] == "```"):
            break
        blocks.append(range(opening.end(), closing.start()))
    return blocks


def _is_safe(word: str, has_seen: HasSeen, *, in_code: bool) -> bool:
    targets: list[str] = []

    def take(found: re.Match[str]) -> str:
        if not _MAY_LEAD_SOMEWHERE.search(target := found[1] or found[3] or ""):
            return found[0]
        if found[3] and (_NOT_A_TARGET_IN_CODE if in_code else _NOT_A_TARGET).fullmatch(target):
            return found[0]
        targets.append(target)
        return " " if found[2] else found[0]

    shown = _SPELLING.sub(lambda found: found[1] or html.unescape(found[0]), word)
    rest = _TARGET.sub(take, shown)
    autolinks = set(map(trimmed, _AUTOLINK.findall(rest)))
    # With no opening bracket, what looks like a label and its target would be one address.
    if _UNCLOSED_TARGET.search(shown) or (targets and not autolinks <= set(targets)):
        return False
    labels = {name for host in map(host_of, targets) for name in (host, host.removeprefix("www."))}
    bare = set(links_in(rest, names="well_known" if in_code else "any"))
    return all(map(has_seen, {*targets, *autolinks, *bare - labels}))


def _broken(word: str) -> str:
    apart = re.sub(r"\](?=[(:])", "] ", word)
    return re.sub(r"[.:@&\\<](?=[^\s\u200b])", rf"\g<0>{_BREAK}", apart)


class UnlinkedStream:
    """`unlinked` for a reply's progress. It holds each word back until the word is whole."""

    def __init__(self, report: Report, has_seen: HasSeen) -> None:
        self._report = report
        self._has_seen = has_seen
        self._held = ""

    def report(self, event: Progress) -> None:
        if not isinstance(event, TextArrived):
            self._held = "" if isinstance(event, ModelAsked) else self._held
            self._report(event)
            return
        self._held += event.text
        if any(map(str.isspace, event.text)):
            *_, last = [None, *_WORD.finditer(self._held)]
            self._release(last.start() if last and last.end() == len(self._held) else len(self._held))

    def flush(self) -> None:
        self._release(len(self._held))

    def _release(self, end: int) -> None:
        words, self._held = self._held[:end], self._held[end:]
        if words:
            self._report(TextArrived(unlinked(words, self._has_seen, whole=False)))
