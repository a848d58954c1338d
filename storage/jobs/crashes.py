"""Tells a job that crashes its process from one that was only running when the process died.

A job of which two attempts have ended badly is a suspect. Suspects work in groups, which get smaller with each further
crash that they are at work in, until one works alone. Other jobs are not part of any group. Only a crash that meets a
suspect alone counts against it. A dead process reports nothing, so that crash is counted beforehand, and the count is
taken back when none comes.

- A suspect that waits for a model is not at work. None of its own code runs then, and the reply is another each time.
- A job that crashes its process does so at the same step, so one that stores a step is cleared at once.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

from pydantic import BaseModel

from storage.errors import ClaimLost, DatabaseUnavailable
from storage.jobs.inbox import Inbox, Job

SUSPECT_AFTER = 2
GROUP_SIZES = (64, 8)
"""How many suspects may be at work together, in each attempt before a suspect works alone."""
MAX_TURN_SECONDS = 60.0
"""How long a suspect keeps others waiting. It then works on outside its group, and a crash does not count."""

_current: ContextVar["CrashCount | None"] = ContextVar("crash_count", default=None)


class _Progress(BaseModel):
    groups_tried: int = 0
    """In how many of `GROUP_SIZES` the job has been at work since it last stored a step."""


class Suspects:
    """The suspects that one process is running. They get to work in the order in which they come."""

    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._at_work: dict[CrashCount, float] = {}
        """When the turn of each ends, the earliest first."""
        self._one_left = asyncio.Event()

    def __contains__(self, count: "CrashCount") -> bool:
        return count in self._at_work

    async def join(self, count: "CrashCount") -> None:
        """Waits until neither this suspect's group nor that of any at work would be too large with it."""
        async with self._queue:
            while count not in self and len(self._at_work) >= min(each.group_size for each in (count, *self._at_work)):
                earliest, turn_ends = next(iter(self._at_work.items()))
                self._one_left.clear()
                try:
                    async with asyncio.timeout(turn_ends - time.monotonic()):
                        await self._one_left.wait()
                except TimeoutError:
                    with suppress(ClaimLost, DatabaseUnavailable):
                        await earliest.pause()
            self._at_work.setdefault(count, time.monotonic() + MAX_TURN_SECONDS)

    def leave(self, count: "CrashCount") -> None:
        self._at_work.pop(count, None)
        self._one_left.set()


class CrashCount:
    """Keeps what is stored about a job's crashes, during one attempt, at what it should be if the process died now."""

    def __init__(self, inbox: Inbox, job: Job, suspects: Suspects) -> None:
        self.failures = job.failures
        """Without this attempt."""
        self.group_size = 1
        self._inbox = inbox
        self._job = job
        self._suspects = suspects
        self._is_suspect = False
        self._groups_tried = 0
        self._stored_failures = job.failures
        self._storing = asyncio.Lock()  # a job's subagents run side by side

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Around the job's handler. The caller then finishes or postpones the job, which settles its count."""
        self._is_suspect = self._job.attempt - self._job.outages > SUSPECT_AFTER
        if self._is_suspect:
            self._groups_tried = self._job.progress.read(_Progress).groups_tried
            if self._groups_tried < len(GROUP_SIZES):
                self.group_size = GROUP_SIZES[self._groups_tried]
                self._groups_tried += 1
        token = _current.set(self if self._is_suspect else None)
        try:
            await self.resume()
            yield
        finally:
            _current.reset(token)
            self._is_suspect = False
            self._suspects.leave(self)

    async def resume(self) -> None:
        if self._is_suspect and self not in self._suspects:
            await self._suspects.join(self)
            if self._is_suspect:
                await self._store(at_work=True)
            else:  # it was cleared, or ended, while this part of it waited
                self._suspects.leave(self)

    async def pause(self) -> None:
        if self in self._suspects:
            try:
                await self._store(at_work=False)
            finally:
                self._suspects.leave(self)

    async def clear(self) -> None:
        if self._is_suspect:
            self._is_suspect, self.failures, self._groups_tried = False, 0, 0
            self._suspects.leave(self)
            await self._store(at_work=False)

    async def _store(self, *, at_work: bool) -> None:
        async with self._storing:
            if self._groups_tried != self._job.progress.read(_Progress).groups_tried:
                await self._inbox.save_progress(self._job, _Progress(groups_tried=self._groups_tried))
            failures = self.failures + (at_work and self.group_size == 1 and self in self._suspects)
            if failures != self._stored_failures:
                await self._inbox.set_failures(self._job, failures)
                self._stored_failures = failures


@asynccontextmanager
async def waiting_for_model() -> AsyncIterator[None]:
    """A crash inside does not count against the current job. Raises ClaimLost or DatabaseUnavailable."""
    if count := _current.get():
        await count.pause()
    yield
    if count:
        await count.resume()


async def note_step_stored() -> None:
    """Clears the current job of suspicion, since it has got further. Call it outside any transaction."""
    if count := _current.get():
        await count.clear()
