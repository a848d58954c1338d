"""Agents whose steps are written in code, where an ordinary agent's are chosen by its model.

The software team is the one kind. The rest of Signoff knows it only through these protocols, and `bot/app.py`
registers it.
"""

from collections.abc import Collection, Sequence
from typing import Any, NoReturn, Protocol

from langgraph.graph.state import CompiledStateGraph

from agents.registry.registry import Offer
from agents.turn.events import Context, TaskProgress, Turn
from approvals.arguments import Problems
from approvals.types import Call
from storage.jobs.claims import Claim


class Workflows(Protocol):
    """A workflow works on one task at a time in a conversation, over any number of turns."""

    @property
    def agents(self) -> Collection[str]:
        """The agents of signoff.yaml that are workflows."""

    def graph(self, agent: str) -> CompiledStateGraph[Any, Context, Any, Any]: ...

    async def tools(self, agent: str) -> Offer:
        """Every tool of signoff.yaml that one of its steps may call."""

    def carried_over(self, state: dict[str, Any]) -> dict[str, Any]:
        """What a new conversation takes over from the graph state of the one that it continues."""

    async def has_task(self, conversation: str) -> bool: ...

    async def progress(self, conversation: str) -> TaskProgress | None:
        """Where the conversation's latest task stands, for when no turn is running."""

    async def status(self, conversation: str, claim: Claim, turn: Turn) -> str:
        """Answers "status". `claim` is on a conversation of the asker's own, so that the question never queues."""


class WorkflowStages(Protocol):
    """The points at which a workflow asks for approval. Each is a call of a tool that signoff.yaml does not define."""

    def problems(self, call: Call) -> Problems | None:
        """What is wrong with the call's arguments. None if they are to be checked against the tool's schema."""

    def tools_unlocked_by(self, call: Call) -> Sequence[str] | None:
        """The tools that approving the call lets the workflow use. None for a call that unlocks nothing."""


class NoWorkflows:
    """Both protocols, for a file that has no workflow."""

    agents: Collection[str] = ()

    def graph(self, agent: str) -> NoReturn:
        raise KeyError(agent)

    async def tools(self, agent: str) -> NoReturn:
        raise KeyError(agent)

    def carried_over(self, state: dict[str, Any]) -> dict[str, Any]:
        return {}

    async def has_task(self, conversation: str) -> bool:
        return False

    async def progress(self, conversation: str) -> None:
        return None

    async def status(self, conversation: str, claim: Claim, turn: Turn) -> str:
        return "There is no task in this thread."

    def problems(self, call: Call) -> None:
        return None

    def tools_unlocked_by(self, call: Call) -> None:
        return None
