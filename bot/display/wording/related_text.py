"""The warnings on a card whose call repeats another, changes the same thing as another, or has untrusted values."""

from approvals.types import Approval, Related, Status
from bot.display.rows import title_at
from bot.display.values import clip
from bot.display.wording.origin_text import untrusted_values

_WHERE = {"here": "in this conversation", "elsewhere": "in another conversation"}
_REPEATS = {
    "waiting": "An identical request is also waiting {where}. If both are approved, it can run twice.",
    "run": "An identical call has already run {where}. Approving this runs it again.",
    "unknown": "An identical call may already have run {where}: its outcome is not known.",
}
_COMPETES = {
    "waiting": "Another request for the same {same} is also waiting {where}.",
    "run": "Another call for the same {same} has run {where} since this was requested.",
    "unknown": "Another call for the same {same} may have run {where}: its outcome is not known.",
}
_IN_A_DM = {
    "earlier_dm": "The requester's earlier request {what} is still waiting. Unless it is withdrawn, both can run.",
    "later_dm": "The requester has since sent another request {what}, which may be meant to replace this one.",
}


def warnings(approval: Approval) -> list[str]:
    """Warnings of related calls, as plain text, the gravest first. Only a card that is still to be decided has any."""
    if approval.status is not Status.PENDING:
        return []
    return [*(_warning(each, approval) for each in approval.related), *untrusted_values(approval)]


def _warning(related: Related, approval: Approval) -> str:
    same = clip(" and ".join(title_at([name], approval.parameters) for name in related.same), 100) or "thing"
    if related.where in _IN_A_DM:
        return _IN_A_DM[related.where].format(what="for the same call" if related.identical else f"for the same {same}")
    return (_REPEATS if related.identical else _COMPETES)[related.state].format(same=same, where=_WHERE[related.where])
