"""A call that is in the ledger comes to the gate again. It goes on waiting, starts, or gives its ending."""

from approvals import transitions
from approvals.clearance import previews, questions, recovery, waiting
from approvals.clearance.check import CallCheck, denial
from approvals.clearance.resources import OtherCalls
from approvals.clearance.steps import Busy, NotRun, Ran, Run, RunPreview, Step, Wait
from approvals.grants import changes as grants
from approvals.people import LookupFailed
from approvals.rules.policy import LOOK_UP
from approvals.rules.rule import Allow, Deny, Verdict, needs_preview
from approvals.types import CUT_SHORT, Approval, ByBreakGlass, ByGrant, ByRule, ByVotes, Outcome, Status, Terms
from storage.calls import ledger
from storage.calls.ledger import LedgerEntry, State
from storage.freezes import ALL

_NOT_RECHECKED = "Its preview failed, so it could not be rechecked."
_OTHER_UNKNOWN = "Another call that changes the same thing has begun since it was approved, and its outcome is unknown."


async def resume(check: CallCheck, entry: LedgerEntry, approval: Approval | None) -> Step:
    if approval and approval.detached and not approval.status.has_ended:
        if not check.proposal.options.detached:  # its turn is repeating a step, and must hear what it heard before
            return Ran(approval.outcome or CUT_SHORT, approval)
        if entry.state is State.UNKNOWN:
            return await act_on(check, approval, entry.position)
    match entry.state:
        case State.WAITING if approval and approval.question:
            return await questions.resume(check, approval)
        case State.WAITING:
            assert approval is not None
            return await act_on(check, approval, entry.position)
        case State.STARTED if check.read_only and not check.proposal.objection:
            return Run(entry.args, approval=approval)
        case State.STARTED:
            return await recovery.cut_short(check, entry, approval)
        case State.NOT_RUN:
            return await check.ending_of(approval) if approval else NotRun(entry.result)
        case _:
            outcome = Outcome.model_validate({"status": entry.state.value, "text": entry.result})
            return Ran(outcome, approval and await transitions.close(check.transaction, approval))


async def act_on(check: CallCheck, approval: Approval, position: int) -> Step:
    """The approval is pending, approved or held. `position` is the call's place in the ledger."""
    transaction = check.transaction
    if not (check.read_only or check.stopping) and (step := await recovery.after_restore(check, approval)):
        return step
    if (approval.status.waiting or check.frozen) and transaction.now >= approval.last_chance:
        return await check.ending_of(await transitions.expire(transaction, approval))
    if approval.status.waiting and check.stopping:
        return Wait(approval)  # whether it is withdrawn depends on who said stop
    if not approval.uncertain and (why := await waiting.stopped_by_failure(transaction, approval.call)):
        return await _cancel(check, approval, why)
    if approval.status is Status.PENDING:
        return await previews.bring_up_to_date(check, approval)
    if objection := check.objection(approval.call.args):
        if check.stopping:
            return await check.ending_of(await transitions.withdraw(transaction, approval, None, objection))
        return await _cancel(check, approval, objection)
    if check.frozen:
        if approval.status is not Status.HELD or approval.queued:
            approval = await transitions.hold(transaction, approval, check.why_frozen)
        if ALL not in transaction.log.freezes:  # or it would keep other tools' calls from a lock that it can't use
            await ledger.leave_line(transaction.tx, approval.call.key)
        return Wait(approval)
    return await _check_again(check, approval, position)


async def _check_again(check: CallCheck, approval: Approval, position: int) -> Step:
    """The last check before a cleared call starts: of today's rules at this time, the tool's target and the preview."""
    transaction, call, plan = check.transaction, approval.call, check.proposal.preview
    recheck = plan is not None and plan.recheck and not approval.needed_no_approval
    mark = transaction.log.mark()
    verdict = await transaction.judge(check.facts.about(call), before=position)
    if previewed := needs_preview(verdict):
        if isinstance(judged := await _judge_in_turn(check, approval, position), RunPreview | Busy | Wait):
            return judged
        verdict = judged
    others = await OtherCalls.beside(transaction, call, plan) if recheck or previewed else OtherCalls()
    if isinstance(verdict, Deny) and verdict.rule == LOOK_UP:
        raise LookupFailed(verdict.message)  # nothing runs, but the votes are kept for another try
    if isinstance(verdict, Deny):
        return await _cancel(check, approval, denial(verdict))
    if isinstance(verdict, Allow) and isinstance(approval.basis, ByGrant):
        approval = approval.changed(basis=ByRule())
    check.require_voters_groups(verdict, approval)
    stricter, target_change = await check.why_insufficient(verdict, approval), check.target_change(approval)
    terms = verdict if stricter and isinstance(verdict, Terms) else recovery.terms_to_ask(approval)
    if target_change and not stricter and approval.needed_no_approval and check.nobody_decides(terms):
        return await _cancel(check, approval, target_change)
    # A call that must be asked about again does not wait for its turn first, so that a batch gets one new card.
    ahead = None if stricter or target_change else await waiting.ahead_of(check, call.args, approval, recheck=recheck)
    if ahead:
        transaction.log.forget_since(mark)
        return await waiting.wait(check, ahead, approval)
    if (recheck or stricter or target_change) and (missing := check.missing_preview(call.args, others.version)):
        transaction.log.forget_since(mark)
        return missing
    if recheck and check.preview and check.preview.outcome.status != "ok":
        return await _cancel(check, approval, f"{_NOT_RECHECKED} {check.preview.outcome.text[:300]}".strip())
    changes = [target_change, stricter]
    if not any(changes) and recheck and not (check.preview and check.preview.shows_the_same(approval.preview)):
        changes = ["The preview changed since it was approved."]
    if why := " ".join(filter(None, [*changes, _OTHER_UNKNOWN if recheck and others.unknown_since(approval) else ""])):
        return await check.ask(terms, replacing=await transitions.supersede(transaction, approval, why))
    return await _start(check, _on_todays_basis(check, approval, verdict))


def _on_todays_basis(check: CallCheck, approval: Approval, verdict: Verdict) -> Approval:
    """For a call that may start. If the rules no longer accept its broken glass, its votes or a rule have sufficed."""
    if isinstance(approval.basis, ByBreakGlass) and not check.accepts_glass(verdict, approval.basis):
        return approval.changed(basis=ByRule() if isinstance(verdict, Allow) else ByVotes())
    return approval


async def _judge_in_turn(check: CallCheck, approval: Approval, position: int) -> Verdict | RunPreview | Busy | Wait:
    """For rules that read the preview. It is run again once no other call is changing what it shows."""
    if ahead := await waiting.ahead_of(check, approval.call.args, approval, recheck=True):
        return await waiting.wait(check, ahead, approval)
    return await check.judge_with_preview(approval.call, before=position)


async def _start(check: CallCheck, approval: Approval) -> Run:
    args, plan, preview = approval.call.args, check.proposal.preview, approval.preview
    if plan and preview and preview.args != plan.arguments(args):  # it is of the arguments before an edit
        preview = None
    approval = await grants.count_use(check.transaction, approval)
    started = await transitions.start(check.transaction, approval, preview, await check.take_resources(args))
    granted = isinstance(approval.basis, ByGrant)
    return Run(args, again=approval.uncertain, granted=granted, approval=started)


async def _cancel(check: CallCheck, approval: Approval, reason: str) -> Ran | NotRun:
    return await check.ending_of(await transitions.cancel(check.transaction, approval, reason))
