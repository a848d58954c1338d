"""An entry of the outbox and what it sends, as it is queued, chosen and leased."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any, ClassVar

from pydantic import BaseModel


class Priority(IntEnum):
    """Who goes first when Slack's rate limits leave too little for all."""

    CARD = 0
    ANSWER = 1
    OPTIONAL = 2


class Ordering(StrEnum):
    """How an entry is ordered among those of its conversation."""

    POST = "post"
    """It adds a message. It waits for earlier posts, and later ones wait for it."""
    AFTER_POSTS = "after_posts"
    """It waits for earlier posts. If it can't be sent, it holds nothing up."""
    ANY_TIME = "any_time"
    """It waits for nothing, as an update of a message does. If it can't be sent, it holds nothing up."""
    APART = "apart"
    """It does not go to the conversation's thread, so it waits for nothing and nothing waits for it."""


class Item(BaseModel, defer_build=True):
    """What an entry sends. Each subclass has one handler in the sender's table."""

    kind: ClassVar[str]
    ordering: ClassVar[Ordering] = Ordering.POST
    replaceable: ClassVar[bool] = False
    """Whether a later item with the same key takes this one's place and is sent. Otherwise the later one is dropped."""


@dataclass(frozen=True)
class NewEntry:
    conversation: str
    key: str
    item: Item
    channel: str
    person: str = ""
    """Who is waiting for it."""
    priority: Priority = Priority.ANSWER
    ordering: Ordering | None = None
    """If not the item's usual one."""
    ts: str | None = None
    """Its message, if that is in Slack already."""
    content: bytes | None = None
    delay: float = 0
    uncertain: bool = False
    """It may have been posted before, so the sender looks for it first."""
    sent: bool = False
    """It is only put on record."""
    only_if_new: bool = False
    """It is dropped if its key is taken, even though its item is replaceable."""


@dataclass(frozen=True)
class Stored:
    """An entry, whether or not it has been sent."""

    person: str
    channel: str
    ts: str | None
    payload: dict[str, Any]


@dataclass(frozen=True)
class Pending:
    """What is needed to choose the next entries. Times are in seconds from now."""

    id: int
    conversation: str
    channel: str
    person: str
    priority: int
    ordering: str
    waits_for: str | None
    """The rate limit that its last attempt met."""
    failures: int
    uncertain: bool
    fence: int
    age: float
    due_in: float
    leased_for: float | None
    """Negative if a sender has let its lease end, as one does that is frozen or dead."""


@dataclass(frozen=True)
class Leased:
    id: int
    fence: int
    conversation: str
    key: str
    kind: str
    payload: dict[str, Any]
    version: int
    channel: str
    person: str
    priority: int
    ts: str | None
    failures: int
    created_at: float
