"""Lets a state-changing call reach its result when the run around it breaks."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

T = TypeVar("T")


class CallsInFlight:
    """Shields running calls from LangGraph, which cancels a step's other calls when one raises.

    Leaving the block waits for the calls that were started in it. Only cancelling the block itself cuts them short.
    """

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, asyncio.CancelledError):
            for task in self._tasks:
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def run(self, call: Coroutine[Any, Any, T]) -> T:
        self._tasks.add(task := asyncio.create_task(call))
        result = await asyncio.shield(task)
        self._tasks.discard(task)
        return result
