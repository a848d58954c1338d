"""Turns a command's words into its tool's arguments. A word that could mean two things is refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.config_types.errors import did_you_mean
from approvals.arguments import exact_json
from approvals.arguments.conversion import converted
from approvals.arguments.schema_types import Shape
from approvals.types import Arguments, Schema
from bot.display.rows import shape_at
from bot.display.values import clip
from bot.slack.commands.words import BadCommand, Word

REASON = "reason"
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,10}|(?=\.[0-9]))(?:\.[0-9]{1,30})?")
_GROUPED_OR_DECIMAL = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{2}0")
"""Such as 2.500. As a decimal it would have no need of its last zero."""
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Given:
    args: Arguments
    reason: str = ""
    """What `reason=` said, if the tool has no argument of that name."""


def bind(words: Sequence[Word], order: Sequence[str], schema: Schema) -> Given:
    """Bare words fill the arguments in `order`. Raises BadCommand. What the schema demands is not checked here."""
    bare, known = [word.value for word in words if word.name is None], list(schema.get("properties", {}))
    if len(bare) > len(order):
        takes = f"at most {len(order)} value(s)" if order else "no values"
        raise BadCommand(f"This takes {takes} without a name, and got {len(bare)}. Put a value with spaces in quotes.")
    texts = dict(zip(order, bare, strict=False))
    for word in words:
        if word.name is None:
            continue
        if (name := _argument_named(word.name, [*dict.fromkeys([*known, REASON])])) in texts:
            raise BadCommand(f"{name} is given twice.")
        texts[name] = word.value
    reason = "" if REASON in known else texts.pop(REASON, "")
    args = {name: _typed(name, text, shape_at([name], schema)) for name, text in texts.items()}
    return Given(converted(args, schema), reason.strip())


def _argument_named(typed: str, names: Sequence[str]) -> str:
    alike = [name for name in names if name.casefold() == typed.casefold()]  # a phone may have added a capital
    if typed in names or len(alike) == 1:
        return typed if typed in names else alike[0]
    advice = did_you_mean(typed, names) or ' Put a value that contains "=" in quotes.'
    raise BadCommand(f'There is no argument "{clip(typed, 60)}".{advice}')


def _typed(name: str, text: str, shape: Shape) -> object:
    """Where text is allowed, a word stays as it was typed, so that order 007 does not become 7."""
    types = shape.types - {"null"}
    if "string" in types:
        return text
    if "boolean" in types and text.casefold() in _SWITCHES:
        return _SWITCHES[text.casefold()]
    if types & {"integer", "number"} and not text.startswith(("[", "{")):
        return _number(name, text)
    return text


def _number(name: str, text: str) -> int | float:
    if _GROUPED_OR_DECIMAL.fullmatch(text):
        raise BadCommand(
            f"{name}: {text} could mean {text.rstrip('0').rstrip('.')} or {text.replace('.', '')}. Write one of those."
        )
    if not _NUMBER.fullmatch(text):
        raise BadCommand(f'{name}: expected a number such as 20, 1,000 or 12.50, and got "{clip(text, 60)}".')
    digits = text.replace(",", "")
    try:
        return exact_json.number(digits) if "." in digits else int(digits)
    except exact_json.Inexact as error:
        raise BadCommand(f"{name}: {error}") from None
