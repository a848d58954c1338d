"""Sends a request, and classifies a failure as a refusal, a temporary failure or an unknown outcome."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import aiohttp
from yarl import URL

from agents.proxies import proxy_for
from agents.tools.base import Declaration, NoAnswer, NotReached, ToolFailed
from agents.tools.results.content import Content, text_in, text_or_document_in

_MAX_REDIRECTS = 5
_MAX_ERROR_BYTES = 10_000
_REDIRECTS = {301, 302, 303, 307, 308}
# What proxies answer when the service behind them fell silent, perhaps after it had done the work.
_GAVE_UP_WAITING = {408, 499, 502, 503, 504, 520, 522, 524}


@dataclass(frozen=True)
class Request:
    method: str
    url: URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


@dataclass(frozen=True)
class HttpReply:
    code: int
    status: str
    """The status line, such as "HTTP 201 Created"."""
    content: Content
    whole: bool
    fault: ToolFailed | NoAnswer | None
    """The error to raise. None if the status is 2xx."""
    headers: Mapping[str, str]
    links: Mapping[str, URL]
    """The addresses in the `Link` header, by relation."""

    @cached_property
    def body(self) -> Any:
        """The content as JSON or, if it is not JSON, as text."""
        try:
            return json.loads(self.content.text)
        except (ValueError, RecursionError):
            return self.content.text


class Client:
    def __init__(self, session: aiohttp.ClientSession, read_only: bool) -> None:
        self._session = session
        self.read_only = read_only

    async def send(
        self, request: Request, max_bytes: int, before_sending: Callable[[], Awaitable[None]] | None = None
    ) -> HttpReply:
        """Sends the request; only a read is ever retried. `before_sending` can stop it after it has connected.

        Raises ToolFailed, NotReached or NoAnswer if there is no reply.
        """
        proxy = proxy_of(str(request.url))
        for _ in range(_MAX_REDIRECTS + 1):
            async with self._session.request(
                request.method,
                request.url,
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
                proxy=proxy,
                trace_request_ctx=before_sending,
            ) as response:
                if response.status not in _REDIRECTS:
                    return await self._reply(response, max_bytes)
                request = self._redirected(request, response)
        raise ToolFailed(f"The service redirected more than {_MAX_REDIRECTS} times.")

    async def _reply(self, response: aiohttp.ClientResponse, max_bytes: int) -> HttpReply:
        succeeded = 200 <= response.status < 300
        limit = max_bytes if succeeded else min(max_bytes, _MAX_ERROR_BYTES)
        status = _status(response)
        try:
            data = await _read(response, limit + 1)
            content, whole = await self._content(response, data, limit), len(data) <= limit
        except aiohttp.ClientError as error:
            status, content, whole = f"{status}, but the rest of the reply was lost", Content(""), False
            if succeeded and self.read_only:
                raise NoAnswer(f"{status}.") from error
        said = f"{status}: {content}" if content.text.strip() else f"{status}."
        fault = None if succeeded else _fault_of(response, read_only=self.read_only)(said)
        return HttpReply(response.status, status, content, whole, fault, response.headers, _links(response))

    async def _content(self, response: aiohttp.ClientResponse, data: bytes, limit: int) -> Content:
        media_type = response.content_type if "Content-Type" in response.headers else ""
        if self.read_only:
            return await text_or_document_in(data, limit, media_type, response.charset)
        # A document that is slow to read must not turn a change that was made into a time-out.
        return await asyncio.to_thread(text_in, data, limit, media_type, response.charset)

    def _redirected(self, request: Request, response: aiohttp.ClientResponse) -> Request:
        try:
            target = request.url.join(URL(response.headers["Location"]))
            said = f"{_status(response)}: redirected to {target.with_user(None).with_query(None)}."
        except (LookupError, ValueError):
            target, said = None, f"{_status(response)}: redirected to no valid address."
        if not self.read_only:
            # 302 and 303 lead to a receipt as often as to a login page. The others say "wrong address".
            fault = NoAnswer if response.status in (302, 303) else ToolFailed
            raise fault(f"{said} A state-changing call is not sent on.")
        if target is None or _origin(target) != _origin(request.url):
            raise ToolFailed(f"{said} Only redirects within the same scheme, host and port are followed.")
        target = target.with_user(request.url.user).with_password(request.url.password)
        if response.status == 303:
            return replace(request, method="GET", url=target, body=None)
        return replace(request, url=target)


def _fault_of(response: aiohttp.ClientResponse, *, read_only: bool) -> type[ToolFailed | NoAnswer]:
    """The kind of error that a reply's status stands for, if that is not 2xx."""
    if response.status == 429 or (response.status == 503 and "Retry-After" in response.headers):
        return NotReached
    # A service can break after it has made the change. A read that breaks it would only do so again.
    may_have_acted = response.status >= 500 and not read_only
    return NoAnswer if may_have_acted or response.status in _GAVE_UP_WAITING else ToolFailed


