"""PostgreSQL, which enforces read-only, the single statement and the time-out by itself."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import psycopg
from psycopg.errors import DeadlockDetected, LockNotAvailable, QueryCanceled, SerializationFailure
from sqlalchemy import URL, Connection, NullPool, create_engine

from agents.tools.base import NoAnswer, NotReached, ToolFailed
from agents.tools.kinds.sql.changes import LOCK_SECONDS
from agents.tools.kinds.sql.database import (
    MAY_QUOTE,
    ONE_STATEMENT,
    OWN_TABLES,
    Database,
    Forbidden,
    Interruption,
    Locked,
)
from agents.tools.kinds.sql.postgres_changes import PostgresChanges
from agents.tools.kinds.sql.postgres_driver import SMALL, Driver, bound, text_cursor
from agents.tools.kinds.sql.statement import Statement
from agents.tools.kinds.sql.table import Limits, table

_QUERIES = ("select", "with", "values", "table", "(")
_REPORTS = ("explain", "show")
_SESSION = ("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "prepare", "set", "reset")
_LARGEST_INT4 = 2**31 - 1
# Any role may end its own role's sessions. The other functions run SQL from a string, where a name can hide.
_NOT_FOR_READING = re.compile(
    r"""(?<![a-z_])(pg_terminate_backend|pg_cancel_backend|query_to_xml\w*|ts_stat|ts_rewrite
      | dblink\w*|crosstab\d?|connectby|xpath_table)(?![a-z0-9_]) | u&" """,
    re.VERBOSE | re.IGNORECASE,
)
# What a read-only transaction does not stop. A query can switch to any role that the login is a member of.
_SERVER_POWERS = """
WITH roles AS (SELECT oid, rolname, rolsuper FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER'))
SELECT 'act as the superuser ' || rolname FROM roles WHERE rolsuper
UNION ALL
SELECT 'act as ' || rolname FROM roles
WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend')
UNION ALL
SELECT 'call ' || proname FROM pg_proc, roles WHERE has_function_privilege(roles.oid, pg_proc.oid, 'EXECUTE')
AND pronamespace = 'pg_catalog'::regnamespace
AND proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
LIMIT 1
"""
_READER = (
    "Give it a role that has only SELECT: CREATE ROLE reader LOGIN PASSWORD '…'; "
    "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;"
)
_POWERS = """
SELECT 'write to ' || oid::regclass FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'f')
AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
AND (has_table_privilege(oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(oid, 'INSERT, UPDATE'))
"""


