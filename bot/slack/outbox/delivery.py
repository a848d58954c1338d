"""How a job queues messages for its thread. Each has a key, so a job that is run again queues nothing twice."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from agents.tasks import wait_for_event
from bot.jobs.backoff import backoff
from bot.slack.client.threads import Thread
from bot.slack.markdown.mentions import defuse
from bot.slack.markdown.split import split
from bot.slack.outbox.items import Notice, Text, Upload
from bot.slack.outbox.schedule import holds_up_live_output
from storage.conversations.files import File
from storage.database import Transaction
from storage.errors import DatabaseUnavailable
from storage.jobs.inbox import Job
from storage.outbox import cards, queuing
from storage.outbox.entries import Item, NewEntry
from storage.outbox.outbox import Outbox
from storage.outbox.queuing import channel_of

MAX_MESSAGES = 20
"""How many messages one text may fill. A longer text is also attached as a file."""
_WHOLE_TEXT = "answer.md"
_TOO_LONG = f"This would take {{:,}} messages, so I stop here. All of it is in `{_WHOLE_TEXT}`."


class Delivery:
    def __init__(self, box: Outbox, job: Job) -> None:
        self.job = job
        self.repeated = job.attempt > 1
        self.person = ""
        """Who is waiting. They get a direct message with any text that Slack refuses in the thread."""
        self._outbox = box

    @cached_property
    def thread(self) -> Thread:
        return Thread.of(self.job.claim.conversation)

    @asynccontextmanager
    async def batch(self) -> AsyncIterator["Batch"]:
        """One transaction. Raises ClaimLost if another worker has taken the job over."""
        async with self._outbox.transaction() as tx:
            await self.job.claim.check(tx)
            yield Batch(self, tx)

    async def queue(self, key: str, item: Item, **options: Any) -> None:
        """`options` are fields of `NewEntry`."""
        async with self.batch() as batch:
            await batch.queue(key, item, **options)

    async def post_markdown(self, key: str, markdown: str) -> None:
        """Text that may come from a model or a tool, in at most `MAX_MESSAGES` messages."""
        async with self.batch() as batch:
            await batch.post_markdown(key, markdown)

    async def post_notice(self, key: str, mrkdwn: str, *, to: str | None = None) -> None:
        """Signoff's own words, which may mention people. `to` is a person to send them to, in place of the thread."""
        await self.queue(key, Notice(mrkdwn=mrkdwn), channel=to or self.thread.channel)

    async def upload(self, file: File) -> None:
        await self.queue(
            f"upload:{self.job.id}:{file.path}:{file.digest}", Upload(name=file.name), content=file.content
        )

    async def wait_until_sent(self, unless: asyncio.Event) -> bool:
        """Waits until live output can't get ahead of the thread's queued messages. False once `unless` is set."""
        tries = 0
        while not unless.is_set():
            with suppress(DatabaseUnavailable):
                if not any(map(holds_up_live_output, await self._outbox.pending(self.job.claim.conversation))):
                    return not unless.is_set()
            await wait_for_event(unless, backoff(tries := tries + 1, first=0.02, longest=1))
        return False

    def entry(self, key: str | None, item: Item, **options: Any) -> NewEntry:
        """An outbox entry for the job's conversation. One without a key is never taken for a repeat."""
        conversation = self.job.claim.conversation
        entry = NewEntry(conversation, key or secrets.token_hex(8), item, channel_of(conversation), self.person)
        return replace(entry, **options)


class Batch:
    def __init__(self, delivery: Delivery, tx: Transaction) -> None:
        self._delivery = delivery
        self._tx = tx

    async def queue(self, key: str | None, item: Item, **options: Any) -> bool:
        """False if the key has been queued before."""
        return await queuing.queue(self._tx, self._delivery.entry(key, item, **options))

    async def post_markdown(self, key: str, markdown: str) -> None:
        parts = split(defuse(markdown))
        if too_long := len(parts) > MAX_MESSAGES:
            parts = [*parts[: MAX_MESSAGES - 1], _TOO_LONG.format(len(parts))]
        if await self.post_parts(key, [(Text(markdown=part), None) for part in parts]) and too_long:
            await self.queue(f"{key}:whole", Upload(name=_WHOLE_TEXT), content=markdown.encode(errors="replace"))

    async def post_parts(self, key: str, parts: Sequence[tuple[Text | None, str | None]]) -> bool:
        """Queues all of a text's messages, or none if the key has been queued before.

        Each part comes with the ts of the draft that it completes, if any. A draft without a text is complete already.
        """
        for number, (text, ts) in enumerate(parts):
            if not await self.queue(f"{key}:{number}", text or Text(markdown=""), ts=ts, sent=text is None):
                return False
        return True

    async def release_cards(self) -> None:
        await cards.release_cards(self._tx, self._delivery.job.claim.conversation)
