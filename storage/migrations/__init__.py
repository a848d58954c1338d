"""Opens a database and brings it to the current format."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text
from sqlalchemy.exc import DBAPIError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_fixed

from storage.address import describe
from storage.database import IDLE_TRANSACTION_LIMIT, Database
from storage.errors import DatabaseSetupError, DatabaseUnavailable, reason
from storage.migrations.new_database import create_tables
from storage.sqlite_files import create_private, make_private

VERSION_TABLE = "signoff_version"
_FOLDER = Path(__file__).parent
_LOCK = int.from_bytes(b"signoff")


@asynccontextmanager
async def open_database(
    url: str, *, create: bool = True, upgrade: bool = True, idle_limit: float = IDLE_TRANSACTION_LIMIT
) -> AsyncIterator[Database]:
    """Raises DatabaseSetupError if it can't be reached or migrated or, without `create`, was never used.

    Without `upgrade`, one of an earlier format is left as it is.
    """
    database = Database(url, idle_limit)
    shown, path = describe(database.url), Path(str(database.url.database))
    unused = DatabaseSetupError(
        f"There is no Signoff database at {shown}. Name the bot's file with -c, or set DATABASE_URL as the bot has it."
    )
    if database.is_sqlite and not path.exists():  # noqa: ASYNC240
        if not create:
            raise unused
        create_private(path)
    try:
        try:
            if not await _bring_up_to_date(database, create, upgrade):
                raise unused
        except (DatabaseUnavailable, DBAPIError) as error:
            raise DatabaseSetupError(f"Can't use the database at {shown} (DATABASE_URL): {reason(error)}") from None
        if database.is_sqlite:
            make_private(path)
        yield database
    finally:
        await database.close()


# A failover drops connections, also those that are being made. A server that takes long to fail is not tried again.
@retry(
    retry=retry_if_exception_type(DatabaseUnavailable),
    stop=stop_after_attempt(3) | stop_after_delay(4),
    wait=wait_fixed(0.1),
    reraise=True,
)
async def _bring_up_to_date(database: Database, create: bool, upgrade: bool) -> bool:
    async with database.transaction() as tx:
        return await tx.run_sync(_migrate, database, create, upgrade)


def _migrate(connection: Connection, database: Database, create: bool, upgrade: bool) -> bool:
    if connection.dialect.name == "postgresql":
        # Replicas that start together take turns, and all but the first find nothing to do.
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    is_used = inspect(connection).has_table(VERSION_TABLE)
    found = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) if is_used else None
    if found is None and not create:
        return False
    *earlier, newest = sorted(script.name.partition("_")[0] for script in _FOLDER.glob("versions/[0-9]*.py"))
    if found == newest:
        return True
    if found and found not in earlier:
        raise DatabaseSetupError(f"The database has format {found}, which a newer Signoff wrote. Upgrade this one.")
    if not upgrade:
        return True
    if found:
        _require_no_bot(database)
        _upgrade(connection)
    else:
        create_tables(connection, VERSION_TABLE, newest)
    return True


def _upgrade(connection: Connection) -> None:
    from alembic import command, config  # only here, since it is large and few starts need it

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(settings, "head")


def _require_no_bot(database: Database) -> None:
    """A bot on SQLite would take the changed tables for an outage, and keep its lock on the file for ever."""
    try:
        with database.sole_worker():
            pass
    except DatabaseSetupError:
        raise DatabaseSetupError(
            f"An earlier version of Signoff is running on {describe(database.url)}. "
            "Stop it first, since this version must migrate the database."
        ) from None
