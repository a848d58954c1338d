"""What becomes of a tool's result that is too long for a prompt, or better read as a table."""

import asyncio
import re

from agents.builtin_tools.file_tools import ACTS
from agents.files.spreadsheets import rows_as_csv
from agents.files.store import OUTGOING, NoRoom
from agents.tools.results.output import CUT
from agents.turn.attachments import TextEnds
from agents.turn.events import Context, FileShared
from storage.conversations.files import File

MANY_ROWS = 20
PREVIEW = 1_500
_FOR_REMARKS = 400
_BETWEEN_ITEMS = re.compile(r'("(?:\\.|[^"\\])*+")|([}\]], ?|\[(?=[{\[]))')
_ROWS_CUT = re.compile(r'"cut": ?"(?:Only the first|The result is larger than .{1,30} cut after row) ([\d,]+)')
_BYTES_CUT = re.compile(rf"{re.escape(CUT)}([\d,]+) bytes]")


async def fitted(context: Context, key: str, tool: str, text: str, max_chars: int) -> str:
    """The result as the model is to read it. The people are told of whatever was cut. Safe to repeat."""
    table = await asyncio.to_thread(rows_as_csv, text) if text.startswith('{"columns"') else None
    cuts = [] if tool in ACTS else _cut_by_the_tool(text)
    shown, too_long = text, len(text) > max_chars
    if too_long or (table and table[1] > MANY_ROWS):
        file = await asyncio.to_thread(_file, f"{tool}-{key[:6]}", text, table, context.has_files)
        shown, cut = await _keep(context, file, text, max_chars)
        cuts += cut
    if cuts or too_long:
        notice = f"`{tool}`: {' '.join(cuts)}" if cuts else ""
        await context.files.settle_result(key, shown if too_long else None, notice)
    if cuts:
        context.report(FileShared())
    return shown


def _cut_by_the_tool(text: str) -> list[str]:
    if rows := _ROWS_CUT.search(text[-500:]):
        return [f"The result stops at {rows[1]} rows, the tool's limit, and there are more. Narrow the question."]
    if size := _BYTES_CUT.search(text):
        return [f"The result was cut at {size[1]} bytes, the tool's limit."]
    return []


def _file(stem: str, text: str, table: tuple[bytes, int] | None, has_files: bool) -> File:
    folder = "/results/" if has_files else OUTGOING
    if table:
        capped = f"-first-{table[1]}-rows" if _ROWS_CUT.search(text[-500:]) else ""
        return File(f"{folder}{stem}{capped}.csv", "text/csv", table[0])
    return File(f"{folder}{stem}.txt", "text/plain", (_in_lines(text) if has_files else text).encode())


async def _keep(context: Context, file: File, text: str, max_chars: int) -> tuple[str, list[str]]:
    """Stores a result as a file. Returns what the model is shown, and the notices for the people.

    An agent with `files` is shown a preview, and can read the rest from the file.
    """
    readable = context.has_files and len(text) > max_chars
    ends, share = TextEnds.of(text, max_chars), file.media_type == "text/csv" or not readable
    # Within `max_chars`, so that it stays as it is when the ledger gives it again after a crash.
    cut = ends.excerpt(max_chars if len(text) <= max_chars else max(max_chars - _FOR_REMARKS, max_chars // 2))
    told = [f"The result is too long for me, so I read only {cut.figures}."] if cut.figures else []
    try:
        await context.files.add(file, share=share)
    except NoRoom as error:
        return f"{cut.text}\n[It could not be saved. {error}]", [*told, f"I have no room to attach it. {error}"]
    if share:
        context.report(FileShared())
    if readable:
        lines = file.content.count(b"\n") + 1
        return f"{ends.excerpt(min(max_chars // 2, PREVIEW)).text}\n[Saved whole as {file.path}: {lines:,} lines.]", []
    attached = [f"I am attaching it as `{file.name}`."] if told else []
    return f"{cut.text}\n[The user gets this result as the file {file.name}.]", [*told, *attached]


def _in_lines(text: str) -> str:
    """Breaks one-line JSON into lines, so that it can be paged and searched. Its values stay exactly as written."""
    if "\n" in text.strip() or not text.lstrip().startswith(("{", "[")):
        return text
    return _BETWEEN_ITEMS.sub(lambda found: found[1] or f"{found[2]}\n", text)
