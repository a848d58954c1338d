"""Refuses to start if a `sql` tool has a database or an account that it must not have."""

import asyncio
from contextlib import suppress

from agents.config.loader import Config
from agents.tools.base import ToolFailed
from agents.tools.kinds.sql.database import Forbidden

_SECONDS = 5


async def check_accounts(config: Config) -> None:
    """Checks each `sql` tool's account, and raises ConfigError for a forbidden one.

    A database that does not answer is skipped, since each call makes the same check.
    """
    for refusal in await asyncio.gather(*(_refusal(config, name) for name in config.file.tools)):
        if refusal:
            raise config.document.error(("tools", refusal[0], "sql", "url"), refusal[1])


async def _refusal(config: Config, name: str) -> tuple[str, str] | None:
    entry = config.file.tools[name]
    if entry.sql:
        with suppress(ToolFailed, TimeoutError):
            try:
                async with asyncio.timeout(_SECONDS):
                    await entry.sql.account_powers(entry.declaration(name, config.folder))
            except Forbidden as error:
                return name, str(error)
    return None
