"""Programs that call tools at `/calls` and `/mcp`. Each request goes to any replica, and is sent again if it fails."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from random import Random

import aiohttp
import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from benchmarks.chaos.verdict.evidence import Case, Ending, Trail
from benchmarks.chaos.workload import staff
from benchmarks.chaos.workload.people.clicks import pauses
from benchmarks.chaos.workload.people.screens import Screens
from benchmarks.chaos.workload.plan import Action, Decision, Way
from bot.demo.fake_slack.workspace import Json

Send = Callable[[str], Awaitable[Json | None]]
"""Makes a request of the replica at this address. None if the reply says to try again."""

_OPEN = ("waiting", "running", "unknown")
_CALLS_TIMEOUT, _MCP_TIMEOUT = 10, 60
_MCP_REVISION = "2026-07-28"


class Programs:
    def __init__(
        self, urls: Callable[[], Sequence[str]], http: aiohttp.ClientSession, screens: Screens, did: Counter[str]
    ) -> None:
        self._urls = urls
        self._http = http
        self._screens = screens
        self._did = did
        self._random = Random()

    async def call(self, case: Case, action: Action) -> None:
        """Returns when the call has ended. Copies of its first request are sent at once, as by an impatient client."""
        trail, token, over_mcp = (
            case.trails[action.order],
            staff.TOKENS[case.request.requester],
            case.request.way is Way.MCP,
        )
        if over_mcp:
            start = partial(_call_tool, token, action.tool, action.args)
        else:
            body, key = {"tool": action.tool, "args": action.args}, {"Idempotency-Key": action.order}
            start = partial(self._request, token, "POST", "/calls", body, key)
        reply, *_ = await asyncio.gather(*(self._send(trail, start) for _ in range(action.clicks)))

        if over_mcp:
            read = partial(_call_tool, token, "signoff_status", {"id": reply["id"]})
        else:
            read = partial(self._request, token, "GET", f"/calls/{reply['id']}?wait=2", None, {})
        if action.decision is Decision.WITHDRAW:
            if action.at_once:
                await self._screens.until(action.request, lambda: self._screens.cards(action.order))
                await asyncio.sleep(self._random.uniform(0, 0.5))
            trail.refusals.add(Ending.WITHDRAWN)
            self._did["withdrawals by DELETE"] += 1
            await self._send(trail, partial(self._request, token, "DELETE", f"/calls/{reply['id']}", None, {}))
        waits = pauses()
        while not trail.results:
            await asyncio.sleep(next(waits))
            await self._screens.until(action.request, lambda: self._has_no_live_card(action.order))
            await self._send(trail, read)

    def _has_no_live_card(self, order: str) -> bool:
        return all(card.has_ended for card in self._screens.cards(order))

    async def _send(self, trail: Trail, send: Send) -> Json:
        waits = pauses()
        while True:
            await asyncio.sleep(next(waits))
            if reply := await send(self._random.choice(self._urls())):
                trail.call_ids.add(reply["id"])
                if reply["status"] not in (*_OPEN, *trail.results):
                    trail.results.append(reply["status"])
                return reply
            self._did["requests that a program sent again"] += 1

    async def _request(
        self, token: str, method: str, path: str, body: Json | None, headers: dict[str, str], url: str
    ) -> Json | None:
        headers, timeout = {**headers, "Authorization": f"Bearer {token}"}, aiohttp.ClientTimeout(_CALLS_TIMEOUT)
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.request(method, url + path, json=body, headers=headers, timeout=timeout) as reply:
                if reply.ok:
                    return dict(await reply.json())
                if reply.status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
                    return _mistake(f"HTTP {reply.status}: {await reply.text()}")
        return None


async def _call_tool(token: str, tool: str, args: Json, url: str) -> Json | None:
    """With the official client. A reply without a call is a limit or an outage, unless it says something else."""
    headers = {"Authorization": f"Bearer {token}"}
    with suppress(MCPError, httpx2.HTTPError, ExceptionGroup):
        # Loopback has no TLS, and loading certificates would be most of a call's cost.
        async with (
            httpx2.AsyncClient(headers=headers, timeout=_MCP_TIMEOUT, trust_env=False, verify=False) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=_MCP_REVISION) as client,
        ):
            result = await client.call_tool(tool, args)
        words = str(result.content)
        return result.structured_content or (
            None if "call(s)" in words or "again shortly" in words else _mistake(words)
        )
    return None


def _mistake(words: str) -> Json:
    """A reply that no correct request should get, as a status that the judge will find untrue."""
    return {"id": "none", "status": words}
