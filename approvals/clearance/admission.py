"""A call comes to the gate for the first time. It is refused, started or held, or people are asked about it."""

from approvals import transitions
from approvals.clearance import questions, recovery, resumption, waiting
from approvals.clearance.check import CallCheck, denial
from approvals.clearance.steps import Busy, NotRun, Run, RunPreview, Step, Wait
from approvals.grants import coverage
from approvals.rules.affected import affected_by
from approvals.rules.rule import Allow, Deny, needs_preview
from approvals.types import Approval, ByRule, Status, Terms
from storage.calls import approvals as rows
from storage.calls import ledger
from storage.calls.ledger import LedgerEntry, State


async def admit(check: CallCheck) -> Step:
    transaction, call, cannot_ask = check.transaction, check.proposal.call, check.proposal.options.cannot_ask
    mark = transaction.log.mark()
    transitions.record_request(transaction, call)
    if (
        objection := check.objection(call.args)
        or await _repetition(check)
        or await waiting.stopped_by_failure(transaction, call)
    ):
        return await _refuse(check, objection)
    verdict = await transaction.judge(check.facts)
    previewed = needs_preview(verdict)
    judged = await check.judge_with_preview(call) if previewed else verdict
    if isinstance(judged, RunPreview):
        transaction.log.forget_since(mark)
        return judged
    verdict = judged
    if isinstance(verdict, Deny):
        return await _refuse(check, denial(verdict))
    if terms := check.proposal.question_terms:
        return await _admit_question(check, terms)
    if not check.read_only and (restored_at := await recovery.restore_affecting_call(transaction, call)):
        return await _admit_after_restore(check, verdict if isinstance(verdict, Terms) else Terms(), restored_at)
    if isinstance(verdict, Allow) and not check.frozen:
        if isinstance(step := await _start_or_wait(check, verdict.rule, previewed=previewed), Busy):
            transaction.log.forget_since(mark)  # the call is admitted when the gate comes back
        return step
    if cannot_ask:
        return await _refuse(check, cannot_ask)
    if isinstance(verdict, Allow):
        await _add_to_ledger(check, State.WAITING)
        return Wait(await transitions.hold(transaction, check.proposal, check.why_frozen, rule=verdict.rule))
    if missing := check.missing_preview(call.args):
        transaction.log.forget_since(mark)  # the call is admitted when the gate comes back with the preview
        return missing
    position = transaction.log.seq
    await _add_to_ledger(check, State.WAITING)
    if "approve" in check.proposal.options.choices and (grant := await coverage.find(transaction, call, verdict)):
        cleared = await transitions.clear(transaction, check.proposal, grant, verdict, check.preview)
        return await resumption.act_on(check, cleared, position)
    return await check.ask(verdict)


async def _start_or_wait(check: CallCheck, rule: str, *, previewed: bool) -> Run | Busy | Wait:
    """For a call that `rule` allows. If that rests on its preview, it waits for calls that change what that shows."""
    call = check.proposal.call
    if ahead := await waiting.ahead_of(check, call.args, None, recheck=previewed):
        if not ahead.brief:
            await _add_to_ledger(check, State.WAITING)
        return await waiting.wait(check, ahead, None, rule=rule)
    await _add_to_ledger(check, State.STARTED)
    check.transaction.record("started", call, args=call.args, basis=ByRule().kind, **transitions.reason_of(call))
    return Run(call.args)


async def _admit_question(check: CallCheck, terms: Terms) -> Step:
    if objection := questions.objection(check):
        return await _refuse(check, objection)
    await _add_to_ledger(check, State.WAITING)
    return Wait(await transitions.ask_question(check.transaction, check.proposal, terms))


async def _admit_after_restore(check: CallCheck, terms: Terms, restored_at: float) -> Step:
    """The call is new to this database, but may have run after its backup was taken."""
    if (cannot_ask := check.proposal.options.cannot_ask) or check.nobody_decides(terms):
        return await _refuse(check, cannot_ask or recovery.NOBODY_TO_ASK)
    await _add_to_ledger(check, State.WAITING)
    approval = await transitions.ask_what_happened(check.transaction, check.proposal, terms, restored_at=restored_at)
    return Wait(approval)


async def _repetition(check: CallCheck) -> str:
    """The reason to refuse a call that people have already dealt with in this turn. Empty for any other."""
    transaction, call = check.transaction, check.proposal.call
    if transaction.policy.of(call.tool).never_asks and not check.proposal.question_terms:
        return ""
    for earlier in map(Approval.model_validate, await rows.of_turn(transaction.tx, call.conversation, call.turn)):
        if earlier.call.tool != call.tool or call.args not in (earlier.proposed, earlier.call.args):
            continue
        if earlier.status in (Status.REJECTED, Status.WITHDRAWN, Status.EXPIRED, Status.CANCELLED):
            return f"This same call already ended as {earlier.status} in this turn. Do not propose it again."
        if earlier.outcome and earlier.outcome.status == "unknown":
            return "This same call may already have taken effect in this turn. Do not propose it again."
        if earlier.edits:
            return "This same call was already edited and decided in this turn. Do not propose it again."
    return ""


async def _refuse(check: CallCheck, reason: str) -> NotRun:
    check.transaction.record("refused", check.proposal.call, reason=reason)
    await _add_to_ledger(check, State.NOT_RUN, reason)
    return NotRun(reason)


async def _add_to_ledger(check: CallCheck, state: State, result: str = "") -> None:
    transaction, call, starting = check.transaction, check.proposal.call, state is State.STARTED
    affects = None
    if state is not State.NOT_RUN and not check.read_only:
        affects = affected_by(call, transaction.policy.of(call.tool), check.proposal.parameters).digest
        transitions.tell_other_cards(transaction, call)
    entry = LedgerEntry(
        key=call.key,
        conversation=call.conversation,
        turn=call.turn,
        tool=call.tool,
        args=call.args,
        state=state,
        position=transaction.log.seq,
        at=transaction.now.timestamp(),
        result=result,
        parent=check.proposal.options.parent,
        series=call.series.id if call.series else None,
        series_number=call.series.number if call.series else None,
        affects=affects,
    )
    await ledger.add(transaction.tx, entry, await check.take_resources(call.args) if starting else None)
