"""Records the usage of each model call, and checks the budgets before the next."""

import asyncio
import logging
import secrets
from collections.abc import Callable

from agents.config.schema.budgets import BudgetsSection
from agents.config.schema.models import ModelEntry, Prices
from agents.models.metering.budgets import Budgets
from agents.turn.events import Context
from agents.turn.model_types import Usage
from storage.conversations import usage
from storage.conversations.usage import Use
from storage.database import Database
from storage.errors import DatabaseUnavailable

log = logging.getLogger(__name__)


class Meter:
    def __init__(self, budgets: BudgetsSection, database: Database, observe: Callable[[Use], None]) -> None:
        self._budgets = Budgets(budgets, database)
        self._database = database
        self._observe = observe
        self._unsaved: list[Use] = []
        self._unobserved: dict[str, Use] = {}
        """Keyed calls that reach the metrics only once the database has shown that they are not repeats."""
        self._saving: asyncio.Task[None] | None = None

    async def admit(self, context: Context) -> None:
        """Checks the budgets before a model call, and raises OverBudget. Makes no query if none applies."""
        if self._budgets.cover(context):
            await self.flush()
            await self._budgets.check(context)

    def record(self, context: Context, model: ModelEntry, spent: Usage, key: str | None = None) -> None:
        """The row is written in the background, so that no answer waits for it. One `key` is counted only once."""
        use = Use(
            id=key or secrets.token_hex(12),
            conversation=context.claim.conversation,
            turn=context.turn.id,
            agents=context.agents,
            person=context.turn.requester.id,
            model=str(model.name),
            input_tokens=spent.input,
            output_tokens=spent.output,
            cost=_cost(spent, model.prices) if model.prices else None,
            estimated=spent.estimated,
            cached_tokens=spent.cached,
            reasoning_tokens=spent.reasoning,
        )
        if key:
            self._unobserved[key] = use
        else:
            self._observe(use)
        self._unsaved.append(use)
        self._save_soon()

    async def flush(self) -> None:
        """Returns once all calls so far are stored, or the database has failed."""
        if self._unsaved:
            await asyncio.shield(self._save_soon())

    def _save_soon(self) -> asyncio.Task[None]:
        if self._saving is None or self._saving.done():
            self._saving = asyncio.create_task(self._save())
        return self._saving

    async def _save(self) -> None:
        try:
            while batch := self._unsaved[:]:
                async with self._database.transaction() if len(batch) > 1 else self._database.statements() as tx:
                    known = await usage.stored(tx, [use.id for use in batch if use.id in self._unobserved])
                    await usage.add(tx, batch)
                del self._unsaved[: len(batch)]
                for use in batch:
                    if self._unobserved.pop(use.id, None) and use.id not in known:
                        self._observe(use)
        except DatabaseUnavailable as error:
            log.warning("The usage of %s model call(s) will be stored with the next: %s", len(self._unsaved), error)


def _cost(spent: Usage, prices: Prices) -> float:
    cached = prices.input if prices.cached is None else prices.cached
    written = prices.input if prices.cache_write is None else prices.cache_write
    uncached = max(spent.input - spent.cached - spent.cache_write, 0)
    sent = uncached * prices.input + spent.cached * cached + spent.cache_write * written
    return (sent + spent.output * prices.output) / 1e6
