"""A statement's result as compact JSON: {"columns": [...], "rows": [[...], ...]}."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from agents.tools.results.masking import Mask
from agents.tools.results.output import capped


@dataclass(frozen=True)
class Limits:
    rows: int
    bytes: int
    mask: Mask = field(default_factory=Mask)
    counted: bool = False
    """Whether the rows that the statement changes are counted before it is committed."""
    affected: int | None = None
    """The most rows that it may change."""


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], limits: Limits) -> str:
    """The rows as JSON, reading at most one more than it shows. The key `cut` says when anything was left out."""
    if mask := limits.mask:
        kept = [(place, name) for place, name in enumerate(columns) if not mask.hides(name)]
        columns = [name for _, name in kept]
        rows = ([mask.value(row[place], name) for place, name in kept] for row in rows)
    shown: list[str] = []
    bytes_left, cut = limits.bytes, None
    for row in rows:
        if len(shown) == limits.rows:
            cut = f"Only the first {limits.rows:,} rows are shown. There are more."
            break
        line = _line(row, bytes_left)
        bytes_left -= len(line.encode()) + 1
        if bytes_left < 0:
            # One row is always shown, so that a huge value does not hide the rest of its row.
            shown = shown or [_line(row, max(1, limits.bytes // max(1, len(row))))]
            cut = f"The result is larger than {limits.bytes:,} bytes, and was cut after row {len(shown):,}."
            break
        shown.append(line)
    note = f',"cut":{compact(cut)}' if cut else ""
    return f'{{"columns":{compact(list(columns))},"rows":[{",".join(shown)}]{note}}}'


def _line(row: Sequence[object], limit: int) -> str:
    return f"[{','.join(cell(value, limit) for value in row)}]"


def cell(value: object, limit: int) -> str:
    match value:
        case None | int():
            return compact(value)
        case float() if math.isfinite(value):
            return compact(value)
        case Decimal() if value.is_finite():
            return format(value, "f")  # every digit, which a float would not keep
        case bytes() | memoryview():
            text = f"\\x{value[:limit].hex()}"
        case list() | dict():
            text = compact(value)
        case _:
            text = str(value)
    return compact(capped(text, limit))


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
