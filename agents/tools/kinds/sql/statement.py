"""A statement's text: its tokens, and the `:name` parameters of one that signoff.yaml fixes."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from approvals.types import Arguments

Token = re.Match[str]

_TOKEN = re.compile(
    r"""(?P<comment> --[^\n\r]* | /\*.*?(?:\*/|\Z) )
      | [eE]'(?:[^'\\]|\\.|'')*+'? | '[^']*'? | "(?:[^"]|"")*+"?
      | (?P<tag>\$(?:[^\W\d]\w*)?\$) .*? (?:(?P=tag)|\Z)
      | (?<![:\w]) : (?P<parameter> [^\W\d]\w* )
      | \w[\w$]* | \S""",
    re.VERBOSE | re.DOTALL,
)
_PLACEHOLDERS = {
    "qmark": "?",
    "format": "%s",
    "pyformat": "%({name})s",
    "named": ":{name}",
    "numeric": ":{number}",
    "numeric_dollar": "${number}",
}


@dataclass(frozen=True)
class Statement:
    text: str
    args: Arguments | None = None
    """The values of a fixed statement's parameters. None for a free-form one, in which `:` and `%` mean nothing."""

    @property
    def tokens(self) -> list[Token]:
        """The statement's tokens, without comments or trailing semicolons."""
        tokens = [token for token in _TOKEN.finditer(self.text) if not token["comment"]]
        while tokens and tokens[-1][0] == ";":
            tokens.pop()
        return tokens

    @property
    def words(self) -> list[str]:
        return [token[0].lower() for token in self.tokens]

    @property
    def bare(self) -> str:
        """The text up to its last token, so that more can be written after it."""
        return self.text[: self.tokens[-1].end()]

    @property
    def parameters(self) -> list[str]:
        return [token["parameter"] for token in self.tokens if token["parameter"]]

    def bound(self, style: str, adapt: Callable[[Any], object]) -> tuple[Any, ...]:
        """The arguments of a cursor's `execute`, for a driver with this `paramstyle`. No value enters the text."""
        if self.args is None:
            return (self.text,)
        args, names = self.args, []

        def placeholder(token: Token) -> str:
            if not (name := token["parameter"]):
                return token[0].replace("%", "%%") if style.endswith("format") else token[0]
            names.append(name)
            # PostgreSQL infers a parameter's type from its place, and `IS NULL` tells it nothing.
            untyped = style == "numeric_dollar" and re.match(r"\s+is\s+(not\s+)?null", self.text[token.end() :], re.I)
            return _PLACEHOLDERS[style].format(name=name, number=len(names)) + ("::text" if untyped else "")

        text, values = _TOKEN.sub(placeholder, self.text), [adapt(args.get(name)) for name in names]
        return text, dict(zip(names, values, strict=True)) if style in ("named", "pyformat") else values


def as_parameter(value: Any) -> object:
    """An object or a list becomes JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
