"""Live copies of a card, by direct message, for the approvers who would not come across the card itself.

Each copy is an entry of the outbox, which holds its channel and ts. Every change of the approval queues them all again.
"""

import asyncio
import logging
from contextlib import suppress

from approvals import batches
from approvals.callers import is_automatic
from approvals.clearance import reach
from approvals.decisions import Approvals
from approvals.people import LookupFailed, Membership, may_vote
from approvals.transaction import ApprovalDeps
from approvals.types import Approval, Status
from bot.display.wording.reach_text import MAX_COPIES
from bot.slack.blocks import paragraph, rich_text, span
from bot.slack.cards import card_message
from bot.slack.cards.refs import DOUBLE_CLICK
from bot.slack.client import threads
from bot.slack.client.web_api import SlackRefused, SlackUnavailable
from bot.slack.markdown.escape import mention
from bot.slack.outbox.approvals import notice_words
from bot.slack.outbox.approvals.card_sync import deciding_channel
from bot.slack.outbox.approvals.card_writing import CardWriter
from bot.slack.outbox.attempt import Attempt
from bot.slack.outbox.items import Copy, CopyNotice
from storage.database import clock
from storage.outbox.cards import Copies, copies_entry, copies_of, copy_key
from storage.outbox.entries import NewEntry, Priority, Stored
from storage.outbox.outbox import change
from storage.outbox.queuing import queue

log = logging.getLogger(__name__)

PASSED_ON = "This request is now for other people to decide. It needs nothing from you."


class CardCopies:
    def __init__(self, deps: ApprovalDeps, approvals: Approvals) -> None:
        self._deps = deps
        self._approvals = approvals

    async def queue_missing(self, attempt: Attempt, item: Copies) -> None:
        """Queues a copy for each approver who needs one and has none, and notes on the card whom it can't reach."""
        approval = await self._approvals.on_card(item.approval)
        if not (approval and approval.status is Status.PENDING and approval.needs_copies):
            return
        held = await self._copies(attempt, item.approval)
        approvers = reach.Approvers(self._deps, approval)
        undecided = [vote.user for vote in await approvers.yet_to_vote() if threads.is_person(vote.user)]
        present = frozenset() if item.reminder else await _notified_by_card(attempt, approval)
        # The limit is for each set of approvers, or a large group would leave no copies for an escalation.
        copies_left = MAX_COPIES - sum(copy.approvers == approval.terms.approvers for _, copy in held.values())
        without_copy = await approvers.first_able(
            (who for who in undecided if who not in {*held, *present}), copies_left + 1
        )

        entries = [_new_copy(item.approval, approval, who) for who in without_copy[:copies_left]]
        if item.reminder:
            async with self._deps.database.statements() as tx:
                words = notice_words.reminder(approval, await batches.asked_together(tx, approval))
            shown = (held[who][0] for who in undecided if who in held)
            entries += [_notice(attempt.entry.key, approval, each, words) for each in shown if each.ts and words]
        if entries:
            async with attempt.transaction() as tx:
                for entry in entries:
                    await queue(tx, entry)
        await reach.note_reach(
            self._deps,
            approval,
            too_few=await approvers.too_few(),
            past_cap=approval.reach.past_cap or len(without_copy) > copies_left,
            undelivered=sum(copy.refused for _, copy in held.values()),
        )
        if not approvers.complete:
            raise SlackUnavailable("some of a card's approvers could not be looked up")

    async def draw(self, attempt: Attempt, copy: Copy) -> None:
        """Posts or updates one person's copy."""
        if copy.refused or not (approval := await self._after_double_click(attempt, copy)):
            return
        entry, pending = attempt.entry, approval.status is Status.PENDING
        writer = CardWriter(attempt, approval, by_dm=True)
        passed_on = await self._is_no_longer_approver(attempt, approval, copy) if pending else copy.passed_on
        if not entry.ts:
            if attempt.uncertain or (pending and not passed_on):  # one that may have been posted must be settled too
                await self._post(writer, copy)
            return
        if passed_on:
            await _save(attempt, copy.model_copy(update={"passed_on": True}))
            with suppress(SlackRefused):
                blocks = [rich_text(paragraph(span(PASSED_ON)))]
                await writer.replace(entry.channel, entry.ts, text=PASSED_ON, blocks=blocks)
        elif not await writer.update(entry.channel, entry.ts):
            if pending:
                attempt.set_message(None)
                await _save(attempt, copy := copy.model_copy(update={"replaced": copy.replaced + 1}))
                await self._post(writer, copy)
        elif pending and (why := _reason_to_notify(approval, copy, entry.person)):  # updating a message notifies nobody
            shown = Stored(entry.person, entry.channel, entry.ts, entry.payload)
            notice = _notice(f"again:{approval.card}:{approval.card_version}", approval, shown, why)
            await _save(attempt, _notified(copy, approval), notice)

    async def notify(self, attempt: Attempt, notice: CopyNotice) -> None:
        if (approval := await self._approvals.on_card(notice.approval)) and approval.status is Status.PENDING:
            with suppress(SlackRefused):  # the copy was deleted, or its reader deactivated
                await attempt.post(attempt.entry.key, attempt.entry.channel, notice.copy_ts, text=notice.mrkdwn)

    async def _post(self, writer: CardWriter, copy: Copy) -> None:
        attempt, approval = writer.attempt, writer.approval
        try:
            ts = await writer.post(f"copy:{copy.approval}:{copy.replaced}", attempt.entry.person, None)
        except SlackRefused as refusal:
            log.warning("%s gets no copy of approval %s. %s", attempt.entry.person, approval.id, refusal)
            recount = copies_entry(approval.call.conversation, copy.approval, approval.call.requester.id)
            await _save(attempt, copy.model_copy(update={"refused": True}), recount)
            return
        channel = attempt.posts[-1].channel
        attempt.set_message(ts)
        # From now on it is only updated, and the cards in threads go first.
        await _save(attempt, _notified(copy, approval), channel=channel, priority=Priority.ANSWER)
        if ts not in attempt.new_messages:  # an earlier attempt's, perhaps decided since
            await writer.update(channel, ts)

    async def _copies(self, attempt: Attempt, card: str) -> dict[str, tuple[Stored, Copy]]:
        """The card's copies in the outbox, by the person whom each is for."""
        async with self._deps.database.statements() as tx:
            stored = await copies_of(tx, attempt.entry.conversation, card)
        return {each.person: (each, Copy.model_validate(each.payload)) for each in stored}

    async def _after_double_click(self, attempt: Attempt, copy: Copy) -> Approval | None:
        """Reads the approval, after waiting out a double click: a redraw could move another button under it."""
        approval = await self._approvals.on_card(copy.approval)
        on_card = (approval.together or [approval]) if approval else []
        if not (presses := [each.pressed_at for each in on_card if each.pressed_at]):
            return approval
        async with self._deps.database.statements() as tx:
            wait = DOUBLE_CLICK - (await clock(tx) - max(presses)).total_seconds()
        if wait <= 0:
            return approval
        await asyncio.sleep(min(wait, DOUBLE_CLICK))
        await attempt.take_newest_version()
        return await self._approvals.on_card(copy.approval)

    async def _is_no_longer_approver(self, attempt: Attempt, approval: Approval, copy: Copy) -> bool:
        """Whether the copy's reader is no longer an approver. If Slack can't say, the last answer stands."""
        person, terms = attempt.entry.person, approval.terms
        if any(vote.user == person for vote in approval.votes):
            return False
        try:
            async with asyncio.timeout(reach.LOOK_UP_TIMEOUT):
                reader = await Membership.look_up(self._deps.directory, person, terms.approvers, fresh=False)
            return not may_vote(reader, terms, approval.call.requester.id)
        except (LookupFailed, TimeoutError):
            return copy.passed_on


