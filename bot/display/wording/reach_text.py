"""What is said about an approval that has too few approvers, has not reached them all, or has kept clicks."""

from approvals.phrases import counted
from approvals.types import Approval, Status

TOO_FEW = "Too few approvers"
MAX_COPIES = 20
"""How many approvers get a copy of one card by direct message. Slack allows an app about 50 updates a minute."""


def reach_remarks(approval: Approval) -> dict[str, str]:
    """What keeps a waiting card from reaching its approvers, as plain text under labels."""
    reach = approval.reach
    if approval.status is not Status.PENDING:
        return {}
    capped = f"Only {MAX_COPIES} approvers were sent a copy by direct message, which is the limit." * reach.past_cap
    refused = f"Slack refused the direct message to {counted(reach.undelivered, 'approver')}." * bool(reach.undelivered)
    unsent = " ".join(filter(None, [capped, refused]))
    clicks = counted(len(approval.kept), "click")
    return {
        TOO_FEW: too_few_text(approval),
        "Being checked": f"{clicks}, until Slack confirms who may decide." if approval.kept else "",
        "Not sent to everyone": unsent and f"{unsent} Every approver can decide it in App Home.",
    }


def too_few_text(approval: Approval) -> str:
    """Says that too few approvers are left. Empty unless the quorum is known to be out of reach."""
    terms, able = approval.terms, approval.reach.too_few
    if able is None or approval.status is not Status.PENDING:
        return ""
    if able >= terms.quorum:
        lack = "one of the groups that must approve has nobody left who can"
    else:
        lack = f"only {able} of its approvers can give one" if able else "none of its approvers can give one"
    barred = "A deactivated account" if terms.self_approval else "The requester or a deactivated account"
    hope = "It waits in case more people become approvers"
    if set(terms.later_approvers) - set(terms.approvers):
        hope = "It waits for the approvers that escalation will add"
    needed = counted(terms.quorum, "approval")
    return (
        f"The quorum can't be met. This needs {needed}, and {lack}. {barred} does not count. "
        f"{hope}, or it can be withdrawn."
    )
