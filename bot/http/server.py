"""The HTTP listener, which serves the routes of everything that uses HTTP."""

import asyncio
import errno
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web

from agents.config.schema.file import File
from agents.config_types.errors import ConfigError

LARGEST_BODY = 4 * 1024 * 1024
"""The largest request body, in bytes. A click carries its whole view, which can be 250 kB before it is escaped."""
_CLOSE_WITHIN = 2.0


class BadBody(Exception):
    """A request's body is too large, too slow or broken. The text is for its sender."""

    def __init__(self, status: HTTPStatus, detail: str) -> None:
        super().__init__(detail)
        self.status = status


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


def require_port(file: File, port: int | None) -> None:
    """Raises ConfigError if signoff.yaml has a webhook or API callers, and nothing would listen for them."""
    served = [f"the webhook {name}" for name, trigger in file.triggers.items() if trigger.credential]
    served += ["the callers under `api`"] if file.api.callers else []
    if served and port is None:
        raise ConfigError(f"PORT is not set, so nothing would listen for {served[0]}. Set it, such as to 3000.")


async def read_body(request: web.Request, max_bytes: int, timeout: float | None = None) -> bytes:
    """The whole body of a request. Raises BadBody."""
    try:
        async with asyncio.timeout(timeout):
            body = await request.clone(client_max_size=max_bytes + 1).read()
        if len(body) > max_bytes:
            raise web.HTTPRequestEntityTooLarge(max_bytes, len(body))
    except web.HTTPRequestEntityTooLarge:
        raise BadBody(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is larger than {max_bytes // 10**6} MB."
        ) from None
    except TimeoutError:
        raise BadBody(HTTPStatus.REQUEST_TIMEOUT, "The body took too long to arrive.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise BadBody(HTTPStatus.BAD_REQUEST, "The body could not be read to its end.") from None
    return body


def _cannot_listen(host: str, port: int, error: Exception) -> ConfigError:
    if isinstance(error, OSError) and error.errno in (errno.EADDRINUSE, errno.EACCES):
        return ConfigError(f"PORT: can't listen on {host}:{port}: {os.strerror(error.errno)}. Choose another port.")
    return ConfigError(f"HOST: can't listen on {host}. Use an address of this machine, like 127.0.0.1 or 0.0.0.0.")
