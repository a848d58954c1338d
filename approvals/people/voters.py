"""Looks up the person behind a click. Slack allows few look-ups, so only the groups that a decision hangs on."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable
from typing import TypeVar

from approvals.callers import is_caller
from approvals.people import Directory, LookupFailed, Membership, NotFound, is_group
from approvals.types import Person

T = TypeVar("T")

TIMEOUT = 2.0
"""Seconds for all the look-ups of one click, which Slack wants acknowledged within three."""


class VoterLookUps:
    """What the directory has said of one person, for one click. It is asked nothing twice."""

    def __init__(self, directory: Directory, user: str, *, max_age: float = 0) -> None:
        """An answer that was asked for in the last `max_age` seconds will do."""
        self.user = user
        self._directory = directory
        self._max_age = max_age
        self._deadline = asyncio.get_running_loop().time() + TIMEOUT
        self._person: Person | None = None
        self._is_member: dict[str, bool] = {}
        self._failures: dict[str, LookupFailed] = {}

    async def person(self) -> Person:
        """Raises LookupFailed."""
        if is_caller(self.user):
            return Person(id=self.user, name=self.user)
        if self._person is None:
            look_up = self._directory.person(self.user, fresh=True, max_age=self._max_age)
            self._person = await self._in_time(look_up, f"who {self.user} is")
        return self._person

    def membership(self, among: Iterable[str]) -> Membership:
        """As far as it is known. Those of these groups that have not been looked up are `unknown`."""
        if is_caller(self.user):
            return Membership(self.user)
        found = frozenset(group for group, is_member in self._is_member.items() if is_member)
        return Membership(self.user, found, frozenset(filter(is_group, among)).difference(self._is_member))

    async def look_up_some(self, groups: Iterable[str]) -> None:
        """Looks up one of these groups in which the person was last seen, or else all of them.

        Raises LookupFailed if each has been tried already: NotFound, if none is worth trying again later.
        """
        wanted = set(groups)
        if untried := self._untried(wanted):
            likely = [group for group in untried if self.user in self._directory.last_members(group)]
            await asyncio.gather(*map(self._look_up, likely[:1] or untried))
            return
        failures = [self._failures[group] for group in sorted(wanted & self._failures.keys())]
        raise min(failures, key=lambda failure: isinstance(failure, NotFound))

    async def look_up_until_among(self, people: Collection[str]) -> None:
        """Looks up as few groups as show that the person is one of these people. A failure is only noted."""
        while self._untried(unknown := set((known := self.membership(people)).unknown)):
            if {self.user, *known.groups} & set(people):
                return
            await self.look_up_some(unknown)

    async def look_up_all(self, groups: Iterable[str]) -> Membership:
        """Raises LookupFailed if a look-up fails in a way that may pass."""
        wanted = set() if is_caller(self.user) else set(filter(is_group, groups))
        await asyncio.gather(*map(self._look_up, self._untried(wanted)))
        for group in wanted & self._failures.keys():
            if not isinstance(self._failures[group], NotFound):
                raise self._failures[group]
        return self.membership(wanted)

    def _untried(self, groups: set[str]) -> list[str]:
        return sorted(groups - self._is_member.keys() - self._failures.keys())

    async def _look_up(self, group: str) -> None:
        look_up = self._directory.members(group, fresh=True, max_age=self._max_age)
        try:
            self._is_member[group] = self.user in await self._in_time(look_up, f"who is in {group}")
        except LookupFailed as failure:
            self._failures[group] = failure

    async def _in_time(self, look_up: Awaitable[T], question: str) -> T:
        try:
            async with asyncio.timeout_at(self._deadline):
                return await look_up
        except TimeoutError:
            raise LookupFailed(f"I couldn't look up {question}") from None
