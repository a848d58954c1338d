"""Gives each replica its own address at the Slack stand-in, so that the injector is told who is doing what."""

import time
from collections import deque
from collections.abc import Iterable
from random import Random
from statistics import median

from aiohttp import web

from benchmarks.chaos.faults.injector import Injector
from benchmarks.chaos.faults.schedule import RequestStage
from bot.demo.fake_slack import Sandbox
from bot.demo.fake_slack.transport.envelopes import Envelope
from bot.demo.fake_slack.transport.sockets import Sockets

_STAGES = {
    "chat.postMessage": RequestStage.ANSWER,
    "chat.stopStream": RequestStage.ANSWER,
    "chat.startStream": RequestStage.STREAM,
    "chat.appendStream": RequestStage.STREAM,
}


class Router(Sockets):
    """Takes the place of the stand-in's Socket Mode. Each envelope goes to any connected replica, frozen or not."""

    def __init__(self, names: Iterable[str], injector: Injector, random: Random) -> None:
        self._names = names
        self._injector = injector
        self._random = random
        self._acks = deque[tuple[float, float]](maxlen=25)  # when each ended, and how long it took

    def mount(self, app: web.Application, sandbox: Sandbox) -> None:
        self._sockets = {name: Sockets(sandbox.workspace) for name in self._names}
        self._web_api = next(route.handler for route in app.router.routes() if "/api/" in str(route.resource))
        app.router.add_route("*", "/{replica}/api/{method}", self._call)
        for name, sockets in self._sockets.items():
            app.router.add_get(f"/{name}/link", sockets.serve)
        sandbox.event_delivery.transport = self

    @property
    def connections(self) -> int:
        return sum(bool(sockets.connections) for sockets in self._sockets.values())

    @property
    def ack_seconds(self) -> float:
        """How long an acknowledgement has taken lately. It is the median, which one frozen replica does not move."""
        return median([took for at, took in self._acks if at > time.monotonic() - 3] or [0])

    def is_connected(self, name: str) -> bool:
        return bool(self._sockets[name].connections)

    async def carry(self, envelope: Envelope) -> None:
        name = self._random.choice(
            [name for name, sockets in self._sockets.items() if sockets.connections] or [*self._sockets]
        )
        payload = envelope.body["payload"]
        is_click = envelope.body["type"] == "interactive"
        if "event" not in payload or payload["event"]["type"] == "app_mention":
            await self._injector.sees(RequestStage.CLICK if is_click else RequestStage.EVENT, name)
        sent = time.monotonic()
        try:
            await self._sockets[name].carry(envelope)
        finally:
            self._acks.append((time.monotonic(), time.monotonic() - sent))
        if is_click:
            await self._injector.sees(RequestStage.ACKNOWLEDGED, name)

    async def _call(self, request: web.Request) -> web.StreamResponse:
        """A call that has arrived is carried out, whatever has become of its sender."""
        name, method = request.match_info["replica"], request.match_info["method"]
        if method == "apps.connections.open":
            return web.json_response(
                {"ok": True, "url": self._sockets[name].new_url().replace("/link", f"/{name}/link")}
            )
        if stage := _stage(method, await request.text()):
            await self._injector.sees(stage, name)
        response = await self._web_api(request)
        if response.status == 429:
            await self._injector.sees(RequestStage.LIMITED, name)
        return response


def _stage(method: str, body: str) -> RequestStage | None:
    if "signoff_card" in body:
        return RequestStage.CARD
    if method == "chat.update":
        return RequestStage.STREAM if "markdown_text" in body else RequestStage.UPDATE
    return _STAGES.get(method)
