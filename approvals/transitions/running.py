"""The moves from a cleared call to its outcome, known or not."""

import secrets
from typing import Unpack

from approvals.state_machine import IllegalMove, Move
from approvals.transaction import ApprovalTransaction
from approvals.transitions.moves import Subject, make_move, tell_other_cards
from approvals.transitions.records import excerpt, for_card, reason_of, state_before_run
from approvals.types import (
    Approval,
    Basis,
    ByRule,
    Changes,
    Outcome,
    Preview,
    Terms,
)
from storage.calls import ledger
from storage.calls.ledger import State


async def answer(transaction: ApprovalTransaction, asked: Approval, by: str, option: str) -> Approval:
    """Makes the chosen option the result of a question."""
    if asked.question is None:
        raise IllegalMove("Can't answer an approval.")
    outcome = Outcome(status="ok", text=option)
    transaction.record("answered", asked, by, option=option)
    await _store_result(transaction, asked, State.WAITING, outcome)
    return await make_move(transaction, Move.ANSWER, asked, outcome=outcome, ended_by=by)


async def hold(
    transaction: ApprovalTransaction, subject: Subject, because: str = "", *, rule: str = "default", behind: str = ""
) -> Approval:
    """Makes a call that may run wait for the end of a freeze, or `behind` other calls.

    `rule` is what allowed one that has no approval yet.
    """
    why: Changes = {"held_because": because, "held_behind": behind}
    if isinstance(subject, Approval):
        held = await make_move(transaction, Move.HOLD, subject, **why)
    else:
        held = await make_move(
            transaction, Move.HOLD, subject, **(why | {"terms": Terms(rule=rule), "basis": ByRule()})
        )
        await transaction.set_timers(held)
    transaction.record("held", held, "", **({"behind": behind} if behind else {}))
    return held


async def start(
    transaction: ApprovalTransaction, approval: Approval, preview: Preview | None, start: ledger.Starting
) -> Approval:
    """Notes that the call is about to be sent. `preview` is the one that its card goes on showing."""
    if approval.basis is None:
        raise IllegalMove("Can't start a call that has no basis.")
    call, at = approval.call, transaction.now.timestamp()
    await ledger.move(transaction.tx, call.key, state_before_run(approval), State.STARTED, at=at, **start)
    detail = {"args": call.args, "again": approval.uncertain, "basis": approval.basis.kind, **reason_of(call)}
    if approval.refusals:
        detail["idempotency_key"] = approval.idempotency_key
    transaction.record("started", approval, "", **detail)
    return await make_move(transaction, Move.START, approval, uncertain=False, outcome=None, preview=preview)


async def put_back(transaction: ApprovalTransaction, subject: Subject, undone: Outcome | None = None) -> Approval:
    """Undoes the start of a call that was certainly not sent, or that its tool reports as `undone`."""
    await ledger.move(transaction.tx, subject.call.key, State.STARTED, State.WAITING, resource=None)
    approval = await make_move(transaction, Move.PUT_BACK, subject, basis=_basis_of(subject))
    if undone:
        transaction.record("result", approval, **excerpt(undone))
    else:
        transaction.record("held", approval, reason="Signoff was shutting down, and had not sent it.")
    return approval


async def finish(transaction: ApprovalTransaction, subject: Subject, outcome: Outcome) -> Approval | None:
    """Ends a started call for good.

    One that had no approval gets one only for an unknown outcome: people must hear of that whatever the model says.
    """
    await _store_result(transaction, subject, State.STARTED, outcome)
    if not isinstance(subject, Approval) and outcome.status != "unknown":
        return None
    return await make_move(
        transaction, Move.FINISH, subject, outcome=for_card(outcome), basis=_basis_of(subject), open=False
    )


