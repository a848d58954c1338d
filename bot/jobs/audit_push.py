"""Posts the audit log to `audit.push`, in order and at least once. It only reads the log, so no call waits for it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import aiohttp

from agents.config.schema.audit import PushEntry
from agents.proxies import proxy_for
from agents.tasks import in_background, wait_for_event
from bot.jobs.backoff import backoff
from bot.timings import Timings
from storage.audit.chain import AuditEntry
from storage.audit.lines import line_of
from storage.audit.push import PushCursor
from storage.database import Database
from storage.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

CONTENT_TYPE = "application/x-ndjson"
MAX_ENTRIES = 200
MAX_BYTES = 1_000_000
MAX_BACKOFF = 30.0
FLUSH_SECONDS = 2.0


class NotDelivered(Exception):
    """A POST failed. The text quotes neither the address nor the reply, which may hold a token or the entries."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


async def post(session: aiohttp.ClientSession, url: str, headers: Mapping[str, str], body: bytes) -> None:
    """Raises NotDelivered for all but a 2xx. A redirect is not followed: it may lead to a login page that says 200."""
    try:
        proxy = proxy_for(url)
    except ValueError as error:
        raise NotDelivered(str(error).rstrip(".")) from None
    try:
        async with session.post(str(url), data=body, headers=headers, allow_redirects=False, proxy=proxy) as response:
            if not 200 <= response.status < 300:
                raise NotDelivered(f"it answered HTTP {response.status}", response.status)
    except TimeoutError:
        raise NotDelivered("it did not answer in time") from None
    except aiohttp.ClientError as error:
        raise NotDelivered(f"the connection failed ({type(error).__name__})") from None


def headers_of(push: PushEntry) -> dict[str, str]:
    return {"content-type": CONTENT_TYPE} | {name.lower(): str(value) for name, value in push.headers.items()}


@asynccontextmanager
async def pushing(push: PushEntry | None, database: Database, timings: Timings) -> AsyncIterator[None]:
    """Pushes while inside. On leaving, the last entries get a moment to go out."""
    if push is None:
        yield
        return
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timings.push_timeout)) as session:
        pusher = _Pusher(push, PushCursor(database, push.destination), session, timings)
        async with in_background(pusher.run()) as running:
            try:
                yield
            finally:
                pusher.closing.set()
                await asyncio.wait([running], timeout=min(timings.drain, FLUSH_SECONDS))


class _Pusher:
    def __init__(self, push: PushEntry, cursor: PushCursor, session: aiohttp.ClientSession, timings: Timings) -> None:
        self._push = push
        self._cursor = cursor
        self._session = session
        self._timings = timings
        self._max_bytes = MAX_BYTES
        self.closing = asyncio.Event()

    async def run(self) -> None:
        """Pushes the entries in order. One that is refused holds up the rest, which the lag then shows."""
        failures = 0
        while True:
            is_last, failures = self.closing.is_set(), failures + 1
            try:
                while await self._send_some():
                    failures = 1
                    await asyncio.sleep(self._timings.push_interval / 10)  # so that a backlog does not crowd out calls
                failures = 0
            except NotDelivered as error:
                log.warning("The audit log will be pushed to %s again: %s", self._push.server, error)
            except DatabaseUnavailable as error:
                log.warning("The audit log will be pushed later. The database is unavailable: %s", error)
            except Exception:  # were this loop to end, nothing would ever be pushed again
                log.exception("Pushing the audit log broke")
            if is_last:
                return
            delay = backoff(failures + 1, first=self._timings.push_interval, longest=MAX_BACKOFF)
            await wait_for_event(self.closing, delay)

    async def _send_some(self) -> bool:
        """Makes at most one POST, and says whether more entries are known to wait. Raises NotDelivered."""
        if not (entries := await self._cursor.take(MAX_ENTRIES, lease=self._timings.push_timeout * 1.5)):
            return False
        lines = await asyncio.to_thread(_first_lines, entries, self._max_bytes)
        try:
            await post(self._session, self._push.url, headers_of(self._push), body := b"".join(lines))
        except NotDelivered as error:
            await self._cursor.release(None)
            if error.status != 413 or len(lines) == 1:
                raise
            self._max_bytes = len(body) // 2
            return True
        await self._cursor.release(entries[len(lines) - 1])
        return len(lines) < len(entries) or len(entries) == MAX_ENTRIES


def _first_lines(entries: Sequence[AuditEntry], max_bytes: int) -> list[bytes]:
    """As many as fit, and at least one."""
    lines, size = list[bytes](), 0
    for entry in entries:
        line = f"{line_of(entry)}\n".encode()
        if (size := size + len(line)) > max_bytes and lines:
            break
        lines.append(line)
    return lines
