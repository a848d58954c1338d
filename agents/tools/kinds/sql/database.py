"""Runs one statement on a connection of its own, so that no call sees another's session. All of it blocks."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from functools import partial
from typing import Any, Self

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from agents.tools.base import NoAnswer, NotReached, ToolFailed
from agents.tools.kinds.sql.changes import LOCKED, Changes, KeyDigest, Sample, check_changes, report
from agents.tools.kinds.sql.discovery import discover
from agents.tools.kinds.sql.statement import Statement, as_parameter
from agents.tools.kinds.sql.table import Limits, table
from approvals.types import ChangedRows
from storage import tables

ONE_STATEMENT = "Send one statement at a time."
OWN_DATABASE = "This is a Signoff database, which holds everyone's conversations. Give the tool a database of its own."
MAY_QUOTE = "The message is not shown, since it may quote a value that the tool's `mask` hides."
OWN_TABLES = {
    each.name for each in (tables.approvals, tables.audit, tables.conversations, tables.ledger, tables.control)
}


class Forbidden(ToolFailed):
    """The tool must not have this database, or this account."""


class Locked(NotReached):
    """Another session held a lock for too long."""


class Interruption:
    """Lets another thread end a call."""

    def __init__(self) -> None:
        self.requested = threading.Event()
        self.cancel_statement: Callable[[], object] = lambda: None

    def request(self) -> None:
        self.requested.set()
        threading.Thread(target=self._cancel, daemon=True).start()  # cancelling may need the network

    def check(self) -> None:
        if self.requested.is_set():
            raise ToolFailed("Cancelled.")

    def _cancel(self) -> None:
        with suppress(Exception):  # the connection may have closed meanwhile, and each driver says so in its own way
            self.cancel_statement()


class Database:
    """What can be done with any driver. Subclasses add what their database can enforce."""

    enforces_timeout = False
    max_connections = 8
    changes: type[Changes] | None = None
    """None where the changed rows can't be counted, or a rollback may not undo them."""

    def __init__(self, engine: Engine, read_only: bool, timeout: float) -> None:
        self.engine = engine
        self.read_only = read_only
        self.timeout = timeout

    def objection(self, query: str) -> str | None:
        """Why the query is refused, if it is.

        Where the database enforces the same, this only gives a clearer message.
        """
        if ";" in query.rstrip().removesuffix(";"):  # quoting differs too much between dialects to look closer
            return f"{ONE_STATEMENT} A semicolon may come only at the end, even within quotes."
        return None

    def run(
        self, statement: Statement, limits: Limits, interruption: Interruption, expected: ChangedRows | None
    ) -> str:
        """Runs the statement, and commits unless the tool is read-only. `expected` is what its dry run changed.

        Raises ToolFailed, NotReached or NoAnswer.
        """
        with self._session(limits, interruption, dry=False) as (connection, driver):
            if (found := discover(connection, statement.text, limits)) is not None:
                return found
            changes = self.changes(driver, statement) if self.changes and limits.counted else None
            execute = partial(self._execute, driver, statement, limits)
            if changes and expected and expected.keys:
                result, keys = changes.run_noting_keys(execute, limits)
            else:
                result, keys = execute(), KeyDigest()
            if changes:
                check_changes(changes.count(), keys, expected, limits)
            interruption.check()
            if not self.read_only:
                driver.commit()
            return result

    def dry_run(self, statement: Statement, limits: Limits, interruption: Interruption) -> str:
        """Runs the statement, rolls it back, and reports the rows that it changed. Raises as `run` does."""
        assert self.changes
        with self._session(limits, interruption, dry=True) as (connection, driver):
            if discover(connection, statement.text, limits) is not None:
                return report(0, Sample(), limits)
            changes = self.changes(driver, statement)
            changes.check_undoable()
            return report(*changes.dry_run(), limits)

    def plan(self, statement: Statement, *, for_dry_run: bool) -> None:
        """Raises ToolFailed if the statement is not valid, or its rows can't be counted or rolled back."""
        assert self.changes
        with self._session(Limits(rows=1, bytes=0), Interruption(), dry=True) as (_, driver):
            changes = self.changes(driver, statement)
            if for_dry_run:
                changes.check_undoable()

    def within(self, seconds: float) -> Self:
        """The same database, with a time-out of at most this."""
        hurried = copy(self)
        hurried.timeout = min(self.timeout, seconds)
        return hurried

    @contextmanager
    def _session(self, limits: Limits, interruption: Interruption, *, dry: bool) -> Iterator[tuple[Connection, Any]]:
        with self._connect() as connection:
            driver: Any = connection.connection.driver_connection
            try:
                self._prepare(driver, limits, interruption, dry=dry)
                self._check_access(connection)
                interruption.check()
                yield connection, driver
            except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
                fault = self._fault(_unwrapped(error), driver, limits)
                raise ToolFailed(LOCKED) if dry and isinstance(fault, Locked) else fault from error
            finally:
                connection.invalidate()  # closes it, which rolls back whatever was not committed

    def powers(self) -> list[str] | None:
        """What the account may do beyond reading. None if that can't be found out. Raises ToolFailed or Forbidden."""
        with self._connect() as connection:
            try:
                self._check_access(connection)
                return self._powers(connection)
            except DBAPIError as error:
                raise ToolFailed(str(error.orig)) from error

    def _check_access(self, connection: Connection) -> None:
        """Raises Forbidden for Signoff's own database, known by its tables since many addresses lead to it."""
        if set(self._table_names(connection)) >= OWN_TABLES:
            raise Forbidden(OWN_DATABASE)

    def _table_names(self, connection: Connection) -> Iterable[str]:
        return ()  # Signoff stores nothing in other kinds of database

    def _powers(self, connection: Connection) -> list[str] | None:
        return None

    def _connect(self) -> Connection:
        try:
            return self.engine.connect()
        except DBAPIError as error:
            raise NotReached(f"Could not connect to the database: {error.orig}") from error

    def _prepare(self, driver: Any, limits: Limits, interruption: Interruption, *, dry: bool) -> None:
        interruption.cancel_statement = getattr(driver, "cancel", interruption.cancel_statement)

    def _execute(self, driver: Any, statement: Statement, limits: Limits) -> str:
        with closing(driver.cursor()) as cursor:
            cursor.execute(*statement.bound(self.engine.dialect.paramstyle, as_parameter))
            return self._result(cursor, limits)

    def _result(self, cursor: Any, limits: Limits) -> str:
        if cursor.description is None:
            return f"Done. Rows affected: {cursor.rowcount}." if cursor.rowcount >= 0 else "Done."
        rows = iter(cursor.fetchone, None)
        result = table([column[0] for column in cursor.description], rows, limits)
        if not self.read_only:
            for _ in rows:  # the statement's work may be done as its rows are read
                pass
        return result

    def _fault(self, error: Any, driver: Any, limits: Limits) -> Exception:
        text = f"{type(error).__name__}. {MAY_QUOTE}" if limits.mask else str(error)
        if self.engine.dialect.is_disconnect(error, driver, None):
            return NoAnswer(f"The connection to the database was lost: {text}")
        return ToolFailed(text)

    def _timed_out(self) -> ToolFailed:
        undone = "" if self.read_only else " Nothing was changed."
        return ToolFailed(f"The statement was cancelled at its time-out of {self.timeout:g} s.{undone}")


def _unwrapped(error: BaseException) -> BaseException | None:
    return error.orig if isinstance(error, DBAPIError) else error
