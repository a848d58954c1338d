"""The HTTP listener, which serves the routes of everything that uses HTTP."""

import errno
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from agents.config_types.errors import ConfigError

LARGEST_BODY = 4 * 1024 * 1024
"""The largest request body, in bytes. A click carries its whole view, which can be 250 kB before it is escaped."""
_CLOSE_WITHIN = 2.0


@asynccontextmanager
async def listening(host: str, port: int, routes: Iterable[web.RouteDef]) -> AsyncIterator[str]:
    """Serves the routes for the length of the block, and yields the address. Port 0 picks one. Raises ConfigError."""
    app = web.Application(client_max_size=LARGEST_BODY)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_CLOSE_WITHIN)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise _cannot_listen(host, port, error) from None
        bound_host, bound_port, *_ = runner.addresses[0]
        yield f"http://{f'[{bound_host}]' if ':' in bound_host else bound_host}:{bound_port}"
    finally:
        await runner.cleanup()


def _cannot_listen(host: str, port: int, error: Exception) -> ConfigError:
    if isinstance(error, OSError) and error.errno in (errno.EADDRINUSE, errno.EACCES):
        return ConfigError(f"PORT: can't listen on {host}:{port}: {os.strerror(error.errno)}. Choose another port.")
    return ConfigError(f"HOST: can't listen on {host}. Use an address of this machine, like 127.0.0.1 or 0.0.0.0.")
