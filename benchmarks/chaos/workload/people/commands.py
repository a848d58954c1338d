"""A person types a command, and types it again if they are told that it was not taken."""

import asyncio
import time
from collections import Counter, defaultdict
from itertools import count

from benchmarks.chaos.verdict.evidence import Case, Ending, Trail
from benchmarks.chaos.workload.people.clicks import pauses
from benchmarks.chaos.workload.people.screens import Screens
from benchmarks.chaos.workload.people.threads import OVER_LIMIT, command_results
from benchmarks.chaos.workload.plan import Action, Request, Way, typed_again
from bot.demo.fake_slack import Refused, Sandbox
from bot.demo.fake_slack.workspace import BOT_USER

_MAY_HAVE_BEEN_TAKEN = "Unless your command shows up"


class Commands:
    def __init__(self, sandbox: Sandbox, screens: Screens, did: Counter[str]) -> None:
        self._sandbox = sandbox
        self._screens = screens
        self._did = did
        self._keyboards = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def call(self, case: Case, action: Action) -> None:
        """Returns when the command has ended."""
        request, attempts, trail = case.request, count(2), case.trails[action.order]
        for pause in pauses():
            await asyncio.sleep(pause)
            self._did["commands typed again"] += bool(pause)
            refusals = self._answers(trail.action.order).count(OVER_LIMIT)
            try:
                if await self._type(request, trail.action) and await self._is_taken(trail.action, refusals):
                    return
            except Refused:
                trail.acknowledged = False
                trail = Trail(typed_again(action, next(attempts)), time.monotonic())
                case.trails[trail.action.order] = trail

    def results(self, order: str) -> list[str]:
        return [answer for answer in self._answers(order) if answer != OVER_LIMIT]

    def _answers(self, order: str) -> list[str]:
        return [each for root in self._screens.roots(order) for each in command_results(self._sandbox.workspace, root)]

    async def _type(self, request: Request, action: Action) -> bool:
        """False if it was plainly refused. Raises Refused if nobody can tell whether it was taken."""
        people, user, channel = self._sandbox.people, request.requester, request.channel
        words = " ".join([action.tool, *map(str, action.args.values())])
        if request.way is Way.BANG:
            root, _ = people.say(user, channel, f"<@{BOT_USER}> !{words}")
            self._screens.follow_command(root, action.order)
            return True
        notes = self._sandbox.workspace.ephemerals
        async with self._keyboards[user]:  # so that a note can only be about this command
            read = len(notes)
            await people.command(user, channel, f"/signoff {words}")
        said = [
            each.text
            for each in notes[read:]
            if (each.only_for, each.channel) == (user, channel) and not each.thread_ts
        ]
        if said and _MAY_HAVE_BEEN_TAKEN in said[0]:
            raise Refused(said[0])
        return not said

    async def _is_taken(self, action: Action, earlier_refusals: int) -> bool:
        """Waits for its result, for a card that says that people stopped it, or for a refusal."""

        def is_refused() -> bool:
            return self._answers(action.order).count(OVER_LIMIT) > earlier_refusals

        def has_ended() -> bool:
            headlines = {card.headline for card in self._screens.cards(action.order)}
            return bool(headlines & {Ending.REJECTED, Ending.WITHDRAWN} or self.results(action.order))

        await self._screens.until(action.request, lambda: has_ended() or is_refused())
        return not is_refused()
