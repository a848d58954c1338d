"""Careful people. They repeat a click that Slack shows as failed, but never wait for the bot by clicking again.

So a decision that was acknowledged and then lost stays lost, for the judge to find.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress

from benchmarks.chaos.workload.people.cards import Row
from benchmarks.chaos.workload.people.screens import Screens
from benchmarks.chaos.workload.plan import request_of
from bot.demo.fake_slack import Refused, View
from bot.demo.fake_slack.messages.forms import Entry
from bot.demo.fake_slack.people import People

_MAX_PAUSE = 45


def pauses() -> Iterator[float]:
    """Seconds to wait before each try."""
    yield from (0, 1, 2, 4, 8, 16, 30)
    while True:
        yield _MAX_PAUSE


class Clicks:
    """Presses the buttons of one question, on whichever card or copy each person can see, while it is asked."""

    def __init__(self, people: People, screens: Screens, row: Row, did: Counter[str]) -> None:
        self._people = people
        self._screens = screens
        self._question = row.question
        self._order = next(iter(row.amounts))
        self._did = did

    def is_asked(self) -> bool:
        return bool(self._rows())

    def can_see(self, user: str) -> bool:
        return any(self._screens.can_see(user, row) for row in self._rows())

    async def on_screen(self, user: str, is_ready: Callable[[Row], bool] = lambda _: True) -> Row | None:
        """Waits until the person has the question before them. None if it is no longer asked."""

        def theirs() -> list[Row]:
            return [row for row in self._rows() if self._screens.can_see(user, row) and is_ready(row)]

        await self._screens.until(request_of(self._order), lambda: bool(theirs()) or not self.is_asked())
        return next(reversed(theirs()), None)  # a copy, if they have both

    async def press(self, user: str, label: str, before: Callable[[], None] = lambda: None) -> str | None:
        """Gives the trigger id of the click that was acknowledged. `before` is called before each click."""
        async for row in self._tries(user):
            before()
            if trigger := await self.press_once(user, label, row):
                return trigger
        return None

    async def press_once(self, user: str, label: str, row: Row) -> str | None:
        self._did["clicks on a copy by direct message"] += row.message.channel.startswith("D")
        self._did[f'clicks on "{label}"'] += 1
        with suppress(Refused):
            return await self._people.click(user, row.message, row.buttons[label])
        return None

    async def fill_in(
        self,
        user: str,
        label: str,
        entries: Callable[[View], Mapping[str, Entry]],
        before: Callable[[], None] = lambda: None,
    ) -> None:
        """Opens the button's form and submits it, until that goes through. `before` precedes each submission."""
        async for row in self._tries(user):
            if (trigger := await self.press_once(user, label, row)) and (form := await self._screens.form(trigger)):
                before()
                with suppress(Refused):
                    if not await self._people.submit(form, entries(form)):
                        return

    async def _tries(self, user: str) -> AsyncIterator[Row]:
        for pause in pauses():
            await asyncio.sleep(pause)
            if not (row := await self.on_screen(user)):
                return
            self._did["clicks made again because Slack showed an error"] += bool(pause)
            yield row

    def _rows(self) -> list[Row]:
        return [row for row in self._screens.rows(self._order) if row.question == self._question]
