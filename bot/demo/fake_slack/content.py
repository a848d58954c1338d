"""What a message can hold besides text and blocks: files, and the parts of a stream."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

TaskStatus = Literal["pending", "in_progress", "complete", "error"]
StreamState = Literal["live", "stopped", "stopped_by_user", "expired"]


class Upload(NamedTuple):
    """A file on its way to Slack. Without a `mimetype`, the name decides it."""

    name: str
    content: bytes
    mimetype: str = ""
    details: dict[str, Any] | None = None
    """Further fields of Slack's file object, such as a snippet's `mode` or a clip's `transcription`."""


@dataclass
class File:
    id: str
    user: str
    name: str
    title: str
    mimetype: str
    created: int
    content: bytes = field(repr=False)
    channel: str | None = None
    """Where it was shared, if anywhere."""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    id: str
    title: str
    status: TaskStatus
    details: str = ""
    output: str = ""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.title, self.details, self.output)))


Part = str | Task | dict[str, Any]
"""A stretch of Markdown, a task's card, or a block."""


@dataclass
class Stream:
    parts: list[Part] = field(default_factory=list)
    state: StreamState = "live"
    mode: Literal["markdown_text", "chunks"] | None = None
    """The argument that first carried content, and must carry the rest."""
    display: Literal["timeline", "plan"] = "timeline"
    plan: str = ""

    @property
    def markdown(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def tasks(self) -> list[Task]:
        return [part for part in self.parts if isinstance(part, Task)]

    @property
    def blocks(self) -> list[dict[str, Any]]:
        return [part for part in self.parts if isinstance(part, dict)]
