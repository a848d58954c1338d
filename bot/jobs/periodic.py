"""Work that every replica repeats for as long as it runs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from storage.errors import DatabaseUnavailable

log = logging.getLogger(__name__)


async def repeat(name: str, work: Callable[[], Awaitable[object]], interval: float) -> None:
    """Does the work now, and again `interval` seconds after each time. An error is logged, and ends nothing."""
    while True:
        try:
            await work()
        except DatabaseUnavailable as error:
            log.warning("%s is tried again in %g s. The database is unavailable: %s", name, interval, error)
        except Exception:
            log.exception("%s broke", name)
        await asyncio.sleep(interval)
