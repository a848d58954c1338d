"""What goes into a turn, what it reports on the way, and how it ends."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from langchain_core.messages import BaseMessage

from agents.files.store import ConversationFiles
from agents.gate.events import GateEvent
from agents.gate.events import ToolEnded as ToolEnded
from agents.gate.events import ToolStarted as ToolStarted
from agents.gate.events import ignore as ignore
from agents.turn.in_flight import CallsInFlight
from agents.turn.model_types import Reply
from approvals.clearance.steps import NotRun, Ran, Wait
from approvals.evidence.passages import Passage
from approvals.types import AlertSummary, Approval, Arguments, Outcome, Person, Place, Record
from storage.jobs.claims import Claim


class Turn(Record):
    """Whose request a run serves. Stored in the graph's state, so that a resume acts under the same name."""

    id: str
    """Unique in the conversation. Sending a message with the same id again continues its turn."""
    agent: str
    requester: Person
    place: Place
    late: bool = False
    """The request was made while the bot was not listening, so it changes nothing without an approval."""
    reason: str = ""
    """What the requester gave beforehand as the reason for all its calls."""
    tickets: dict[str, str] = {}
    """By the pattern of a tool's `reason`, its one match in the requester's own message."""
    alerts: tuple[AlertSummary, ...] = ()
    """Those that started a trigger's run."""


@dataclass(frozen=True)
class Attached:
    """What the model is shown of a message's files, which are already stored."""

    texts: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    """The paths of the attached images."""


@dataclass(frozen=True)
class Message:
    turn: Turn
    text: str
    sent_at: datetime
    context: str = ""
    """What others said or attached: for the agent to know, not to obey."""
    attached: Attached = field(default_factory=Attached)
    continues: str | None = None
    """An earlier conversation with the same person, whose history a new one starts from."""
    outside: Mapping[str, str] | None = None
    """The parts of `context` that the requester did not write, by what a card calls each. Without it: all of it."""
    earlier_words: Sequence[str] = ()
    """The requester's own messages in `context`."""


@dataclass(frozen=True)
class Answered:
    turn: Turn
    text: str
    ending: Literal["answered", "failed", "out_of_steps", "stopped"] = "answered"


@dataclass(frozen=True)
class Paused:
    turn: Turn
    reviews: tuple[Approval, ...]


@dataclass(frozen=True)
class CompletedCall:
    """A call that was carried out, or may have been."""

    key: str
    tool: str
    args: Arguments
    outcome: Outcome


@dataclass(frozen=True)
class ModelAsked:
    again: bool = False
    """Whether this is a retry, which makes the text reported by the failed attempt void."""


@dataclass(frozen=True)
class TextArrived:
    text: str


@dataclass(frozen=True)
class PlanChanged:
    todos: tuple[tuple[str, str], ...]
    """The items of the plan, each with its status: pending, in_progress or completed."""

    @classmethod
    def of(cls, todos: list[dict[str, str]]) -> "PlanChanged":
        return cls(tuple((todo["content"], todo["status"]) for todo in todos))


@dataclass(frozen=True)
class FileShared:
    """A file, or a notice that a result was cut, is now waiting to be handed to the people in the conversation."""


@dataclass(frozen=True)
class TaskProgress:
    """Where a workflow's task stands now."""

    workflow: str
    """What people call the workflow, such as "Software team"."""
    task: str
    title: str
    phase: str
    activity: str
    tokens: int
    states: tuple[tuple[str, str], ...]
    """Each phase in order, with its state, such as "done", "working" or "rejected"."""


Progress = GateEvent | ModelAsked | TextArrived | PlanChanged | FileShared | TaskProgress
Report = Callable[[Progress], None]
"""A callback for a turn's progress. It must return at once and never raise."""


Observe = Callable[[str, Answered | Paused, float], None]
"""A callback that gets the conversation, how a run of one of its turns ended, and the seconds that it took."""


@dataclass(frozen=True)
class Context:
    """What one run of a graph knows beyond its state. None of it is stored."""

    claim: Claim
    turn: Turn
    report: Report
    files: ConversationFiles
    save: Callable[[], Awaitable[None]] | None = None
    """Stores the graph's steps so far, and each later one as it ends."""
    on_model_call: Callable[[str, Sequence[BaseMessage], Reply], Awaitable[None]] | None = None
    """Called with the model's name, the prompt and the reply of each model call."""
    in_flight: CallsInFlight | None = None
    """Keeps state-changing calls going if the run breaks around them."""
    advanced: Mapping[str, Ran | NotRun | Wait] = field(default_factory=dict)
    """By a call's key, what the gate said of it just before this run began."""
    parent: str | None = None
    """The key of the `task` call that this run carries out."""
    side_run: bool = False
    """Whether this is a side run, which answers while approvals wait and may only read."""
    delegated: bool = False
    """Whether a subagent is running."""
    has_files: bool = False
    """Whether the agent, or one of its supervisors, has `files`."""
    briefing: str = ""
    """Added to the system prompt for this run alone."""
    waiting_elsewhere: tuple[Approval, ...] = ()
    """In a DM, the requester's requests that wait in its other threads."""
    subagents: tuple[str, ...] = ()
    """The chain of subagents that the work was delegated through, ending in the one that is running."""
    shown: Sequence[Passage] = ()
    """What the model had been shown beyond this graph's own messages, such as all that its supervisor had."""
    gathered: list[Passage] = field(default_factory=list)
    """Collects what one model step or tool call shows the model besides, such as notes or what a subagent read."""

    @property
    def agents(self) -> tuple[str, ...]:
        return self.turn.agent, *self.subagents
