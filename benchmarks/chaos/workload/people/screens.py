"""What Slack shows of each request. Each message is read when it changes, so nothing has to search the workspace."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from benchmarks.chaos.verdict.evidence import Card
from benchmarks.chaos.workload.people.cards import ORDER, Row, is_card, read_card
from benchmarks.chaos.workload.plan import request_of
from bot.demo.fake_slack import Message, View, Workspace
from bot.demo.fake_slack.messages.text import readable

T = TypeVar("T")

_FORM_WITHIN = 4


class Screens:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cards = defaultdict[str, dict[str, tuple[Card, list[Row]]]](dict)  # by order and ts
        self._roots = defaultdict[str, dict[str, Message]](dict)
        self._announcements = defaultdict[str, dict[str, Message]](dict)
        self._requests: dict[str, int] = {}  # by the ts of a thread
        self._changes = defaultdict[int, asyncio.Event](asyncio.Event)
        self._forms = defaultdict[str, asyncio.Future[View]](asyncio.Future)
        self.on_row: Callable[[Row], None] = lambda _: None
        """Is given each row of buttons of each version of a card."""
        self.changed_at = time.monotonic()
        """When the bot last posted, updated or deleted a message."""
        workspace.observers.add(lambda subject: asyncio.get_running_loop().call_soon(self._look_at, subject))

    def follow(self, root: Message, request: int) -> None:
        self._requests[root.ts] = request

    def follow_command(self, root: Message, order: str) -> None:
        self.follow(root, request_of(order))
        self._roots[order][root.ts] = root

    def roots(self, order: str) -> list[Message]:
        """Of the threads of its command."""
        return [*filter(self._exists, self._roots[order].values())]

    def cards(self, order: str) -> list[Card]:
        return [card for card, _ in self._cards[order].values()]

    def rows(self, order: str) -> list[Row]:
        return [row for _, rows in self._cards[order].values() for row in rows]

    def announcements(self, order: str) -> int:
        return sum(map(self._exists, self._announcements[order].values()))

    def can_see(self, user: str, row: Row) -> bool:
        return self._workspace.channels[row.message.channel].includes(self._workspace.people[user])

    async def until(self, request: int, look: Callable[[], T | None]) -> T:
        """Looks again whenever something of this request changes."""
        while not (found := look()):
            await self._changes[request].wait()
        return found

    async def form(self, trigger: str) -> View | None:
        """The form that a click has opened. None if it opened none in time, or only a notice."""
        with suppress(TimeoutError):
            view = await asyncio.wait_for(self._forms[trigger], _FORM_WITHIN)
            return view if "submit" in view.body else None
        return None

    def _exists(self, message: Message) -> bool:
        return self._workspace.message(message.channel, message.ts) is message

    def _look_at(self, subject: Message | View) -> None:
        if isinstance(subject, View):
            if not self._forms[subject.trigger_id].done():
                self._forms[subject.trigger_id].set_result(subject)
        elif subject.is_from_bot and not subject.only_for:
            self.changed_at = time.monotonic()
            orders = self._read(subject)
            request = request_of(orders[0]) if orders else self._requests.get(subject.root_ts, -1)
            if change := self._changes.pop(request, None):
                change.set()

    def _read(self, message: Message) -> list[str]:
        """Notes a card, a slash command's first message or an announcement, and gives the orders that it is about."""
        if is_card(message):
            cards, rows = read_card(message)
            for order, card in cards.items():
                self._cards[order][message.ts] = card, [row for row in rows if order in row.amounts]
                if not self._exists(message):
                    del self._cards[order][message.ts]
            for row in rows:
                self.on_row(row)
            return [*cards]
        if " used `/" in message.text:
            self.follow_command(message, order := ORDER.findall(readable(message))[0])
            return [order]
        if "*Break glass:*" in message.text:
            for order in ORDER.findall(message.text):
                self._announcements[order][message.ts] = message
        return []
