"""The run's PostgreSQL server, the PgBouncer in front of it, and what can be done to them."""

import asyncio
import math
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.chaos.deployment.replicas import reserved_port
from tests.rig.programs.pgbouncer import find_pgbouncer, running_pgbouncer
from tests.rig.programs.postgres import running_postgres

_CUT = """
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
"""
_DISK_BYTES = 8 * 2**30
"""A limit: a tmpfs takes only the memory that its files need."""
_FULL_WITHIN = 20.0
_DURABLE = {"fsync": "on", "full_page_writes": "on", "max_wal_size": "256MB"}


class Database:
    def __init__(self, server: Any, disk: Path | None, pooler_folder: Path, pooler_port: int) -> None:
        self.url: str = server.url
        self.pooled_url: str | None = None
        """None if PgBouncer is not installed."""
        self.disk = disk
        """The file system that the server has to itself. None if mounting one is not allowed."""
        self.disturbed_until = 0.0
        """When it last refused or dropped connections or writes, by `time.monotonic`."""
        self._server = server
        self._pooler_settings = pooler_folder, server.url, pooler_port
        self._pooler = AsyncExitStack()
        self._connection: psycopg.AsyncConnection | None = None
        self._connecting = asyncio.Lock()

    async def count(self, query: str) -> int | None:
        """The number that the query gives. None while the server is down."""
        with suppress(psycopg.OperationalError):
            async with self._connecting:
                if self._connection is None or self._connection.closed:
                    self._connection = await psycopg.AsyncConnection.connect(self.url, autocommit=True)
                return int((await (await self._connection.execute(query)).fetchall())[0][0])
        return None

    async def cut_connections(self) -> bool:
        """False if there were none."""
        cut = await self.count(_CUT)
        self.disturbed_until = max(self.disturbed_until, time.monotonic())
        return bool(cut)

    async def restart(self, down_for: float, *, immediate: bool) -> None:
        with self._disturbance():
            await asyncio.to_thread(self._server.crash if immediate else self._server.stop)
            await asyncio.sleep(down_for)
            await asyncio.to_thread(self._server.start)

    async def restart_pooler(self, down_for: float) -> None:
        """With `kill -9`, if it is running."""
        with self._disturbance():
            await self._pooler.aclose()
            await asyncio.sleep(down_for)
            pooler = running_pgbouncer(*self._pooler_settings, sessions=12)
            self.pooled_url = await self._pooler.enter_async_context(pooler)

    async def fill_disk(self, seconds: float) -> bool:
        """Keeps it full for so long after the first write that fails. False if none did."""
        full, sign = (self._full(self.disk), "No space left") if self.disk else (self._read_only(), "read-only")
        with self._disturbance(), self._server.log.open(errors="replace") as log:
            log.seek(0, 2)
            async with full:
                give_up = time.monotonic() + _FULL_WITHIN
                while not (failed := sign in log.read()) and time.monotonic() < give_up:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                await asyncio.sleep(seconds)
            if await self.count("SELECT 1") is None and await self.count("SELECT 1") is None:
                await self.restart(0, immediate=True)  # a server that can't write its WAL stops, for its operator
        return failed

    async def close(self) -> None:
        await self._pooler.aclose()
        if self._connection:
            await self._connection.close()

    @asynccontextmanager
    async def _full(self, disk: Path) -> AsyncIterator[None]:
        """The file system is first made small, since filling it would take that much memory."""
        filler = disk / "filler"
        await asyncio.to_thread(_resize, disk, shutil.disk_usage(disk).used + 40 * 2**20)
        try:
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while file.write(bytes(2**20)):
                    pass
            yield
        finally:
            filler.unlink(missing_ok=True)
            await asyncio.to_thread(_resize, disk, _DISK_BYTES)

    @asynccontextmanager
    async def _read_only(self) -> AsyncIterator[None]:
        """As hosted databases become when their disk is nearly full."""

        def switch(value: str) -> None:
            self._server.execute(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
            self._server.execute("SELECT pg_reload_conf()")

        async with self._connecting:  # so that no cut comes between
            await asyncio.to_thread(switch, "on")
        yield
        async with self._connecting:
            await asyncio.to_thread(switch, "off")

    @contextmanager
    def _disturbance(self) -> Iterator[None]:
        self.disturbed_until = math.inf
        yield
        self.disturbed_until = time.monotonic()


@asynccontextmanager
async def running_database(programs: Path, folder: Path) -> AsyncIterator[Database]:
    """The server's log is left in `folder`."""
    async with AsyncExitStack() as stack:
        disk = stack.enter_context(_own_disk())
        server = stack.enter_context(running_postgres(programs, disk, **(_DURABLE if disk else {})))
        stack.callback(shutil.copy, server.log, folder / "postgresql.log")
        database = Database(server, disk, folder, stack.enter_context(reserved_port()))
        stack.push_async_callback(database.close)
        if find_pgbouncer():  # type: ignore[no-untyped-call]
            await database.restart_pooler(0)
        yield database


@contextmanager
def _own_disk() -> Iterator[Path | None]:
    with tempfile.TemporaryDirectory(prefix="signoff-chaos-disk-") as name:
        try:
            _run("mount", "-t", "tmpfs", "-o", f"size={_DISK_BYTES}", "tmpfs", name)
        except (OSError, subprocess.CalledProcessError):
            mounted = False
        else:
            mounted = True
        try:
            yield Path(name) if mounted else None
        finally:
            if mounted:
                _run("umount", "--lazy", name)


def _resize(disk: Path, size: int) -> None:
    _run("mount", "-o", f"remount,size={size}", str(disk))


def _run(*command: str) -> None:
    subprocess.run(command, check=True, capture_output=True)