def proxy_of(url: str) -> str | None:
    """The proxy for a tool's request to `url`, if any. Raises ToolFailed for one that can't be used."""
    try:
        return proxy_for(url)
    except ValueError as error:
        raise ToolFailed(f"Nothing was sent. {error}") from None


@asynccontextmanager
async def open_client(tool: Declaration) -> AsyncIterator[Client]:
    hooks = aiohttp.TraceConfig()
    # Despite their names, these signals come just before the bytes are written.
    hooks.on_request_headers_sent.append(_before_sending)
    hooks.on_request_chunk_sent.append(_before_sending)
    async with aiohttp.ClientSession(
        # A write gets a new connection: one that the server had just closed would leave its outcome unknown.
        # No limit on connections: a call that queued for one would use up its time to connect.
        connector=aiohttp.TCPConnector(force_close=not tool.read_only, limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        # Connecting times out before the tool does, while it is still certain that nothing was sent.
        timeout=aiohttp.ClientTimeout(total=None, connect=min(10, tool.timeout * 0.8)),
        middlewares=[_send_once],
        trace_configs=[hooks],
    ) as session:
        yield Client(session, tool.read_only)


async def _before_sending(_: aiohttp.ClientSession, context: SimpleNamespace, __: object) -> None:
    if context.trace_request_ctx:
        await context.trace_request_ctx()


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Middleware that converts connection errors before aiohttp sees them and silently retries a GET, PUT or DELETE."""
    host = f"{request.url.host_port_subcomponent}{' through the proxy' if request.proxy else ''}"
    try:
        return await send(request)
    except aiohttp.ClientHttpProxyError as error:
        raise NotReached(f"The proxy did not connect to {host}: HTTP {error.status}.") from error
    except aiohttp.ClientSSLError as error:
        raise ToolFailed(f"No secure connection to {host}: {error.__cause__ or error}") from error
    except aiohttp.ClientConnectorDNSError as error:
        raise NotReached(f"Could not find the host {error.host if request.proxy else host}.") from error
    except aiohttp.ClientConnectorError as error:
        reason = os.strerror(error.errno) if error.errno else "the connection failed"
        raise NotReached(f"Could not connect to {host}: {reason}.") from error
    except aiohttp.ConnectionTimeoutError as error:
        raise NotReached(f"Could not connect to {host} in time.") from error
    except aiohttp.ClientResponseError as error:
        raise NoAnswer(f"The reply from {host} was not valid HTTP.") from error
    except (aiohttp.ClientError, OSError) as error:
        raise NoAnswer(f"The connection to {host} was lost before it answered.") from error


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    data = bytearray()
    while len(data) < limit and (chunk := await response.content.read(min(limit - len(data), 2**16))):
        data += chunk
    return bytes(data)


def _links(response: aiohttp.ClientResponse) -> dict[str, URL]:
    try:
        return {rel: URL(link["url"]) for rels, link in response.links.items() for rel in str(rels).lower().split()}
    except (ValueError, IndexError):  # yarl raises either for a link that is no address
        return {}


def _status(response: aiohttp.ClientResponse) -> str:
    return f"HTTP {response.status} {response.reason or ''}".strip()


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port