class Postgres(Database):
    enforces_timeout = True
    changes = PostgresChanges

    def __init__(self, url: URL, read_only: bool, timeout: float) -> None:
        defaults = {"application_name": "signoff", "connect_timeout": str(int(min(10, max(2, timeout))))}
        url = url.set(drivername="postgresql+psycopg", query={**defaults, "client_encoding": "utf8", **url.query})
        engine = create_engine(url, poolclass=NullPool, use_native_hstore=False)
        super().__init__(engine, read_only, timeout)

    def objection(self, query: str) -> str | None:
        first, *others = Statement(query).words or [";"]
        if first == ";":
            return "Must start with a statement."
        if ";" in others and first != "create":  # the body of a rule or a function may have semicolons
            return ONE_STATEMENT
        if self.read_only and first not in (*_QUERIES, *_REPORTS, "describe"):
            return "This tool is read-only. It runs SELECT, WITH, VALUES, TABLE, EXPLAIN and SHOW."
        if self.read_only and (found := _NOT_FOR_READING.search(query)):
            return f"This tool is read-only, so a query may not contain {found[0]}, even within quotes."
        if first in _SESSION:
            return f"{first.upper()} can't be used: each call is a session and a transaction of its own."
        return "COPY can't be used. Use SELECT or INSERT." if first == "copy" else None

    def _check_access(self, connection: Connection) -> None:
        super()._check_access(connection)
        if self.read_only and (power := connection.exec_driver_sql(_SERVER_POWERS).scalar()):
            reach = "A read-only transaction does not stop that from ending sessions or reaching the server's files."
            raise Forbidden(f"The tool is read-only, but its account could {power}. {reach} {_READER}")

    def _table_names(self, connection: Connection) -> Iterable[str]:
        query = "SELECT relname FROM pg_catalog.pg_class WHERE relname = ANY(%(names)s::name[])"
        return connection.exec_driver_sql(query, {"names": list(OWN_TABLES)}).scalars().all()

    def _powers(self, connection: Connection) -> list[str]:
        return list(connection.exec_driver_sql(_POWERS).scalars())

    def _prepare(self, driver: Driver, limits: Limits, interruption: Interruption, *, dry: bool) -> None:
        interruption.cancel_statement = driver.cancel_safe
        if self.read_only:
            driver.execute("SET TRANSACTION READ ONLY")
        # After this first query, the transaction can no longer be made writable.
        milliseconds = min(int(self.timeout * 1000), _LARGEST_INT4)
        driver.execute("SELECT set_config('statement_timeout', %s, true)", [str(milliseconds)])
        if dry:  # the second setting frees its locks if this process hangs
            driver.execute(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
            driver.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")

    def _execute(self, driver: Driver, statement: Statement, limits: Limits) -> str:
        words = statement.words
        if self.read_only and words[0] not in _REPORTS:
            return _read(driver, replace(statement, text=statement.bare), limits)
        if words[0] == "select" and "into" not in words:
            return _read_to_the_end(driver, statement, limits)
        with driver.pipeline():  # for the extended protocol, in which the server refuses a second statement
            cursor = text_cursor(driver).execute(*bound(statement))
        return self._result(cursor, limits)

    def _fault(self, error: psycopg.Error, driver: Driver, limits: Limits) -> Exception:
        details = (error.diag.message_primary or str(error), error.diag.message_detail, error.diag.message_hint)
        text = "\n".join(filter(None, details))
        # Those of syntax, permissions, resources and the connection are about no row.
        if limits.mask and error.sqlstate and not error.sqlstate.startswith(("08", "25", "42", "53", "57")):
            text = f"{type(error).__name__} (SQLSTATE {error.sqlstate}). {MAY_QUOTE}"
        if driver.broken:
            return NoAnswer(f"The connection to the database was lost: {text}")
        if isinstance(error, QueryCanceled) and "statement timeout" in text:
            return self._timed_out()
        if isinstance(error, LockNotAvailable):
            return Locked(text)
        return (NotReached if isinstance(error, SerializationFailure | DeadlockDetected) else ToolFailed)(text)


def _read(driver: Driver, statement: Statement, limits: Limits) -> str:
    # A read-only transaction still allows COPY TO PROGRAM. A cursor takes nothing but one whole query, so declaring
    # one has the server check that. It also names the columns, without running anything.
    with psycopg.RawServerCursor(driver, "signoff") as cursor:
        columns = cursor.execute(*bound(statement)).description or []
    names = [f"c{index}" for index in range(len(columns))]
    longest = min(limits.bytes + 1, _LARGEST_INT4)
    cells = [
        name if column.type_code in SMALL else f"CASE num_nulls({name}) WHEN 0 THEN left(concat({name}), {longest}) END"
        for name, column in zip(names, columns, strict=True)
    ]
    # The server does the cutting, so that a gigabyte in one value never gets here.
    alias = f"q({', '.join(names)})" if names else "q"
    bounded = f"SELECT {', '.join(cells)} FROM ({statement.text}\n) AS {alias} LIMIT {limits.rows + 1}"
    rows: Any = psycopg.RawCursor(driver).stream(*bound(replace(statement, text=bounded)))
    with closing(rows):
        return table([column.name for column in columns], rows, limits)


def _read_to_the_end(driver: Driver, statement: Statement, limits: Limits) -> str:
    """Reads every row of a SELECT, since it may change things through the functions that it calls for each row."""
    cursor = text_cursor(driver)
    rows: Any = cursor.stream(*bound(statement))
    with closing(rows):
        first = list(islice(rows, 1))
        result = table([column.name for column in cursor.description or []], chain(first, rows), limits)
        for _ in rows:
            pass
    return result
