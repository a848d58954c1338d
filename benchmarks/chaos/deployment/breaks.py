"""Safeguards that a run can take out of its replicas, to show that each of the judge's counts can fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

from sqlalchemy import select

from agents.tools.base import ToolFailed
from approvals.clearance.steps import Run
from benchmarks.chaos.faults.schedule import AnyFault, ReplicaFault, ReplicaFaultKind, RequestStage
from benchmarks.chaos.verdict.judge import Wrong
from bot.slack.outbox.attempt import Attempt
from storage.database import Transaction
from storage.errors import ClaimLost
from storage.jobs.claims import Claim
from storage.outbox.entries import Leased
from storage.outbox.outbox import Outbox
from storage.tables import conversations

_call_slack = Attempt.call
_check_claim: Callable[..., Any] = Claim.check
_postpone = Outbox.postpone


@dataclass(frozen=True)
class Break:
    effect: str
    shows: Wrong
    target: str
    """A public name of the product."""
    substitute: object
    faults: tuple[AnyFault, ...] = ()
    """Armed at the start, where a small run has too few of those that the safeguard is for."""


def _giving(value: object) -> Callable[..., Any]:
    async def substitute(*_: object, **__: object) -> object:
        return value

    return substitute


async def _run_again(_: object, entry: Any, approval: Any) -> Run:
    return Run(entry.args, approval=approval)


async def _count_nothing(_: object, approval: object) -> object:
    return approval


async def _never_active(attempt: Attempt, method: str, **arguments: Any) -> object:
    arguments |= {name: "suspended" for name in ("status", "session_status") if name in arguments}
    return await _call_slack(attempt, method, **arguments)


async def _pass_as_the_holder(claim: Claim, tx: Transaction, *more: Any) -> object:
    try:
        return await _check_claim(claim, tx, *more)
    except ClaimLost:
        latest = select(conversations.c.fence).where(conversations.c.id == claim.conversation).with_for_update()
        return await _check_claim(replace(claim, fence=(await tx.execute(latest)).scalar_one()), tx, *more)


async def _drop_if_failed(outbox: Outbox, entry: Leased, delay: float, **how: Any) -> None:
    await (outbox.finish(entry, keep_payload=True) if how.get("failed") else _postpone(outbox, entry, delay, **how))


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
        _pass_as_the_holder,
        (ReplicaFault(ReplicaFaultKind.FREEZE, RequestStage.MODEL, delay=0),) * 6,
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
        "storage.outbox.outbox.Outbox.postpone",
        _drop_if_failed,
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
        "A 500 from a service, or no reply, is taken for a failure.",
        Wrong.UNTRUE,
        "agents.tools.kinds.http.client.NoAnswer",
        ToolFailed,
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
