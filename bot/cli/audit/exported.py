"""Verifies a file that `signoff audit export` wrote, as JSON Lines or as CSV."""

import csv
import json
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from agents.config_types.errors import ConfigError
from agents.files.spreadsheets import as_text
from storage.audit.chain import PRUNED, REDACTED, AuditEntry, Beginning, Broken, Chain, Intact, Redactions

PREVIOUS = "previous"
"""In the export of a period, the first entry has this field too: the hash of the entry before it."""

_FIELDS = {field.name for field in fields(AuditEntry)}
_NEEDED = _FIELDS - {"salt"}  # which the first release did not have
_MAX_RESENT = 5_000
_FILTERED = "An export with --tool or --person has such gaps too, and can't be verified."
_REWRITTEN = "A program that rewrote the file's times, numbers or order of keys would cause that too."


class NotAnEntry(Exception):
    """A line of the file is not as `export` writes one."""


def verify_export(path: Path, kept: str | None) -> Intact | Broken:
    """Raises ConfigError if the file is no export."""
    try:
        start, redactions = _removals(path)
    except NotAnEntry as error:
        return Broken(str(error))
    chain, recent = Chain(start, redactions, kept), deque[AuditEntry](maxlen=_MAX_RESENT)
    for entry, _ in _read(path):
        if 0 <= (back := chain.seq - entry.seq) < len(recent):  # `audit.push` may send entries again
            if entry != recent[-1 - back]:
                return Broken(f"Entry {entry.seq} is in the file twice, and the two differ.")
        elif problem := chain.add(entry):
            return Broken(f"{problem} {_FILTERED if entry.seq != chain.seq + 1 else _REWRITTEN}")
        else:
            recent.append(entry)
    return chain.finding()


def _removals(path: Path) -> tuple[Beginning, Redactions]:
    """What the file's first entry follows, and the erasures that the file records."""
    start, redactions, first = Beginning(), Redactions(set(), {}), 0
    for entry, previous in _read(path):
        if not first and (first := entry.seq) > 1 and previous:
            start = Beginning(first - 1, previous)
        if entry.event == REDACTED:
            redactions.add(entry.detail)
        if entry.event == PRUNED and (pruned := Beginning.after_pruning(entry.detail)).after == first - 1:
            start = pruned
    return start, redactions


def _read(path: Path) -> Iterator[tuple[AuditEntry, str]]:
    """Each entry, with its `PREVIOUS` if it has one. Raises NotAnEntry or, for the first, ConfigError."""
    found = False
    with _open(path) as file:
        try:
            for line, row in _rows(file):
                yield _entry(line, row)
                found = True
        except NotAnEntry as error:
            if found:
                raise
            raise ConfigError(f"{path}: {error} Give a file as `signoff audit export` wrote it.") from None
    if not found:
        raise ConfigError(f"{path}: the file holds no entries, so there is nothing to verify.")


def _open(path: Path) -> TextIO:
    if not path.is_file():
        raise ConfigError(f"--file: {path} is not a file. Save the output of `signoff audit export`, and name that.")
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))  # PowerShell's `>` writes UTF-16
        return path.open(encoding=encoding, errors="replace")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None


def _rows(file: TextIO) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. None for a line that does not parse."""
    lines = ((number, line) for number, line in enumerate(file, start=1) if line.strip(' \t\n,;"'))
    number, first = next(lines, (0, ""))
    if first.lstrip().startswith(("{", "[")):
        yield from ((number, _parsed(line)) for number, line in chain([(number, first)], lines))
        return
    csv.field_size_limit(sys.maxsize)
    separator = max(",;\t", key=first.count)
    header = [name.strip() for name in next(csv.reader([first], delimiter=separator))]
    if first and not _NEEDED.issubset(header):
        yield number, None
    for number, line in lines:  # a cell has no line break: JSON escapes those
        cells = [_as_logged(cell) for cell in next(csv.reader([line], delimiter=separator))]
        row: dict[str, Any] = dict(zip(header, cells, strict=False))
        row.pop("", None)
        parsed = {name: _parsed(row.get(name, "")) for name in ("seq", "detail")}
        yield number, (row | parsed if not any(cells[len(header) :]) else None)


def _as_logged(cell: str) -> str:
    """The cell without the apostrophe that kept a spreadsheet from evaluating it."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def _entry(line: int, row: Any) -> tuple[AuditEntry, str]:
    if not isinstance(row, dict):
        raise NotAnEntry(f"Line {line} is not an entry of the audit log.")
    previous, detail = row.pop(PREVIOUS, ""), json.dumps(row.get("detail"))
    if odd := sorted((_NEEDED - row.keys()) | (row.keys() - _FIELDS)):
        raise NotAnEntry(f"Line {line} {'lacks' if odd[0] in _NEEDED else 'has the added field'} {odd[0]!a}.")
    row["detail"] = detail
    if wrong := [name for name, value in row.items() if type(value) is not (int if name == "seq" else str)]:
        raise NotAnEntry(f"Line {line} has a wrong kind of value for {wrong[0]!a}.")
    return AuditEntry(**row), str(previous)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_with_each_key_once)
    except (ValueError, RecursionError):
        return None


def _with_each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key, of which the hash would cover one value while a reader saw the other."""
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return found