async def _notified_by_card(attempt: Attempt, approval: Approval) -> frozenset[str]:
    """The people who need no copy, since the card itself notifies them. Empty if Slack can't say who they are."""
    channel, requester = deciding_channel(approval), approval.call.requester.id
    if not channel or (is_automatic(requester) and not approval.terms.post_in):  # nobody follows an alert's thread
        return frozenset()
    if approval.newcomers:  # it was escalated, so its mention has been overlooked once already
        return frozenset([requester])
    if threads.is_dm(channel):
        return frozenset([requester])
    try:
        async with asyncio.timeout(reach.LOOK_UP_TIMEOUT):
            return await attempt.slack.directory.in_channel(channel)
    except (SlackRefused, SlackUnavailable, TimeoutError):
        return frozenset()


def _reason_to_notify(approval: Approval, copy: Copy, person: str) -> str:
    for each in (each for key, each in notice_words.asked_anew(approval).items() if key not in copy.told):
        if each.uncertain:
            return "the outcome is unknown, so this needs your decision"
        if person in [vote.user for vote in each.ran_on] or not each.ran_on:  # broken glass leaves no votes
            return "the service refused this, so you can edit it again"
    if person in notice_words.must_vote_again(approval, copy.cleared):
        return notice_words.VOTE_CLEARED
    if copy.passed_on:
        return "this needs your decision again"
    problems = (words for key, words in notice_words.page_problems(approval).items() if key not in copy.told)
    return "" if any(vote.user == person for vote in approval.votes) else ". ".join(problems)


def _notified(copy: Copy, approval: Approval) -> Copy:
    told = tuple(dict.fromkeys([*copy.told, *notice_words.asked_anew(approval), *notice_words.page_problems(approval)]))
    return copy.model_copy(update={"passed_on": False, "told": told, "cleared": len(approval.cleared_votes)})


def _new_copy(card: str, approval: Approval, person: str) -> NewEntry:
    return NewEntry(
        approval.call.conversation,
        copy_key(card, person),
        Copy(approval=card, approvers=approval.terms.approvers),
        channel=person,
        person=person,
        priority=Priority.CARD,
        uncertain=approval.restored_at is not None,  # a restored database has lost the copies sent since its backup
        only_if_new=True,
    )


def _notice(key: str, approval: Approval, copy: Stored, words: str) -> NewEntry:
    mrkdwn = f"{mention(copy.person)}: {words}. {card_message.summary(approval)}"
    notice = CopyNotice(approval=copy.payload["approval"], copy_ts=copy.ts, mrkdwn=mrkdwn)
    return NewEntry(approval.call.conversation, f"{key}:{copy.person}", notice, copy.channel, copy.person)


async def _save(attempt: Attempt, copy: Copy, *entries: NewEntry, **columns: object) -> None:
    """Stores the copy's state in its own entry, and queues these others in the same transaction."""
    async with attempt.transaction() as tx:
        for entry in entries:
            await queue(tx, entry)
        await change(tx, attempt.entry, payload=copy.model_dump(mode="json"), **columns)
