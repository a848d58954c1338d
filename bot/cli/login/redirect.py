"""Gets a login's answer: from a browser on this machine, or as an address that is pasted into the terminal."""

import asyncio
import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from aiohttp import web
from yarl import URL

from agents.config_types.errors import ConfigError

_NOT_THE_ANSWER = "That is not the answer to this login. Paste the whole address, which has `code=` and `state=` in it."


class Redirect:
    def __init__(self) -> None:
        self.address = ""
        """Where the service is to send the browser."""
        self._state: str | None = None
        self._answer: asyncio.Future[URL] = asyncio.get_running_loop().create_future()

    async def received(self, state: str) -> URL:
        """The first address that carries `state`. Any other is turned away, and the wait goes on."""
        self._state, loop = state, asyncio.get_running_loop()
        lines = [lambda line: loop.call_soon_threadsafe(self._pasted, line)]
        threading.Thread(target=_read_lines, args=lines, daemon=True).start()
        return await self._answer

    async def visited(self, request: web.BaseRequest) -> web.Response:
        if self._accept(request.raw_path):
            return web.Response(text="Signoff has the answer. Close this page, and go back to the terminal.")
        return web.Response(status=404, text="This is not the answer to the login that Signoff is waiting for.")

    def _pasted(self, line: str) -> None:
        if line and not self._accept(line):
            print(_NOT_THE_ANSWER, flush=True)

    def _accept(self, address: str) -> bool:
        try:
            url = URL(address if address.startswith(("/", "http")) else f"http://{address}")
        except ValueError:
            return False
        if url.query.get("state", "") != self._state or not {"code", "error"} & url.query.keys():
            return False
        if not self._answer.done():
            self._answer.set_result(URL(self.address).origin().join(url.relative() if url.absolute else url))
        return True


@asynccontextmanager
async def awaiting_redirect(address: str) -> AsyncIterator[Redirect]:
    """Listens at a loopback address, in which port 0 stands for any. Raises ConfigError."""
    redirect, parts = Redirect(), urlsplit(address)
    runner = web.ServerRunner(web.Server(redirect.visited, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, parts.hostname, parts.port).start()
        except OSError as error:
            why = os.strerror(error.errno) if error.errno else error
            raise ConfigError(f"Can't listen on {parts.netloc}: {why}. Free it, or change `redirect_url`.") from None
        redirect.address = address if parts.port else address.replace(":0/", f":{runner.addresses[0][1]}/")
        yield redirect
    finally:
        await runner.cleanup()


def open_browser(url: str) -> None:
    """Opens the address if there is a screen. Without one, Python would start a text browser in this terminal."""
    screen = sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if "BROWSER" in os.environ or (screen and "SSH_CONNECTION" not in os.environ):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _read_lines(take: Callable[[str], object]) -> None:
    """Unbuffered, since Python can't exit while a thread waits inside `sys.stdin`."""
    with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as terminal:
        for line in terminal:
            take(line.decode(errors="replace").strip().strip("<>\"'"))
