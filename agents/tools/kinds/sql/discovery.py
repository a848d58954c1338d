"""Answers `SHOW TABLES` and `DESCRIBE name` in the same way for every database."""

import re
from collections.abc import Iterator

from sqlalchemy import Connection, Inspector, inspect
from sqlalchemy.exc import NoSuchTableError
from sqlalchemy.types import NullType

from agents.tools.base import ToolFailed
from agents.tools.kinds.sql.table import Limits, table

_NAME = r'("[^"]+"|[\w$]+)'
_SHOW = re.compile(r"show\s+tables", re.I)
_DESCRIBE = re.compile(rf"describe\s+(?:{_NAME}\.)?{_NAME}", re.I)


def discover(connection: Connection, query: str, limits: Limits) -> str | None:
    """The answer to `SHOW TABLES` or `DESCRIBE name`. None for any other query."""
    query = query.strip().removesuffix(";").rstrip()
    if _SHOW.fullmatch(query):
        return table(["table", "kind"], _tables(inspect(connection)), limits)
    if not (match := _DESCRIBE.fullmatch(query)):
        return None
    schema, name = (part.strip('"') if part else None for part in match.groups())
    try:
        rows = list(_columns(inspect(connection), schema, str(name)))
    except NoSuchTableError:
        raise ToolFailed(f"There is no table {name}. SHOW TABLES lists them.") from None
    return table(["column", "type", "nullable", "primary_key", "references", "comment"], rows, limits)


def _tables(inspector: Inspector) -> Iterator[tuple[str, str]]:
    default = inspector.default_schema_name
    others = [
        schema for schema in inspector.get_schema_names() if schema not in (default, "information_schema", "main")
    ]
    for schema in [None, *others]:
        views = inspector.get_view_names(schema)
        if inspector.dialect.name == "postgresql":
            views = [*views, *inspector.get_materialized_view_names(schema)]
        for kind, names in (("table", inspector.get_table_names(schema)), ("view", views)):
            yield from ((_qualified(schema, name), kind) for name in sorted(names))


def _columns(inspector: Inspector, schema: str | None, name: str) -> Iterator[tuple[object, ...]]:
    columns = inspector.get_columns(name, schema)
    primary = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    references = {
        ours: f"{_qualified(key['referred_schema'], key['referred_table'])}.{theirs}"
        for key in inspector.get_foreign_keys(name, schema)
        for ours, theirs in zip(key["constrained_columns"], key["referred_columns"], strict=False)
    }
    for column in columns:
        kind = None if isinstance(column["type"], NullType) else column["type"].compile(inspector.dialect)
        label = column["name"]
        yield label, kind, column["nullable"], label in primary, references.get(label), column.get("comment")


def _qualified(schema: str | None, name: str) -> str:
    return f"{schema}.{name}" if schema else name
