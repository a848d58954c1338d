"""Gives an empty database the current format in one step. A test holds that the migrations arrive at the same."""

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, text

from storage import tables
from storage.checkpoints.tables import on_sqlite

LANGGRAPH_MIGRATIONS = 10
"""How many of langgraph-checkpoint-postgres's own migrations the current format includes."""


def create_tables(connection: Connection, version_table: str, version: str) -> None:
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(tables.control.insert().values(id=1, seq=0, hash="0" * 64))
    if connection.dialect.name == "postgresql":
        create_langgraphs_tables(connection, LANGGRAPH_MIGRATIONS)
    else:
        on_sqlite.create_all(connection, checkfirst=False)
    key = PrimaryKeyConstraint("version_num", name=f"{version_table}_pkc")  # as Alembic names it
    versions = Table(version_table, MetaData(), Column("version_num", String(32)), key)
    versions.create(connection, checkfirst=True)
    connection.execute(versions.insert().values(version_num=version))


def create_langgraphs_tables(connection: Connection, migrations: int) -> None:
    """As its saver's `setup` does, but in our transaction, where an index can't be built concurrently."""
    from langgraph.checkpoint.postgres.base import MIGRATIONS  # only here, since it loads the driver

    for number, statement in enumerate(MIGRATIONS[:migrations]):
        connection.execute(text(statement.replace(" CONCURRENTLY", "")))
        connection.execute(text("INSERT INTO checkpoint_migrations (v) VALUES (:number)"), {"number": number})
