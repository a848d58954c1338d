"""A statement's dry run as rows: how many it affects, and the first of them before and after."""

import json
from collections.abc import Iterator
from typing import Any

from agents.json_values import Digits
from bot.display.characters import visible
from bot.display.rows import INSIDE
from bot.display.values import Row, Value, label

_Columns = dict[str, Any]


def dry_run_rows(text: str, earlier: str | None) -> list[Row]:
    """`earlier` is the dry run that people were first shown, if this one differs. Empty for a result that was cut."""
    try:
        result, first = _parsed(text), _parsed(earlier or text)
        before = first["affected"]
    except (ValueError, KeyError):
        return []
    count, most = result["affected"], result["max_affected"]
    affected = Value(f"{count:,}", _where(result))
    if most is not None and count > most:
        affected = affected.noting(f"⚠️ over the tool's limit of {most:,}, so it would be rolled back")
    if before == count and first.get("keys_digest") != result.get("keys_digest"):
        affected = affected.noting("⚠️ not the same rows as before")
    rows = [Row("Rows affected", affected, None if before == count else Value(f"{before:,}"))]
    for number, entry in enumerate(result["sample"], start=1):
        rows += _sampled(f"Row {number}", entry)
    return rows


def _parsed(text: str) -> Any:
    # A numeric column can hold more digits than Python will read as an integer.
    return json.loads(text, parse_float=Digits, parse_int=lambda d: int(d) if len(d) < 100 else Digits(d))


def _where(result: dict[str, Any]) -> str:
    if not (table := visible(result["table"])):
        return "the rows themselves can't be shown" if result["affected"] else ""
    direct, others = result["direct"], result["affected"] - result["direct"]
    where = f"{direct:,} in {table}, and {others:,} through triggers, cascades or WITH" if others > 0 else f"in {table}"
    shown = sum("after" in entry for entry in result["sample"])
    return f"{where}; the first {shown} follow" if 0 < shown < direct else where


def _sampled(name: str, entry: dict[str, Any]) -> Iterator[Row]:
    before, after, changed = entry.get("before"), entry.get("after"), entry["changed"]
    if "before" not in entry or "after" not in entry:
        yield Row("A row before" if "before" in entry else "A row after", _listed(before or after or {}))
    elif before is None or after is None:
        yield Row(name, _listed(before or after or {}).noting("added" if before is None else "deleted"))
    else:
        same = _listed({column: value for column, value in after.items() if column not in changed})
        yield Row(name, same.noting("" if changed else "stays the same"))
        for column in changed:
            title = f"{name}{INSIDE}{label(column)}"
            if column in after:
                yield Row(title, Value(_literal(after[column])), Value(_literal(before[column])))
            else:
                yield Row(title, Value("", "changes, and is masked"))


def _listed(columns: _Columns) -> Value:
    return Value(", ".join(f"{label(name)}: {_literal(value)}" for name, value in columns.items()))


def _literal(value: object) -> str:
    """Text is always quoted, so that no value can pass for more columns."""
    return value if isinstance(value, Digits) else visible(json.dumps(value, ensure_ascii=False))
