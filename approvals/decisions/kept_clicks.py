"""Clicks whose person could not be looked up in time. Each is stored, and decided when the directory answers.

The approval lists its kept clicks, and a job holds their decisions. Those still name the revision and digest that the
person saw, and pass every check that a click does.
"""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Literal, get_args

from approvals import transitions
from approvals.decisions import EXPIRED, Approvals, DecisionRefused, Unchecked, choice_of
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import Approval, Decision, KeptClick, Status
from storage.database import clock
from storage.jobs.inbox import NewJob, enqueue
from storage.jobs.types import JobPayload, Priority, Wake
from storage.outbox.entries import Item, NewEntry, Ordering

MAX_WAIT = timedelta(hours=1)
"""How long a click is kept on a request that no longer waits, and so has no expiry to go by."""
_MAX_RETRY_DELAY = 30.0
_GAVE_UP = "Slack did not say who you are in time."
_KINDS: dict[str, type[Decision]] = {kind.__name__: kind for kind in get_args(Decision)}


class SettleClick(JobPayload):
    """One try at a kept click. If that fails it queues the next, so that other jobs do not wait for it."""

    kind = "settle_click"
    priority = Priority.DECISION

    click: KeptClick
    approvals: list[str]
    decisions: list[tuple[str, dict[str, Any]]]
    """The kind of each, and its fields."""


class ClickNews(Item):
    """Tells a person, by direct message, what has become of their click."""

    kind = "click_news"
    ordering = Ordering.APART

    approval: str
    choice: str
    state: Literal["kept", "counted", "refused"]
    why: str = ""


class KeptClicks:
    def __init__(self, deps: ApprovalDeps, first_delay: float = 1.0) -> None:
        self._deps = deps
        self._approvals = Approvals(deps)
        self._first_delay = first_delay

    async def keep(self, user: str, decisions: Sequence[Decision], why: Unchecked, *, tell: bool) -> SettleClick:
        """Stores decisions that were `Unchecked`, in place of any that the person has waiting on the same approvals.

        With `tell`, the person gets a direct message that says so. Raises DecisionRefused.
        """
        choices = set(map(choice_of, decisions))
        if choices == {"refresh"}:  # it decides nothing, so it must not take the place of a click that does
            raise DecisionRefused(f"{why} The preview was not refreshed.")
        choice = choices.pop() if len(choices) == 1 else "choose"
        ids = [one.approval for each in decisions for one in each.each()]
        async with self._deps.transaction() as transaction:
            approvals = [approval for each in ids if (approval := await transaction.get(each))]
            if any(each.status.waiting and transaction.now >= each.expires_at for each in approvals):
                raise DecisionRefused(EXPIRED)
            click = KeptClick(id=secrets.token_hex(8), user=user, choice=choice, at=transaction.now)
            for approval in approvals:
                await transitions.keep_click(transaction, approval, click, str(why))
            job = SettleClick(click=click, approvals=ids, decisions=[*map(self._stored, decisions)])
            await self._try_later(transaction, job, approvals[0])
            if tell:
                await _tell(transaction, click, approvals[0], "kept", str(why))
        return job

    async def settle(self, job: SettleClick) -> None:
        """Counts or refuses the click and tells its person, or else queues another try. Safe to repeat."""
        found = [approval for each in job.approvals if (approval := await self._approvals.get(each))]
        if not any(job.click in each.kept for each in found):  # settled already, or replaced by a later click
            return
        async with self._deps.database.statements() as tx:
            now = await clock(tx) + self._deps.time_shift
        if now >= (found[0].last_chance if found[0].status is Status.PENDING else job.click.at + MAX_WAIT):
            await self.give_up(job)
            return
        decisions = [_KINDS[kind].model_validate(fields) for kind, fields in job.decisions]
        try:
            await self._approvals.decide_kept(job.click, decisions, now, then=partial(_close, job, "counted", ""))
        except Unchecked:
            async with self._deps.transaction() as transaction:
                await self._try_later(transaction, job, found[0])
        except DecisionRefused as refusal:
            async with self._deps.transaction() as transaction:
                await _close(job, "refused", str(refusal), transaction)

    async def give_up(self, job: SettleClick) -> None:
        async with self._deps.transaction() as transaction:
            if (approval := await transaction.get(job.approvals[0])) and job.click in approval.kept:
                transaction.record("click_refused", approval, job.click.user, choice=job.click.choice, reason=_GAVE_UP)
            await _close(job, "refused", _GAVE_UP, transaction)

    def _stored(self, decision: Decision) -> tuple[str, dict[str, Any]]:
        fields = decision.model_dump(mode="json")
        masked = {"reason": self._deps.mask(fields["reason"])} if "reason" in fields else {}
        return type(decision).__name__, fields | masked

    async def _try_later(self, transaction: ApprovalTransaction, job: SettleClick, approval: Approval) -> None:
        """Waits a tenth of the click's age. While Slack's rate limit lasts, a try makes no call."""
        age = (transaction.now - job.click.at).total_seconds()
        due = transaction.now.timestamp() + min(max(age / 10, self._first_delay), _MAX_RETRY_DELAY)
        await enqueue(transaction.tx, NewJob(approval.call.conversation, job, due_at=due))


async def _close(
    job: SettleClick, state: Literal["counted", "refused"], why: str, transaction: ApprovalTransaction
) -> None:
    """Takes the click off its approvals, and tells its person, unless a later click of theirs has replaced it."""
    approvals = [approval for each in job.approvals if (approval := await transaction.get(each))]
    listing = [each for each in approvals if job.click in each.kept]
    for approval in listing:
        await transitions.drop_click(transaction, approval, job.click)
    if listing or state == "counted":
        await _tell(transaction, job.click, approvals[0], state, why)
    for approval in approvals:
        if approval.status.waiting and transaction.now >= approval.expires_at:  # its expiry has waited for the click
            await enqueue(transaction.tx, NewJob(approval.call.conversation, Wake(approval=approval.id)))
            transaction.added_work = True


async def _tell(
    transaction: ApprovalTransaction,
    click: KeptClick,
    approval: Approval,
    state: Literal["kept", "counted", "refused"],
    why: str,
) -> None:
    news = ClickNews(approval=approval.id, choice=click.choice, state=state, why=why)
    key = f"click:{click.id}:{state}"
    await transaction.queue(NewEntry(approval.call.conversation, key, news, click.user, click.user))
