"""The approvals, the ledger and the audit log, kept in step within one transaction."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Protocol

from approvals import batches, spans
from approvals.arguments import Problems
from approvals.callers import is_caller, judged_as
from approvals.people import Directory, Membership
from approvals.rules.facts import Facts
from approvals.rules.policy import Policy
from approvals.rules.rule import Deny, Verdict, needs_preview
from approvals.rules.sources import Sources
from approvals.rules.totals import for_a_refusal, totals_behind
from approvals.state_machine import NEW, Move, status_after
from approvals.types import Approval, Call, Outcome, RunningTotal, Status, Target, Terms
from storage.audit.chain import Audited, AuditEntry, audited
from storage.calls import approvals as rows
from storage.calls import glass_reviews, ledger
from storage.calls.ledger import LedgerEntry
from storage.calls.totals import Scope, counted_with, group_new_calls
from storage.conversations import side_runs
from storage.database import Database
from storage.jobs.claims import Claim
from storage.jobs.inbox import Inbox, NewJob, cancel_timers, enqueue
from storage.jobs.types import Escalate, JobPayload, Remind, Wake
from storage.outbox.cards import Ending, card_delay, queue_card, queue_copies
from storage.outbox.entries import NewEntry
from storage.outbox.queuing import channel_of, queue

_STILL_WATCHING = timedelta(minutes=1)
"""How long a requester is taken to keep an eye on their thread after they last acted in it."""

_UNNAMED = ("edited", "granted")
"""Forgetting a person erases the entries with their name, and these must go on saying what a colleague's call did."""


class Tools(Protocol):
    """The tools as they are defined now, which may not be as they were when a call was stored."""

    def problems(self, call: Call) -> Problems: ...

    def locked(self, call: Call) -> set[str]: ...

    def target(self, call: Call) -> Target: ...


@dataclass(frozen=True)
class ApprovalDeps:
    """What both sides of an approval, the people's and the gate's, work with."""

    database: Database
    policy: Policy
    directory: Directory
    tools: Tools
    mask: Callable[[str], str]
    """Takes the secrets out of what people type."""
    time_shift: timedelta = timedelta(0)
    """Added to the database's clock, so that tests can let time pass."""
    observe: Callable[[AuditEntry], None] = lambda _: None
    """Is given each audit entry once it is committed."""
    inbox: Inbox | None = None
    """That of this process's worker, if it has one, which can then act on a decision at once."""

    @asynccontextmanager
    async def transaction(self, claim: Claim | None = None) -> AsyncIterator["ApprovalTransaction"]:
        async with AsyncExitStack() as after_commit, audited(self.database, claim) as log:
            log.now += self.time_shift
            transaction = ApprovalTransaction(log, self.policy, self.tools)
            yield transaction
            if transaction.last_step:
                await transaction.last_step(transaction)
            if self.inbox and len(transaction.woken) == 1:
                await after_commit.enter_async_context(self.inbox.take_at_once(log.tx, transaction.woken[0]))
            elif transaction.woken:
                transaction.added_work = True
        for entry in log.entries:
            self.observe(entry)
        spans.record_waits(transaction.changes)
        if transaction.added_work:
            self.database.new_work.set()
        for delay in transaction.outgoing_in:
            asyncio.get_running_loop().call_later(delay, self.database.new_outgoing.set)

    async def gather_facts(self, call: Call) -> Facts:
        """Looks up what the rules need to know. It may be slow, so call it before `transaction` takes the lock."""
        wanted = self.policy.asks_about(call.tool)
        requester = await Membership.look_up(self.directory, judged_as(call.requester.id), wanted, fresh=False)
        return Facts(call=call, requester=requester)


