"""Keeps within Slack's rate limits. They apply to the app as a whole, so all replicas count them in the database.

Slack promises only a minimum, and allows bursts above it. So the outbox's calls go at full speed until Slack answers
429, then at the promised rate for a while, and then try full speed again. Optional calls, such as those that stream an
answer, have a budget below each limit, and are skipped when it is spent or the limit has been met.
"""

import asyncio
import math
import time
from collections import deque

from bot.slack.client.web_api import RateLimited, limit_name
from storage import rate_limits
from storage.database import Database
from storage.errors import DatabaseUnavailable

MINUTE = 60.0
PROMISED_PER_MINUTE = {"chat.postMessage": 60, "chat.stopStream": 20}
"""Posts are counted for each channel."""
USUAL_PER_MINUTE = 50
OPTIONAL_PER_MINUTE = {
    "chat.startStream": 18,  # of 20; each stream must also be stopped, under a limit of the same size
    "chat.appendStream": 90,  # of 100
    "chat.update": 20,  # of 50, which cards need
    "chat.postMessage": 20,  # for drafts where streaming is refused: each ends in an update
    "agents.sessions.setStatus": 22,  # of 50; each "processing" must be ended by another call
    "conversations.replies": 25,  # of 50, for catching up; turns need the rest to read their threads
}
_MANY_UPDATES = 20
"""So many in a minute, by this process alone, make the rest of the 50 worth saving."""
REMEMBER_REFUSAL = 3600.0
_IDLE_CALLS = 5
"""Pacing ends once a limit has gone unused for the time of so many calls."""
_PACED_CALLS = 12
"""It ends after the time of so many in any case, or one stray 429 would slow a busy workspace for good."""


class RateBudget:
    def __init__(self, database: Database, minute: float = MINUTE) -> None:
        """`minute` is the period of Slack's limits, in seconds."""
        self._database = database
        self._minute = minute
        self._spending = asyncio.Lock()
        self._closed_until: dict[str, float] = {}
        self._refused_until: dict[tuple[str, str], float] = {}
        self._last_updates = deque([-math.inf] * _MANY_UPDATES, maxlen=_MANY_UPDATES)

    async def admit(self, limit: str) -> None:
        """Comes before a call of the outbox. Raises RateLimited if the limit is being paced, and it is not yet time."""
        interval = self._interval(limit)
        async with self._database.statements() as tx:
            waits = await rate_limits.free_in(tx, [limit, _pacing(limit)])
            wait = waits.get(limit)
            if wait is None or not self._is_paced(limit, wait) or waits.get(_pacing(limit), 0) <= 0:
                return
            admitted = wait <= 0 and await rate_limits.take(tx, limit, interval)
        self.close(limit, wait if wait > 0 else interval)
        if not admitted:
            raise RateLimited(limit, self.closed_for(limit))

    async def note_rate_limit(self, limited: RateLimited) -> None:
        """Tells all replicas that Slack has answered 429."""
        self.close(limited.limit, limited.retry_after)
        async with self._database.transaction() as tx:
            await rate_limits.block(tx, limited.limit, limited.retry_after)
            paced_for = limited.retry_after + _PACED_CALLS * self._interval(limited.limit)
            await rate_limits.block(tx, _pacing(limited.limit), paced_for)

    def note_update(self, *, limited: bool = False) -> None:
        """Counts a card's `chat.update`. One that was `limited` shows that they are scarce, whoever made the others."""
        self._last_updates.extend([time.monotonic()] * (_MANY_UPDATES if limited else 1))

    @property
    def updates_are_scarce(self) -> bool:
        return time.monotonic() - self._last_updates[0] < self._minute

    def close(self, limit: str, seconds: float) -> None:
        """Keeps this process, though not other replicas, from using the limit for so many seconds."""
        self._closed_until[limit] = time.monotonic() + seconds

    def closed_for(self, limit: str) -> float:
        """Seconds until it is worth asking to be admitted again, as far as this process knows."""
        return self._closed_until.get(limit, 0) - time.monotonic()

    def is_spent(self, method: str) -> bool:
        """Whether `spend` is sure to refuse now. It makes no query."""
        return self.closed_for(f"optional {method}") > 0

    async def spend(self, method: str, channel: str = "") -> bool:
        """Whether an optional call may be made now. If so, it is counted."""
        budget, limit = f"optional {method}", limit_name(method, {"channel": channel})
        slots = [f"{budget} {number}" for number in range(OPTIONAL_PER_MINUTE[method])]
        try:
            async with self._spending:
                if not slots or self.is_spent(method):
                    return False
                async with self._database.statements() as tx:
                    waits = await rate_limits.free_in(tx, [limit, *slots])
                    if limit in waits and self._is_paced(limit, waits[limit]):
                        return False
                    for slot in slots:
                        if waits.get(slot, 0) <= 0 and await rate_limits.take(tx, slot, self._minute):
                            return True
                self.close(budget, min(waits.get(slot, 0) for slot in slots))
        except DatabaseUnavailable:
            pass
        return False

    async def wait_to_spend(self, method: str) -> None:
        """Waits until the budget admits an optional call that would rather be slow than be skipped."""
        while not await self.spend(method):  # noqa: ASYNC110
            await asyncio.sleep(max(self.closed_for(f"optional {method}"), self._interval(method)))

    def note_refusal(self, method: str, channel: str = "") -> None:
        """Remembers that Slack refuses the method in one channel or, without `channel`, in the whole workspace."""
        self._refused_until[method, channel] = time.monotonic() + REMEMBER_REFUSAL

    def is_refused(self, method: str, channel: str = "") -> bool:
        return any(self._refused_until.get((method, where), 0) > time.monotonic() for where in ("", channel))

    def _interval(self, limit: str) -> float:
        return self._minute / PROMISED_PER_MINUTE.get(limit.partition(" ")[0], USUAL_PER_MINUTE)

    def _is_paced(self, limit: str, free_in: float) -> bool:
        return free_in > -_IDLE_CALLS * self._interval(limit)


def _pacing(limit: str) -> str:
    """The name under which the end of a limit's pacing is stored."""
    return f"pacing {limit}"