async def reopen(transaction: ApprovalTransaction, approval: Approval, refusal: Outcome) -> Approval:
    """Lets people edit a call again after its service refused it. The votes are used up, and the expiry restarts."""
    call = approval.call
    await ledger.move(
        transaction.tx, call.key, State.STARTED, State.WAITING, result=refusal.text, fence=None, resource=None
    )
    transaction.record("result", approval, **excerpt(refusal))
    transaction.record("reopened", approval, revision=approval.revision + 1)
    reopened = await make_move(
        transaction,
        Move.REOPEN,
        approval,
        outcome=for_card(refusal),
        refusals=approval.refusals + 1,
        revision=approval.revision + 1,
        ran_on=approval.votes,
        votes=(),
        basis=None,
        expires_at=transaction.now + approval.terms.expires,
    )
    await transaction.set_timers(reopened)
    return reopened


async def ask_what_happened(
    transaction: ApprovalTransaction, subject: Subject, terms: Terms, *, restored_at: float | None = None
) -> Approval:
    """Asks people about a call that may have run, because of a crash or a restore. Its turn waits for them."""
    approval = await _ask_what_happened(transaction, subject, terms, restored_at=restored_at)
    transaction.record("doubted" if restored_at else "cut_short", approval)
    return approval


async def detach(transaction: ApprovalTransaction, subject: Subject, terms: Terms, outcome: Outcome) -> Approval:
    """The move `ask_what_happened`, for a started call whose turn goes on with this unknown outcome."""
    await _store_result(transaction, subject, State.STARTED, outcome)
    return await _ask_what_happened(
        transaction, subject, terms, restored_at=None, outcome=for_card(outcome), open=False, detached=True
    )


async def settle(
    transaction: ApprovalTransaction, approval: Approval, outcome: Outcome, *, by: str | None = None
) -> Approval:
    """Gives a call that may have run the outcome that it will keep, without running it."""
    transaction.record("result", approval, by or "", status=outcome.status, text=outcome.text)
    state = State(outcome.status)
    await ledger.move(transaction.tx, approval.call.key, state_before_run(approval), state, result=outcome.text)
    return await make_move(transaction, Move.SETTLE, approval, outcome=outcome, ended_by=by)


async def finish_late(transaction: ApprovalTransaction, subject: Subject, state: State, outcome: Outcome) -> Approval:
    """Stores a result that came after the call, now in `state`, was taken to be cut short. It overrides any guess."""
    turn_waits = isinstance(subject, Approval) and subject.open
    approval = await make_move(
        transaction,
        Move.FINISH_LATE,
        subject,
        outcome=for_card(outcome),
        basis=_basis_of(subject),
        ended_by=None,
        reason="The tool's own result arrived late.",
        open=turn_waits,
        detached=not turn_waits,
    )
    await _store_result(transaction, approval, state, outcome, late=True)
    await transaction.wake(approval.call.conversation)
    return approval


def _basis_of(subject: Subject) -> Basis | None:
    """What cleared a started call. One that has no approval was allowed by a rule."""
    return subject.basis if isinstance(subject, Approval) else ByRule()


async def _ask_what_happened(
    transaction: ApprovalTransaction, subject: Subject, asked_under: Terms, **changes: Unpack[Changes]
) -> Approval:
    """The earlier votes are used up: running the call again takes new ones."""
    if isinstance(subject, Approval):
        # Buttons and API clients may hold the numbers of revisions that a restore has lost.
        changes["revision"] = 10**6 + secrets.randbelow(10**8) if changes["restored_at"] else subject.revision + 1
        if subject.just_refused:  # the refusal says nothing about what may have been sent since
            changes["outcome"] = None
        changes["ran_on"] = subject.ran_on if subject.uncertain else subject.votes
    expires_at = transaction.now + asked_under.expires
    changes |= {"uncertain": True, "votes": (), "basis": None, "terms": asked_under, "expires_at": expires_at}
    approval = await make_move(transaction, Move.ASK_WHAT_HAPPENED, subject, **changes)
    await transaction.set_timers(approval)
    return approval


async def _store_result(
    transaction: ApprovalTransaction, subject: Subject, source: State, outcome: Outcome, **detail: bool
) -> None:
    call, state = subject.call, State(outcome.status)
    await ledger.move(transaction.tx, call.key, source, state, result=outcome.text, partial=outcome.partial)
    if outcome.status != "ok":
        tell_other_cards(transaction, call)
    transaction.record("result", subject if isinstance(subject, Approval) else call, "", **detail, **excerpt(outcome))
