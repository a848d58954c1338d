"""SQLite. It runs inside this process, so it is also kept from other files and from process-wide settings."""

import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine

from agents.tools.base import ToolFailed
from agents.tools.kinds.sql.changes import LOCK_SECONDS
from agents.tools.kinds.sql.database import ONE_STATEMENT, Database, Interruption, Locked
from agents.tools.kinds.sql.sqlite_changes import SqliteChanges
from agents.tools.kinds.sql.statement import Statement
from agents.tools.kinds.sql.table import Limits

_LARGEST_VALUE = 64_000_000
_STEPS_BETWEEN_CHECKS = 10_000
_DESCRIBING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list", "foreign_key_list"),
    *("database_list", "data_version"),
}
# VACUUM INTO attaches its target, which even a read-only connection may write.
_REFUSED = {sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT}


class Sqlite(Database):
    enforces_timeout = True
    changes = SqliteChanges

    def __init__(self, path: Path, read_only: bool, timeout: float) -> None:
        self._path = path
        super().__init__(create_engine("sqlite://", creator=self._open, poolclass=NullPool), read_only, timeout)
        if not read_only:
            self.max_connections = 1  # SQLite has one writer, and a second would give up waiting for our first

    def objection(self, query: str) -> str | None:
        return None

    def _powers(self, connection: Connection) -> list[str]:
        return [] if self.read_only else ["write to the file"]

    def _table_names(self, connection: Connection) -> Iterable[str]:
        return connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars().all()

    def _open(self) -> sqlite3.Connection:
        if not self._path.is_file():
            raise ToolFailed(f"The database file {self._path} does not exist.")
        address = f"{self._path.as_uri()}?mode={'ro' if self.read_only else 'rw'}"
        return sqlite3.connect(address, uri=True, isolation_level=None, timeout=min(5, self.timeout))

    def _prepare(self, driver: sqlite3.Connection, limits: Limits, interruption: Interruption, *, dry: bool) -> None:
        deadline = time.monotonic() + self.timeout
        driver.set_progress_handler(
            lambda: interruption.requested.is_set() or time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS
        )
        driver.text_factory = lambda data: data.decode(errors="replace")
        driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(max(limits.bytes, _LARGEST_VALUE), 1_000_000_000))
        if dry:
            driver.execute(f"PRAGMA busy_timeout = {int(min(LOCK_SECONDS, self.timeout) * 1000)}")
        driver.execute("PRAGMA query_only = ON" if self.read_only else "BEGIN IMMEDIATE")

    def _execute(self, driver: sqlite3.Connection, statement: Statement, limits: Limits) -> str:
        driver.set_authorizer(_authorize)
        try:
            return super()._execute(driver, statement, limits)
        finally:
            driver.set_authorizer(None)

    def _fault(self, error: sqlite3.Error, driver: sqlite3.Connection, limits: Limits) -> Exception:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_INTERRUPT:
                return self._timed_out()
            case sqlite3.SQLITE_BUSY:
                return Locked("The database is locked by another program.")
            case sqlite3.SQLITE_AUTH:
                return ToolFailed("This tool does not run ATTACH, VACUUM, transaction statements or most PRAGMAs.")
            case sqlite3.SQLITE_READONLY if self.read_only:
                return ToolFailed(f"This tool is read-only: {error}.")
        return ToolFailed(ONE_STATEMENT if "one statement at a time" in str(error) else str(error))


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    refused = action in _REFUSED or (action == sqlite3.SQLITE_PRAGMA and str(name).lower() not in _DESCRIBING_PRAGMAS)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK
