"""Who an approval's approvers are, person by person, and whether there are enough of them for its quorum."""

import asyncio
from collections.abc import Awaitable, Iterable
from itertools import chain, zip_longest
from typing import TypeVar

from approvals import transitions
from approvals.people import LookupFailed, Membership, NotFound, deciders, identify, is_group, may_vote, quorum_met
from approvals.transaction import ApprovalDeps
from approvals.types import Approval, Reach, Status, Vote

T = TypeVar("T")

LOOK_UP_TIMEOUT = 2.0
"""Seconds. A look-up that takes longer goes on in the directory, whose cache then answers the next try."""
_MAX_CHECKED = 20
"""How many accounts are looked up to judge a quorum. The rest are taken to be able to vote."""


class Approvers:
    """The people behind one approval's user ids and user groups. Answers may be a few minutes old."""

    def __init__(self, deps: ApprovalDeps, approval: Approval) -> None:
        self._deps = deps
        self._approval = approval
        self.complete = True
        """False once a look-up has failed in a way that may pass."""

    async def yet_to_vote(self) -> list[Vote]:
        """The vote that each could cast. The groups take turns, so the start of the list has someone from each."""
        terms, requester = self._approval.terms, self._approval.call.requester.id
        named = deciders(terms, requester)
        members = dict(zip(named, await asyncio.gather(*map(self._members, named)), strict=True))
        in_turns = chain.from_iterable(zip_longest(*map(sorted, members.values())))
        voted = {vote.user for vote in self._approval.votes}
        votes = [
            Vote(user=user, groups=frozenset(who for who in named if is_group(who) and user in members[who]))
            for user in dict.fromkeys(in_turns)
            if user and user not in voted
        ]
        return [vote for vote in votes if may_vote(Membership(vote.user, vote.groups), terms, requester)]

    async def first_able(self, users: Iterable[str], count: int) -> list[str]:
        """The first `count` of these whose accounts may vote. Looks up no more accounts than that takes."""
        left, able = list(users), list[str]()
        while left and len(able) < count:
            some, left = left[: count - len(able)], left[count - len(able) :]
            verdicts = await asyncio.gather(*map(self._is_able, some))
            able += [user for user, is_able in zip(some, verdicts, strict=True) if is_able]
            if not self.complete:  # or an outage would have every member of a large group looked up
                break
        return able

    async def too_few(self) -> int | None:
        """How many people could approve, if that is known to be too few for the quorum."""
        if not (approval := self._approval).terms.approvers:
            return None
        counted, unchecked = list(approval.votes), await self.yet_to_vote()
        while self.complete and not self._enough(counted):
            if not unchecked or len(counted) >= _MAX_CHECKED:
                return None if self._enough([*counted, *unchecked]) else len(counted) + len(unchecked)
            some, unchecked = unchecked[: approval.terms.quorum], unchecked[approval.terms.quorum :]
            able = await self.first_able((vote.user for vote in some), len(some))
            counted += [vote for vote in some if vote.user in able]
        return None if self.complete else approval.reach.too_few

    def _enough(self, votes: list[Vote]) -> bool:
        return quorum_met(votes, self._approval.terms, self._approval.call.requester.id)

    async def _members(self, who: str) -> frozenset[str]:
        if not is_group(who):
            return frozenset([who])
        return await self._answer(self._deps.directory.members(who)) or frozenset()

    async def _is_able(self, user: str) -> bool:
        person = await self._answer(identify(self._deps.directory, user))
        return person is not None and person.active and not self._deps.policy.bars(person)

    async def _answer(self, look_up: Awaitable[T]) -> T | None:
        try:
            async with asyncio.timeout(LOOK_UP_TIMEOUT):
                return await look_up
        except NotFound:
            return None
        except (LookupFailed, TimeoutError):
            self.complete = False
            return None


async def check_quorum(deps: ApprovalDeps, approval: Approval) -> Approval:
    """Notes on a pending approval whether its quorum can be met, and gives the approval as it then is."""
    if approval.status is not Status.PENDING or not approval.terms.approvers:
        return approval
    return await note_reach(deps, approval, too_few=await Approvers(deps, approval).too_few())


async def note_reach(deps: ApprovalDeps, approval: Approval, **found: object) -> Approval:
    """Stores these fields of `Reach`, unless the approval has been decided or has other terms by now."""

    def updated(stored: Approval) -> Reach:
        return stored.reach.model_copy(update=found)

    if updated(approval) == approval.reach:
        return approval
    async with deps.transaction() as transaction:
        stored = await transaction.get(approval.id)
        if not stored or stored.status is not Status.PENDING or stored.terms != approval.terms:
            return approval
        if updated(stored) == stored.reach:
            return stored
        return await transitions.note_reach(transaction, stored, updated(stored))
