"""Counts and samples the rows that a statement changes in SQLite."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agents.tools.base import ToolFailed
from agents.tools.kinds.sql.changes import NOT_COUNTABLE, SAMPLE_ROWS, Changes, KeyDigest, Row, Sample
from agents.tools.kinds.sql.statement import Statement, as_parameter
from agents.tools.kinds.sql.table import Limits

_WRITES = {sqlite3.SQLITE_INSERT: "INSERT", sqlite3.SQLITE_UPDATE: "UPDATE", sqlite3.SQLITE_DELETE: "DELETE"}
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_VERSIONS = {"INSERT": {"after": "new"}, "UPDATE": {"before": "old", "after": "new"}, "DELETE": {"before": "old"}}
_ORDINARY_TABLE = "SELECT 1 FROM sqlite_master WHERE name = ? AND type = 'table' AND rootpage > 0"
_KEY = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk"
_DEFINITIONS = "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL"
_REPLACING = re.compile(r"\b(replace into|(insert|update) or replace|on conflict replace)\b")
_DISPLACES = (
    "The statement, its table or a trigger uses REPLACE, and SQLite does not count the rows that this deletes. "
    "Use INSERT with ON CONFLICT DO UPDATE."
)


class SqliteChanges(Changes):
    def __init__(self, driver: sqlite3.Connection, statement: Statement) -> None:
        super().__init__(driver, statement)
        self._text, *self._values = statement.bound("qmark", as_parameter)
        self._written: list[str] = []
        self._verb = ""
        with self._only_rows():
            driver.execute(f"EXPLAIN {self._text}", *self._values).close()  # compiles it, and runs nothing
        definitions = [sql for table in set(self._written) for (sql,) in driver.execute(_DEFINITIONS, [table])]
        if any(_replaces(each) for each in [statement.text, *definitions]):
            raise ToolFailed(_DISPLACES)

    def count(self) -> int:
        return int(self._driver.total_changes)  # the connection is this statement's alone

    def dry_run(self) -> tuple[int, Sample]:
        table, rows = next(iter(self._written), ""), []
        if ordinary := self._driver.execute(_ORDINARY_TABLE, [table]).fetchone():
            rows = self._watch(table)
        keys = self._note_keys()
        for _ in self._driver.execute(self._text, *self._values):
            pass
        [direct] = self._driver.execute("SELECT changes()").fetchone()
        return self.count(), Sample(table, direct, rows, keys) if ordinary else Sample()

    def run_noting_keys(self, execute: Callable[[], str], limits: Limits) -> tuple[str, KeyDigest]:
        keys = self._note_keys()
        return execute(), keys

    def _note_keys(self) -> KeyDigest:
        """Adds a temporary trigger, which fills the returned digest."""
        table = next(iter(self._written), "")
        if self._verb == "INSERT" or not self._driver.execute(_ORDINARY_TABLE, [table]).fetchone():
            return KeyDigest()
        keys = KeyDigest([name for (name,) in self._driver.execute(_KEY, [table])] or ["rowid"])
        self._driver.create_function("signoff_key", -1, keys.add)
        values = ", ".join(f"hex(old.{_quoted(name)})" for name in keys.columns)
        on = f"AFTER {self._verb} ON main.{_quoted(table)}"
        self._driver.execute(f"CREATE TEMP TRIGGER signoff_keys {on} BEGIN SELECT signoff_key({values}); END")
        return keys

    @contextmanager
    def _only_rows(self) -> Iterator[None]:
        """Refuses whatever is not a read or a write of rows, and notes the tables that are written."""
        refused = []

        def authorize(action: int, table: str | None, *_: str | None) -> int:
            if action in _WRITES and table != "sqlite_master":
                self._written.append(str(table))
                self._verb = self._verb or _WRITES[action]
            # A virtual table asks for this pragma. The statement itself can't be one: see COUNTABLE.
            elif action not in {*_WRITES, *_READS} and (action, table) != (sqlite3.SQLITE_PRAGMA, "data_version"):
                refused.append(action)
                return sqlite3.SQLITE_DENY
            return sqlite3.SQLITE_OK

        self._driver.set_authorizer(authorize)
        try:
            yield
        except sqlite3.Error:
            if refused:
                raise ToolFailed(NOT_COUNTABLE) from None
            raise
        finally:
            self._driver.set_authorizer(None)

    def _watch(self, table: str) -> list[dict[str, Row | None]]:
        """Adds temporary triggers, which fill the returned list with the first rows that change."""
        columns = [name for (name,) in self._driver.execute("SELECT name FROM pragma_table_xinfo(?)", [table])]
        rows: list[dict[str, Row | None]] = []

        def begin_row() -> bool:
            if wanted := len(rows) < SAMPLE_ROWS:
                rows.append({"before": None, "after": None})
            return wanted

        def add_value(when: str, place: int, value: object) -> None:
            rows[-1][when] = (rows[-1][when] or {}) | {columns[place]: value}

        self._driver.create_function("signoff_row", 0, begin_row)
        self._driver.create_function("signoff_value", 3, add_value)
        for event, versions in _VERSIONS.items():
            steps = "".join(
                f"SELECT signoff_value('{when}', {place}, {row}.{_quoted(name)});"
                for when, row in versions.items()
                for place, name in enumerate(columns)
            )
            on = f"AFTER {event} ON main.{_quoted(table)} WHEN signoff_row()"
            self._driver.execute(f"CREATE TEMP TRIGGER signoff_{event} {on} BEGIN {steps} END")
        return rows


def _replaces(sql: str) -> bool:
    return bool(_REPLACING.search(" ".join(word if word.isalpha() else "?" for word in Statement(sql).words)))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
