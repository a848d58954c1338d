"""The call of a paging tool that an escalation step makes. It goes through the gate as a direct call.

A page's id decides its ledger key, so it is sent at most once however many jobs are queued for it.
"""

from approvals import batches, transitions
from approvals.callers import DIRECT_CALL, ESCALATION
from approvals.clearance.steps import NotRun, Ran
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import Approval, Page, PageProgress, PageStatus, Status
from storage.calls import approvals as rows
from storage.calls.ledger import LedgerEntry, State
from storage.database import Transaction
from storage.jobs.inbox import NewJob, enqueue
from storage.jobs.types import SendPage

_MAX_REASON_LENGTH = 300
_BY_OUTCOME: dict[str, PageStatus] = {"ok": "sent", "failed": "failed", "unknown": "unknown"}
_NOT_NEEDED = "The request no longer waits for a decision."


class PageFrozen(Exception):
    """Tools are frozen, so the page was not started. The end of the freeze queues it again."""


async def start(transaction: ApprovalTransaction, approval: Approval, page: Page, *, number: int) -> PageProgress:
    """Queues the page of the step with this index. The calls on one card get the same page.

    Calls with an unknown outcome escalate one by one, so each queues a job of its own to learn the page's result.
    """
    asked = "unknown" if approval.uncertain else round(approval.asked_at.timestamp() * 1000)
    progress = PageProgress(id=f"page:{approval.card}:{asked}:{number}", page=page)
    await _queue(transaction.tx, approval, progress, key=None if approval.uncertain else progress.id)
    transaction.added_work = True
    return progress


async def queue_unsent(tx: Transaction) -> None:
    """Queues again each page that a freeze may have kept back, if its request still waits."""
    pending = map(Approval.model_validate, await rows.with_status(tx, [Status.PENDING]))
    unsent = {page.id: (each, page) for each in pending for page in each.pages if not page.has_ended}
    for approval, page in unsent.values():
        await _queue(tx, approval, page)


async def objection(job: SendPage, transaction: ApprovalTransaction, entry: LedgerEntry | None) -> str:
    """Why the page must not start now, if so. Raises PageFrozen.

    The gate asks this in the transaction that would start the page, so no decision can come in between.
    """
    waiting = (each for each in await _sharing(transaction, job) if each.status is Status.PENDING)
    if not any(transaction.now < each.expires_at for each in waiting):
        return _NOT_NEEDED
    unsent = entry is None or entry.state is State.WAITING
    if unsent and transaction.log.freezes.covers(job.tool, read_only=transaction.policy.of(job.tool).read_only):
        raise PageFrozen
    return ""


def result_of(step: Ran | NotRun) -> tuple[PageStatus, str]:
    """A page's status, and why it is not "sent", from what the gate said of its call."""
    if isinstance(step, NotRun):
        return "not_needed" if step.reason == _NOT_NEEDED else "refused", step.reason[:_MAX_REASON_LENGTH]
    outcome = step.outcome
    return _BY_OUTCOME[outcome.status], "" if outcome.status == "ok" else outcome.text[:_MAX_REASON_LENGTH]


async def report(deps: ApprovalDeps, job: SendPage, status: PageStatus, why: str = "") -> list[Approval]:
    """Notes what came of the page on the approvals that it is for, and gives them. Safe to repeat."""
    noted = []
    async with deps.transaction() as transaction:
        for approval in await _sharing(transaction, job):
            [page] = [each for each in approval.pages if each.id == job.id]
            if page.status != status and not page.has_ended:
                page = page.model_copy(update={"status": status, "why": why})
                approval = await transitions.note_page(transaction, approval, page)
            noted.append(approval)
    return noted


async def _sharing(transaction: ApprovalTransaction, job: SendPage) -> list[Approval]:
    """The approvals that the page is for: the calls on its card, and their later rounds."""
    if (first := await transaction.get(job.approval)) is None:
        return []
    turn = await batches.in_turn_of(transaction.tx, first.call)
    return [each for each in turn if any(page.id == job.id for page in each.pages)]


async def _queue(tx: Transaction, approval: Approval, progress: PageProgress, key: str | None = None) -> None:
    page, requester = progress.page, ESCALATION + approval.call.tool
    job = SendPage(id=progress.id, approval=approval.id, requester=requester, tool=page.tool, args=page.args)
    await enqueue(tx, NewJob(DIRECT_CALL + progress.id, job, key, approval=approval.id))
