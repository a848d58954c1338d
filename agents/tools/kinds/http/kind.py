"""The `http:` section of a tool, and the calls that it makes."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from multidict import CIMultiDict
from pydantic import BeforeValidator, StringConstraints

from agents.config_types.errors import did_you_mean
from agents.config_types.section import Name, Section
from agents.config_types.values import Text
from agents.secrets import in_url
from agents.tools.base import Declaration, DeclarationError, Invocation, Kind, Runner, ToolFailed
from agents.tools.credentials import credentials_among, credentials_in_headers, logins_in
from agents.tools.identity import ANYONE
from agents.tools.kinds.http.address import Address
from agents.tools.kinds.http.bearer import send_authorized
from agents.tools.kinds.http.body import Body, named_strings
from agents.tools.kinds.http.client import Client, HttpReply, Request, open_client
from agents.tools.kinds.http.encoding import (
    FORM,
    JSON,
    MULTIPART,
    Style,
    encoded,
    media_type,
    pairs,
    style_problems,
    styled,
)
from agents.tools.kinds.http.paging import more_pages
from agents.tools.kinds.http.verdict import Verdict
from agents.tools.templates import Slot, Template, Word, as_text
from approvals.arguments import Problems, describe
from approvals.types import Arguments

Method = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Z]+$"),
    BeforeValidator(lambda v: v.upper() if isinstance(v, str) else v, json_schema_input_type=str),
]
FieldPath = Annotated[str, StringConstraints(pattern=r"^[^.]+(\.[^.]+)*$")]

_WITHOUT_BODY = ("GET", "HEAD")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")


class Http(Section, Kind):
    url: Word
    """`{name}` puts an argument into the path or the query."""
    method: Method = "GET"
    """It does not make the tool read-only: `read_only` does."""
    query: dict[str, Word] = {}
    """Parameters. A list repeats its parameter, and null leaves it out."""
    headers: dict[str, Word] = {}
    """Null leaves a header out. `Content-Type` can make the body a form, or plain text."""
    connection: Name | None = None
    """The entry of `connections` whose token is sent as `Authorization`."""
    body: Any = None
    """A JSON template. Without it, the arguments used nowhere else are the body, or the query of a GET."""
    styles: dict[str, Style] = {}
    """By argument: what joins a list's items, or `brackets` for `name[key]=value` in a query or a form."""
    pick: tuple[FieldPath, ...] = ()
    """The fields of a JSON reply to keep, as dotted paths."""
    success: Text | None = None
    """A CEL condition over `response.status` and `response.body` that says whether the call succeeded."""

    def signature(self, tool: Declaration) -> None:
        _Blueprint(self, tool)
        Verdict(self.success, self.pick, tool)

    def unsent(self, tool: Declaration) -> list[str]:
        return _Blueprint(self, tool).unsent

    def credentials(self) -> Iterator[str]:
        yield from in_url(self.url)
        yield from credentials_in_headers(self.headers)
        yield from credentials_among(named_strings([self.headers, self.query, self.body]))

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        async with open_client(tool) as client:
            yield _HttpRunner(_Blueprint(self, tool), client, Verdict(self.success, self.pick, tool))


