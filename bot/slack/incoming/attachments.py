"""Downloads and reads the files that came with a Slack message."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace

import anyio

from agents.files.documents import Attachment, Unreadable, read_document
from agents.files.store import MAX_BYTES, megabytes
from agents.secrets import Secrets
from agents.turn.attachments import MessageFiles
from bot.slack.client import files
from bot.slack.client.files import FileRef, Files
from bot.slack.incoming.clips import read_transcript

MAX_FILES = 10
SMALL = 1_000_000
"""The size in bytes below which a file never waits behind other people's large ones."""

_LARGE_AT_ONCE = anyio.Semaphore(2)
"""Limits large reads in the whole process, since reading a file takes several times its size in memory."""


async def read_files(slack: Files, refs: list[FileRef], secrets: Secrets, into: MessageFiles) -> list[str]:
    """Adds the readable files to `into`. Returns a notice about each file that can't be read."""
    notices, total = [], 0
    for ref in refs[:MAX_FILES]:
        try:
            ref = await slack.describe(ref)
            size = ref.size if ref.size <= files.MAX_BYTES else 0  # the download refuses it, with its own reason
            if total + size > MAX_BYTES:
                raise Unreadable(
                    f"Its {megabytes(size)} on top of the other files' {megabytes(total)} "
                    f"would pass the {megabytes(MAX_BYTES)} that a conversation holds."
                )
            async with nullcontext() if 0 < ref.size < SMALL else _LARGE_AT_ONCE:
                await into.add(await _read(slack, ref, secrets))
            total += size
        except Unreadable as reason:
            notices.append(f"I can't read {_named(ref)}. {reason}")
    if more := refs[MAX_FILES:]:
        names = ", ".join(map(_named, more[:MAX_FILES])) + (", …" if len(more) > MAX_FILES else "")
        notices.append(f"I read at most {MAX_FILES} files at a time, so I left out {len(more)} of {len(refs)}: {names}")
    return notices


async def _read(slack: Files, ref: FileRef, secrets: Secrets) -> Attachment:
    if ref.is_clip:
        attachment = await read_transcript(slack, ref)
    else:
        attachment = await read_document(ref.name, await slack.download(ref), ref.mimetype)
    if attachment.is_image:
        return attachment
    masked = await asyncio.to_thread(lambda: secrets.mask(attachment.content.decode()).encode())
    return replace(attachment, content=masked, notes=tuple(map(secrets.mask, attachment.notes)))


def _named(ref: FileRef) -> str:
    return f"`{ref.name.replace('`', '')}`"
