"""Gives, counts and ends grants. The transaction's lock is global, so a count is exact across replicas."""

from approvals import transitions
from approvals.grants import coverage
from approvals.people import quorum_met
from approvals.transaction import ApprovalTransaction
from approvals.types import Approval, ByGrant, Grant, GrantEnding, Status
from storage.calls import approvals as rows

_MAX_NOTES_REDRAWN = 20
"""Of the latest calls that a grant covered. An older one keeps its Revoke button, which then says that it has ended."""


async def give(transaction: ApprovalTransaction, approval: Approval) -> Approval:
    """Gives a call that has just been approved its grant, if those who chose Allow are a quorum themselves."""
    terms, call = approval.terms.grant, approval.call
    votes = tuple(vote for vote in approval.votes if vote.grants)
    if terms is None or not quorum_met(votes, approval.terms, call.requester.id):
        return approval
    for other in await coverage.holders(transaction, call):
        # Two would add up to more calls than either card said, and one would outlast the other's revocation.
        alike = other.grant and other.grant.terms == terms and coverage.same_values(other.grant, call.args)
        if alike and other.id != approval.id:
            await end(transaction, other, "replaced")
    grant = Grant(
        terms=terms,
        values=coverage.values_of(terms, call.args),
        target=approval.target,
        votes=votes,
        seq=transaction.log.seq,
        expires_at=transaction.now + terms.duration,
    )
    by, until = [vote.user for vote in votes], grant.expires_at.isoformat()
    scope = {"rule": approval.terms.rule, "same": terms.same, "args": grant.values, "calls": terms.calls}
    transaction.record("granted", approval, by[-1], grant=approval.id, by=by, expires_at=until, **scope)
    return await transitions.update_grant(transaction, approval, grant=grant)


async def count_use(transaction: ApprovalTransaction, approval: Approval) -> Approval:
    """Counts a starting call against its grant. Returns it with the use's number, for the caller to store."""
    basis, key = approval.basis, approval.call.key
    if not isinstance(basis, ByGrant) or basis.use:  # it was counted before a shutdown put it back
        return approval
    holder = await transaction.get(basis.grant)
    assert holder is not None
    assert holder.grant is not None
    grant = holder.grant.model_copy(update={"used": (*holder.grant.used, key)})
    holder = await transitions.update_grant(transaction, holder, grant=grant)
    transaction.record("grant_used", approval, grant=holder.id, by=basis.by, use=len(grant.used), calls=basis.calls)
    if spent := len(grant.used) >= grant.terms.calls:
        await end(transaction, holder, "spent")
    return approval.changed(basis=basis.model_copy(update={"use": len(grant.used), "ended": spent}))


async def end(transaction: ApprovalTransaction, holder: Approval, why: GrantEnding, by: str = "") -> Approval:
    """Records the ending, and takes Revoke off the cards that have it."""
    assert holder.grant is not None
    event = "grant_revoked" if why == "revoked" else "grant_ended"
    transaction.record(event, holder, by, grant=holder.id, status=why, used=len(holder.grant.used))
    # The call that spends a grant is among those about to run, and its caller is still changing it.
    waiting = [] if why == "spent" else await rows.with_status(transaction.tx, [Status.HELD, Status.APPROVED])
    keys = [*holder.grant.used[-_MAX_NOTES_REDRAWN:], *(Approval.model_validate(each).call.key for each in waiting)]
    for key in dict.fromkeys(keys):
        note = await transaction.latest(key)
        if (
            note
            and isinstance(note.basis, ByGrant)
            and note.basis.grant == holder.id
            and (note.basis.use or why != "spent")
        ):
            await transitions.update_grant(transaction, note, basis=note.basis.model_copy(update={"ended": True}))
    ended = holder.grant.model_copy(update={"ended": why, "ended_by": by})
    return await transitions.update_grant(transaction, holder, grant=ended)


async def end_lapsed(transaction: ApprovalTransaction) -> None:
    """Ends the grants that have expired or whose rule or tool has changed, so that undoing a change revives none."""
    for holder in await coverage.holders(transaction):
        if why := await coverage.ending(transaction, holder):
            await end(transaction, holder, why)