class ApprovalTransaction:
    """Holds the audit lock, which is global: do nothing slow while it is open."""

    def __init__(self, log: Audited, policy: Policy, tools: Tools) -> None:
        self.log = log
        self.tx = log.tx
        self.now: datetime = log.now
        self.added_work = False
        self.outgoing_in: set[float] = set()
        """The seconds until what it has queued in the outbox is due. The sender is woken no sooner."""
        self.woken: list[str] = []
        """The conversations for which it has queued a wake-up."""
        self.policy = policy
        self.tools = tools
        self.totals_behind: dict[str, tuple[RunningTotal, ...]] = {}
        """By a call's key: the running totals that its latest verdict in this transaction is due to."""
        self.last_step: Callable[[ApprovalTransaction], Awaitable[None]] | None = None
        """Is run just before the commit."""
        self.changes: list[tuple[Approval, Approval]] = []
        """Each approval that was stored anew, as it was before and after."""
        self.names: dict[str, str] = {}
        """The names of the people who are deciding, by id, for their audit entries."""
        self.moved: set[str] = set()
        """The keys of the calls that other cards may have to hear of."""
        self.no_longer_affected: set[str] = set()
        """The digests of what edited calls would have changed before their edits."""

    def record(self, event: str, about: Call | Approval, actor: str = "", **detail: Any) -> None:
        call, approval = (about.call, about.id) if isinstance(about, Approval) else (about, "")
        if isinstance(about, Approval) and about.question:  # so that no reader of the log takes it for an approval
            event, approval = event if event in ("result", "click_refused") else f"question_{event}", ""
        if actor in self.names and event not in _UNNAMED:
            detail["actor_name"] = self.names[actor]
        subject = {"requester": call.requester.id, "tool": call.tool, "conversation": call.conversation}
        self.log.record(event, detail, actor=actor, call=call.key, approval=approval, **subject)

    async def judge(self, facts: Facts, *, before: int | None = None) -> Verdict:
        """Adds the time and the running totals to the facts, and records the verdict, unless it `needs_preview`.

        Totals alone are read under the lock, or two calls could each fit under a limit that only one does.
        With `before`, they leave out the calls after that position, which were judged with this one counted.
        """
        call = facts.call
        totals, declared = {}, self.policy.of(call.tool).totals
        scopes = {name: Scope(total.per, total.within.total_seconds()) for name, total in declared.items()}
        await group_new_calls(self.tx, call.tool, scopes.values(), self.now.timestamp())
        for name, total in declared.items():
            counted = await counted_with(self.tx, call.tool, call.args, scopes[name], self.now.timestamp())
            others = [each for each in counted if each.key != call.key and (before is None or each.position < before)]
            totals[name] = RunningTotal(
                name=name,
                **vars(total),
                value=total.of(call.args, (each.args for each in others)),
                own=total.of(call.args, ()),
                waiting=total.beside(call.args, (each.args for each in others if each.unsent)),
            )
        preview = facts.preview if self.policy.of(call.tool).reads("preview") else None
        values = {name: total.value for name, total in totals.items()}
        facts = facts.model_copy(update={"totals": values, "at": self.now, "preview": preview})
        if needs_preview(verdict := self.policy.judge(facts)):
            return verdict
        self._record_verdict(verdict, facts)
        behind = self.totals_behind[call.key] = tuple(
            totals[name] for name in totals_behind(verdict, self.policy, facts)
        )
        if isinstance(verdict, Deny) and behind:
            return replace(verdict, message=f"{verdict.message} {for_a_refusal(behind)}".strip())
        return verdict

    def _record_verdict(self, verdict: Verdict, facts: Facts) -> None:
        policy, tool = self.policy, facts.call.tool
        self.record(
            "rule_matched",
            facts.call,
            then="ask" if isinstance(verdict, Terms) else "deny" if isinstance(verdict, Deny) else "allow",
            **(verdict.model_dump(mode="json") if isinstance(verdict, Terms) else vars(verdict)),
            rule_text=policy.of(tool).text_of(verdict.rule),
            file=policy.file_hash,
            totals=facts.totals,
            facts=facts.model_dump(mode="json"),
            sources=Sources.of(policy, tool)._asdict(),
        )

    async def get(self, approval: str) -> Approval | None:
        document = await rows.get(self.tx, approval)
        return Approval.model_validate(document) if document else None

    async def latest(self, key: str) -> Approval | None:
        document = await rows.latest_round(self.tx, key)
        return Approval.model_validate(document) if document else None

    async def look_up(self, key: str) -> tuple[LedgerEntry | None, Approval | None]:
        """A call's entry in the ledger, and its latest approval."""
        entry, document = await ledger.get_with_approval(self.tx, key)
        return entry, Approval.model_validate(document) if document else None

    async def store(self, move: Move, before: Approval | None, after: Approval) -> Approval:
        """The one place where an approval is written, for `approvals.transitions`. The move gives it its status.

        Raises IllegalMove.
        """
        status = status_after(move, before.status if before else NEW)
        stored = after.changed(status=status, version=before.version + 1 if before else 1)
        await (rows.replace if before else rows.add)(self.tx, _row(stored))
        if before:
            self.changes.append((before, stored))
        await self._queue_card(
            stored,
            is_new=not stored.batch and (before is None or bool(before.batch)),
            gathering=before is None and _more_to_come(stored),
        )
        if stored.escalates_at != (before and before.escalates_at):
            await self._set_escalation_timer(stored)
        if before and stored.glass and stored.ending != before.ending and not stored.edited_since_glass:
            await glass_reviews.set_ending(self.tx, stored.glass.id, stored.id, stored.ending)
        if before and status.has_ended and not before.status.has_ended:
            await self._queue_ending(stored)
        if before and status.has_ended and not stored.open:
            await cancel_timers(self.tx, stored.id, stored.call.conversation)
        if stored.detached and stored.outcome and stored.outcome.status != "unknown":
            await self._tell_agent(stored, stored.outcome)
        return stored

    async def release_cards_of(self, call: Call) -> None:
        """For after a call's admission. If it is the last of a batch, the batch's cards have nothing to wait for."""
        if (series := call.series) and series.number == series.length:
            for batch in batches.by_card(await batches.of_series(self.tx, call.conversation, call.turn, series.id)):
                await self._queue_card(batches.leading(batch), is_new=True)

    async def queue(self, entry: NewEntry) -> None:
        """Puts an entry in the outbox, and has the sender woken when it is due."""
        await queue(self.tx, entry)
        self.outgoing_in.add(entry.delay)

    async def _queue_card(self, approval: Approval, *, is_new: bool, gathering: bool = False) -> None:
        delay = card_delay(approval.call.conversation, is_new=is_new, gathering=gathering)
        call, post_in = approval.call, approval.terms.post_in
        await queue_card(
            self.tx,
            call.conversation,
            approval.card,
            requester=call.requester.id,
            post_in=post_in,
            is_new=is_new,
            delay=delay,
        )
        if approval.needs_copies or approval.edits:  # an edit may have taken the approvers away
            pending = approval.status is Status.PENDING
            await queue_copies(
                self.tx,
                call.conversation,
                approval.card,
                requester=call.requester.id,
                queue_missing=pending,
                delay=delay,
            )
        self.outgoing_in.add(delay)

    async def _queue_ending(self, approval: Approval) -> None:
        call, channel = approval.call, channel_of(approval.call.conversation)
        if not channel or is_caller(call.requester.id):
            return
        for ending in await self._endings(approval):
            key = f"ending:{ending.approval}"
            await self.queue(NewEntry(call.conversation, key, ending, channel, call.requester.id))

    async def _endings(self, approval: Approval) -> list[Ending]:
        """The notices that are due now that it has ended. Cards that expire together share one, after the last."""
        endings, batch = [], await batches.members(self.tx, approval)
        if len(batch) == 1 and approval.expires_at <= self.now + batches.AT_ONCE:
            together = await batches.asked_together(self.tx, approval)
            expired = [each.card for each in together if each.status is Status.EXPIRED]
            if expired and not any(each.status.waiting for each in together):
                endings.append(Ending(approval=expired[0], others=len(expired) - 1))
            if approval.status is Status.EXPIRED:
                return endings
        is_news = any(_is_news_to_requester(each, self.now) for each in batch)
        if is_news and all(each.status.has_ended for each in batch):
            endings.append(Ending(approval=approval.card))
        return endings

    async def _tell_agent(self, approval: Approval, outcome: Outcome) -> None:
        """Leaves the outcome for the agent to read at its next turn, since the call's own turn went on without it."""
        call, ending = approval.call, "succeeded" if outcome.status == "ok" else "did not succeed"
        news = f"The earlier call of {call.tool} {json.dumps(call.args, ensure_ascii=False)} {ending}. {outcome.text}"
        await side_runs.add_news(self.tx, call.conversation, f"outcome:{approval.id}:{approval.version}", news)

    async def set_timers(self, approval: Approval) -> None:
        conversation = approval.call.conversation
        await cancel_timers(self.tx, approval.id, conversation)
        timers: list[tuple[JobPayload, datetime]] = [(Wake(approval=approval.id), approval.expires_at)]
        if approval.terms.remind and self.now + approval.terms.remind < approval.expires_at:
            timers.append((Remind(approval=approval.id), self.now + approval.terms.remind))
        for payload, due in timers:
            timer = NewJob(conversation, payload, due_at=due.timestamp(), approval=approval.id)
            await enqueue(self.tx, timer)

    async def _set_escalation_timer(self, approval: Approval) -> None:
        """It waits in a conversation of its own, so that it is on time while the approval's is busy."""
        conversation = f"escalate:{approval.id}"
        await cancel_timers(self.tx, approval.id, conversation)
        if due := approval.escalates_at:
            timer = NewJob(conversation, Escalate(approval=approval.id), due_at=due.timestamp(), approval=approval.id)
            await enqueue(self.tx, timer)

    async def look_again(self, approval: Approval, within: timedelta) -> None:
        """Sets a timer for a held call. Timers fall on multiples of `within`, so repeating this adds few."""
        seconds = within.total_seconds()
        due = (self.now.timestamp() // seconds + 1) * seconds
        key = f"look-again:{approval.id}:{due}"
        wake = Wake(approval=approval.id)
        await enqueue(self.tx, NewJob(approval.call.conversation, wake, key, due_at=due, approval=approval.id))

    async def wake(self, conversation: str) -> None:
        """Has a worker look at the conversation again. The job itself carries no decision."""
        await enqueue(self.tx, NewJob(conversation, Wake()))
        self.woken.append(conversation)


def _more_to_come(new: Approval) -> bool:
    """Whether calls that were proposed with it have yet to come to the gate, and may join its card."""
    series = new.call.series
    return series is not None and series.number < series.length and new.round == 1 and not new.uncertain


def _is_news_to_requester(ended: Approval, now: datetime) -> bool:
    """False if they have just ended it themselves, or if it did not keep them waiting."""
    requester = ended.call.requester.id
    if ended.status in (Status.WITHDRAWN, Status.SUPERSEDED) or ended.ended_by == requester:
        return False
    if ended.status is not Status.FINISHED or ended.uncertain or any(vote.user != requester for vote in ended.votes):
        return True
    if ended.glass:
        return ended.glass.user != requester
    return now - (ended.pressed_at or ended.created_at) > _STILL_WATCHING


def _row(approval: Approval) -> rows.Row:
    terms = approval.terms
    excluded = [judged_as(approval.call.requester.id)] if terms.approvers and not terms.self_approval else []
    return rows.Row(
        id=approval.id,
        conversation=approval.call.conversation,
        turn=approval.call.turn,
        call=approval.call.key,
        round=approval.round,
        batch=approval.batch or None,
        requester=approval.call.requester.id,
        status=approval.status,
        open=approval.open,
        version=approval.version,
        created_at=approval.created_at.timestamp(),
        expires_at=approval.expires_at.timestamp(),
        panel=terms.approvers,
        excluded=[*excluded, *terms.barred, *(vote.user for vote in approval.votes)],
        holds_grant=approval.grant is not None and not approval.grant.ended,
        document=approval.model_dump(mode="json", by_alias=True),
    )
