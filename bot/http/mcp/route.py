"""The HTTP side of `/mcp`: the checks of the origin and the token. The SDK is loaded by the first request."""

import asyncio
import importlib
from http import HTTPStatus

from aiohttp import hdrs, web

from agents.config.loader import Config
from agents.proxies import is_loopback
from agents.secrets import Secrets
from approvals.arguments import exact_json
from bot.calls.service import Calls
from bot.http.api.callers import Caller, Callers
from bot.http.api.handling import LARGEST_BODY, Refusal, for_callers
from bot.http.mcp.tools import CallerTools
from bot.http.server import read_body
from bot.timings import Timings


class McpApi:
    def __init__(self, config: Config, secrets: Secrets, calls: Calls, timings: Timings) -> None:
        self._policy = config.policy
        self._origins = {origin.lower() for origin in config.file.api.origins}
        self._calls = calls
        self._wait = timings.mcp_wait
        self._for_callers = for_callers(Callers(config), secrets, self._serve)
        self._loaded = False

    def routes(self) -> list[web.RouteDef]:
        """Only POST: with no sessions there is no stream to GET and nothing to DELETE, so those get 405."""
        return [web.post("/mcp", self._handle)]

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if not all(map(self._is_allowed, request.headers.getall(hdrs.ORIGIN, ()))):
            detail = "Requests from this Origin are refused. An operator can list it under `api.origins`."
            return Refusal(HTTPStatus.FORBIDDEN, detail).response
        return await self._for_callers(request)

    def _is_allowed(self, origin: str) -> bool:
        """Whether the origin is listed or local. Matching the Host header is not enough: DNS rebinding does that."""
        try:
            return origin.lower() in self._origins or is_loopback(origin)
        except ValueError:
            return False

    async def _serve(self, caller: Caller, request: web.Request) -> web.Response:
        body = await read_body(request, LARGEST_BODY)
        if not self._loaded:  # it takes about a second, which Slack's events must not wait for
            await asyncio.to_thread(importlib.import_module, "bot.http.mcp.protocol")
            self._loaded = True
        from bot.http.mcp import protocol

        tools = CallerTools(
            caller,
            self._calls,
            self._policy,
            wait=self._wait,
            has_hung_up=lambda: request.transport is None,
        )
        return await protocol.serve(tools, request, body, loss=exact_json.loss(body))
