"""A call may have run without leaving a result: after a time-out, a crash, a lost claim or a restore of the database.

Such a call runs again only if people say so, or if its tool is marked idempotent.
"""

from approvals import transitions
from approvals.clearance import waiting
from approvals.clearance.check import CallCheck
from approvals.clearance.steps import Busy, Proposal, Ran, Run, Step, Wait
from approvals.transaction import ApprovalTransaction
from approvals.types import CUT_SHORT, Approval, ByRule, Call, Outcome, Terms
from storage.calls import approvals as rows
from storage.calls import ledger
from storage.calls.ledger import LedgerEntry, State
from storage.maintenance import restoring

NOBODY_TO_ASK = "The database may have been restored, so this may have been done already, and there is nobody to ask."


def terms_to_ask(approval: Approval | None) -> Terms:
    """The terms under which to ask about a call once more. If it had needed nobody, its requester decides."""
    return Terms() if approval is None or approval.needed_no_approval else approval.terms


async def store_outcome(
    transaction: ApprovalTransaction, proposal: Proposal, approval: Approval | None, outcome: Outcome
) -> Approval | None:
    """Ends a started call. If its outcome is unknown, its card asks what happened, where anyone can be asked."""
    call, terms = proposal.call, terms_to_ask(approval)
    if outcome.status == "unknown":
        await ledger.extend_lock(transaction.tx, call.key, transaction.now.timestamp() + proposal.timeout)
    if outcome.status != "unknown" or not proposal.options.repeatable:
        return await transitions.finish(transaction, approval or proposal, outcome)
    if not terms.approvers and call.unattended:
        anyone = Terms(approvers=tuple(sorted(transaction.policy.of(call.tool).approvers)))
        terms = transaction.policy.terms_for(call, anyone)
        if not terms.approvers:
            return await transitions.finish(transaction, approval or proposal, outcome)
    return await transitions.detach(transaction, approval or proposal, terms, outcome)


def may_be_edited_again(approval: Approval, outcome: Outcome) -> bool:
    """Whether an approver's edit is what failed, and it is certain that nothing was done."""
    refused = outcome.status == "failed" and not outcome.partial and not approval.detached
    return refused and bool(approval.edits) and "edit" in approval.terms.choices


async def ask_after_rollback(
    transaction: ApprovalTransaction, proposal: Proposal, approval: Approval, outcome: Outcome
) -> Approval:
    """Begins the next round for a call that was undone. Its card gets a new preview at the gate's next pass."""
    undone = await transitions.put_back(transaction, approval, outcome)
    superseded = await transitions.supersede(transaction, undone, outcome.text)
    return await transitions.ask(transaction, proposal, approval.terms, None, replacing=superseded)


async def store_late_outcome(
    transaction: ApprovalTransaction, proposal: Proposal, outcome: Outcome, fence: int
) -> None:
    """For a result that reached a worker after it had lost its claim, whose number was `fence`."""
    entry, approval = await transaction.look_up(proposal.call.key)
    if entry is None:
        return
    if entry.fence != fence:  # it has been started again, and the ledger follows that try
        transaction.record("result", approval or proposal.call, late=True, **transitions.excerpt(outcome))
    elif entry.state is State.STARTED:
        await store_outcome(transaction, proposal, approval, outcome)
    elif outcome.status not in ("unknown", entry.state):
        await transitions.finish_late(transaction, approval or proposal, entry.state, outcome)


