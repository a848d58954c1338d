"""A URL template in which an argument can't change the host, or leave its own part of the URL."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, urlencode

from yarl import URL

from agents.tools.base import Declaration, DeclarationError
from agents.tools.templates import Slot, Template, as_text
from approvals.arguments import Problems
from approvals.types import Arguments

_KEY = ("http", "url")
_ORIGIN = re.compile(r"https?://[^/?#]*", re.I)
_URL_SYNTAX = "/?:@!$&'()*+,;=%"
# Proxies decode %2F and %5C before they resolve dots, and Java servers read "..;" as "..".
_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?($|[/\\;])")


class Address:
    def __init__(self, url: str, tool: Declaration) -> None:
        """Parses the template. Raises DeclarationError."""
        template = Template.parse(url, tool, _KEY)
        self.names = template.names
        self._origin, rest = _split_origin(template)
        if any(isinstance(piece, str) and "#" in piece for piece in rest.pieces):
            raise DeclarationError(_KEY, "what follows `#` is never sent; write %23 for the character itself")
        path, *queries = rest.split("?")
        self._segments = path.split("/")
        self._queries = queries

    def parameters(self) -> Iterator[tuple[str, Template]]:
        """The parameters that are written in the URL's own query."""
        for pair in (pair for query in self._queries for pair in query.split("&")):
            name, *values = pair.split("=")
            yield from ((name.text({}), value) for value in values)

    def problems(self, args: Arguments) -> Problems:
        found: Problems = {}
        for segment in self._segments:
            for name in segment.names:
                value = as_text(args.get(name))
                if not value.strip("/\\"):
                    found[name] = "Is part of a URL's path, so it can't be empty."
                elif _DOT_SEGMENT.search(value) or _DOT_SEGMENT.search(segment.text(args)):
                    found[name] = "Is part of a URL's path, so it can't be or contain the step `.` or `..`."
        return found

    def url(self, args: Arguments, query: Iterable[tuple[str, str]]) -> URL:
        path = "/".join(_encoded(segment, args) for segment in self._segments)
        written = "?".join(_encoded(part, args) for part in self._queries)
        parameters = "&".join(filter(None, [written, urlencode(list(query), quote_via=quote)]))
        return URL(f"{self._origin}{path}{'?' if parameters else ''}{parameters}", encoded=True)


def _split_origin(template: Template) -> tuple[str, Template]:
    first, *others = template.pieces or ("",)
    if isinstance(first, Slot) or not (match := _ORIGIN.match(first)):
        raise DeclarationError(_KEY, "must start with http:// or https:// and a host, which no argument may choose")
    rest = first[match.end() :]
    if others and not rest:
        raise DeclarationError(_KEY, "an argument may not be part of the host or port; put a `/` before it")
    try:
        origin = URL(match[0])
    except ValueError:
        origin = URL()
    if not origin.host or re.search(r"\s", origin.host):
        raise DeclarationError(_KEY, "the host or port is not valid")
    # "${BASE}/orders" should work whether or not BASE ends in a slash.
    return str(origin), Template((re.sub("^//", "/", rest), *others))


def _encoded(template: Template, args: Arguments) -> str:
    return "".join(
        quote(as_text(args.get(piece.name)), safe="") if isinstance(piece, Slot) else quote(piece, safe=_URL_SYNTAX)
        for piece in template.pieces
    )
