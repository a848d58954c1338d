"""One way to SQLite and PostgreSQL: connections, transactions, and the little SQL in which they differ.

Building a statement costs more than running it. So those that every request runs are built once, with `bindparam`.
"""

import asyncio
import fcntl
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Double, Executable, Table, event, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from storage.address import parse_url
from storage.errors import DatabaseFull, DatabaseSetupError, DatabaseUnavailable, reason
from storage.sqlite_files import open_private

Transaction = AsyncConnection
Upsert = postgresql.Insert | sqlite.Insert

POOL_SIZE = 10
IDLE_TRANSACTION_LIMIT = 10.0
"""Seconds after which PostgreSQL ends the transaction, and so the locks, of a replica that froze."""

# The drivers are in autocommit, so that a lone statement is one round trip, and these begin a transaction.
# IMMEDIATE stands in for FOR UPDATE, which SQLite ignores.
_BEGIN_SQLITE = "BEGIN IMMEDIATE"
# Behind a pooler each transaction may get another session, so no setting may be the session's.
_BEGIN_POSTGRESQL = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '{}'"

_CLOCK_READ_WITHIN = 1.0
"""Seconds. A slower reading of the clock says too little about the moment that it was taken at."""

_READ_ONLY = "25006"  # PostgreSQL's SQLSTATE
# PostgreSQL's disk_full, then SQLite's. A quota or a limit on a file's size gives one of the last two.
_OUT_OF_SPACE = {"53100", "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}

# The idle limit misses a client that froze while sending a statement or reading its rows: the session counts as active.
_END_STALLED = text("""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
AND backend_xid IS NOT NULL AND state = 'active' AND wait_event_type = 'Client'
AND state_change < clock_timestamp() - CAST(:limit AS interval)
""")


class now(FunctionElement[float]):
    """Seconds since the epoch by the database's clock, which all replicas share."""

    type = Double()
    inherit_cache = True


@compiles(now, "postgresql")
def _now_in_postgresql(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(now, "sqlite")
def _now_in_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


async def clock(tx: Transaction) -> datetime:
    return datetime.fromtimestamp((await tx.execute(select(now()))).scalar_one(), UTC)


def upsert(tx: Transaction, table: Table) -> Upsert:
    return sqlite.insert(table) if tx.dialect.name == "sqlite" else postgresql.insert(table)


def upserts(table: Table, build: Callable[[Upsert], Executable]) -> dict[str, Executable]:
    """Builds an upsert once for each database. Look it up by `tx.dialect.name`."""
    return {"sqlite": build(sqlite.insert(table)), "postgresql": build(postgresql.insert(table))}


class Database:
    def __init__(self, url: str, idle_limit: float = IDLE_TRANSACTION_LIMIT) -> None:
        """Connects to nothing yet. Raises DatabaseSetupError for a URL of another kind."""
        self.url = parse_url(url)
        self._idle_limit = f"{round(idle_limit * 1000)}ms"
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)
        # Tasks queue here for a connection, in order. The pool's own queue strands them when connecting fails, and
        # the busy handler of SQLite, which has one writer, sleeps and retries.
        self._free_connections = asyncio.Semaphore(1 if self.is_sqlite else POOL_SIZE)
        self.audit_queue = asyncio.Lock()
        """Taken before the audit lock, so that those who wait for it don't use up the pool."""
        self.new_work = asyncio.Event()
        """Set when this process has added a job. Other processes' jobs are found by polling."""
        self.new_outgoing = asyncio.Event()
        """The same for entries of the outbox."""
        self.ran_out_of_space = asyncio.Event()
        """Set when a write has failed on a full disk. The readiness check clears it once there is room again."""
        self._clock_offset: float | None = None

    def time(self) -> float:
        """Seconds since the epoch by the database's clock, as of `sync_clock`. A replica's own clock may be wrong."""
        return time.time() if self._clock_offset is None else time.monotonic() + self._clock_offset

    async def sync_clock(self) -> None:
        """Reads PostgreSQL's clock for `time`. SQLite's is this machine's. Raises DatabaseUnavailable."""
        if not self.is_sqlite:
            async with self.statements() as tx:
                asked = time.monotonic()
                moment = (await clock(tx)).timestamp()
                if self._clock_offset is None or time.monotonic() - asked < _CLOCK_READ_WITHIN:
                    self._clock_offset = moment - asked

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Commits on leaving. Never nest two. Raises DatabaseUnavailable for a fault that may pass."""
        async with self.statements() as tx:
            await tx.exec_driver_sql(_BEGIN_SQLITE if self.is_sqlite else _BEGIN_POSTGRESQL.format(self._idle_limit))
            yield tx
            await tx.commit()

    @asynccontextmanager
    async def statements(self) -> AsyncIterator[Transaction]:
        """A connection on which each statement commits by itself. Raises DatabaseUnavailable as `transaction` does."""
        try:
            async with self._free_connections:
                connection = await self.engine.connect()
                try:
                    yield connection
                finally:
                    # Closing rolls back. If that fails too, the first error or the cancellation is what counts.
                    with suppress(DBAPIError):
                        await asyncio.shield(connection.close())
        except DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", None)
            if code in _OUT_OF_SPACE:
                self.ran_out_of_space.set()
                raise DatabaseFull(reason(error)) from error
            if code == _READ_ONLY:
                await self.engine.dispose()  # after a failover, new connections lead to the new primary
            elif not (isinstance(error, OperationalError | InterfaceError) or error.connection_invalidated):
                raise
            raise DatabaseUnavailable(reason(error)) from error

    async def scrub(self) -> None:
        """Rewrites SQLite's file and empties its journal, where deleted rows linger. Raises DatabaseUnavailable."""
        if self.is_sqlite:
            async with self.statements() as tx:
                await tx.execute(text("VACUUM"))
                if await tx.scalar(text("PRAGMA wal_checkpoint(TRUNCATE)")):
                    raise DatabaseUnavailable("another program is reading the database")

    async def end_stalled_sessions(self) -> None:
        if not self.is_sqlite:
            async with self.statements() as tx:
                await tx.execute(_END_STALLED, {"limit": self._idle_limit})

    @contextmanager
    def sole_worker(self) -> Iterator[None]:
        """Keeps a second bot off a SQLite file. The system lifts the lock when the process dies."""
        if not self.is_sqlite:
            yield
            return
        path = Path(str(self.url.database)).resolve()
        with open(f"{path}.lock", "w", opener=open_private) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DatabaseSetupError(
                    f"Another Signoff is already running on {path}. Stop it, or use PostgreSQL to run several."
                ) from None
            yield

    async def close(self) -> None:
        await self.engine.dispose()


def _sqlite_engine(url: URL) -> AsyncEngine:
    engine = create_async_engine(url, pool_size=1, max_overflow=-1, hide_parameters=True, connect_args={"timeout": 10})

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # we begin transactions ourselves
        connection.cursor().execute("PRAGMA journal_mode = WAL")
        connection.cursor().execute("PRAGMA synchronous = FULL")  # what was acknowledged survives a power cut

    return engine


def _postgresql_engine(url: URL) -> AsyncEngine:
    defaults = {"connect_timeout": 5, "application_name": "signoff", "keepalives_idle": 15, "tcp_user_timeout": 15_000}
    # Behind a pooler, the next transaction may get a session that lacks our prepared statements. And a plan that is
    # kept for all of a statement's values can be far worse than its own: one took 75 ms, in place of 0.07.
    unprepared = {"prepare_threshold": None}
    engine = create_async_engine(
        url,
        pool_size=POOL_SIZE,
        max_overflow=-1,  # `Database` limits how many are in use
        pool_use_lifo=True,
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",
        connect_args={name: value for name, value in defaults.items() if name not in url.query} | unprepared,
    )

    # psycopg's executemany uses pipeline mode. Cancelled on the way in, it leaves the connection in that mode, where
    # every later query seems to find no rows. So a plain insert becomes one statement, and others go one by one.
    engine.dialect.use_insertmanyvalues_wo_returning = True

    @event.listens_for(engine.sync_engine, "do_executemany")
    def one_by_one(cursor: Any, statement: str, rows: Any, _: object) -> bool:
        for row in rows:
            cursor.execute(statement, row)
        return True

    return engine
