"""What callers of `/calls` send, and what they get. The OpenAPI file is made from these."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from agents.config.schema.api import SLACK_USER
from agents.tools.base import Tool
from approvals.clearance.record import CallStatus
from approvals.rules import reasons
from bot.calls.state import CallState
from bot.display.wording.reach_text import too_few_text
from bot.http.api.bodies import Body, Sent


class CallRequest(Sent):
    tool: str = Field(min_length=1, max_length=200)
    """One of the caller's `tools`."""
    args: dict[str, Any] = {}
    """A string is read as the number, boolean, list or object that the tool's schema asks for, if it is exactly one."""
    reason: str | None = Field(None, max_length=reasons.MAX_LENGTH)
    """Why it is needed. The card shows it, and a tool that has `reason` requires it."""
    claimed_for: str | None = Field(None, alias="for", pattern=f"^{SLACK_USER}$")
    """The Slack user id of the person behind the call. They can't approve it, and none of their rights apply to it."""

    @field_validator("claimed_for", mode="before")
    @classmethod
    def _is_a_user_id(cls, given: object) -> object:
        if isinstance(given, str) and not re.fullmatch(SLACK_USER, given):
            raise PydanticCustomError("user_id", "Expected a Slack user id, in capitals, such as U0ANA00001.")
        return given


class CallReply(Body):
    id: str
    tool: str
    status: CallStatus
    """Only `done` means that it succeeded. `unknown` can still change, once people have found out what happened."""
    args: dict[str, Any]
    """As they ran, or would: with the tool's defaults, and after any edit."""
    edited: list[str]
    """The names of the arguments that an approver has changed."""
    result: str | None
    """What the tool returned, if it ran. For an `approval_only` tool, the approved arguments as JSON."""
    decided_by: list[str]
    """Who approved, rejected or withdrew it, or said what came of it. Empty if a rule or the clock decided."""
    reason: str | None
    """Why it did not run, if a reason was given."""
    waiting_for: str
    """What holds it up, in words. Empty if nothing does."""
    approvers: list[str]
    """The Slack user ids and user groups that can decide it now."""
    too_few_approvers: str
    """Why the quorum can't be met as things stand. Empty if it can."""
    expires_at: datetime | None
    """When it stops waiting."""

    @classmethod
    def of(cls, state: CallState) -> Self:
        approval = state.approval
        return cls(
            id=state.id,
            tool=state.call.tool,
            status=state.status,
            args=state.args,
            edited=state.edited,
            result=state.result,
            decided_by=state.decided_by,
            reason=state.reason,
            waiting_for=state.waiting_for,
            approvers=state.approvers,
            too_few_approvers=too_few_text(approval) if approval else "",
            expires_at=approval.expires_at if approval and state.waiting_for else None,
        )


class OfferedTool(Body):
    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of its `args`."""
    read_only: bool


class ToolList(Body):
    tools: list[OfferedTool]

    @classmethod
    def of(cls, tools: Iterable[Tool]) -> Self:
        return cls(
            tools=[
                OfferedTool(name=t.name, description=t.description, parameters=t.parameters, read_only=t.read_only)
                for t in tools
            ]
        )
