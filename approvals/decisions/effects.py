"""What each kind of decision does, within the transaction that stores it."""

from collections.abc import Sequence
from typing import assert_never

from approvals import arguments, batches, break_glass, transitions
from approvals.arguments.fixed_values import with_changed_fixed_values
from approvals.clearance import waiting
from approvals.clearance.check import denial
from approvals.decisions.permission import VoterInfo, choice_of, has_a_vote, in_turn, permit_decision, permit_glass
from approvals.decisions.refusals import EXPIRED, AlreadyVoted, BadValues, DecisionRefused
from approvals.evidence.calls import after_edit
from approvals.grants import changes as grants
from approvals.grants import coverage
from approvals.people import escalated, quorum_met
from approvals.rules import reasons
from approvals.rules.facts import Facts
from approvals.rules.policy import LOOK_UP
from approvals.rules.rule import Allow, Deny, Verdict, needs_preview
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import (
    Answer,
    Approval,
    Approve,
    Attest,
    BreakGlass,
    ByRule,
    Call,
    Decision,
    GiveReason,
    Outcome,
    Person,
    Refresh,
    Reject,
    Revise,
    Revoke,
    Terms,
    Vote,
    Withdraw,
)
from storage.calls import ledger


async def apply(
    deps: ApprovalDeps, transaction: ApprovalTransaction, approval: Approval, decision: Decision, voter: VoterInfo
) -> Approval:
    if isinstance(decision, Revoke):
        return await _revoke(transaction, approval, voter)
    permit_decision(deps, approval, decision, choice_of(decision), voter)
    if (voter.kept.at if voter.kept else transaction.now) >= approval.expires_at:
        raise DecisionRefused(EXPIRED)
    approval = in_turn(approval, choice_of(decision), voter)
    approval, user = _note_press(transaction, approval, decision), voter.person.id
    match decision:
        case Approve(grant=grant):
            return await _vote(transaction, approval, voter, grant=grant)
        case GiveReason():
            return await _give_reason(transaction, approval, deps.mask(decision.reason.strip()), voter)
        case Revise():
            return await _revise(deps, transaction, approval, decision, voter)
        case Reject():
            return await transitions.reject(transaction, approval, user, deps.mask(decision.reason.strip()))
        case BreakGlass():
            return await _break_glass(deps, transaction, approval, decision, voter)
        case Answer():
            return await _answer(transaction, approval, user, decision.option)
        case Attest(happened=happened):
            return await _attest(transaction, approval, voter.person, happened)
        case Refresh():
            return await transitions.refresh(transaction, approval, user)
        case Withdraw():
            return await transitions.withdraw(transaction, approval, user, deps.mask(decision.reason))
        case _:
            assert_never(decision)


def _note_press(transaction: ApprovalTransaction, approval: Approval, decision: Decision) -> Approval:
    from_a_form = isinstance(decision, Revise | Reject | BreakGlass | GiveReason)
    return approval.changed(pressed_at=transaction.now) if approval.call.series or not from_a_form else approval


async def _judge_in_place(transaction: ApprovalTransaction, facts: Facts) -> Verdict:
    """Today's verdict on a waiting call. Its totals leave out later calls, which were judged with it counted."""
    entry = await ledger.get(transaction.tx, facts.call.key)
    return await transaction.judge(facts, before=entry.position if entry else None)


async def _break_glass(
    deps: ApprovalDeps, transaction: ApprovalTransaction, approval: Approval, decision: BreakGlass, voter: VoterInfo
) -> Approval:
    permit_glass(approval, voter, voter.kept.at if voter.kept else transaction.now)
    if problem := break_glass.reason_problem(reason := decision.reason.strip()):
        raise BadValues({"reason": problem})
    present = await _judge_in_place(transaction, Facts.on_card(approval, voter.requester_membership))
    waited = break_glass.waited(approval, transaction.now)
    if refusal := break_glass.refusal_by_rules(present, voter.membership, waited):
        raise DecisionRefused(refusal)
    person = voter.person
    by = Vote(user=person.id, guest=person.guest, external=person.external, groups=voter.membership.groups)
    return await break_glass.use(transaction, approval, by, deps.mask(reason))


async def _revise(
    deps: ApprovalDeps, transaction: ApprovalTransaction, approval: Approval, edit: Revise, voter: VoterInfo
) -> Approval:
    before, user = approval.call.args, voter.person.id
    call, changed = edited_call(deps, approval, edit)
    if not changed:
        return await _vote(transaction, approval, voter)
    args = call.args

    # The rules may have changed since the card was drawn, and an edit must not be a way round that.
    facts = Facts.on_card(approval, voter.requester_membership)
    present = await _judge_in_place(transaction, facts)
    if isinstance(present, Terms):
        present = escalated(present, call.requester.id, approval.waited(transaction.now))
    if isinstance(present, Terms) and not ("edit" in present.choices and has_a_vote(voter, present, approval)):
        raise DecisionRefused("The rules have changed since this card was posted, and you may no longer edit it.")

    transaction.record("edited", approval, user, before=before, after=args, revision=approval.revision + 1)
    verdict = await transaction.judge(facts.about(call))
    if needs_preview(verdict):  # only the gate can run it for the new values, which it does in its last check
        verdict = approval.terms
    if isinstance(verdict, Deny):
        first = next(name for name in [*args, *before] if name in changed)
        raise BadValues({first: f"The rules don't allow this. {verdict.message}".strip()})
    # Where the rules would let the new values run unasked, the editor's word is more than enough.
    terms = (
        approval.terms.model_copy(update={"rule": verdict.rule, "quorum": 1, "one_from_each": (), "grant": None})
        if isinstance(verdict, Allow)
        else verdict
    )
    revised = await transitions.edit(transaction, approval, user, call, terms)
    return await _vote(transaction, revised, voter) if has_a_vote(voter, revised.terms, revised) else revised


