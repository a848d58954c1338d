"""Sends the outbox's cards and reminders. A card is always drawn from its approval's row, as it is at that moment."""

import asyncio
import logging
from operator import itemgetter

from pydantic import BaseModel

from approvals import batches
from approvals.decisions import Approvals
from approvals.people import deciders
from approvals.types import Approval, Status
from bot.display.wording.on_call_text import escalated_after
from bot.slack.cards import card_message
from bot.slack.cards.refs import DOUBLE_CLICK
from bot.slack.cards.status_text import addressed
from bot.slack.client.threads import Thread, is_dm
from bot.slack.client.web_api import SlackRefused
from bot.slack.markdown import escape
from bot.slack.outbox.approvals import notice_words
from bot.slack.outbox.approvals.card_writing import CardWriter
from bot.slack.outbox.attempt import Attempt
from bot.slack.outbox.items import Notice, Reminder
from storage.calls import approvals as rows
from storage.database import Database, clock
from storage.outbox.cards import Card, Copies

log = logging.getLogger(__name__)


class Placement(BaseModel):
    """Stored with the approval."""

    posted: dict[str, str] = {}
    """Each card's ts, by channel. The one in the conversation's own channel is in its thread."""
    attempted: list[str] = []
    """Other channels that may have a card, noted before posting so that a crash can't leave it live for ever."""
    notified: list[str] = []
    told: list[str] = []
    """The keys, from `notice_words`, of the notices that its approvers have been sent."""
    cleared: int = 0
    """How many of its cleared votes have been notified."""
    replaced: int = 0
    """How many of its cards could not be updated, and were posted anew."""
    posted_ending: str = ""
    """The digest of the last card that was posted with its ending, so that the same ending is not posted twice."""


class CardSync:
    def __init__(self, database: Database, approvals: Approvals) -> None:
        self._database = database
        self._approvals = approvals

    async def draw(self, attempt: Attempt, card: Card) -> None:
        """Updates the approval's cards, and posts those that are missing or can't be updated."""
        approval = await self._approvals.on_card(card.approval)
        if approval and (delay := await self._double_click_delay(approval)):
            await asyncio.sleep(delay)  # once only, or steady presses would put the card off without end
            await attempt.take_newest_version()
            approval = await self._approvals.on_card(card.approval)
        if approval:
            await _Cards(attempt, approval, await self._placement(approval)).draw(self._approvals)

    async def remind(self, attempt: Attempt, reminder: Reminder) -> None:
        """Each call of a batch has its own timer, and only that of the first one that is pending counts."""
        approval = await self._approvals.on_card(reminder.approval)
        if approval and approval.id == reminder.approval and approval.status is Status.PENDING:
            await attempt.queue(Copies(approval=approval.card, reminder=True), key=f"{attempt.entry.key}:copies")
            async with self._database.statements() as tx:
                words = notice_words.reminder(approval, await batches.asked_together(tx, approval))
            if words:
                cards = _Cards(attempt, approval, await self._placement(approval))
                await cards.notify(attempt.entry.key, words, _deciders(approval))

    async def _placement(self, approval: Approval) -> Placement:
        async with self._database.statements() as tx:
            return Placement.model_validate(await rows.cards(tx, approval.card))

    async def _double_click_delay(self, approval: Approval) -> float:
        """Seconds until a redraw in this turn can no longer move a live button under the second half of a double click.

        That button could be a held card's Withdraw, "It happened", or one of a neighbouring or a new card. In a
        `post_in` channel, the neighbours are other conversations' cards.
        """
        async with self._database.statements() as tx:
            turn = await batches.in_turn_of(tx, approval.call)
            presses = [(each.pressed_at, each) for each in turn if each.pressed_at]
            if not presses:
                return 0
            at, pressed = max(presses, key=itemgetter(0))
            keeps_its_buttons = pressed.status is Status.PENDING and pressed.votes
            live = (card_message.has_buttons(each) for each in turn if not (each is pressed and keeps_its_buttons))
            if not (pressed.terms.post_in or any(live)):
                return 0
            since = (await clock(tx) - at).total_seconds()
        return min(max(DOUBLE_CLICK - since, 0), DOUBLE_CLICK)


