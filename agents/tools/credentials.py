"""Tells which of a tool's named settings are credentials."""

import re
from collections.abc import Iterable, Iterator, Mapping

from agents.secrets import in_url, named_like_a_secret
from agents.tools.templates import from_environment

# Narrower than for variables: a `project_key` typed into the file is no secret, and masking it would garble results.
_SURELY = re.compile(r"(authorization|cookie|password|passwd|secret|token|(api|access|secret|private)[-_]?key)$", re.I)
_KEY_LIKE = re.compile(r".{12,}|(?=.*\d).{8,}", re.DOTALL)


def credentials_among(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The values to mask, among (name, value) pairs such as headers or variables."""
    for name, value in settings:
        yield from in_url(value)
        if _SURELY.search(name) or (from_environment(value) and named_like_a_secret(name.replace("-", "_"))):
            yield value


def credentials_in_headers(headers: Mapping[str, str]) -> Iterator[str]:
    """The header values to mask, including any long value from the environment. A short one may be a common word."""
    yield from credentials_among(headers.items())
    yield from (value for value in headers.values() if any(map(_KEY_LIKE.fullmatch, from_environment(value))))


def logins_in(url: str, headers: Iterable[str]) -> list[str]:
    """Names each thing in the URL or among the headers that would set a request's Authorization header."""
    in_the_url = ["a login in the URL"] if re.match(r"\w+://[^/?#]*@", url) else []
    return in_the_url + ["an Authorization header"] * ("authorization" in map(str.lower, headers))
