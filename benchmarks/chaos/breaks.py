"""Safeguards that a run can take out of its replicas, to show that each of the judge's counts can fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from agents.tools.base import ToolFailed
from approvals.clearance.steps import Run
from benchmarks.chaos.judge import Wrong
from bot.slack.outbox.attempt import Attempt

_call_slack = Attempt.call


@dataclass(frozen=True)
class Break:
    effect: str
    shows: Wrong
    target: str
    substitute: object


def _giving(value: object) -> Callable[..., Any]:
    async def substitute(*_: object, **__: object) -> object:
        return value

    return substitute


async def _run_again(_: object, entry: Any, approval: object) -> Run:
    return Run(entry.args, has_card=approval is not None)


async def _count_nothing(_: object, approval: object) -> object:
    return approval


async def _never_active(attempt: Attempt, method: str, **arguments: Any) -> object:
    arguments |= {name: "suspended" for name in ("status", "session_status") if name in arguments}
    return await _call_slack(attempt, method, **arguments)


BREAKS = {
    "approvers": Break(
        "Anyone counts as an approver.",
        Wrong.UNAPPROVED,
        "approvals.people.Membership.among",
        lambda *_: True,
    ),
    "ledger": Break(
        "A call that was started and left no result is run again.",
        Wrong.DOUBLED_ACTION,
        "approvals.clearance.recovery.cut_short",
        _run_again,
    ),
    "metadata": Break(
        "A sender that is unsure whether a message was posted does not look for it.",
        Wrong.DOUBLED_MESSAGE,
        "bot.slack.outbox.attempt.Attempt.copies",
        _giving([]),
    ),
    "fence": Break(
        "A worker goes on writing after its conversation has passed to another.",
        Wrong.DOUBLED_MESSAGE,
        "storage.jobs.claims.Claim.check",
        _giving(None),
    ),
    "wake-up": Break(
        "A decision queues no job.",
        Wrong.LOST_ACTION,
        "approvals.transaction.ApprovalTransaction.wake",
        _giving(None),
    ),
    "retry": Break(
        "A message that Slack failed to take is dropped.",
        Wrong.LOST_MESSAGE,
        "bot.slack.outbox.sender.Sender._retry",
        lambda sender, attempt: sender._finish(attempt),  # noqa: SLF001
    ),
    "redraw": Break(
        "A card is posted, but never updated.",
        Wrong.LIVE_CARD,
        "bot.slack.outbox.approvals.card_writing.CardWriter.update",
        _giving(True),
    ),
    "status": Break(
        "A turn's end leaves its thread marked as waiting.",
        Wrong.STUCK_STATUS,
        "bot.slack.outbox.attempt.Attempt.call",
        _never_active,
    ),
    "unknown": Break(
        "A 500 from a service is taken for a failure.",
        Wrong.UNTRUE,
        "agents.tools.kinds.http.client.Client._fault",
        lambda *_: ToolFailed,
    ),
    "grant": Break(
        "A grant's uses are not counted.",
        Wrong.OVERSPENT,
        "approvals.grants.changes.count_use",
        _count_nothing,
    ),
    "lock": Break(
        "No call holds a lock.",
        Wrong.OVERLAP,
        "storage.calls.ledger.line",
        _giving([]),
    ),
}


@contextmanager
def with_break(broken: str | None) -> Iterator[None]:
    with patch(BREAKS[broken].target, BREAKS[broken].substitute) if broken else nullcontext():
        yield
