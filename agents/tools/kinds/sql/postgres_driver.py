"""How values go to PostgreSQL, and come back."""

from decimal import Decimal
from typing import Any

import psycopg
from psycopg.postgres import types
from psycopg.types.string import TextLoader

from agents.tools.kinds.sql.statement import Statement, as_parameter

Driver = psycopg.Connection[Any]

SMALL = {types[name].oid for name in ("bool", "int2", "int4", "int8", "float4", "float8", "numeric")}


def bound(statement: Statement) -> tuple[Any, ...]:
    """The arguments of `execute` or `stream`, for a raw cursor."""
    return statement.bound("numeric_dollar", _parameter)


def text_cursor(driver: Driver) -> psycopg.RawCursor[Any]:
    """A cursor that leaves all but numbers and booleans as text. Python has no date `infinity`, and no months."""
    cursor = psycopg.RawCursor(driver)
    for oid in {oid for each in types for oid in (each.oid, each.array_oid)} - SMALL:
        cursor.adapters.register_loader(oid, TextLoader)
    return cursor


def _parameter(value: Any) -> object:
    """A decimal keeps its digits, and a list of plain values is an array."""
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        has_decimals = any(isinstance(item, float) for item in value)
        return [_parameter(float(item) if has_decimals and type(item) is int else item) for item in value]
    return Decimal(repr(value)) if isinstance(value, float) else as_parameter(value)
