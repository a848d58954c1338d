"""Replaces `${NAME}` with the value of an environment variable."""

import re
from collections.abc import Mapping

from agents.config_types.errors import did_you_mean
from agents.config_types.values import Expanded, Part

_REFERENCE = re.compile(r"(?P<escape>\$\$\{)|\$\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)\})?")


class VariableError(Exception):
    """A reference that cannot be expanded, `offset` characters into its string."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


def expand(text: str, environ: Mapping[str, str]) -> str:
    """`text` with its variables filled in, as an `Expanded` if it had any. `$${` stands for a literal `${`.

    A variable's value is not expanded again. An empty variable counts as unset.
    """
    parts: list[Part] = []
    typed = ""
    position = 0
    for reference in _REFERENCE.finditer(text):
        typed += text[position : reference.start()]
        position = reference.end()
        if reference["escape"]:
            typed += "${"
        else:
            parts += [Part(typed), _look_up(reference, environ)]
            typed = ""
    typed += text[position:]
    return Expanded(part for part in [*parts, Part(typed)] if part.text) if parts else typed


def conceal(message: str, variables: Mapping[str, str]) -> str:
    """`message` with the values of `variables` turned back into `${NAME}`."""
    names = {value: name for name, value in variables.items()}
    # A value as short as "eu" counts only as a whole word, or it would be found inside the message's own words.
    patterns = [
        re.escape(value) if len(value) >= 8 else rf"(?<!\w){re.escape(value)}(?!\w)"
        for value in sorted(names, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), lambda found: f"${{{names[found[0]]}}}", message) if names else message


def _look_up(reference: re.Match[str], environ: Mapping[str, str]) -> Part:
    name = reference["name"]
    if name is None:
        message = 'write a variable as ${NAME}, with no spaces or default. For a literal "${", write "$${".'
    elif name not in environ:
        message = f"the variable {name} is not set. Set it in the environment or in .env.{did_you_mean(name, environ)}"
    elif not environ[name]:
        message = f"the variable {name} is empty. Give it a value in the environment or in .env."
    else:
        return Part(environ[name], name)
    raise VariableError(message, reference.start())
