"""Spans of a trace, which do nothing until `bot.telemetry.traces` installs a tracer. Also those of waits and clicks.

A trace is one turn. Its id is computed from the conversation and the turn, so replicas need not store it.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime

from approvals.types import Approval, Call, Status
from storage.audit.chain import AuditEntry

Attributes = Mapping[str, str | int | float | bool | None]
"""Names, ids and counts, and never anyone's words. Those that are None or "" are left out."""
TurnId = tuple[str, str]
"""A conversation, and a turn in it."""


class Span:
    def set(self, attributes: Attributes) -> None:
        pass

    def set_content(self, name: str, content: Callable[[], object]) -> None:
        """Records messages, arguments or results, with secrets masked, only if the operator has asked for them."""

    def fail(self, error_type: str) -> None:
        pass


class Tracer:
    def begin(self, name: str, attributes: Attributes, turn: TurnId, since: datetime | None = None) -> None:
        """Records the root of the turn's trace, as a span that ends now."""

    def span(
        self,
        name: str,
        attributes: Attributes,
        turn: TurnId | None = None,
        *,
        since: datetime | None = None,
        client: bool = False,
    ) -> AbstractContextManager[Span]:
        """A child of the current span, if that is in the trace of `turn` and there is no `since`. Else of its root."""
        return _NO_SPAN

    def audited(self, entry: AuditEntry) -> None:
        """Adds a committed entry, without its details, to the current span as an event."""


_NO_SPAN = nullcontext(Span())
tracer = Tracer()


def about(call: Call) -> Attributes:
    """A call's attributes. They avoid GenAI's names for a tool, or viewers would count each wait and click as a run."""
    return {"gen_ai.conversation.id": call.conversation, "signoff.tool": call.tool, "signoff.call.id": call.key}


def click(user: str, choice: str, approval: Approval) -> AbstractContextManager[Span]:
    """The span of a click, from looking the person up until their decision is stored or refused."""
    call = approval.call
    attributes = {**about(call), "signoff.approval.id": approval.id, "user.id": user}
    return tracer.span(f"click {choice}", attributes, (call.conversation, call.turn))


def record_waits(changes: Sequence[tuple[Approval, Approval]]) -> None:
    """Records the waits that these committed changes ended, afterwards, since no process holds a waiting call."""
    for before, after in changes:
        if before.status.waiting and after.status is not before.status:
            call = after.call
            attributes = {
                **about(call),
                "signoff.approval.id": after.id,
                "signoff.rule": before.terms.rule,
                "signoff.wait.status": before.status.value,
                "signoff.wait.ending": after.status.value,
            }
            since = before.asked_at if before.status is Status.PENDING else before.pressed_at or before.created_at
            with tracer.span(f"wait {call.tool}", attributes, (call.conversation, call.turn), since=since):
                pass
