"""An HTTP server that only this machine can reach, and how the made-up services refuse a request."""

import hmac
from typing import Self

from aiohttp import web


class LoopbackServer:
    """Serves `routes` on a free port of 127.0.0.1 for the length of an `async with` block."""

    def __init__(self, *routes: web.RouteDef) -> None:
        app = web.Application(client_max_size=64 * 1024 * 1024)
        app.add_routes(routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)

    @property
    def url(self) -> str:
        """The server's address, with no trailing slash. Known once it has started."""
        host, port = self._runner.addresses[0]
        return f"http://{host}:{port}"

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()


def error_reply(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def unauthorized(request: web.Request, token: str) -> web.Response | None:
    """The refusal for a request that does not carry this bearer token, or None if it does."""
    authorization = request.headers.get("Authorization", "")
    if authorization.isascii() and hmac.compare_digest(authorization, f"Bearer {token}"):
        return None
    return error_reply(401, "The bearer token is missing or wrong.")
