"""The workspace's files, and the app's uploads that are still under way."""

import mimetypes
import re
import secrets
import time
from dataclasses import dataclass

from bot.demo.fake_slack.content import File, Upload
from bot.demo.fake_slack.workspace import BOT_USER, Workspace

_MIMETYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
# Python's own table, without the machine's, so that a name means the same everywhere.
_TYPES = mimetypes.MimeTypes()
_TYPES.add_type("text/plain", ".log")


@dataclass
class Slot:
    file_id: str
    key: str
    name: str
    length: int
    content: bytes = b""


class Files:
    def __init__(self, workspace: Workspace) -> None:
        self.stored: dict[str, File] = {}
        self.slots: dict[str, Slot] = {}
        self._workspace = workspace

    def share(self, user: str, upload: Upload, channel: str) -> File:
        return self._store(_new_id(), user, upload, "", channel)

    def reserve(self, name: str, length: int) -> Slot:
        slot = Slot(_new_id(), secrets.token_urlsafe(), name, length)
        self.slots[slot.file_id] = slot
        return slot

    def has_arrived(self, file_id: str) -> bool:
        return file_id in self.slots and bool(self.slots[file_id].content)

    def complete(self, file_id: str, title: str, channel: str | None) -> File:
        slot = self.slots.pop(file_id)
        return self._store(file_id, BOT_USER, Upload(slot.name, slot.content), title, channel)

    def visible_to_bot(self, file_id: str) -> File | None:
        file = self.stored.get(file_id)
        return file if file and (not file.channel or self._workspace.channels[file.channel].has_bot) else None

    def _store(self, file_id: str, user: str, upload: Upload, title: str, channel: str | None) -> File:
        name, content, mimetype, details = upload
        if not _MIMETYPE.fullmatch(mimetype):
            mimetype = _TYPES.guess_type(f"file.{name.rpartition('.')[2]}")[0] or "application/octet-stream"
        self.stored[file_id] = File(file_id, user, name, title or name, mimetype, int(time.time()), content, channel)
        self.stored[file_id].details = dict(details or {})
        return self.stored[file_id]


def _new_id() -> str:
    return f"F{secrets.token_hex(5).upper()}"