class _Cards:
    """The cards of one approval, during one attempt."""

    def __init__(self, attempt: Attempt, approval: Approval, placement: Placement) -> None:
        self._attempt = attempt
        self._approval = approval
        self._placement = placement
        self._thread = Thread.find(approval.call.conversation)

    async def draw(self, approvals: Approvals) -> None:
        approval, placement = self._approval, self._placement
        # Missing cards come first, so that a rate limit on updates does not hold them up.
        earlier = dict(placement.posted)
        try:
            await self._post_missing()
            for channel, ts in earlier.items():
                is_stale = (
                    not await self._update(channel, ts) and placement.posted_ending != self._writer(channel).digest
                )
                if is_stale and _must_be_current(approval, channel):
                    del placement.posted[channel]
                    placement.replaced += 1
            await self._post_missing()
        except SlackRefused as refusal:
            log.error("The card of approval %s is undeliverable. %s", approval.id, refusal)
            await self._give_up(approvals, refusal, earlier)
            return
        if newcomers := _unnotified(approval, placement):  # updating a card notifies nobody
            about = _asked_anew_unnotified(approval, placement) or approval
            key = f"notice:{about.id}:{about.revision}:{len(approval.terms.approvers)}"
            await self.notify(key, f"{_why_asked(about, newcomers)} this needs your decision", newcomers)
            await self._note_notified()
        if placement.cleared < (cleared := len(approval.cleared_votes)):
            voters = notice_words.must_vote_again(approval, placement.cleared)
            await self.notify(f"cleared:{approval.card}:{cleared}", notice_words.VOTE_CLEARED, voters)
            placement.cleared = cleared
            await self._save()
        for key, words in notice_words.page_problems(approval).items():
            if key not in placement.told:
                await self.notify(key, words, _deciders(approval))
                placement.told.append(key)
                await self._save()

    async def notify(self, key: str, words: str, people: list[str]) -> None:
        """Mentions those of the people who have not voted, beside the card on which they decide."""
        approval, channel = self._approval, deciding_channel(self._approval)
        thread_ts = self._thread_in(channel) or self._placement.posted.get(channel or "")
        voted = {vote.user for vote in approval.votes}
        people = [who for who in people if who not in voted]
        if channel and is_dm(channel):
            people = [who for who in people if who == approval.call.requester.id]
        if not (channel and thread_ts and people):
            return  # the approvers are reached through their copies
        groups = await self._attempt.groups_to_mention(people)
        names = [
            escape.escape(who) if who[0] == "@" and who not in groups else addressed(groups.get(who, who))
            for who in people
        ]
        await self._post_notice(
            key, channel, thread_ts, f"{' '.join(names)}: {words}. {card_message.summary(approval)}"
        )

    async def _post_missing(self) -> None:
        approval, placement, attempt = self._approval, self._placement, self._attempt
        for channel in _unposted(approval, placement):
            if channel != _thread_channel(approval):
                placement.attempted = [channel]
                await self._save()
            key = f"card:{approval.card}:{placement.replaced}"
            placement.posted[channel] = await self._writer(channel).post(key, channel, self._thread_in(channel))
            if approval.status.has_ended and placement.posted[channel] in attempt.new_messages:
                placement.posted_ending = self._writer(channel).digest
            await (self._note_notified() if channel == deciding_channel(approval) else self._save())
            if placement.posted[channel] not in attempt.new_messages:  # an earlier attempt's, perhaps decided since
                await self._update(channel, placement.posted[channel])

    async def _update(self, channel: str, ts: str) -> bool:
        return await self._writer(channel).update(channel, ts)

    def _writer(self, channel: str) -> CardWriter:
        return CardWriter(self._attempt, self._approval, live=channel == deciding_channel(self._approval))

    async def _give_up(self, approvals: Approvals, refusal: SlackRefused, earlier: dict[str, str]) -> None:
        """Nobody can be asked, so nothing runs. The `earlier` cards still show how it ends."""
        approval, placement = self._approval, self._placement
        if placement.attempted:
            placement.attempted = []
            await self._save()
        if approval.status is Status.PENDING:
            elsewhere = f" in {channel}" if (channel := approval.terms.post_in) else ""
            reason = f"The approval card was undeliverable{elsewhere} ({refusal.code}), so nobody could be asked."
            for each in approval.decided_together:
                await approvals.cancel(each.id, reason)
            return
        for channel in earlier.keys() & placement.posted.keys():
            await self._update(channel, placement.posted[channel])
        if self._thread and not placement.posted:
            ending = approval.reason or (
                f"Outcome: {approval.outcome.status}." if approval.outcome else approval.status
            )
            words = f"{escape.escape(approval.call.tool)}: {escape.escape(ending)}"
            await self._attempt.queue(Notice(mrkdwn=words), key=f"no-card:{approval.card}", to=self._thread.channel)

    async def _post_notice(self, key: str, channel: str, thread_ts: str, mrkdwn: str) -> None:
        try:
            await self._attempt.post(key, channel, thread_ts, text=mrkdwn)
        except SlackRefused as refusal:
            log.error("A notice is undeliverable. %s", refusal)

    async def _note_notified(self) -> None:
        self._placement.notified += _unnotified(self._approval, self._placement)
        self._placement.told = [*dict.fromkeys([*self._placement.told, *notice_words.asked_anew(self._approval)])]
        await self._save()

    async def _save(self) -> None:
        async with self._attempt.transaction() as tx:
            await rows.set_cards(tx, self._approval.card, self._placement.model_dump())

    def _thread_in(self, channel: str | None) -> str | None:
        """The ts of the conversation's thread, if that is in this channel."""
        return self._thread.ts if self._thread and self._thread.channel == channel else None


