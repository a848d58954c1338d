"""Makes a SQLite statement one round trip to aiosqlite's thread.

SQLAlchemy would make up to five, and each costs more than most statements do: to open a cursor, to execute, to fetch,
to close the cursor, and to roll back a connection that is in no transaction.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any, Self, cast

import aiosqlite


class _Result(list[Any]):
    """All the rows of a statement, with what its cursor said about it."""

    description: Any = None
    rowcount = -1
    lastrowid: int | None = None


class _DescribingCursor(sqlite3.Cursor):
    def fetchall(self) -> _Result:
        with closing(self):
            result = _Result(super().fetchall())
            result.description, result.rowcount, result.lastrowid = self.description, self.rowcount, self.lastrowid
            return result


class DescribingConnection(sqlite3.Connection):
    """A `factory` for `sqlite3.connect`, with which aiosqlite's `execute_fetchall` also says what a cursor would."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self.cursor(_DescribingCursor).execute(sql, parameters)


class _Statements:
    """Runs one connection's statements, and knows when there is nothing to roll back."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self._rollback = connection.rollback
        self._may_be_in_transaction = True

    async def execute(self, sql: str, parameters: Sequence[Any]) -> _Result:
        self._may_be_in_transaction = True  # the thread goes on with a statement whose task was cancelled
        result = await self._connection.execute_fetchall(sql, parameters)
        self._may_be_in_transaction = self._connection.in_transaction
        return cast(_Result, result)

    async def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> _Result:
        self._may_be_in_transaction = True
        result = _Result()
        result.rowcount = (await self._connection.executemany(sql, rows)).rowcount
        return result

    async def rollback(self) -> None:
        if self._may_be_in_transaction:
            await self._rollback()


class _Cursor:
    """As much of aiosqlite's cursor as SQLAlchemy uses for results that it does not stream."""

    def __init__(self, statements: _Statements) -> None:
        self._statements = statements
        self._keep(_Result())

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._keep(await self._statements.execute(sql, parameters))

    async def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._keep(await self._statements.executemany(sql, rows))

    async def fetchall(self) -> _Result:
        return self._result

    async def close(self) -> None:
        """SQLite's own cursor was closed in the thread."""

    def _keep(self, result: _Result) -> None:
        self._result = result
        self.description, self.rowcount, self.lastrowid = result.description, result.rowcount, result.lastrowid


def save_round_trips(connection: aiosqlite.Connection) -> None:
    """Changes a connection that was opened with `DescribingConnection`."""
    statements = _Statements(connection)
    connection.cursor = lambda: _Cursor(statements)  # type: ignore[method-assign, assignment, return-value]
    connection.rollback = statements.rollback  # type: ignore[method-assign]