def edited_call(deps: ApprovalDeps, approval: Approval, edit: Revise) -> tuple[Call, set[str]]:
    """The call after the edit, and the names of the arguments that it changes. Raises BadValues."""
    before = approval.call.args
    kept = {name: value for name, value in before.items() if name not in edit.cleared}
    args = arguments.completed(kept | edit.values, approval.parameters)
    changed = {name for name in before.keys() | args.keys() if repr(before.get(name, ...)) != repr(args.get(name, ...))}
    call = after_edit(approval.call, args)
    if changed and (found := _problems(deps, approval, call, changed)):
        raise BadValues(found)
    return call, changed


def _problems(deps: ApprovalDeps, approval: Approval, edited: Call, changed: set[str]) -> arguments.Problems:
    tools, written = deps.tools, {name: repr(edited.args.get(name)) for name in changed}
    fixed = with_changed_fixed_values(approval.call.args, edited.args, approval.parameters)
    locked = changed & (arguments.locked(approval.parameters) | tools.locked(edited))
    secret = {name for name, text in written.items() if deps.mask(text) != text}
    return (
        dict.fromkeys(locked, "This value can't be edited.")
        or dict.fromkeys(fixed, "This changes a value in it that can't be edited.")
        or dict.fromkeys(secret, "This contains one of the bot's secrets, which must not be put on a card.")
        or arguments.problems(edited.args, approval.parameters)
        or tools.problems(edited)
    )


async def _vote(
    transaction: ApprovalTransaction, approval: Approval, voter: VoterInfo, *, grant: bool = False
) -> Approval:
    person, user, offer = voter.person, voter.person.id, approval.grant_on_offer
    if grant and offer is None:
        raise DecisionRefused("This request offers no grant.")
    if grant and offer and not coverage.offered(transaction, approval.call.tool, offer):
        raise DecisionRefused("The rule has changed since this card was posted, so you can approve only this call.")
    if any(vote.user == user for vote in approval.votes):
        raise AlreadyVoted("You have already approved this. It needs someone else's approval too.")
    if approval.terms.one_from_each:  # then it matters which of the groups they are in, and not just that they are
        voter.membership.require(approval.terms.approvers)
    vote = Vote(user=user, guest=person.guest, external=person.external, groups=voter.membership.groups, grants=grant)
    enough = quorum_met([*approval.votes, vote], approval.terms, approval.call.requester.id)
    if not enough:
        return await transitions.vote(transaction, approval, vote)
    return await grants.give(transaction, await transitions.approve(transaction, approval, vote))


async def _give_reason(transaction: ApprovalTransaction, approval: Approval, reason: str, voter: VoterInfo) -> Approval:
    """Stores the requester's reason, and has the rules judge the call as if it had come with it."""
    call = approval.call.model_copy(update={"reason": reason})
    wanted = transaction.policy.of(call.tool).reason or approval.terms.needs_reason
    if wanted and (problem := reasons.problem(wanted, reason)):
        raise BadValues({"reason": problem})
    transaction.record("reason_given", approval, voter.person.id, reason=reason)
    verdict = await _judge_in_place(transaction, Facts.on_card(approval, voter.requester_membership).about(call))
    if isinstance(verdict, Deny) and verdict.rule == LOOK_UP:
        raise DecisionRefused(verdict.message)
    terms = verdict if isinstance(verdict, Terms) else Terms(rule=verdict.rule)
    given = await transitions.give_reason(transaction, approval, reason, terms)
    if isinstance(verdict, Deny):
        return await transitions.cancel(transaction, given, denial(verdict))
    basis = ByRule() if isinstance(verdict, Allow) else await coverage.find(transaction, call, verdict)
    if basis is None or given.uncertain:  # only people can have a call run again
        return given
    return await transitions.clear(transaction, given, basis, terms, given.preview)


async def _attest(transaction: ApprovalTransaction, approval: Approval, person: Person, happened: bool) -> Approval:
    """Records what a person says came of a call with an unknown outcome, and frees its lock if it still has one."""
    words = f"{person.name} checked, and says that it {'happened' if happened else 'did not happen'}."
    outcome = Outcome(status="ok" if happened else "failed", text=words)
    settled = await transitions.settle(transaction, approval, outcome, by=person.id)
    if transaction.policy.of(approval.call.tool).lock is not None:
        await waiting.wake_next(transaction)
    return settled


async def _revoke(transaction: ApprovalTransaction, holder: Approval, voter: VoterInfo) -> Approval:
    if barred := transaction.policy.bars(voter.person):
        raise DecisionRefused(barred)
    if holder.grant is None or holder.grant.ended:
        raise AlreadyVoted("This grant has already ended.")  # which does not spare a batch's other grants
    if not coverage.may_revoke(voter.membership, holder):
        raise DecisionRefused("Only its requester and the rule's approvers can revoke this grant.")
    return await grants.end(transaction, holder, "revoked", voter.person.id)


async def split_cards(transaction: ApprovalTransaction, decided: Sequence[Approval]) -> None:
    """Calls under different terms never share a card, and a decision may have changed the terms of some."""
    for approval in {each.card: each for each in decided if each.call.series}.values():
        for group in batches.strays(await batches.members(transaction.tx, approval)):
            for each in group:
                await transitions.change_card(transaction, each, group[0])


async def _answer(transaction: ApprovalTransaction, asked: Approval, user: str, place: int) -> Approval:
    options = asked.question.options if asked.question else ()
    if not 0 <= place < len(options):
        raise DecisionRefused("That is not one of the question's options.")
    return await transitions.answer(transaction, asked, user, options[place])
