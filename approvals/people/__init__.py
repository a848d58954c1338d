"""Who someone is, and whether they may decide."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from approvals.callers import is_automatic, is_caller, judged_as
from approvals.people import matching
from approvals.types import Group, Person, Terms, Vote


class LookupFailed(Exception):
    """The directory could not say. Whatever depended on the answer does not go ahead."""

    def __init__(self, message: str, groups: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.groups = frozenset(groups)
        """From a `Membership`: the user groups that it would have to know of."""


class NotFound(LookupFailed):
    """The directory has no such person or group, or may not say. Asking again would not help."""


class Directory(Protocol):
    """The chat system's people. An answer may be a few minutes old or, if `fresh`, `max_age` seconds."""

    async def person(self, user: str, *, fresh: bool = False, max_age: float = 0) -> Person: ...

    async def members(self, group: str, *, fresh: bool = False, max_age: float = 0) -> frozenset[str]: ...

    def last_members(self, group: str) -> frozenset[str]:
        """As last looked up, however long ago. Only a hint at which group to look up first."""


async def identify(directory: Directory, user: str, *, fresh: bool = False) -> Person:
    """Looks a person up. An API caller or a terminal is in no directory, and is taken as it is."""
    return Person(id=user, name=user) if is_caller(user) else await directory.person(user, fresh=fresh)


def is_group(member: str) -> bool:
    """Whether an entry of a list of people is a user group (`@handle` or `S…`) rather than a user id."""
    return member.startswith(("@", "S"))


@dataclass(frozen=True)
class Membership:
    """The user groups that a person was found in, and those that were not or could not be looked up."""

    user: str
    groups: frozenset[str] = frozenset()
    unknown: frozenset[str] = frozenset()

    @classmethod
    async def look_up(cls, directory: Directory, user: str, among: Iterable[str], *, fresh: bool) -> "Membership":
        if is_caller(user):
            return cls(user)
        groups, unknown = set(), set()

        async def check(group: str) -> None:
            try:
                if user in await directory.members(group, fresh=fresh):
                    groups.add(group)
            except LookupFailed:
                unknown.add(group)

        await asyncio.gather(*map(check, set(filter(is_group, among))))
        return cls(user, frozenset(groups), frozenset(unknown))

    def among(self, people: Iterable[str]) -> bool:
        """Raises LookupFailed if the answer hangs on a group that could not be looked up."""
        listed = set(people)
        if self.user in listed or self.groups & listed:
            return True
        self.require(listed)
        return False

    def require(self, groups: Iterable[str]) -> None:
        """Raises LookupFailed unless it is known for each of these whether the person is in it."""
        if missing := self.unknown & set(groups):
            raise LookupFailed(f"I couldn't look up who is in {', '.join(sorted(missing))}", missing)


def may_vote(voter: Membership, terms: Terms, requester: str) -> bool:
    if is_automatic(voter.user) or voter.user in terms.barred:
        return False
    if not terms.approvers:
        return voter.user == requester
    if voter.user == judged_as(requester) and not terms.self_approval:
        return False
    return voter.among(terms.approvers)


def escalated(terms: Terms, requester: str, waited: timedelta) -> Terms:
    """A rule's terms, with the approvers that its steps have added after this long. Nobody loses their say."""
    if not (added := [who for step in terms.escalate if step.after <= waited for who in step.approvers]):
        return terms
    approvers = tuple(dict.fromkeys([*(terms.approvers or [requester]), *added]))
    return terms.model_copy(
        update={"approvers": approvers, "self_approval": terms.self_approval or not terms.approvers}
    )


def deciders(terms: Terms, requester: str) -> list[str]:
    """The people and groups who may vote. Other API callers are left out: each reaches only its own conversations."""
    if not terms.approvers:
        return [requester]
    own = judged_as(requester)
    named = (who for who in terms.approvers if who not in terms.barred)
    return [who for who in named if (terms.self_approval if who == own else not is_caller(who))]


@dataclass(frozen=True)
class Shortfall:
    """What some votes lack to meet the terms."""

    count: int
    """The fewest further votes that could do it."""
    unfilled: int
    """How many of those must come from `groups`."""
    groups: tuple[Group, ...]
    """Those of `one_from_each` whose vote would help. Both groups are here if their one voter is in both."""


def shortfall(votes: Iterable[Vote], terms: Terms, requester: str) -> Shortfall:
    voters = [Membership(vote.user, vote.groups) for vote in votes]
    valid = {voter.user: voter for voter in voters if may_vote(voter, terms, requester)}
    candidates = [[user for user in valid if valid[user].among(group.members)] for group in terms.one_from_each]
    unfilled = matching.unfilled(candidates)
    groups = tuple(terms.one_from_each[at] for at in matching.open_groups(candidates))
    return Shortfall(max(terms.quorum - len(valid), unfilled), unfilled, groups)


def quorum_met(votes: Iterable[Vote], terms: Terms, requester: str) -> bool:
    return not terms.needs_reason and shortfall(votes, terms, requester).count == 0


def quorum_possible(terms: Terms, requester: str | None = None) -> bool:
    """Whether enough people could vote. A user group may grow, so it always could: `reach.py` counts those."""
    voters = set(terms.approvers if requester is None else deciders(terms, requester))
    fixed = [group.members for group in terms.one_from_each if not any(map(is_group, group.members))]
    if matching.unfilled([voters.intersection(members) for members in fixed]):
        return False
    if any(map(is_group, terms.approvers)):
        return True
    return terms.quorum <= (len(voters) if terms.approvers else 1)
