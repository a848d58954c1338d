"""The search services, each reduced to a list of pages."""

import html
from dataclasses import dataclass

from pydantic import BaseModel
from yarl import URL

from agents.config_types.section import Section
from agents.config_types.values import Text, WebAddress
from agents.tools.base import NotReached, ToolFailed
from agents.tools.kinds.http.client import Client
from agents.tools.kinds.http.lookup import look_up


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    excerpt: str


class _SearxngResult(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _SearxngReply(BaseModel):
    results: list[_SearxngResult]
    unresponsive_engines: list[list[str]] = []


@dataclass(frozen=True)
class Searxng:
    url: str

    async def search(self, client: Client, query: str, count: int, max_bytes: int) -> list[Page]:
        base = URL(str(self.url))
        path = base.path.rstrip("/").removesuffix("/search") + "/search"
        url = base.with_path(path, keep_query=True).update_query(q=query, format="json")
        try:
            reply = await look_up(client, url, _SearxngReply, max_bytes)
        except ToolFailed as error:
            if str(error).startswith("HTTP 403"):
                raise ToolFailed("HTTP 403. SearXNG's settings.yml must list json under search.formats.") from error
            raise
        pages = [Page(result.url, result.title or "", result.content or "") for result in reply.results if result.url]
        if not pages and reply.unresponsive_engines:  # it answers 200 even when every engine has failed
            failures = "; ".join(": ".join(failure) for failure in reply.unresponsive_engines)
            raise NotReached(f"There are no results, but some search engines did not answer ({failures}).")
        return pages[:count]


class _BraveResult(BaseModel):
    url: str
    title: str | None = None
    description: str | None = None


class _BraveResults(BaseModel):
    results: list[_BraveResult] = []


class _BraveReply(BaseModel):
    type: str
    web: _BraveResults | None = None


class Brave(Section):
    api_key: Text
    """The key to Brave's search API."""
    url: WebAddress = "https://api.search.brave.com/res/v1/web/search"
    """Where that API is."""

    async def search(self, client: Client, query: str, count: int, max_bytes: int) -> list[Page]:
        url = URL(str(self.url)).update_query(q=query, count=count, text_decorations="false")
        reply = await look_up(client, url, _BraveReply, max_bytes, {"X-Subscription-Token": self.api_key.strip()})
        return [
            Page(result.url, html.unescape(result.title or ""), html.unescape(result.description or ""))
            for result in (reply.web.results[:count] if reply.web else ())
        ]
