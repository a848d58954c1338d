"""Carries out a `sql` tool's calls and their dry runs, each in a thread."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from agents.tools.base import Invocation, NoAnswer, Runner, ToolFailed
from agents.tools.kinds.sql.changes import COUNTABLE, FREE_FORM_SECONDS, NOT_COUNTABLE
from agents.tools.kinds.sql.database import Database, Interruption
from agents.tools.kinds.sql.statement import Statement
from agents.tools.kinds.sql.table import Limits
from agents.tools.threads import Threads
from approvals.arguments import Problems
from approvals.types import Arguments

_NUL = "Contains a NUL character."
_DISCOVERY = ("show", "describe")


def objection_to(statement: Statement, database: Database, *, counted: bool) -> str | None:
    """Why the statement is refused, if it is."""
    if not (words := statement.words):
        return "There is no statement."
    if "\0" in statement.text:
        return _NUL
    if counted and words[0] not in (*COUNTABLE, *_DISCOVERY):
        return NOT_COUNTABLE
    return database.objection(statement.text)


class SqlRunner(Runner):
    applies_mask = True

    def __init__(self, database: Database, fixed: str | None, limits: Limits, threads: Threads) -> None:
        self._database = database
        self._fixed = fixed
        self._limits = limits
        self._threads = threads
        self.slots = asyncio.Semaphore(database.max_connections)

    def problems(self, args: Arguments) -> Problems:
        if self._fixed is not None:
            return {name: _NUL for name, value in args.items() if isinstance(value, str) and "\0" in value}
        objection = objection_to(Statement(args["query"]), self._database, counted=self._limits.counted)
        return {"query": objection} if objection else {}

    async def run(self, invocation: Invocation) -> str:
        args, limits = invocation.args, replace(self._limits, bytes=invocation.max_bytes)
        statement = Statement(args["query"]) if self._fixed is None else Statement(str(self._fixed), args)
        if invocation.dry_run:
            database = self._database.within(FREE_FORM_SECONDS) if self._fixed is None else self._database
            return await self._in_a_thread(lambda stop: database.dry_run(statement, limits, stop))
        expected = invocation.preview.changed_rows if invocation.preview else None
        return await self._in_a_thread(lambda stop: self._database.run(statement, limits, stop, expected))

    async def _in_a_thread(self, work: Callable[[Interruption], str]) -> str:
        database, interruption = self._database, Interruption()
        try:
            async with asyncio.timeout(None if database.enforces_timeout else database.timeout):
                return await self._threads.run(lambda: work(interruption))
        except TimeoutError:
            interruption.request()
            fault = ToolFailed if database.read_only else NoAnswer
            raise fault(f"The database gave no answer within {database.timeout:g} s.") from None
        except asyncio.CancelledError:
            interruption.request()
            raise
