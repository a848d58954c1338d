"""Writes one card to Slack, whether in a thread, in a `post_in` channel or in a direct message."""

import json
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from approvals.types import Approval, Status
from bot.slack.blocks import Block, paragraph, rich_text, span
from bot.slack.cards import card_message
from bot.slack.client.web_api import Payload, RateLimited, SlackRefused, SlackUnavailable
from bot.slack.outbox import metadata
from bot.slack.outbox.attempt import Attempt, TryLater
from storage.database import clock

log = logging.getLogger(__name__)

_KEEPS_RICH_TEXT = rich_text(paragraph(span("Shown as plain text.", "italic")))
"""Ends a plain card that replaces a usual one: Slack may refuse an update that leaves a message with no rich text."""
_UPDATE_ATTEMPTS = 4
"""Of an update that meets `update_failed`, a fault inside Slack that tends to pass, before the card is replaced."""
_OUTCOME_POLL = 1.0
_VERSION = "version:"


@dataclass(frozen=True)
class CardWriter:
    attempt: Attempt
    approval: Approval
    live: bool = True
    by_dm: bool = False

    @property
    def digest(self) -> str:
        """A hash of the card's blocks, which not every change of its approval changes."""
        card = card_message.card(self.approval, live=self.live, by_dm=self.by_dm)
        return metadata.digest(json.dumps(card.blocks))

    async def post(self, key: str, channel: str, thread_ts: str | None) -> str:
        """Gives the card's ts. If an earlier attempt posted it, it may show an earlier state. Raises SlackRefused."""
        since = min(each.created_at for each in self.approval.together or [self.approval]).timestamp()
        post = partial(self.attempt.post, key, channel, thread_ts, event_type=metadata.CARD, since=since)
        return str(await self._send(post, await self.attempt.groups_to_mention(self.approval.terms.approvers)))

    async def update(self, channel: str, ts: str) -> bool:
        """Redraws the card in this message. False if Slack will not update it."""
        if await self._waits_for_outcome():
            raise TryLater("the call's outcome", _OUTCOME_POLL)
        groups = await self.attempt.slack.directory.group_ids(self.approval.terms.approvers)
        try:
            await self._send(partial(self.replace, channel, ts), groups)
        except RateLimited:
            self.attempt.slack.budget.note_update(limited=True)
            raise
        except SlackRefused as refusal:
            if refusal.code == "update_failed" and self.attempt.entry.failures + 1 < _UPDATE_ATTEMPTS:
                raise SlackUnavailable(str(refusal)) from None
            log.warning("A card of approval %s could not be updated. %s", self.approval.id, refusal)
            return False
        self.attempt.slack.budget.note_update()
        return True

    async def replace(self, channel: str, ts: str, *, blocks: list[Block], **content: Any) -> None:
        """Puts this content in the card's place. Raises SlackRefused."""
        update = partial(self.attempt.call, "chat.update", channel=channel, ts=ts, **content)
        try:
            await update(blocks=blocks)
        except SlackRefused as refusal:
            if refusal.code != "block_mismatch":
                raise
            await update(blocks=[*blocks, _KEEPS_RICH_TEXT])

    async def _waits_for_outcome(self) -> bool:
        """Whether to leave out "Approved" and "Running" for now, so that one update of the card may do.

        Slack's limit on updates is the first that a busy workspace meets.
        """
        slack, on_card = self.attempt.slack, self.approval.together or [self.approval]
        unended = {each.status for each in on_card if not each.status.has_ended}
        pressed_at = max((each.pressed_at for each in on_card if each.pressed_at), default=None)
        if not (slack.budget.updates_are_scarce and pressed_at and unended):
            return False
        if not unended <= {Status.APPROVED, Status.RUNNING}:
            return False
        async with slack.outbox.database.statements() as tx:
            return (await clock(tx) - pressed_at).total_seconds() < slack.timings.card_outcome_wait

    async def _send(self, send: Callable[..., Awaitable[Any]], groups: dict[str, str]) -> Any:
        """Sends the usual card or, if Slack refuses that, a plain one."""
        draw = partial(card_message.card, self.approval, live=self.live, by_dm=self.by_dm, groups=groups)
        try:
            card = draw()
            return await send(text=card.text, blocks=self._with_version(card.blocks))
        except SlackRefused as refusal:
            if refusal.code == "update_failed":  # nothing is wrong with the card
                raise
        card = draw(plain=True)
        return await send(text=card.text, blocks=self._with_version(card.blocks))

    def _with_version(self, blocks: list[Block]) -> list[Block]:
        return [blocks[0] | {"block_id": f"{_VERSION}{self.approval.card_version}"}, *blocks[1:]]


def version_shown(message: Payload) -> int:
    """The version of its approval that a card, as read back from Slack, was drawn from. 0 if it does not say."""
    first: Block = next(iter(message.get("blocks") or ()), {})
    found = re.fullmatch(rf"{_VERSION}([0-9]+)", first.get("block_id", ""))
    return int(found[1]) if found else 0
