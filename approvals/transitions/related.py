"""Finds, for each undecided card, the calls that repeat it, or that change the same thing.

A card learns only that there is such a call, and how it stands: never who made it, where, or with which values.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

from approvals.rules.affected import affected_by
from approvals.transaction import ApprovalTransaction
from approvals.types import Approval, Related
from storage.calls import ledger, related
from storage.calls.ledger import State

REPEATS_WITHIN = timedelta(hours=24)
MAX_CARDS = 30
"""The newest cards that one change updates. The work is done under the audit lock."""
_MAX_CALLS = 100


async def outdated_cards(transaction: ApprovalTransaction) -> list[tuple[Approval, tuple[Related, ...]]]:
    """The approvals whose warnings this transaction has made wrong, each with those that it should have."""
    outdated = []
    tx, since = transaction.tx, (transaction.now - REPEATS_WITHIN).timestamp()
    cards: dict[str, dict[str, Approval]] = {}
    for digest, document in await related.undecided(tx, transaction.moved, transaction.no_longer_affected, MAX_CARDS):
        approval = Approval.model_validate(document)
        cards.setdefault(digest, {})[approval.call.key] = approval
    for digest, undecided in cards.items():
        calls = await related.calls_on(tx, digest, since, _MAX_CALLS)
        for approval in undecided.values():
            policy = transaction.policy.of(approval.call.tool)
            arguments = affected_by(approval.call, policy, approval.parameters).arguments
            found = _one_of_each(_relations(approval, arguments, calls, undecided))
            if found != approval.related:
                outdated.append((approval, found))
    return outdated


def _relations(
    approval: Approval, arguments: tuple[str, ...], calls: Sequence[Any], undecided: Mapping[str, Approval]
) -> Iterator[Related]:
    call = approval.call
    own = ledger.digest(call.tool, call.args)
    for other in calls:
        identical, state = ledger.digest(other.tool, other.args) == own, _state(other)
        over_before_it = (
            other.state not in (State.WAITING, State.STARTED) and other.at < approval.created_at.timestamp()
        )
        if other.key == call.key or (over_before_it and not identical):
            continue
        found = Related(same=() if identical else arguments, identical=identical, state=state, where="elsewhere")
        card = undecided.get(other.key)
        if other.conversation == call.conversation:
            found = found.model_copy(update={"where": "here"})
        elif card and state == "waiting" and _may_be_corrections(approval, card):
            earlier = {"where": "earlier_dm", "approval": card.id}
            found = found.model_copy(update=earlier if card.created_at < approval.created_at else {"where": "later_dm"})
        yield found


def _state(call: Any) -> Literal["waiting", "run", "unknown"]:
    if call.state == State.WAITING:
        return "waiting" if call.fence is None else "unknown"  # with a fence, it was started and cut short
    return "run" if call.state in (State.STARTED, State.OK) else "unknown"


def _may_be_corrections(one: Approval, other: Approval) -> bool:
    """Whether one person asked for both with the same tool, in two threads of a direct message."""
    first, second = ((each.call.place.id, each.call.requester.id, each.call.tool) for each in (one, other))
    return one.call.place.dm and first == second


def _one_of_each(found: Iterator[Related]) -> tuple[Related, ...]:
    """Keeps the newest relation of each kind, in a fixed order, so that one more call of a kind redraws no card."""
    kinds: dict[tuple[bool, str, str], Related] = {}
    for each in found:
        kinds.setdefault((not each.identical, each.state, each.where), each)
    return tuple(kinds[kind] for kind in sorted(kinds))
