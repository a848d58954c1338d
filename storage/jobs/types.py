"""What a job carries. The kinds that storage and approvals queue are here; the others are beside their handlers."""

from enum import IntEnum, StrEnum
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel

M = TypeVar("M", bound=BaseModel)


class Priority(IntEnum):
    """A conversation's waiting jobs run in this order, so that a decision passes the messages that are queued."""

    STOP = 0
    DECISION = 1
    WAKE = 2
    REMINDER = 3
    MESSAGE = 4
    CLEANUP = 5
    ESCALATION = 6
    """Such a job has a conversation to itself, and runs even when the worker is full."""


class JobPayload(BaseModel, defer_build=True):
    """Each kind of job is a subclass. It is stored as JSON, so a field that is added later needs a default."""

    kind: ClassVar[str]
    """The name under which the job is stored, and by which its handler is found."""
    priority: ClassVar[Priority]


class Wake(JobPayload):
    """Carries a paused turn on, as far as the decisions on record allow."""

    kind = "wake"
    priority = Priority.WAKE

    approval: str | None = None
    """An approval to look at even if nobody has decided it, as when it expires."""


class Remind(JobPayload):
    """Reminds the approvers of a card that still waits."""

    kind = "remind"
    priority = Priority.REMINDER

    approval: str


class Escalate(JobPayload):
    """Takes the steps of escalation that are due for a request that still waits."""

    kind = "escalate"
    priority = Priority.ESCALATION

    approval: str


class SendPage(JobPayload):
    """Calls an escalation's paging tool."""

    kind = "page"
    priority = Priority.ESCALATION

    id: str
    approval: str
    requester: str
    tool: str
    args: dict[str, Any]


class Stop(JobPayload):
    """Someone has said stop."""

    kind = "stop"
    priority = Priority.STOP

    user: str
    sent_at: float | None = None
    """By Slack's clock. Messages that were sent later are not stopped."""


class Retraction(JobPayload):
    """The author of the message that began a turn has deleted it."""

    kind = "retraction"
    priority = Priority.STOP

    user: str
    turn: str


class EditableMessage(JobPayload):
    """A person's message, which an edit replaces while its job waits."""

    priority = Priority.MESSAGE

    edited_at: float = 0
    late: bool = False
    """The bot was not listening when it was sent."""


class Unrun(StrEnum):
    """Replaces a finished job's kind, to say why its message was not answered."""

    IGNORED = "ignored"
    """It was not for the bot. An edit may change that."""
    DELETED = "deleted"
    REFUSED = "refused"
    """It exceeded a limit."""


class SharedRecord:
    """One stored JSON object. Each part of the program keeps its own fields in it, through a model of its own."""

    def __init__(self, stored: dict[str, Any] | None = None) -> None:
        self.stored = stored or {}

    def read(self, model: type[M]) -> M:
        return model.model_validate(self.stored)

    def write(self, fields: BaseModel) -> None:
        """Changes only this copy. The inbox stores it."""
        self.stored.update(fields.model_dump(mode="json", by_alias=True))
