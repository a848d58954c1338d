"""Whether a grant clears a call. Everything here only reads."""

from approvals.arguments.exact_json import canonical
from approvals.evidence.calls import parts_of, sightings_in
from approvals.people import Membership, may_vote
from approvals.rules import targets
from approvals.transaction import ApprovalTransaction
from approvals.types import Approval, Arguments, ByGrant, Call, Grant, GrantEnding, GrantTerms, Status, Terms
from storage.calls import approvals as rows
from storage.calls import ledger
from storage.calls.ledger import State
from storage.maintenance import restoring

_LAPSES: dict[GrantEnding, str] = {
    "expired": "expired",
    "spent": "was used up",
    "revoked": "was revoked",
    "replaced": "was replaced by a newer one",
    "not_run": "ended, because the call that it was given with did not run",
    "rule_changed": "ended, because its rule changed",
    "tool_changed": "ended, because the tool now points elsewhere",
    "restored": "ended, because Signoff's database may have been restored",
}


def describe(ending: GrantEnding) -> str:
    """The rest of a sentence that begins "The grant"."""
    return _LAPSES[ending]


def values_of(terms: GrantTerms, args: Arguments) -> Arguments:
    """The arguments that a grant with these terms is bound to."""
    return {name: args[name] for name in terms.same if name in args}


def same_values(grant: Grant, args: Arguments) -> bool:
    """Whether a call has exactly the grant's values. Unlike a total, it tells `API` from `api`, and `true` from 1."""
    return canonical(values_of(grant.terms, args)) == canonical(grant.values)


def may_revoke(person: Membership, holder: Approval) -> bool:
    """Whether the person is the grant's requester, one who gave it, or an approver. Raises LookupFailed."""
    if holder.grant is None:
        return False
    requester = holder.call.requester.id
    own = person.user in (requester, *(vote.user for vote in holder.grant.votes))
    return own or may_vote(person, holder.terms, requester)


async def holders(transaction: ApprovalTransaction, like: Call | None = None) -> list[Approval]:
    """The approvals whose grant has no ending on record, oldest first. With `like`, of that requester and tool only."""
    found = map(Approval.model_validate, await rows.with_grant(transaction.tx, like.requester.id if like else None))
    return [holder for holder in found if like is None or holder.call.tool == like.tool]


async def ending(transaction: ApprovalTransaction, holder: Approval) -> GrantEnding | None:
    """Why the grant is over, whether or not that is on record yet. None if it is in force."""
    grant, call = holder.grant, holder.call
    assert grant is not None
    if ended := ending_by_record(holder, transaction.now.timestamp(), await restoring.latest_seq(transaction.tx)):
        return ended
    if not offered(transaction, call.tool, grant.terms) or any(map(transaction.policy.bars, grant.votes)):
        return "rule_changed"
    if targets.change(grant.target, transaction.tools.target(call)):
        return "tool_changed"
    return "spent" if grant.ended else None


def ending_by_record(holder: Approval, now: float, restore_seq: int) -> GrantEnding | None:
    """Why the grant is over, from the database alone. Never `spent`: the calls already counted may still run."""
    grant = holder.grant
    assert grant is not None
    if grant.ended and grant.ended != "spent":
        return grant.ended
    if grant.seq <= restore_seq or holder.restored_at:  # the backup may be from before it was revoked or used up
        return "restored"
    if holder.status.has_ended and holder.status is not Status.FINISHED:
        return "not_run"
    return "expired" if now >= grant.expires_at.timestamp() else None


def offered(transaction: ApprovalTransaction, tool: str, terms: GrantTerms) -> bool:
    """Whether the rule that these terms came from is still in signoff.yaml, unchanged."""
    verdicts = (rule.then for rule in transaction.policy.of(tool).rules)
    return any(isinstance(verdict, Terms) and verdict.grant == terms for verdict in verdicts)


async def find(transaction: ApprovalTransaction, call: Call, verdict: Terms) -> ByGrant | None:
    """The basis on which a grant clears a call that the rules would ask about."""
    for holder in await holders(transaction, call) if verdict.grant else ():
        if not await _why_not(transaction, holder, call, verdict):
            assert holder.grant is not None
            by, terms = tuple(vote.user for vote in holder.grant.votes), holder.grant.terms
            return ByGrant(grant=holder.id, by=by, expires_at=holder.grant.expires_at, calls=terms.calls)
    return None


async def lapse(transaction: ApprovalTransaction, basis: ByGrant, call: Call, verdict: Terms) -> str:
    """Why the grant that cleared this call no longer does. Empty if it still does."""
    holder = await transaction.get(basis.grant)
    why = await _why_not(transaction, holder, call, verdict) if holder else "was erased"
    return why and f"It waited, and meanwhile its grant {why}."


async def _why_not(transaction: ApprovalTransaction, holder: Approval, call: Call, verdict: Terms) -> str:
    grant = holder.grant
    assert grant is not None
    if (ended := await ending(transaction, holder)) and not (ended == "spent" and call.key in grant.used):
        return describe(ended)
    if any(click.choice == "revoke" for click in holder.kept):
        return "was paused, until a click on Revoke has been checked"
    # What outsiders write can steer the agent, so a shared channel needs a grant that was given there.
    elsewhere = call.place.shared and call.place != holder.call.place
    if verdict.grant != grant.terms or not same_values(grant, call.args) or call.late or elsewhere:
        return "ceased to cover it"
    if _has_later_untrusted_value(call, holder.call, (grant.expires_at - grant.terms.duration).timestamp()):
        return "was found to be older than untrusted content that this call's values came from"
    earlier = {holder.call.key, *grant.used} - {call.key}
    if await ledger.any_in(transaction.tx, earlier, (State.WAITING, State.UNKNOWN)):
        return "was paused, until an earlier call of it is settled"
    return ""


def _has_later_untrusted_value(call: Call, approved: Call, given_at: float) -> bool:
    """Whether one of the call's values came from untrusted content that arrived after the grant was given.

    A short value can be in any result by chance, so it does not count if the approved call had it too.
    """
    piece_at = call.evidence.untrusted_piece_at if call.evidence else None
    return (piece_at is not None and piece_at >= given_at) or any(
        seen.origin == "untrusted" and (seen.at is None or seen.at >= given_at)
        for name in call.args
        for part, seen in sightings_in(call, name).items()
        if not (seen.short and part in parts_of(approved.args.get(name)))
    )
