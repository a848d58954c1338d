"""During a burst of events other work pauses, since Slack wants each acknowledged within three seconds."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from agents.tasks import wait_for_event

ACK_WITHIN = 3.0
BURST = 10
"""How many pending acknowledgements make a burst."""


class AckBackpressure:
    def __init__(self) -> None:
        self._pending = 0
        self._no_burst = asyncio.Event()
        self._no_burst.set()

    @contextmanager
    def pending_ack(self) -> Iterator[None]:
        """Wraps the work that an acknowledgement to Slack waits for."""
        self._pending += 1
        if self._pending >= BURST:
            self._no_burst.clear()
        try:
            yield
        finally:
            self._pending -= 1
            if self._pending < BURST // 2:
                self._no_burst.set()

    @property
    def is_calm(self) -> bool:
        return self._no_burst.is_set()

    async def wait_for_acks(self, max_seconds: float = ACK_WITHIN) -> bool:
        """Returns True as soon as there is no burst, or False after `max_seconds` if the burst goes on."""
        await wait_for_event(self._no_burst, max_seconds)
        return self.is_calm
