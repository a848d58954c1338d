"""Looks up the person behind a click, and stores all of their decisions or none."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from typing import TypeVar

from approvals import batches, spans, transitions
from approvals.callers import judged_as
from approvals.decisions.effects import apply, edited_call, split_cards
from approvals.decisions.permission import VoterInfo, choice_of, permit_decision, permit_glass
from approvals.decisions.refusals import UNKNOWN, AlreadyVoted, DecisionRefused, Unchecked, outdated, too_late
from approvals.people import LookupFailed, Membership, NotFound
from approvals.people.voters import VoterLookUps
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import (
    Approval,
    BreakGlass,
    Call,
    Decision,
    GiveReason,
    KeptClick,
    Person,
    Revise,
    Seen,
    Status,
)
from storage.calls import approvals as rows
from storage.database import clock
from storage.maintenance import highwater

T = TypeVar("T")
_VOTING = ("approve", "edit", "reject", "attest")
"""The choices that are open to a pending approval's approvers."""
_MAX_AGE = 30.0
"""Seconds for which an answer about the requester, or one that is newer than a kept click, is good enough."""


class Approvals:
    def __init__(self, deps: ApprovalDeps) -> None:
        self._deps = deps

    async def get(self, approval: str) -> Approval | None:
        async with self._deps.database.statements() as tx:
            document = await rows.get(tx, approval)
        return Approval.model_validate(document) if document else None

    async def on_card(self, card: str) -> Approval | None:
        """The approval that stands for the card which this one is on, with any others on it in `together`."""
        if (found := await self.get(card)) is None or not (batch := (await self.with_batch(found)).together):
            return found
        return batches.leading(batch).changed(together=batch)

    async def with_batch(self, approval: Approval) -> Approval:
        if approval.call.series is None:
            return approval
        async with self._deps.database.statements() as tx:
            return await batches.read_together(tx, approval)

    async def open_in(self, conversation: str) -> list[Approval]:
        """Those that the conversation is paused on: undecided, or decided and not yet acted on."""
        async with self._deps.database.statements() as tx:
            return [Approval.model_validate(document) for document in await rows.open_in(tx, conversation)]

    async def detached_in(self, conversation: str) -> list[Approval]:
        """Those about unknown outcomes that are still to be settled, though their turns have gone on."""
        async with self._deps.database.statements() as tx:
            return [Approval.model_validate(document) for document in await rows.detached_in(tx, conversation)]

    async def unfinished_in(self, conversation: str) -> list[Approval]:
        """Both the open ones and the detached ones."""
        async with self._deps.database.statements() as tx:
            return [Approval.model_validate(document) for document in await rows.unfinished_in(tx, conversation)]

    async def check(self, user: str, seen: Seen, choice: str) -> Approval:
        """The approval, if the person could make this choice now. For before opening a form. Raises DecisionRefused.

        If they can't be looked up, the form may open: it shows only what their card did, and submitting is checked.
        """
        found = await self._known(seen.approval)
        found = await self.with_batch(found) if seen.also else found

        async def permit(voters: Sequence[VoterInfo]) -> None:
            async with self._refusals_recorded(user, found, choice):
                permit_decision(self._deps, found, seen, choice, voters[0])
                if choice == "break_glass":
                    async with self._deps.database.statements() as tx:
                        permit_glass(found, voters[0], await clock(tx) + self._deps.time_shift)

        try:
            await self._as_voter(VoterLookUps(self._deps.directory, user), [found], [choice], permit)
        except Unchecked:
            if not seen.matches(found):
                raise outdated(seen, found) from None
        return found

    async def decide(self, user: str, *decisions: Decision) -> list[Approval]:
        """Records all of the decisions, or raises DecisionRefused and records none. A worker then acts on them."""
        return await self._decide(VoterLookUps(self._deps.directory, user), decisions)

    async def decide_kept(
        self,
        click: KeptClick,
        decisions: Sequence[Decision],
        now: datetime,
        *,
        then: Callable[[ApprovalTransaction], Awaitable[None]],
    ) -> None:
        """As `decide`. If the click counts, `then` runs in the same transaction.

        Any look-up since the click will do, so all the clicks that have waited for a group share one.
        """
        age = min((now - click.at).total_seconds(), _MAX_AGE)
        await self._decide(VoterLookUps(self._deps.directory, click.user, max_age=age), decisions, click, then)

    async def _decide(
        self,
        look_ups: VoterLookUps,
        decisions: Sequence[Decision],
        kept: KeptClick | None = None,
        then: Callable[[ApprovalTransaction], Awaitable[None]] | None = None,
    ) -> list[Approval]:
        if not (decisions := [one for each in decisions for one in each.each()]):
            return []
        found = [await self._known(each.approval) for each in decisions]
        edits = [(approval, each) for approval, each in zip(found, decisions, strict=True) if isinstance(each, Revise)]
        together = partial(self._decide_together, look_ups.user, decisions, then)
        judged_anew = any(isinstance(each, Revise | BreakGlass | GiveReason) for each in decisions)
        try:
            with spans.click(look_ups.user, choice_of(decisions[0]), found[0]):
                return await self._as_voter(look_ups, found, [*map(choice_of, decisions)], together, judged_anew, kept)
        except Unchecked:
            for approval, edit in edits:  # the form is still open, and bad values must not be kept
                edited_call(self._deps, approval, edit)
            raise

    async def _decide_together(
        self,
        user: str,
        decisions: Sequence[Decision],
        then: Callable[[ApprovalTransaction], Awaitable[None]] | None,
        voters: Sequence[VoterInfo],
    ) -> list[Approval]:
        decided = []
        try:
            async with self._deps.transaction() as transaction:
                for decision, voter in zip(decisions, voters, strict=True):
                    transaction.names[user] = voter.person.name
                    approval = await transaction.get(decision.approval)
                    assert approval is not None
                    try:
                        decided.append(await apply(self._deps, transaction, approval, decision, voter))
                    except AlreadyVoted:  # on one call of a batch, which does not keep them from deciding the others
                        if approval.call.series is None or (decision is decisions[-1] and not decided):
                            raise
                await split_cards(transaction, decided)
                for conversation in sorted({each.call.conversation for each in decided}):
                    await transaction.wake(conversation)
                if then:
                    await then(transaction)
        except DecisionRefused as refusal:
            assert approval is not None
            await self._record_refusal(user, approval, choice_of(decision), refusal)
            raise
        await highwater.write(self._deps.database, transaction.log.seq)  # so that a restore can't undo it unnoticed
        return decided

    async def cancel(self, approval: str, reason: str) -> None:
        """Ends a request that nobody can be asked about."""
        async with self._deps.transaction() as transaction:
            if (found := await transaction.get(approval)) and found.status.waiting:
                await transitions.cancel(transaction, found, reason)
                await transaction.wake(found.call.conversation)

    async def _known(self, approval: str) -> Approval:
        if found := await self.get(approval):
            return found
        raise DecisionRefused(UNKNOWN)

    async def _as_voter(
        self,
        look_ups: VoterLookUps,
        approvals: Sequence[Approval],
        choices: Sequence[str],
        attempt: Callable[[Sequence[VoterInfo]], Awaitable[T]],
        judged_anew: bool = False,
        kept: KeptClick | None = None,
    ) -> T:
        """Makes the attempt with what is known of the voter, and again after looking up a group that it hangs on.

        It says so by raising LookupFailed from a `Membership`, which undoes its transaction. Raises DecisionRefused.
        """
        first, choice, user = approvals[0], choices[0], look_ups.user
        try:
            if choice in _VOTING and first.status is not Status.PENDING:
                raise await self._refused(user, first, choice, too_late(first))
            person, requester, _ = await asyncio.gather(
                self._person(look_ups, choices),
                self._requester_groups(first.call, approvals if judged_anew else ()),
                look_ups.look_up_until_among(first.terms.approvers if choice in _VOTING else ()),
            )
            while True:
                known = [look_ups.membership(self._groups_that_may_matter(each)) for each in approvals]
                try:
                    return await attempt([VoterInfo(person, each, requester, kept) for each in known])
                except LookupFailed as unknown:
                    await look_ups.look_up_some(unknown.groups)
        except NotFound as error:
            why = f"{error}, so your click was not counted. `signoff doctor` tells an operator why."
            raise await self._refused(user, first, choice, why) from error
        except LookupFailed as error:
            raise Unchecked(f"{error} just now.") from error

    async def _person(self, look_ups: VoterLookUps, choices: Sequence[str]) -> Person:
        """Looks the person up, except for a withdrawal, which depends on nothing but their id."""
        if set(choices) == {"withdraw"}:
            return Person(id=look_ups.user, name=look_ups.user)
        return await look_ups.person()

    async def _requester_groups(self, call: Call, judged: Sequence[Approval]) -> Membership:
        """For the calls that the rules will judge anew. As for a new call, they may be a little out of date."""
        look_ups = VoterLookUps(self._deps.directory, judged_as(call.requester.id), max_age=_MAX_AGE)
        return await look_ups.look_up_all(
            who for each in judged for who in self._deps.policy.asks_about(each.call.tool)
        )

    def _groups_that_may_matter(self, approval: Approval) -> set[str]:
        """A voter counts as outside any other group. These are only looked up when a decision hangs on them."""
        rules = self._deps.policy.of(approval.call.tool)
        return {*approval.terms.approvers, *approval.terms.on_call, *rules.approvers, *rules.on_call}

    @asynccontextmanager
    async def _refusals_recorded(self, user: str, approval: Approval, choice: str) -> AsyncIterator[None]:
        try:
            yield
        except DecisionRefused as refusal:
            await self._record_refusal(user, approval, choice, refusal)
            raise

    async def _refused(self, user: str, approval: Approval, choice: str, why: str) -> DecisionRefused:
        await self._record_refusal(user, approval, choice, refusal := DecisionRefused(why))
        return refusal

    async def _record_refusal(self, user: str, approval: Approval, choice: str, refusal: DecisionRefused) -> None:
        if isinstance(refusal, Unchecked):  # it may yet count
            return
        async with self._deps.transaction() as transaction:
            transaction.record("click_refused", approval, user, choice=choice, reason=str(refusal))