def _thread_channel(approval: Approval) -> str | None:
    """The channel of the conversation's thread, if it has one."""
    thread = Thread.find(approval.call.conversation)
    return thread.channel if thread else None


def deciding_channel(approval: Approval) -> str | None:
    return approval.terms.post_in or _thread_channel(approval)


def _must_be_current(approval: Approval, channel: str) -> bool:
    """Whether this is the card on which people decide, or the one that tells the thread how it ended."""
    if approval.status is Status.PENDING:
        return channel == deciding_channel(approval)
    return channel == _thread_channel(approval) and approval.status.has_ended


def _deciders(approval: Approval) -> list[str]:
    return deciders(approval.terms, approval.call.requester.id) or [approval.call.requester.id]


def _why_asked(approval: Approval, people: list[str]) -> str:
    if approval.just_refused and not approval.votes:
        return "the service refused the edit, but you can edit it again, so"
    if approval.escalation and set(people) <= set(approval.newcomers):
        return f"nobody has decided this in {escalated_after(approval)}, so"
    if approval.uncertain:
        return "the outcome is unknown, so"
    return "now that its reason is given," if approval.call.reason and not approval.edits else "after an edit,"


def _unposted(approval: Approval, placement: Placement) -> list[str]:
    elsewhere = [deciding_channel(approval)] if approval.status is Status.PENDING else []
    wanted = dict.fromkeys([*placement.attempted, *elsewhere, _thread_channel(approval)])
    return [channel for channel in wanted if channel and channel not in placement.posted]


def _asked_anew_unnotified(approval: Approval, placement: Placement) -> Approval | None:
    """A call on the card that needs another decision, of which nobody has been notified."""
    return next((each for key, each in notice_words.asked_anew(approval).items() if key not in placement.told), None)


def _unnotified(approval: Approval, placement: Placement) -> list[str]:
    if approval.status is not Status.PENDING or not deciding_channel(approval):
        return []
    if back := _asked_anew_unnotified(approval, placement):
        return [vote.user for vote in back.ran_on if back.just_refused] or _deciders(back)
    known = {*placement.notified, *(vote.user for vote in approval.votes)}
    return [who for who in _deciders(approval) if who not in known]