async def cut_short(check: CallCheck, entry: LedgerEntry, approval: Approval | None) -> Step:
    """The gate has found the call started, with no result."""
    transaction, options, subject = check.transaction, check.proposal.options, approval or check.proposal
    if check.objection(entry.args) or options.cannot_ask or not options.repeatable:
        return Ran(CUT_SHORT, await transitions.finish(transaction, subject, CUT_SHORT))
    # After a restore, its idempotency key may be too old for its service to know.
    restored_at = await restore_affecting_call(transaction, subject.call)
    mark = transaction.log.mark()
    if not restored_at and await _may_repeat_unasked(check, entry, approval):
        if await waiting.is_locked(check, entry.args):  # its lock has run out, and another call has taken it
            transaction.log.forget_since(mark)
            return Busy()
        starting = await check.take_resources(entry.args)
        await ledger.move(transaction.tx, entry.key, State.STARTED, State.STARTED, **starting)
        basis = (approval and approval.basis) or ByRule()
        detail = {"args": entry.args, "again": True, "basis": basis.kind, **transitions.reason_of(subject.call)}
        transaction.record("started", approval or subject.call, "", **detail)
        return Run(entry.args, again=True, approval=approval)
    if approval and approval.detached:
        return Ran(CUT_SHORT, await store_outcome(transaction, check.proposal, approval, CUT_SHORT))
    if check.nobody_decides(terms := terms_to_ask(approval)):
        return Ran(CUT_SHORT, await transitions.finish(transaction, subject, CUT_SHORT))
    await ledger.move(transaction.tx, entry.key, State.STARTED, State.WAITING, keep_lock=True)
    return Wait(await transitions.ask_what_happened(transaction, subject, terms, restored_at=restored_at))


async def _may_repeat_unasked(check: CallCheck, entry: LedgerEntry, approval: Approval | None) -> bool:
    if not check.transaction.policy.of(entry.tool).idempotent or check.frozen:
        return False
    if approval and check.target_change(approval):
        return False
    facts = check.facts.about(approval.call) if approval else check.facts
    return not await check.why_insufficient(await check.transaction.judge(facts, before=entry.position), approval)


async def restore_affecting_call(transaction: ApprovalTransaction, call: Call) -> float | None:
    """When a restore of the database was noticed, if the call's turn had been requested by then."""
    if (at := await restoring.marked_at(transaction.tx, call.conversation)) is None:
        return None
    earlier = map(Approval.model_validate, await rows.of_turn(transaction.tx, call.conversation, call.turn))
    if any(each.restored_at or each.created_at.timestamp() <= at for each in earlier):
        return at
    return at if await restoring.at_work_since(transaction.tx, call.conversation, at) else None


async def after_restore(check: CallCheck, approval: Approval) -> Step | None:
    """Asks anew, once, about an approval from before a restore of the database. None for any other approval."""
    transaction = check.transaction
    at = await restoring.marked_at(transaction.tx, approval.call.conversation)
    if not at or approval.created_at.timestamp() > at or approval.restored_at == at:
        return None
    if check.nobody_decides(terms := terms_to_ask(approval)):
        unknown = Outcome(status="unknown", text=NOBODY_TO_ASK)
        return await check.ending_of(await transitions.settle(transaction, approval, unknown))
    return Wait(await transitions.ask_what_happened(transaction, approval, terms, restored_at=at))


async def abandon(transaction: ApprovalTransaction, conversation: str, reason: str) -> None:
    """Ends the conversation's started calls as unknown, and cancels those that wait."""
    for entry in await ledger.unfinished(transaction.tx, conversation):
        if entry.state is not State.STARTED:
            continue
        if approval := await transaction.latest(entry.key):
            await transitions.finish(transaction, approval, CUT_SHORT)
        else:
            await ledger.move(transaction.tx, entry.key, State.STARTED, State.UNKNOWN, result=CUT_SHORT.text)
            subject = {"tool": entry.tool, "conversation": conversation, "call": entry.key}
            transaction.log.record("result", {"status": "unknown", "text": CUT_SHORT.text}, **subject)
    left = await rows.open_in(transaction.tx, conversation) + await rows.detached_in(transaction.tx, conversation)
    for approval in map(Approval.model_validate, left):
        if approval.status.may_yet_run:
            approval = await transitions.cancel(transaction, approval, reason)
        await transitions.close(transaction, approval)
    await waiting.wake_next(transaction)
