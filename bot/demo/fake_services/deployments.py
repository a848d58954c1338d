"""A made-up platform with an HTTP API: services that can be changed, and metrics that follow what they run."""

import asyncio
import secrets
from collections.abc import Container, Iterator
from dataclasses import dataclass

from aiohttp import web

from bot.demo.fake_services.loopback import LoopbackServer, error_reply, unauthorized
from bot.demo.fake_services.prometheus import Sample


@dataclass(frozen=True)
class Release:
    version: str
    error_ratio: float
    latency: float


_HISTORIES = {
    "checkout": (Release("2.2.0", 0.004, 0.24), Release("2.3.1", 0.002, 0.21), Release("2.4.0", 0.18, 1.9)),
    "search": (Release("5.0.2", 0.003, 0.15), Release("5.1.0", 0.001, 0.12)),
    "accounts": (Release("1.0.0", 0.001, 0.08),),
}
_REPLICAS = 3
_WORKERS = {f"worker-{number:02}": 0.8 + number / 100 for number in range(1, 13)}
_FRESH_MEMORY = 0.2
SECONDS_TO_START = {"search": 15}
"""Long enough for a person to ask for a second change, and see it wait for the lock."""
_RUNBOOK = "HighErrorRate (a made-up runbook)\n\nIf the errors began with the latest release, roll it back.\n"


class Deployments(LoopbackServer):
    """Serves `GET /deployments/{name}` and a `POST` to its `rollback`, `restart`, `scale` and `rotate`, given `token`.

    `GET /metrics`, in Prometheus's text format, and a runbook are open. `releases` holds each service's history, the
    running one last. Workers can only be restarted.
    """

    def __init__(self) -> None:
        super().__init__(
            web.get("/deployments/{name}", self._show),
            web.post("/deployments/{name}/rollback", self._roll_back),
            web.post("/deployments/{name}/restart", self._restart),
            web.post("/deployments/{name}/scale", self._scale),
            web.post("/deployments/{name}/rotate", self._rotate),
            web.get("/metrics", self._metrics),
            web.get("/runbooks/high-error-rate", self._runbook),
        )
        self.token = secrets.token_urlsafe(24)
        self.releases = {name: list(history) for name, history in _HISTORIES.items()}
        self.replicas = dict.fromkeys(self.releases, _REPLICAS)
        self.worker_memory = dict(_WORKERS)
        self.changes: list[tuple[str, str]] = []
        """A name and what was done to it, oldest first."""

    def samples(self) -> Iterator[Sample]:
        for name, history in self.releases.items():
            yield Sample("http_error_ratio", {"service": name}, history[-1].error_ratio)
        for name, history in self.releases.items():
            yield Sample("http_latency_p95_seconds", {"service": name}, history[-1].latency)
        for name, used in self.worker_memory.items():
            yield Sample("worker_memory_ratio", {"service": name}, round(used, 2))

    def state(self, name: str) -> dict[str, str | int | None]:
        *earlier, running = self.releases[name]
        previous = earlier[-1].version if earlier else None
        return {"name": name, "version": running.version, "previous": previous, "replicas": self.replicas[name]}

    async def _show(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        return web.json_response(self.state(request.match_info["name"]))

    async def _roll_back(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        name = request.match_info["name"]
        if len(history := self.releases[name]) == 1:
            return error_reply(409, f"{name} has no earlier release.")
        undone = history.pop()
        self.changes.append((name, f"Rolled back to {history[-1].version}"))
        return web.json_response({"name": name, "from": undone.version, "to": history[-1].version})

    async def _restart(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request, also=self.worker_memory)) is not None:
            return refusal
        name = request.match_info["name"]
        if seconds := SECONDS_TO_START.get(name):
            self.changes.append((name, "Restart begun"))
            await asyncio.sleep(seconds)
        if name in self.worker_memory:
            self.worker_memory[name] = _FRESH_MEMORY
        self.changes.append((name, "Restarted"))
        return web.json_response({"status": "restarted"})

    async def _scale(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        name, wanted = request.match_info["name"], int((await request.json())["replicas"])
        before, self.replicas[name] = self.replicas[name], wanted
        self.changes.append((name, f"Scaled to {wanted}"))
        return web.json_response({"from": before, "to": wanted})

    async def _rotate(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        self.changes.append((request.match_info["name"], "Credentials rotated"))
        return web.json_response({"status": "rotated"})

    async def _runbook(self, request: web.Request) -> web.Response:
        return web.Response(text=_RUNBOOK)

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(text="".join(f"{sample}\n" for sample in self.samples()))

    def _refusal(self, request: web.Request, also: Container[str] = ()) -> web.Response | None:
        if refused := unauthorized(request, self.token):
            return refused
        if (name := request.match_info["name"]) not in self.releases and name not in also:
            return error_reply(404, f"There is no deployment {name}. There are: {', '.join(self.releases)}.")
        return None