class _Blueprint:
    """The section's templates, checked and ready to be filled in."""

    def __init__(self, http: Http, tool: Declaration) -> None:
        self._method = http.method
        self._read_only = tool.read_only
        self.only_reads = tool.read_only or http.method in _WITHOUT_BODY
        self._address = Address(http.url, tool)
        self._query = {key: Template.parse(text, tool, ("http", "query", key)) for key, text in http.query.items()}
        self._headers = {key: _header(key, text, tool) for key, text in http.headers.items()}
        self._body = None if http.body is None else Body(http.body, tool)
        if self._body and http.method in _WITHOUT_BODY:
            raise DeclarationError(("http", "body"), f"a {http.method} has no body; set `method`, or use `query`")
        logins = logins_in(http.url, http.headers)
        if len(logins) > 1:
            raise DeclarationError(("http", "headers"), "the URL has a login too; keep that or Authorization")
        if logins and http.connection:
            raise DeclarationError(("http", "connection"), f"there is {logins[0]} too; keep one")
        self._styles = http.styles
        _check_encoding(http, tool)
        placed = self._address.names.union(*(t.names for t in [*self._query.values(), *self._headers.values()]))
        placed |= self._body.names if self._body else set()
        self.unsent = [name for name in tool.args if name not in placed and (self._body or name in tool.for_approver)]
        self._unplaced = [name for name in tool.args if name not in placed and name not in self.unsent]

    @property
    def query_arguments(self) -> dict[str, str]:
        """The argument that is each query parameter's whole value."""
        templates = [*self._address.parameters(), *self._query.items()]
        named = {key: t.pieces[0].name for key, t in templates if len(t.pieces) == 1 and isinstance(t.pieces[0], Slot)}
        return named | {name: name for name in self._unplaced if self._method in _WITHOUT_BODY}

    def problems(self, args: Arguments) -> Problems:
        in_headers = (name for template in self._headers.values() for name in template.names)
        return (
            style_problems(args, self._styles)
            | self._address.problems(styled(args, self._styles))
            | {
                name: "Is sent in a header, so it can't contain line breaks or control characters."
                for name in in_headers
                if _CONTROL.search(as_text(args.get(name)))
            }
        )

    def request(self, args: Arguments, key: str) -> Request:
        args = styled(args, self._styles)
        query = [(name, template.value(args)) for name, template in self._query.items()]
        unplaced = {name: args[name] for name in self._unplaced if name in args}
        headers: CIMultiDict[str] = CIMultiDict()
        if not self._read_only:
            headers["Idempotency-Key"] = key
        headers.update({name: t.text(args) for name, t in self._headers.items() if t.value(args) is not None})
        body = None
        if self._method in _WITHOUT_BODY:
            query += unplaced.items()
        elif self._body.is_given(args) if self._body else unplaced or self._method in ("POST", "PUT", "PATCH"):
            content = self._body.filled(args) if self._body else unplaced
            body, headers["Content-Type"] = encoded(content, headers.get("Content-Type", JSON))
        return Request(self._method, self._address.url(args, pairs(query)), headers, body)


def _header(name: str, text: str, tool: Declaration) -> Template:
    path = ("http", "headers", name)
    template = Template.parse(text, tool, path)
    if not _HEADER_NAME.fullmatch(name):
        raise DeclarationError(path, "is not a valid name for a header")
    if _CONTROL.search(text):
        raise DeclarationError(path, "contains a line break or a control character")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise DeclarationError(path, "is worked out from the body; leave it out")
    if name.lower() in ("host", "x-forwarded-host") and template.names:
        raise DeclarationError(path, "an argument may not choose the host")
    return template


def _check_encoding(http: Http, tool: Declaration) -> None:
    if unknown := min(http.styles.keys() - tool.args.keys(), default=None):
        hint = did_you_mean(unknown, tool.args)
        raise DeclarationError(("http", "styles", unknown), f"is not one of the tool's `args`.{hint}")
    if media_type(CIMultiDict(http.headers).get("Content-Type", "")) in (FORM, MULTIPART):
        objects = [f"{{{name}}}" for name, schema in tool.args.items() if schema.get("type") == "object"]
        if not isinstance(http.body, dict | None) and http.body not in objects:
            raise DeclarationError(("http", "body"), 'a form needs its fields by name, like {title: "{title}"}')


class _HttpRunner(Runner):
    applies_mask = True

    def __init__(self, blueprint: _Blueprint, client: Client, verdict: Verdict) -> None:
        self._blueprint = blueprint
        self._client = client
        self._verdict = verdict

    def problems(self, args: Arguments) -> Problems:
        return self._blueprint.problems(ANYONE | args)

    async def run(self, invocation: Invocation) -> str:
        if found := self.problems(invocation.values):
            raise ToolFailed(describe(found))
        request = self._blueprint.request(invocation.values, invocation.key)
        reply = await send_authorized(self._client, request, invocation)
        return await asyncio.to_thread(self._result, request, reply, invocation.args)

    def _result(self, request: Request, reply: HttpReply, args: Arguments) -> str:
        result = self._verdict.result(reply, args)
        # Nobody is told to repeat a call that changes something.
        if self._blueprint.only_reads:
            result += more_pages(reply, request.url, self._blueprint.query_arguments)
        return result
