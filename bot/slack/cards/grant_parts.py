"""What a card shows of a grant: the offer, the grant that was given on it, or the one that cleared its call."""

from collections.abc import Sequence
from functools import partial

from approvals.batches import leading
from approvals.grants.coverage import describe
from approvals.types import Approval, ByGrant, ByVotes, Seen
from bot.display.wording import grant_text
from bot.slack.blocks import Block, button
from bot.slack.cards.refs import Ref
from bot.slack.cards.status_text import addressed, date, shown_code

_MAX_CHARS = 2000
_MORE = "App Home lists the other grants."
_short_code = partial(shown_code, limit=60)


def text(on_card: Sequence[Approval], *, live: bool) -> str:
    """What a card with these approvals says of grants, in mrkdwn. Empty if it has nothing to do with one."""
    lead = leading([each for each in on_card if not each.uncertain] or on_card).changed(together=tuple(on_card))
    offer = grant_text.offer(lead, _short_code, addressed) if live else ""
    lines = [*filter(None, dict.fromkeys([offer, *map(given, on_card), *map(_use, on_card)]))]
    while len(lines) > 1 and len("\n".join(lines)) > _MAX_CHARS:
        lines[-2:] = [_MORE] if lines[-1] == _MORE else [lines[-2], _MORE]
    return "\n".join(lines)


def given(holder: Approval) -> str:
    """The state of the grant that was given on this approval, in mrkdwn. Empty if there is none."""
    if (grant := holder.grant) is None:
        chosen = isinstance(holder.basis, ByVotes) and any(vote.grants for vote in holder.votes)
        return "Only this call was approved, since not all of its approvers chose Allow." if chosen else ""
    scope = grant_text.scope(holder, grant.terms, grant.values, _short_code, addressed)
    used = f"{len(grant.used)} of {grant.terms.calls} further calls used."
    if holder.grant_to_revoke:
        paused = " It covers nothing while this call waits." if holder.status.waiting else ""
        return f"🔓 *Allowed until {date(grant.expires_at)}:* {scope}. {used}{paused}"
    by = f" by {addressed(grant.ended_by)}" if grant.ended_by else ""
    return f"🔒 The grant {describe(grant.ended or 'not_run')}{by}. It covered {scope}. {used}"


def allow_button(approval: Approval, ref: Ref) -> list[Block]:
    terms = approval.grant_on_offer
    return [button(grant_text.allow_label(terms), "allow", ref)] if terms else []


def revoke_button(approval: Approval) -> list[Block]:
    """One button that revokes all of the card's grants, whatever revision their approvals are at."""
    ids = dict.fromkeys(filter(None, (each.grant_to_revoke for each in approval.together or [approval])))
    if not (seen := [Seen(approval=each, revision=0) for each in ids]):
        return []
    return [button("Revoke", "revoke", Ref(approval=seen[0].approval, revision=0, also=tuple(seen[1:])))]


def _use(approval: Approval) -> str:
    if not isinstance(basis := approval.basis, ByGrant) or not (basis.use or approval.status.may_yet_run):
        return ""
    count = f"This is call {basis.use} of {basis.calls}. " if basis.use else ""
    if basis.ended:
        return f"🔒 {count}The grant has ended." + ("" if basis.use else " This call will ask before it runs.")
    return f"🔓 {count}The grant lasts until {date(basis.expires_at)}."
