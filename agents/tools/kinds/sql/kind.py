"""The `sql:` section of a tool."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path

from pydantic import Field, StrictBool, StrictInt
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from agents.config_types.errors import did_you_mean
from agents.config_types.section import Section
from agents.config_types.values import Duration, Text
from agents.secrets import in_url
from agents.tools.base import Declaration, DeclarationError, Kind, Runner, Signature
from agents.tools.kinds.sql.database import Database
from agents.tools.kinds.sql.runner import SqlRunner, objection_to
from agents.tools.kinds.sql.sqlite import Sqlite
from agents.tools.kinds.sql.statement import Statement
from agents.tools.kinds.sql.table import Limits
from agents.tools.schemas.parameters import object_schema
from agents.tools.threads import Threads

_URL = ("sql", "url")
_STATEMENT = ("sql", "statement")
_BEFORE_TABLES = ("from", "join", "update", "into")
_ANY_VALUE = {"integer": 1, "number": 1.0, "boolean": False}
"""By type. Others are null, whose type the database infers as it does a string's."""


class Sql(Section, Kind):
    url: Text
    """A SQLAlchemy URL. A SQLite file's path starts where this file is."""
    statement: Text | None = None
    """A fixed statement, in which `:name` is a bound argument. Without it, the caller writes one as `query`."""
    dry_run: StrictBool = False
    """Runs it and rolls it back, to show the rows on the card. The real run must then change the same."""
    max_affected: StrictInt | None = Field(None, ge=1)
    """The real run is rolled back if it changes more rows, those of triggers and cascades included."""
    max_rows: StrictInt = Field(500, ge=1)
    """Where a result is cut."""
    timeout: Duration | None = None
    """For the statement. Without it: just under the tool's own."""
    account_is_read_only: StrictBool = False
    """Vouches for the account, where Signoff can't have the database enforce `read_only`."""

    def signature(self, tool: Declaration) -> Signature | None:
        database = self._database(tool)
        self._check_counting(database)
        if self.statement is not None:
            self._check_statement(Statement(self.statement), database, tool)
            return None
        if tool.args:
            advice = "remove this, or add a `statement` that uses them. Without one, the only argument is `query`"
            raise DeclarationError(("args",), advice)
        if tool.mask:
            why = "needs a fixed `statement`, since a query that the caller writes can return a column under any name"
            raise DeclarationError(
                ("mask",), f"{why}. Add one, or keep the columns from the account with GRANT or a view"
            )
        dialect = database.engine.dialect.name
        advice = f"One {dialect} statement. `SHOW TABLES` lists the tables, and `DESCRIBE name` the columns of one."
        query = {"type": "string", "minLength": 1, "multiline": True, "description": advice}
        return Signature(object_schema({"query": query}), description="")

    def unsent(self, tool: Declaration) -> list[str]:
        return [name for name in tool.args if name not in Statement(self.statement or "").parameters]

    def credentials(self) -> Iterator[str]:
        return in_url(self.url)

    def leads_to(self, database_url: str, folder: Path) -> bool:
        """Whether the two URLs plainly name one database. Only connecting can tell that they don't."""
        try:
            return _location(self.url, folder) == _location(database_url, folder)
        except (ArgumentError, ValueError):
            return False

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        limits = Limits(self.max_rows, bytes=0, mask=tool.mask, counted=self._counts_rows, affected=self.max_affected)
        yield SqlRunner(self._database(tool), self.statement, limits, Threads(tool.name))

    async def account_powers(self, tool: Declaration) -> list[str] | None:
        """What the account may do beyond reading. None if that can't be found out. Raises ToolFailed or Forbidden."""
        return await Threads(tool.name).run(self._database(tool).powers)

    async def check_countable(self, tool: Declaration) -> None:
        """Has the database plan a fixed statement whose rows are counted, and runs nothing. Raises ToolFailed."""
        if self.statement is not None and self._counts_rows:
            args = {name: _ANY_VALUE.get(str(schema.get("type"))) for name, schema in tool.args.items()}
            statement, database = Statement(str(self.statement), args), self._database(tool)
            await Threads(tool.name).run(lambda: database.plan(statement, for_dry_run=self.dry_run))

    @property
    def _counts_rows(self) -> bool:
        return self.dry_run or self.max_affected is not None

    def _check_counting(self, database: Database) -> None:
        at = ("sql", "dry_run" if self.dry_run else "max_affected")
        if self._counts_rows and database.read_only:
            raise DeclarationError(at, "remove this: a read-only tool changes no rows")
        if self._counts_rows and database.changes is None:
            why = f"With {database.engine.dialect.name}, Signoff can't be sure that a rollback undoes the statement"
            raise DeclarationError(at, f"works only with PostgreSQL and SQLite. {why}")

    def _check_statement(self, statement: Statement, database: Database, tool: Declaration) -> None:
        if objection := objection_to(statement, database, counted=self._counts_rows):
            raise DeclarationError(_STATEMENT, objection)
        for name in statement.parameters:
            if name not in tool.args:
                raise DeclarationError(
                    _STATEMENT, f":{name} is not one of the tool's `args`.{did_you_mean(name, tool.args)}"
                )
        tables = {name.strip('"') for word, name in pairwise(statement.words) if word in _BEFORE_TABLES}
        for table, _, column in (path.partition(".") for path in tool.mask.paths):
            if column and table.lower() in tables:
                raise DeclarationError(("mask",), f"a result has no table names, so write {column} without {table}")
        for name in self.unsent(tool):
            if name not in tool.for_approver:
                advice = f"Use it there as :{name}, outside any quotes, remove it, or mark it `for_approver: true`"
                raise DeclarationError(("args", name), f"is not in the `statement`. {advice}")

    def _database(self, tool: Declaration) -> Database:
        timeout = self.timeout.total_seconds() if self.timeout else tool.timeout
        if timeout > tool.timeout:
            raise DeclarationError(("sql", "timeout"), f"is longer than the tool's own `timeout` of {tool.timeout:g}s")
        # The database should time out first: it reports a rollback, where our timeout leaves the outcome unknown.
        timeout = min(timeout, tool.timeout * 0.9)
        try:
            url = make_url(str(self.url))
        except (ArgumentError, ValueError):
            raise DeclarationError(_URL, "is not a URL like postgresql://user@host/name or sqlite:///file") from None
        match url.get_backend_name():
            case "postgresql" | "postgres":
                from agents.tools.kinds.sql.postgres import Postgres  # only here, since its driver is large

                return Postgres(url, tool.read_only, timeout)
            case "sqlite":
                if not url.database or url.database == ":memory:" or url.host or url.query:
                    raise DeclarationError(_URL, "must name a file and no options, like sqlite:///orders.db")
                return Sqlite(tool.folder / url.database, tool.read_only, timeout)
        return self._other_database(url, tool, timeout)

    def _other_database(self, url: URL, tool: Declaration, timeout: float) -> Database:
        if tool.read_only and not self.account_is_read_only:
            raise DeclarationError(
                _URL,
                f"read_only is enforced only for PostgreSQL and SQLite. For {url.get_backend_name()}, use an account "
                "that can only read, and say so with `account_is_read_only: true`",
            )
        try:
            engine = create_engine(url, poolclass=NullPool)
        except (ArgumentError, ImportError) as error:
            raise DeclarationError(_URL, f"install a driver for {url.drivername} beside Signoff ({error})") from None
        if engine.dialect.is_async:
            raise DeclarationError(_URL, f"{url.drivername} is an asyncio driver; name a synchronous one")
        return Database(engine, tool.read_only, timeout)


def _location(written: str, folder: Path) -> object:
    url = make_url(str(written))
    if url.get_backend_name() == "sqlite":
        return (folder / (url.database or "")).resolve()
    where = [url.query.get(key) for key in ("host", "port", "dbname", "service")]
    return url.get_backend_name().removesuffix("ql"), url.host, url.port or 5432, url.database or url.username, where
