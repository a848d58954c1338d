"""What people do about each question that a card asks: what the plan says, or what the shop's ledger shows."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from functools import partial
from random import Random

from benchmarks.chaos.verdict.evidence import Consent, Ending, Evidence, Means, Trail
from benchmarks.chaos.workload import staff
from benchmarks.chaos.workload.people.cards import Row
from benchmarks.chaos.workload.people.clicks import Clicks
from benchmarks.chaos.workload.plan import ON_CALL_WAIT, Decision, Way, request_of
from bot.demo.fake_slack import View
from bot.demo.fake_slack.messages.forms import Entry, inputs

QUESTIONS = ("Approve", "Approve all", "It happened")
"""The first button of a row that asks for a decision."""
_MAX_THINKING = 0.5


class Deciders:
    """Those who deal with one question."""

    def __init__(self, clicks: Clicks, row: Row, evidence: Evidence, seed: int) -> None:
        self._clicks = clicks
        self._row = row
        self._evidence = evidence
        self._case = evidence.cases[request_of(next(iter(row.amounts)))]
        self._trails = [self._case.trails[order] for order in row.amounts]
        self._action = self._trails[0].action
        self._voters = self._action.approvers[: max(self._action.quorum, 1)]
        self._random = Random(f"{seed} {self._action.order} {len(self._trails[0].consents)}")
        self._approve_label = row.question[0]

    async def decide(self) -> None:
        if "It happened" in self._row.buttons:
            await self._look_into()
            return
        if self._action.intruder:
            await self._intrude()
        await asyncio.sleep(self._random.uniform(0, _MAX_THINKING))
        await (self._decide_batch() if len(self._trails) > 1 else self._decide_call())

    async def _decide_call(self) -> None:
        action, voters, clicks = self._action, self._voters, self._clicks
        match action.decision:
            case Decision.EDIT if self._row.amounts[action.order] == action.amount:
                await self._edit()
            case Decision.APPROVE | Decision.EDIT:
                await self._vote(action.approvers if action.at_once else voters, self._approve_label)
            case Decision.REJECT:
                await self._vote(voters[:-1], "Approve")
                await self._reject(voters[-1])
            case Decision.CONTEST:
                await asyncio.gather(self._reject(action.approvers[-1]), self._vote(voters, "Approve"))
            case Decision.WITHDRAW:
                await asyncio.gather(self._withdraw(), self._vote(voters if action.at_once else (), "Approve"))
            case Decision.ALLOW:
                await self._vote(voters, "Allow for 2h", Means.ALLOW)
            case Decision.ESCALATE:
                await clicks.on_screen(staff.SECONDARY, lambda row: row.escalated)
                await self._vote([staff.SECONDARY], "Approve")
            case Decision.BREAK_GLASS:
                await asyncio.sleep(ON_CALL_WAIT)
                await self._break_glass()

    async def _decide_batch(self) -> None:
        rejected = [trail for trail in self._trails if trail.action.decision is Decision.REJECT]
        user, refuse = self._voters[0], partial(_refuse, rejected, Ending.REJECTED)
        if not rejected:
            await self._vote(self._action.approvers if self._action.at_once else self._voters, "Approve all")
        elif rejected == self._trails:
            await self._clicks.press(user, "Reject all", refuse)
        else:
            chosen = [trail for trail in self._trails if trail not in rejected]

            def ticks(form: View) -> dict[str, Entry]:
                name, block = next(iter(inputs(form).items()))
                options = {each["text"]["text"]: each["value"] for each in block["element"]["options"]}
                return {name: [options[text] for text in options if any(each.action.order in text for each in chosen)]}

            def note() -> None:
                refuse()
                self._consent(user, trails=chosen)

            await self._clicks.fill_in(user, "Choose", ticks, note)

    async def _intrude(self) -> None:
        """Whoever may decide only later tries now. Otherwise someone tries who never may."""
        requester, decision = self._case.request.requester, self._action.decision
        others = [user for user in (requester, staff.BYSTANDER, staff.SRE) if user not in self._action.approvers]
        user = staff.SECONDARY if decision is Decision.ESCALATE else self._random.choice(others)
        if self._clicks.can_see(user):
            self._evidence.did["tries by people who may not decide, or not yet"] += 1
            await (self._break_glass() if decision is Decision.BREAK_GLASS else self._vote([user], self._approve_label))

    async def _edit(self) -> None:
        """A second voter then approves from a screen that is out of date, before the card asks anew."""
        editor, last, amount = self._voters[0], self._voters[-1], self._action.amount + 1
        outdated = await self._clicks.on_screen(last)
        note = partial(self._consent, editor, amount=amount)
        await self._clicks.fill_in(editor, "Edit", lambda _: {"amount": str(amount)}, note)
        if outdated and last != editor:
            self._consent(last)
            await self._clicks.press_once(last, "Approve", outdated)

    async def _reject(self, user: str) -> None:
        note = partial(_refuse, self._trails, Ending.REJECTED)
        await self._clicks.fill_in(user, "Reject", lambda _: {"reason": "Not this one."}, note)

    async def _withdraw(self) -> None:
        if self._case.request.way is not Way.CALLS:  # a program withdraws its own
            note = partial(_refuse, self._trails, Ending.WITHDRAWN)
            await self._clicks.press(self._case.request.requester, "Withdraw", note)

    async def _break_glass(self) -> None:
        note = partial(self._consent, staff.SRE, Means.GLASS)
        await self._clicks.fill_in(staff.SRE, "Break glass", lambda _: {"reason": "It can't wait."}, note)

    async def _look_into(self) -> None:
        """Answers "Outcome unknown" from the shop's ledger, once the shop has finished what it was doing."""
        trail, bookings = self._trails[0], self._evidence.ledger[self._action.order]
        if not bookings:
            trail.asked_anew = time.monotonic()
        await asyncio.sleep(self._random.uniform(0, _MAX_THINKING))
        if bookings:
            await asyncio.sleep(bookings[-1].until - time.monotonic())
            await self._clicks.press(self._voters[0], "It happened")
        elif self._random.random() < 2 / 3:
            await self._vote(self._voters, "Run it again")
        else:
            await self._clicks.press(self._voters[0], "It didn't", partial(_refuse, [trail], Ending.FAILED))

    async def _vote(self, voters: Sequence[str], label: str, means: Means = Means.VOTE) -> None:
        async def press(user: str) -> None:
            await self._clicks.press(user, label, partial(self._consent, user, means))

        users = [*voters] * self._action.clicks
        if self._action.at_once and len(users) > 1:
            self._evidence.did["simultaneous votes"] += len(users)
            await asyncio.gather(*map(press, users))
        else:
            for user in users:
                await press(user)

    def _consent(self, user: str, means: Means = Means.VOTE, *, trails: Sequence[Trail] = (), amount: int = 0) -> None:
        """By default, to all the calls of the question, with the amounts that the card shows."""
        for trail in trails or self._trails:
            shown = self._row.amounts[trail.action.order]
            trail.consents.append(Consent(amount or shown, user, time.monotonic(), means))


def _refuse(trails: Iterable[Trail], ending: Ending) -> None:
    for trail in trails:
        trail.refusals.add(ending)
