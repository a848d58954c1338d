"""Loads a file with MCP servers, and calls their tools the way the gate does."""

import asyncio
import json
import socket
import sys
import uuid
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import uvicorn
from aiohttp import web

from agents.config.loader import Config, load_config
from agents.registry.registry import Registry, open_registry
from bot.demo.fake_services.loopback import LoopbackServer
from tests.rig.fakes import mcp_server
from tests.rig.tools import Caller
from tests.rig.waiting import TIMEOUT_SECONDS

STDIO = f"command: {json.dumps([sys.executable, '-I', mcp_server.__file__])}"


def load(folder, text, tools="[box]", **environ):
    path = folder / "signoff.yaml"
    agents = "" if "\nagents:" in dedent(text) else f"agents: {{assistant: {{tools: {tools}}}}}"
    path.write_text(f"{dedent(text)}\n{agents}\n")
    return load_config(path, environ)


def lines(path: Path):
    return path.read_text().split() if path.exists() else []


async def until(condition):
    """Returns the first true value of `condition`, which may be async."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.02)


@dataclass
class Connected:
    config: Config
    registry: Registry

    async def call(self, name, **args):
        return await Caller(self.registry.get(name), self.config.secrets)(**args)

    async def offer(self):
        return await self.registry.offered(self.config.file.agents["assistant"].tools)

    async def tools(self):
        return list((await self.offer()).tools)

    async def unavailable(self):
        return (await self.offer()).unavailable


@asynccontextmanager
async def connected(folder, text, tools="[box]", timeouts=None, **environ):
    config = load(folder, text, tools, **environ)
    async with open_registry(config, timeouts) as registry:
        yield Connected(config, registry)


class Remote(LoopbackServer):
    """`mcp_server`'s tools over streamable HTTP, with sessions."""

    def __init__(self, folder):
        super().__init__(web.post("/mcp", self._post))
        self._folder = folder
        self.sessions = set()
        self.headers = []
        self.instead = lambda request: None
        """Gives the response that replaces the usual one, if any."""

    async def _post(self, http):
        request = await http.json()
        self.headers.append(http.headers)
        session = http.headers.get("Mcp-Session-Id")
        if session and session not in self.sessions:
            return web.Response(status=404)
        name = mcp_server.record(self._folder, request)
        if (response := self.instead(request)) is not None:
            return response
        if request["method"] == "initialize":
            self.sessions.add(session := uuid.uuid4().hex)
        if not session:
            return web.Response(status=400, text="No session")
        if name == "crash":
            http.transport.close()
        if name == "stall":
            await asyncio.Event().wait()
        if "id" not in request:
            return web.Response(status=202)
        return web.json_response(mcp_server.answer(self._folder, request), headers={"Mcp-Session-Id": session})


class SignalFreeServer(uvicorn.Server):
    """Leaves the test process's signal handlers alone."""

    def capture_signals(self):
        return nullcontext()


@asynccontextmanager
async def served(app, port=0, listener=None):
    """Serves an ASGI app on loopback, and gives its port. An app that must know its address brings a `listener`."""
    with listener or socket.create_server(("127.0.0.1", port)) as listener:
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1, ws="none")
        server = SignalFreeServer(config)
        task = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await task
