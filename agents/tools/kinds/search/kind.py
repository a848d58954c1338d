"""The `search_web:` section of a tool."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from pydantic import Field, StrictInt

from agents.config_types.section import Section
from agents.config_types.values import WebAddress
from agents.secrets import in_url
from agents.tools.base import Declaration, DeclarationError, Invocation, Kind, Runner, Signature
from agents.tools.kinds.http.client import Client, open_client
from agents.tools.kinds.search.services import Brave, Page, Searxng
from agents.tools.schemas.parameters import built_in_schema
from approvals.arguments import Problems
from approvals.types import Arguments, Schema

_ARGS: dict[str, Schema] = {"query": {"type": "string", "minLength": 1, "maxLength": 400}}
_MAX_TEXT_LENGTH = 500


class SearchWeb(Section, Kind):
    searxng: WebAddress | None = None
    """The address of a SearXNG instance."""
    brave: Brave | None = None
    """Search with Brave, in place of `searxng`."""
    max_results: StrictInt = Field(8, ge=1, le=20)
    """The most results of one search."""

    def signature(self, tool: Declaration) -> Signature:
        self._service()
        description = "Search the web. Gives each page's title, URL and an excerpt. Cite the URLs that you rely on."
        return Signature(built_in_schema(_ARGS, tool), description, read_only=True)

    def credentials(self) -> Iterator[str]:
        yield from [self.brave.api_key] if self.brave else in_url(self.searxng or "")

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        async with open_client(tool) as client:
            yield _SearchRunner(client, self._service(), self.max_results)

    def _service(self) -> Searxng | Brave:
        if self.searxng and not self.brave:
            return Searxng(self.searxng)
        if self.brave and not self.searxng:
            return self.brave
        raise DeclarationError(("search_web",), "needs one service: either `searxng: URL` or `brave: {api_key: KEY}`")


class _SearchRunner(Runner):
    def __init__(self, client: Client, service: Searxng | Brave, count: int) -> None:
        self._client = client
        self._service = service
        self._count = count

    def problems(self, args: Arguments) -> Problems:
        return {} if args["query"].strip() else {"query": "Can't be blank."}

    async def run(self, invocation: Invocation) -> str:
        pages = await self._service.search(self._client, invocation.args["query"], self._count, invocation.max_bytes)
        return "\n\n".join(_entry(number, page) for number, page in enumerate(pages, start=1)) or "No results."


def _entry(number: int, page: Page) -> str:
    lines = (f"{number}. {_line(page.title) or 'Untitled'}", "%20".join(page.url.split()), _line(page.excerpt))
    return "\n".join(filter(None, lines))


def _line(text: str) -> str:
    """The text on one line, so that a page's text can't pose as another result."""
    line = " ".join(text.split())
    return (
        line
        if len(line) <= _MAX_TEXT_LENGTH
        else f"{line[:_MAX_TEXT_LENGTH].rpartition(' ')[0] or line[:_MAX_TEXT_LENGTH]}…"
    )
