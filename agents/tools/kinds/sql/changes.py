"""The rows that a statement changes: how they are counted and recognised, and how a dry run reports them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from agents.tools.base import PreviewOutdated, ToolFailed
from agents.tools.kinds.sql.statement import Statement
from agents.tools.kinds.sql.table import Limits, cell, compact
from approvals.phrases import counted
from approvals.types import ChangedRows

SAMPLE_ROWS = 5
LOCK_SECONDS = 2
"""How long a dry run waits for a lock."""
FREE_FORM_SECONDS = 5
"""How long the dry run of a statement that the caller wrote may take, since it holds locks before anyone has agreed."""
LOCKED = f"The dry run gave up after waiting {LOCK_SECONDS} s for a lock that another session holds."
COUNTABLE = ("insert", "update", "delete", "merge", "replace", "with", "select", "values", "table", "(")
NOT_COUNTABLE = (
    "This tool counts the rows that a statement changes, so it runs only INSERT, UPDATE, DELETE, MERGE and queries."
)
_MAX_VALUE_BYTES = 200

Row = dict[str, Any]


class KeyDigest:
    """Stands for the primary keys of the rows that a statement updates or deletes, in whatever order it meets them."""

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self.columns = columns
        """Empty where the rows can't be told apart."""
        self._sum = 0

    def add(self, *key: object) -> None:
        self._sum += int.from_bytes(sha256(repr(key).encode()).digest())

    def __str__(self) -> str:
        return f"{self._sum % 2**128:032x}" if self.columns else ""


@dataclass(frozen=True)
class Sample:
    table: str = ""
    """The table that the statement names. Empty if it is not known."""
    direct: int = 0
    """How many of that table's rows the statement itself changes."""
    rows: list[dict[str, Row | None]] = field(default_factory=list)
    """Each has `before` and `after`, with None for no row. It has only one of them if rows can't be matched up."""
    keys: KeyDigest = field(default_factory=KeyDigest)
    """Of all those rows, not only the first."""


class Changes(ABC):
    """Watches one statement in an open transaction. Make it before the statement runs; that may raise ToolFailed."""

    def __init__(self, driver: Any, statement: Statement) -> None:
        self._driver = driver
        self._statement = statement

    @abstractmethod
    def count(self) -> int:
        """The rows written since, in all tables: those of triggers, cascades and functions too."""

    def check_undoable(self) -> None:  # noqa: B027
        """Raises ToolFailed if a rollback may not undo the statement."""

    @abstractmethod
    def dry_run(self) -> tuple[int, Sample]:
        """Runs the statement, and gives its count and its first rows. The caller rolls the transaction back."""

    @abstractmethod
    def run_noting_keys(self, execute: Callable[[], str], limits: Limits) -> tuple[str, KeyDigest]:
        """Runs the statement as `execute` does. Gives its result, and its rows' keys as `dry_run` would."""


def check_changes(count: int, keys: KeyDigest, expected: ChangedRows | None, limits: Limits) -> None:
    """Raises ToolFailed if a statement that changed these rows must not be committed."""
    found = f"It was rolled back, and nothing was changed: it affected {counted(count, 'row')}"
    if expected and count != expected.count:
        raise PreviewOutdated(f"{found}, and its dry run had shown {expected.count:,}.")
    if expected and str(keys) != expected.keys:
        raise PreviewOutdated(f"{found}, but not the same as in its dry run.")
    if limits.affected is not None and count > limits.affected:
        raise ToolFailed(f"{found}, and the tool's `max_affected` is {limits.affected:,}.")


def report(count: int, sample: Sample, limits: Limits) -> str:
    """A dry run's result, as JSON. Rules and card titles read its fields."""
    # A masked key could be guessed from its digest.
    keys = "" if any(map(limits.mask.hides, sample.keys.columns)) else str(sample.keys)
    counts: dict[str, object] = {"affected": count, "keys_digest": keys, "table": sample.table, "direct": sample.direct}
    counts |= {"max_affected": limits.affected}
    return f'{compact(counts)[:-1]},"sample":[{",".join(_entry(each, limits) for each in sample.rows)}]}}'


def _entry(versions: dict[str, Row | None], limits: Limits) -> str:
    before, after = versions.get("before"), versions.get("after")
    # Listed apart, since a difference may lie in a value that is masked, or in the part of one that is cut.
    changed = [name for name in after if repr(after[name]) != repr(before.get(name))] if before and after else []
    rows = "".join(f'"{when}":{_row(row, limits)},' for when, row in versions.items())
    return f'{{{rows}"changed":{compact(changed)}}}'


def _row(row: Row | None, limits: Limits) -> str:
    if row is None:
        return "null"
    cells = (f"{compact(name)}:{cell(value, _MAX_VALUE_BYTES)}" for name, value in limits.mask.value(row).items())
    return f"{{{','.join(cells)}}}"
