"""The tools that `files` adds: file operations on the conversation's stored files.

They keep no file in the graph's state, and each call passes the gate.
"""

import asyncio
import re
from collections.abc import Sequence
from itertools import accumulate

from agents.builtin_tools import Act, pages, paths
from agents.files.store import MAX_BYTES, NoRoom, Revise
from agents.tools.base import Invocation, ToolFailed
from agents.turn.events import Context, FileShared
from storage.conversations.files import File, Listed

MAX_MATCHES = 100
_TEXT = "text/plain"


async def ls(context: Context, call: Invocation) -> str:
    folder = paths.absolute(call.args["path"])
    entries = []
    for file in await _files_in(context, folder):
        name, _, deeper = str(paths.below(folder, file.path)).partition("/")
        entries.append(f"{folder.rstrip('/')}/{name}/" if deeper else f"{file.path} ({file.size:,} bytes)")
    return _listed(list(dict.fromkeys(entries)), call.max_bytes) or "There are no files yet."


async def glob(context: Context, call: Invocation) -> str:
    folder = paths.absolute(call.args["path"])
    present = [file.path for file in await _files_in(context, folder)]
    found = await asyncio.to_thread(paths.matching, call.args["pattern"], folder, present)
    return _listed(found, call.max_bytes) or "No file matches."


async def grep(context: Context, call: Invocation) -> str:
    if not (wanted := call.args["pattern"]):
        raise ToolFailed("Say what to look for.")

    def search(file: File) -> list[str]:
        matches = pages.found(_text(file), wanted, call.max_bytes, MAX_MATCHES + 1)
        return [f"{file.path}:{number}: {line}" for number, line in matches]

    found: list[str] = []
    for each in await _files_in(context, paths.absolute(call.args["path"])):
        if len(found) <= MAX_MATCHES and _is_text(each) and (file := await context.files.read(each.path)):
            found += await asyncio.to_thread(search, file)
    hint = " The pattern is literal text, not a regex." if re.search(r"[|\\^$]|\.[*+]", wanted) else ""
    return _listed(found, call.max_bytes, MAX_MATCHES) or f"No line matches.{hint}"


async def read_file(context: Context, call: Invocation) -> str:
    path = paths.absolute(call.args["file_path"])
    file, offset, limit = _existing(await context.files.read(path), path), call.args["offset"], call.args["limit"]
    return await asyncio.to_thread(lambda: pages.page(_text(file), int(offset), int(limit), call.max_bytes))


async def write_file(context: Context, call: Invocation) -> str:
    path = paths.absolute(call.args["file_path"])
    if path == "/" or call.args["file_path"].endswith("/"):
        raise ToolFailed("That is a folder. Add the file's name.")

    def written(old: File | None) -> tuple[File, str]:
        if old and not _is_text(old):  # the history still shows the image to the model
            raise ToolFailed(f"{path} is not text ({old.media_type}). Choose another path.")
        return File(path, _TEXT, call.args["content"].encode()), f"{'Replaced' if old else 'Wrote'} {path}."

    return await _change(context, call, path, written)


async def edit_file(context: Context, call: Invocation) -> str:
    path = paths.absolute(call.args["file_path"])

    def edited(file: File | None) -> tuple[File, str]:
        text = _text(_existing(file, path), "utf-8")  # this codec keeps a byte order mark
        old, new, everywhere = call.args["old_string"], call.args["new_string"], call.args["replace_all"]
        if "\r\n" in text and (old not in text or text.count("\r\n") == text.count("\n")):
            # The model was shown no carriage returns.
            old, new = (each.replace("\r\n", "\n").replace("\n", "\r\n") for each in (old, new))
        if everywhere and text.count(old) * len(new) > MAX_BYTES:  # checked before the result is built in memory
            raise NoRoom
        places = text.count(old) if old else 0
        if not places:
            raise ToolFailed("old_string was not found in the file. Copy it exactly, with its spaces and line ends.")
        if places > 1 and not everywhere:
            raise ToolFailed(f"old_string appears {places} times. Give more of the text around it, or set replace_all.")
        return File(path, _TEXT, text.replace(old, new).encode()), f"Edited {path}. Replacements: {places}."

    return await _change(context, call, path, edited)


async def share_file(context: Context, call: Invocation) -> str:
    path = paths.absolute(call.args["file_path"])

    def shared(file: File | None) -> tuple[File, str]:
        if not (file := _existing(file, path)).content:
            raise ToolFailed(f"{path} is empty.")
        return file, f"The user gets {file.name} with your answer."

    said = await _change(context, call, path, shared, share=True)
    context.report(FileShared())
    return said


async def _change(context: Context, call: Invocation, path: str, revise: Revise, *, share: bool = False) -> str:
    try:
        return await context.files.change(call.key, path, revise, share=share)
    except NoRoom as error:
        raise ToolFailed(f"There is no room, so nothing changed. {error}") from None


async def _files_in(context: Context, folder: str) -> list[Listed]:
    found = [file for file in await context.files.listing() if paths.below(folder, file.path)]
    if not found and folder != "/":
        raise ToolFailed(f"There is nothing at {folder}.")
    return found


def _existing(file: File | None, path: str) -> File:
    if file is None:
        raise ToolFailed(f"There is no file {path}. Use ls or glob to see what there is.")
    return file


def _is_text(file: File | Listed) -> bool:
    return file.media_type.startswith("text/")


def _text(file: File, encoding: str = "utf-8-sig") -> str:
    if not _is_text(file):
        raise ToolFailed(f"{file.path} is not text ({file.media_type}).")
    return file.content.decode(encoding, "replace")


def _listed(lines: Sequence[str], max_chars: int, most: int | None = None) -> str:
    more = "[There are more. Narrow the search.]"
    count = sum(used + len(more) <= max_chars for used in accumulate(len(line) + 1 for line in lines[:most]))
    return "\n".join([*lines[:count], more] if count < len(lines) else lines)


ACTS: dict[str, Act] = {act.__name__: act for act in (ls, read_file, write_file, edit_file, glob, grep, share_file)}
