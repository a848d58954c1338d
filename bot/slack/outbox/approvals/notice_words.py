"""The notices that are given both beside a card and beneath its copies, and whom they concern."""

from collections.abc import Sequence

from approvals.people import Membership, may_vote
from approvals.types import Approval, Status
from bot.display.wording.on_call_text import PAGE_PROBLEMS, page_text
from bot.slack.cards.status_text import ON_CALL_MARKUP

VOTE_CLEARED = "this has changed, so your approval no longer counts and it needs your decision again"


def must_vote_again(approval: Approval, told: int) -> list[str]:
    """The people whose votes were cleared, but for the first `told` of them, who could vote again and have not."""
    voted, requester = {vote.user for vote in approval.votes}, approval.call.requester.id
    cleared = approval.cleared_votes[told:] if approval.status is Status.PENDING else ()
    able = (vote.user for vote in cleared if may_vote(Membership(vote.user, vote.groups), approval.terms, requester))
    return [user for user in dict.fromkeys(able) if user not in voted]


def asked_anew(approval: Approval) -> dict[str, Approval]:
    """The card's calls that need another decision, after an unknown outcome or a refused edit, by their notice's key.

    All the calls that one restore of the database has put in doubt share one notice.
    """
    pending = (each for each in approval.together or [approval] if each.status is Status.PENDING)
    return {
        f"restore:{each.restored_at}" if each.restored_at else f"{each.id}:{each.revision}": each
        for each in pending
        if each.uncertain or each.just_refused
    }


def page_problems(approval: Approval) -> dict[str, str]:
    """What to say of each page that did not go out, or may not have, by the key of its notice."""
    pages = approval.pages if approval.status is Status.PENDING else ()
    return {
        f"{page.id}:{page.status}": page_text(page, ON_CALL_MARKUP).removesuffix(".")
        for page in pages
        if page.status in PAGE_PROBLEMS
    }


def reminder(approval: Approval, asked_together: Sequence[Approval]) -> str:
    """The text of a card's reminder. Empty if the reminder of another card of the same step covers it."""
    voters = {vote.user for vote in approval.votes}
    pending = (each for each in asked_together if each.status is Status.PENDING)
    alike = [each.id for each in pending if {vote.user for vote in each.votes} == voters]
    if approval.id in alike[1:]:
        return ""
    if len(alike) > 1:
        return f"a reminder that this and {len(alike) - 1} more that came with it are still waiting for you"
    return "a reminder that this is still waiting for you"
