"""The statements that every turn runs. SQLAlchemy compiles each once, and then it goes straight to the driver.

Running one through SQLAlchemy's asyncio layer takes several times as long as the query itself.
"""

import asyncio
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from sqlalchemy import ClauseElement, Dialect, Insert, bindparam
from sqlalchemy.exc import DBAPIError, NoResultFound
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql.compiler import SQLCompiler

_AT_ONCE = 4  # rows. psycopg parses a statement anew each time if it has over 50 parameters


class Prepared:
    """Values go by name: those of bound parameters and, for an INSERT or UPDATE, of the columns to write."""

    def __init__(self, statement: ClauseElement | Callable[[str], ClauseElement]) -> None:
        """Takes the statement, or what builds it from the dialect's name. Its text can't depend on the values."""
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    async def run(self, tx: AsyncConnection, /, **values: Any) -> list[Any]:
        """Its rows, as named tuples. Raises what `tx.execute` would."""
        dialect = tx.dialect
        if (compiled := self._compiled.get(key := (dialect.name, *values))) is None:
            statement = self._statement(dialect.name) if callable(self._statement) else self._statement
            compiled = self._compiled[key] = _Compiled(statement, dialect, list(values))
        try:
            return await compiled.run(tx, values)
        except dialect.loaded_dbapi.Error as error:
            raise DBAPIError.instance(compiled.sql, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from error
        except asyncio.CancelledError:
            await tx.invalidate()  # the reply may still be on its way, and would be taken for the next one's
            raise

    async def one(self, tx: AsyncConnection, /, **values: Any) -> Any:
        """Raises NoResultFound if there is no row."""
        if not (rows := await self.run(tx, **values)):
            raise NoResultFound(f"No row matched: {self._statement}")
        return rows[0]

    async def scalars(self, tx: AsyncConnection, /, **values: Any) -> list[Any]:
        return [row[0] for row in await self.run(tx, **values)]

    async def scalar(self, tx: AsyncConnection, /, **values: Any) -> Any:
        """None if there is no row."""
        rows = await self.run(tx, **values)
        return rows[0][0] if rows else None


class Rows:
    """An INSERT of several rows, in few round trips."""

    def __init__(self, insert: Callable[[str], Insert]) -> None:
        self._insert = insert
        self._statements: dict[tuple[int, tuple[str, ...]], Prepared] = {}

    async def run(self, tx: AsyncConnection, rows: Iterable[Mapping[str, Any]]) -> None:
        """All have the same columns."""
        rest = iter(rows)
        while batch := list(islice(rest, _AT_ONCE)):
            if (shape := (len(batch), tuple(batch[0]))) not in self._statements:
                self._statements[shape] = Prepared(partial(self._build, *shape))
            values = {f"{name}_{n}": value for n, row in enumerate(batch) for name, value in row.items()}
            await self._statements[shape].run(tx, **values)

    def _build(self, count: int, names: Sequence[str], dialect: str) -> Insert:
        insert = self._insert(dialect)
        types = {name: insert.table.c[name].type for name in names}
        return insert.values(
            [{name: bindparam(f"{name}_{n}", type_=types[name]) for name in names} for n in range(count)]
        )


class _Compiled:
    def __init__(self, statement: ClauseElement, dialect: Dialect, names: list[str]) -> None:
        compiler = statement.compile(dialect=dialect, column_keys=names)
        assert isinstance(compiler, SQLCompiler)
        if unused := set(names) - compiler.binds.keys():
            raise TypeError(f"{min(unused)} is no parameter of: {compiler}")
        self.sql = compiler.string
        self._compiler = compiler
        self._encoders = [
            (name, encode)
            for parameter, name in compiler.bind_names.items()
            if (encode := parameter.type.dialect_impl(dialect).bind_processor(dialect))
        ]
        columns = dict(getattr(statement, "exported_columns", {}))
        self._row: Any = namedtuple("Row", columns, rename=True)  # type: ignore[misc]
        self._is_sqlite = dialect.name == "sqlite"
        # psycopg decodes by itself. SQLite hands back JSON as text, and truth as a number.
        self._decoders = [
            column.type.dialect_impl(dialect).result_processor(dialect, None) if self._is_sqlite else None
            for column in columns.values()
        ]

    async def run(self, tx: AsyncConnection, values: Mapping[str, Any]) -> list[Any]:
        parameters = self._compiler.construct_params(values)
        assert tx.sync_connection is not None
        for name, encode in self._encoders:
            parameters[name] = encode(parameters[name])
        pooled = tx.sync_connection.connection
        driver: Any = pooled.driver_connection
        if self._is_sqlite:
            in_order = [parameters[name] for name in self._compiler.positiontup or ()]
            return [self._decoded(row) for row in await driver.execute_fetchall(self.sql, in_order)]
        # A cursor that stays with one statement keeps its adapters.
        cursor: Any = pooled.info.get(self) or pooled.info.setdefault(self, driver.cursor(binary=True))
        await cursor.execute(self.sql, parameters)
        return list(map(self._row._make, await cursor.fetchall())) if self._decoders else []

    def _decoded(self, row: Sequence[Any]) -> Any:
        pairs = zip(self._decoders, row, strict=True)
        return self._row._make(decode(value) if decode else value for decode, value in pairs)
