"""A preview as fields or as a diff: beside what the call would set, and beside what the preview showed before."""

import difflib
import re
from dataclasses import replace
from itertools import islice

from approvals.types import Approval, Preview
from bot.display.dry_run import dry_run_rows
from bot.display.rows import Path, path_label, result_fields, shape_at, text_rows
from bot.display.values import UNSET, Row, Value, clip, shown, tool_name

MAX_FIELDS_ON_CARD = 20
_MAX_FIELDS = 500
_MAX_LINES_COMPARED = 1_000  # difflib's time grows with their square
_UNIFIED_DIFF = re.compile(r"^@@ -\d+(,\d+)? \+\d+(,\d+)? @@", re.MULTILINE)


def preview_title(approval: Approval) -> str:
    preview = approval.preview
    assert preview is not None
    source = f"Preview from {tool_name(preview.tool)}"
    if preview.outcome.status != "ok":
        source += " failed"
    elif not preview.outcome.text.strip():
        source += " is empty"
    elif preview.before is not None:
        source += ", with what has changed since it was first shown"
    return source if preview.is_for(approval.call.args) else f"{source} (of the values before the edit)"


def preview_rows(approval: Approval) -> list[Row]:
    """The rows of the approval's preview, if any. If a card can't show them all, those that differ come first."""
    if (preview := approval.preview) is None:
        return []
    if preview.changed_rows and (counted := dry_run_rows(preview.outcome.text, preview.before)):
        return counted
    if not (fields := preview_fields(preview)):
        return _as_text(preview)
    earlier = result_fields(preview.before or "", _MAX_FIELDS) or fields
    wanted = _wanted(approval) if approval.status.may_yet_run and preview.is_for(approval.call.args) else {}
    rows, differing = [], []
    for path in fields | earlier:
        value, before, asked = fields.get(path, UNSET), earlier.get(path, UNSET), wanted.get(path)
        row = Row(path_label(path), value, None if before == value else before)
        if asked and asked.text and asked.short and not _alike(asked.text, value.text):
            row = replace(row, value=value.noting(f"this call: {asked.text}"))
        rows.append(row)
        differing.append(bool(row.before) or row.value != value)
    if len(rows) <= MAX_FIELDS_ON_CARD:
        return rows
    return [row for _, row in sorted(zip(differing, rows, strict=True), key=lambda pair: not pair[0])]


def preview_fields(preview: Preview) -> dict[Path, Value]:
    return result_fields(preview.outcome.text, _MAX_FIELDS) if preview.outcome.status == "ok" else {}


def refresh_note(approval: Approval) -> str:
    """How a refresh that someone asked for stands, if it has not simply replaced the preview."""
    if approval.preview is None or not approval.may_refresh:
        return ""
    if approval.refreshing:
        return "Refreshing…"
    failure = approval.preview.refresh_failure
    return f"The latest refresh failed: {clip(failure, 300)}" if failure else ""


def _wanted(approval: Approval) -> dict[Path, Value]:
    """The call's arguments, and the fields of those that are objects, by the paths that a preview would give them."""
    root, args = approval.parameters, approval.call.args
    values: dict[Path, object] = {(name,): value for name, value in args.items()}
    for name, value in args.items():
        if isinstance(value, dict):
            values |= {(name, field): inner for field, inner in islice(value.items(), _MAX_FIELDS)}
    return {path: shown(value, shape_at(path, root), root) for path, value in values.items()}


def _alike(one: str, other: str) -> bool:
    """Whether two shown values are the same but for the zeros that end a decimal."""
    return len({re.sub(r"^(-?\d+)(?:\.0*|(\.\d*?)0+)$", r"\1\2", each) for each in (one, other)}) == 1


def _as_text(preview: Preview) -> list[Row]:
    text = preview.outcome.text
    rows = text_rows(text)
    if _UNIFIED_DIFF.search(text):
        rows = [Row("Diff", rows[0].value.noting(_line_counts(text.splitlines())))]
    if preview.before is None:
        return rows
    [before] = [row.value for row in text_rows(preview.before)] or [Value("", "empty")]
    if rows and before.short and rows[0].value.short:
        return [Row("Result", rows[0].value, before)]
    old, new = preview.before.splitlines(), text.splitlines()
    if max(len(old), len(new)) > _MAX_LINES_COMPARED:
        return [*rows, Row("Before", before)]
    changes = list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]
    changed = [Row("Changes", row.value.noting(_line_counts(changes))) for row in text_rows("\n".join(changes))]
    return [*changed, *(replace(row, name=row.name or "Now") for row in rows)]


def _line_counts(diff: list[str]) -> str:
    added, removed = (sum(line[:1] == mark and line[:4] != f"{mark * 3} " for line in diff) for mark in "+-")
    return f"lines: {added} added, {removed} removed"
