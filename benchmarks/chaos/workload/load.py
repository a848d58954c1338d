"""Begins the requests: as fast as the replicas take them, but for a period of overload and one of rate limits."""

import asyncio
import bisect
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from benchmarks.chaos.deployment.database import Database
from benchmarks.chaos.faults.router import Router
from benchmarks.chaos.sizes import Size
from benchmarks.chaos.workload.plan import Request
from bot.demo.fake_slack.web_api.ratelimits import RateLimits

log = logging.getLogger(__name__)

OVERLOAD = 3
_OVERLOAD_FROM, _OVERLOAD_SHARE, _LIMITS_FROM = 0.3, 0.25, 0.7
"""Shares of the requests."""
_MEASURED_OVER = 30.0
"""Seconds. The replicas' rate is their best over so long."""
_SLOW_ACK = 0.7
"""Seconds. After 3 a click fails and is made again, which adds to the load."""
_FIRST_GAP, _LONGEST_GAP = 0.7, 5.0
"""Seconds between requests. They go on coming however far behind the replicas are."""

_BACKLOG = """
SELECT (SELECT count(*) FROM conversations WHERE claimable_at IS NOT NULL AND (claimed OR claimable_at <= now))
     + (SELECT count(*) FROM outbox WHERE due_at IS NOT NULL AND due_at <= now)
FROM date_part('epoch', now()) AS now
"""


@dataclass(frozen=True)
class Overload:
    """Rates are actions a second."""

    capacity: float
    offered: float
    seconds: float


@dataclass(frozen=True)
class RateLimited:
    seconds: float
    refused: int


class Stalled(Exception):
    """No request has ended for too long."""


class Load:
    def __init__(
        self,
        requests: Sequence[Request],
        size: Size,
        begin: Callable[[Request], asyncio.Task[None]],
        database: Database,
        router: Router,
        limits: RateLimits,
    ) -> None:
        self._waiting = deque(requests)
        self._total = len(requests)
        self._size = size
        self._begin = begin
        self._database = database
        self._router = router
        self._limits = limits
        self._began = self._progress_at = time.monotonic()
        self._endings: list[tuple[float, int]] = []
        self._gap = _FIRST_GAP
        self.phase = "steady"
        self.open: dict[int, float] = {}
        """When each request was begun that has not ended, by its number, the oldest first."""
        self.ended_at: dict[int, float] = {}
        self.most_open = 0
        self.slowest = 0.0
        self.actions_ended = 0
        self.overload: Overload | None = None
        self.rate_limited: RateLimited | None = None

    async def offer(self) -> None:
        """Returns when every request has been begun. Raises Stalled."""
        if self._size.overload:
            await self._keep_busy(until=lambda: self._is_past(_OVERLOAD_FROM))
            while len(self.ended_at) < len(self.open):  # in a small run, too few have ended yet to give a rate
                await self._sleep(0.2)
            await self._overload()
        if self._size.rate_limited:
            await self._keep_busy(until=lambda: self._is_past(_LIMITS_FROM))
            await self._limit_rates()
        await self._keep_busy(until=lambda: False)

    async def wait_for_the_rest(self) -> None:
        """Raises Stalled."""
        self._enter("ending")
        while self.open:
            await self._sleep(0.2)

    async def _keep_busy(self, until: Callable[[], bool]) -> None:
        last = 0.0
        while self._waiting and not until():
            has_room = await self._has_room()
            if has_room or time.monotonic() - last > _LONGEST_GAP:
                self._begin_next()
                last = time.monotonic()
            # A request's work comes over many seconds, so a burst would be too much before it showed.
            self._gap = max(self._gap * 0.93, self._size.gap) if has_room else min(self._gap * 1.1, _FIRST_GAP)
            await self._sleep(self._gap)

    async def _has_room(self) -> bool:
        is_down = not self._router.connections or self._database.disturbed_until > time.monotonic()
        if is_down or self._router.ack_seconds > _SLOW_ACK:
            return False
        backlog = await self._database.count(_BACKLOG)
        return backlog is not None and backlog < self._size.backlog

    async def _overload(self) -> None:
        """Each request is begun at its time, whatever has become of the others."""
        self._enter("overload")
        capacity, began, actions = self._best_rate(), time.monotonic(), 0
        while not self._is_past(_OVERLOAD_FROM + _OVERLOAD_SHARE) and time.monotonic() - began < self._size.overload:
            actions += self._begin_next()
            if (early := began + actions / (OVERLOAD * capacity) - time.monotonic()) > 0:
                await self._sleep(early)
        if actions:
            seconds = time.monotonic() - began
            self.overload = Overload(capacity, actions / seconds, seconds)
        self._enter("steady")

    async def _limit_rates(self) -> None:
        self._enter("rate limits")
        began, self._limits.enabled = time.monotonic(), True
        await self._keep_busy(until=lambda: time.monotonic() - began > self._size.rate_limited)
        while self.open and time.monotonic() - began < self._size.rate_limited:  # a small run has no more to begin
            await self._sleep(0.2)
        self._limits.enabled = False
        self.rate_limited = RateLimited(time.monotonic() - began, self._limits.refused.total())
        self._enter("steady")

    def _best_rate(self) -> float:
        """Actions ended a second, in the best period so far."""
        period = min(_MEASURED_OVER, (time.monotonic() - self._began) / 2)
        times = [at for at, _ in self._endings]
        totals = [0, *accumulate(actions for _, actions in self._endings)]
        in_period = (totals[last + 1] - totals[bisect.bisect(times, at - period)] for last, at in enumerate(times))
        return max(in_period, default=0) / period

    def _begin_next(self) -> int:
        request = self._waiting.popleft()
        self.open[request.number] = time.monotonic()
        self.most_open = max(self.most_open, len(self.open))
        self._begin(request).add_done_callback(partial(self._note_end, request))
        return len(request.actions)

    def _note_end(self, request: Request, task: asyncio.Task[None]) -> None:
        if task.cancelled():
            return
        self.slowest = max(self.slowest, time.monotonic() - self.open.pop(request.number))
        self._progress_at = self.ended_at[request.number] = time.monotonic()
        self._endings.append((self._progress_at, len(request.actions)))
        self.actions_ended += len(request.actions)

    def _is_past(self, share: float) -> bool:
        return len(self._waiting) <= (1 - share) * self._total

    def _enter(self, phase: str) -> None:
        self.phase = phase
        log.info("Phase: %s", phase)

    async def _sleep(self, seconds: float) -> None:
        if time.monotonic() - self._progress_at > self._size.timeout:
            raise Stalled
        await asyncio.sleep(seconds)
