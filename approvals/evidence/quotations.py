"""Tells a person's own words from those that they quote or paste."""

import re
from typing import NamedTuple

LIKE_AN_ID = re.compile(r"\w[@./]\w|\d{4}")
_MAX_WORDS_IN_A_NAME = 4

_BLOCK = r"^[ \t]*>>>.* | ^[ \t]*>(?:```.*?```|[^\n])* | ```.*?(?:```|\Z)"
_EMAIL = r"^[ \t*-]* (?: from:[^\n]{0,200}@ | (?:begin[ ])?forwarded[ ]message | original[ ]message ) .*"
_IN_MARKS = r"""
    (?<!\w) " .*? (?:"(?!\w)|\Z)
    | \u201c .*? (?:\u201d|\Z) | \u201e .*? (?:[\u201c\u201d]|\Z) | \u00ab .*? (?:\u00bb|\Z) | \u300c .*? (?:\u300d|\Z)
    | (?<!\w) ['\u2018] (?=\S) (?:[^\n'\u2018\u2019]|['\u2019](?=\w))++ (?:['\u2019]|$|(?=\u2018))
    | ` [^`\n]+ `
"""
"""A quotation that is never closed runs to the end of the message or, in single marks, of the line."""
_REPORTING = r"(?<!\bI[ ]) \b (?:wrote|writes|said|says|replied|replies|reads|(?:told|tells|sent)[ ](?:me|us)) \b"
_QUOTATION = re.compile(
    rf"""
    (?P<pasted> {_BLOCK} | {_EMAIL} )
    | (?P<verb> {_REPORTING} ) (?:
        [:,]? \s*+ (?!```) (?P<reported> {_IN_MARKS} )
        | : (?! \s*+ (?:>|```) ) (?P<unmarked> [ \t]*+\n.* | [^\n]+ )
    )
    | (?P<marked> {_IN_MARKS} )
    """,
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)


class Words(NamedTuple):
    own: str
    """With one word between quotation marks left in its place, as in `refund order "7712"`."""
    in_marks: list[str]
    """Each longer text between quotation marks or backticks. The person may have dictated it, or copied it."""
    foreign: list[str]
    """What is someone else's, or could be and is more than a name."""


def words_in(message: str) -> Words:
    in_marks: list[str] = []
    foreign: list[str] = []

    def without(found: re.Match[str]) -> str:
        if not (marked := found["marked"]):
            foreign.append(found["pasted"] or found["reported"] or found["unmarked"])
            return f"{found['verb'] or ''}\n"
        if len(marked[1:-1].split()) < 2:
            return marked
        in_marks.append(marked)
        foreign.extend([] if _is_name(marked) else [marked])
        return "\n"

    return Words(_QUOTATION.sub(without, message), in_marks, foreign)


def _is_name(text: str) -> bool:
    """Whether the text is a few words with no id among them, or a number that is written in groups."""
    words = text.split()
    is_number = all(any(map(str.isdigit, word)) for word in words)
    return is_number or (len(words) <= _MAX_WORDS_IN_A_NAME and not LIKE_AN_ID.search(text))
