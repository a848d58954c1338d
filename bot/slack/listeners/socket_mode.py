"""Socket Mode: keeps one connection to Slack open, and hands what arrives to Bolt.

The SDK's client is not used for this. After a failed handshake it retries the same one-use address for ever, and on
a `disconnect` frame it closes the old connection under the acknowledgements that are still owed on it.
"""

import asyncio
import json
import logging
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import aiohttp
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from agents.config_types.errors import ConfigError
from agents.tasks import cancel_and_wait
from bot.jobs.background import BackgroundTasks
from bot.jobs.backoff import backoff
from bot.slack.client.web_api import TIMEOUT, Payload, SlackApi, SlackRefused, SlackUnavailable
from bot.timings import Timings

log = logging.getLogger(__name__)

# In seconds.
_SETTLED = 30.0
_ACK_WITHIN = 3.0

_ATTEMPTS_AT_START = 3


class SocketMode:
    def __init__(
        self, app: AsyncApp, api: SlackApi, app_token: str, after_outage: Callable[[], None], timings: Timings
    ) -> None:
        self._timings = timings
        self._after_outage = after_outage
        self._app = app
        self._api = api
        self._app_token = app_token
        self._lost_at: float | None = float("-inf")

    def is_up(self) -> bool:
        return self._lost_at is None or time.monotonic() - self._lost_at < self._timings.socket_grace

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Keeps a connection open, reconnecting for ever. Raises ConfigError if the first connection can't be made."""
        async with aiohttp.ClientSession() as session:
            self._current = await self._first(session)
            closing = BackgroundTasks()
            keeping = asyncio.create_task(self._keep(session, closing))
            try:
                yield
            finally:
                await cancel_and_wait(keeping)
                closing.start(self._current.close())
                await closing.close(_ACK_WITHIN)

    async def _first(self, session: aiohttp.ClientSession) -> "_Connection":
        for failures in range(_ATTEMPTS_AT_START):
            await asyncio.sleep(self._delay(failures))
            try:
                return await self._connect(session)
            except SlackRefused as refusal:
                advice = 'Make an App-Level Token with the scope connections:write under "Basic Information".'
                raise ConfigError(f"SLACK_APP_TOKEN: Slack refused it ({refusal.code}). {advice}") from None
            except SlackUnavailable as error:
                fault = error
        advice = "Check the network, and that Socket Mode is on in the app's settings."
        raise ConfigError(f"Can't open a Socket Mode connection ({fault}). {advice}")

    async def _keep(self, session: aiohttp.ClientSession, closing: BackgroundTasks) -> None:
        failures = 0
        while True:
            opened_at = time.monotonic()
            log.info("Replacing the Socket Mode connection: %s", await self._current.spent())
            self._lost_at = lost_at = time.monotonic()
            if self._lost_at - opened_at > _SETTLED:  # back off if connections keep ending at once
                failures = 0
            while self._lost_at is not None:
                await asyncio.sleep(self._delay(failures))
                failures += 1
                try:
                    old, self._current = self._current, await self._connect(session)
                except (SlackRefused, SlackUnavailable) as error:
                    log.warning("There is no Socket Mode connection yet: %s", error)
                else:
                    # Only now, as Slack may use the old connection until the new one is there.
                    closing.start(old.close())
            if time.monotonic() - lost_at > self._timings.socket_outage:
                self._after_outage()

    async def _connect(self, session: aiohttp.ClientSession) -> "_Connection":
        opened = await self._api.call("apps.connections.open", app_token=self._app_token)
        try:
            async with asyncio.timeout(TIMEOUT):
                socket = await session.ws_connect(
                    opened["url"], heartbeat=self._timings.socket_heartbeat, proxy=self._api.client.proxy
                )
        except (aiohttp.ClientError, OSError, ValueError, KeyError) as error:
            # The error's text holds the address, which is a secret.
            raise SlackUnavailable(type(error).__name__) from None
        connection = _Connection(socket, self._app)
        try:
            await connection.greeted()
        except BaseException:
            await connection.close()
            raise
        self._lost_at = None
        return connection

    def _delay(self, failures: int) -> float:
        first, longest = self._timings.reconnect_backoff, self._timings.max_reconnect_backoff
        return backoff(failures, first=first, longest=longest) * random.uniform(0.7, 1) if failures else 0


class _Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, app: AsyncApp) -> None:
        self._socket = socket
        self._app = app
        self._answers = BackgroundTasks()
        self._hello: asyncio.Future[str] = asyncio.Future()
        self._spent: asyncio.Future[str] = asyncio.Future()
        self._reading = asyncio.create_task(self._read())

    async def greeted(self) -> None:
        """Waits for Slack's hello frame. Raises SlackUnavailable if none comes."""
        await asyncio.wait([self._hello, self._spent], timeout=TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
        if not self._hello.done():
            raise SlackUnavailable(self._spent.result() if self._spent.done() else "Slack did not say hello")

    async def spent(self) -> str:
        """Waits until the connection needs replacing, and returns the reason."""
        return await asyncio.shield(self._spent)

    async def close(self) -> None:
        """Stops taking events, sends the pending acknowledgements and closes. Slack sends any other events again."""
        self._reading.cancel()
        try:
            await self._answers.close(_ACK_WITHIN)
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._socket.close()

    async def _read(self) -> None:
        try:
            with suppress(aiohttp.ClientError, OSError):  # from the reply to a ping
                async for frame in self._socket:
                    if frame.type is aiohttp.WSMsgType.TEXT:
                        self._take(frame.data)
        finally:
            self._end("it went silent" if isinstance(self._socket.exception(), TimeoutError) else "it was closed")

    def _take(self, frame: str) -> None:
        try:
            message = json.loads(frame)
        except ValueError:
            message = None
        match message:
            case {"type": "hello"} if not self._hello.done():
                self._hello.set_result(frame)
            case {"type": "disconnect"}:
                self._end(f"Slack ended it: {message.get('reason')}")
            case {"envelope_id": str(envelope), "payload": dict(payload)}:
                self._answers.start(self._answer(envelope, payload, bool(message.get("retry_attempt"))))

    def _end(self, reason: str) -> None:
        if not self._spent.done():
            self._spent.set_result(reason)

    async def _answer(self, envelope: str, payload: Payload, is_retry: bool) -> None:
        request = AsyncBoltRequest(mode="socket_mode", body=payload, context={"is_retry": is_retry})
        response = await self._app.async_dispatch(request)
        if response.status == 200:
            reply = {"payload": json.loads(response.body)} if response.body else {}
            await self._socket.send_json({"envelope_id": envelope, **reply})
