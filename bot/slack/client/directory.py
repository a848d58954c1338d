"""Slack's people and user groups."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from approvals.people import LookupFailed, NotFound
from approvals.types import Person
from bot.slack.client.web_api import Identity, Payload, RateLimited, SlackApi, SlackRefused, SlackUnavailable

FRESH_WITHIN = 2.0
"""The timeout in seconds for a fresh look-up, since a click must be acknowledged within three."""
_JUST_ASKED = 0.5
"""Seconds for which a reply that is still on its way counts as fresh. Slack allows few such calls a minute."""
_CACHE_SIZE = 5_000
_MAX_MEMBER_PAGES = 10


class SlackDirectory:
    def __init__(self, api: SlackApi, me: Identity) -> None:
        self._api = api
        self._me = me
        self._cache: dict[str, tuple[float, asyncio.Task[Any]]] = {}
        self._last_members: dict[str, frozenset[str]] = {}

    async def person(self, user: str, *, fresh: bool = False, max_age: float = 0) -> Person:
        age = max_age if fresh else 300
        found = await self._ask(f"who {user} is", lambda: self._call("users.info", age, fresh, user=user), fresh)
        return self._person(found["user"])

    async def members(self, group: str, *, fresh: bool = False, max_age: float = 0) -> frozenset[str]:
        async def look_up() -> Payload:
            usergroup = await self._group_id(group, fresh)
            return await self._call("usergroups.users.list", max_age if fresh else 30, fresh, usergroup=usergroup)

        self._last_members[group] = frozenset((await self._ask(f"who is in {group}", look_up, fresh))["users"])
        return self._last_members[group]

    def last_members(self, group: str) -> frozenset[str]:
        return self._last_members.get(group, frozenset())

    async def in_channel(self, channel: str) -> frozenset[str]:
        """A channel's members; of a huge one, the first 10,000 or so. Raises SlackRefused or SlackUnavailable."""
        found, page = set[str](), {"limit": str(self._api.page_size)}
        for _ in range(_MAX_MEMBER_PAGES):
            reply = await self._call("conversations.members", 30, False, wait=False, channel=channel, **page)
            found.update(reply["members"])
            if not (cursor := (reply.get("response_metadata") or {}).get("next_cursor")):
                break
            page["cursor"] = cursor
        return frozenset(found)

    async def name(self, user: str) -> str:
        try:
            return (await self.person(user)).name
        except LookupFailed:
            return user

    async def is_person(self, user: str) -> bool:
        """Whether the id is a person's, and not a bot user's or unknown. Raises SlackUnavailable."""
        try:
            found = (await self._call("users.info", 300, False, user=user))["user"]
        except SlackRefused:
            return False
        return not (found.get("is_bot") or found.get("is_app_user"))

    async def channel_name(self, channel: str) -> str:
        """A public channel's name, or else the id: whoever reads the answer may not know of a private one."""
        try:
            found = (await self._call("conversations.info", 300, False, wait=False, channel=channel))["channel"]
        except (SlackRefused, SlackUnavailable):
            return channel
        return channel if found.get("is_private") else found.get("name") or channel

    async def group_handle(self, group: str) -> str:
        """The user group's handle, or else the id."""
        try:
            groups = (await self._call("usergroups.list", 300, False, wait=False))["usergroups"]
        except (SlackRefused, SlackUnavailable):
            return group
        return next((each.get("handle") or group for each in groups if each["id"] == group), group)

    async def group_ids(self, people: Iterable[str], *, or_raise: bool = False) -> dict[str, str]:
        """The id of each `@handle` that can be found, for mentioning it. With `or_raise`, raises SlackUnavailable."""
        found = {}
        for handle in (each for each in people if each.startswith("@")):
            try:
                found[handle] = await self._group_id(handle, fresh=False)
            except SlackRefused:
                continue
            except SlackUnavailable:
                if or_raise:
                    raise
        return found

    async def _group_id(self, group: str, fresh: bool) -> str:
        if not group.startswith("@"):
            return group
        for age in (300, 5):  # a handle that is missing may be new
            for each in (await self._call("usergroups.list", age, False, wait=not fresh))["usergroups"]:
                if each.get("handle", "").lower() == group[1:].lower() and not each.get("date_delete"):
                    return str(each["id"])
        raise SlackRefused("usergroups.list", "no_such_subteam")

    async def _ask(self, question: str, look_up: Callable[[], Awaitable[Payload]], fresh: bool) -> Payload:
        try:
            async with asyncio.timeout(FRESH_WITHIN if fresh else None):
                return await look_up()
        except SlackRefused as refusal:
            raise NotFound(f"I couldn't look up {question}") from refusal
        except (SlackUnavailable, TimeoutError) as error:
            raise LookupFailed(f"I couldn't look up {question}") from error

    async def _call(self, method: str, age: float, fresh: bool, *, wait: bool = True, **arguments: str) -> Payload:
        """Calls Slack. With `wait`, it waits out rate limits: here, so that cancelling the caller ends the wait."""
        while True:
            try:
                return await self._shared_call(method, age, fresh, arguments)
            except RateLimited as limited:
                if fresh or not wait:
                    raise
                await asyncio.sleep(limited.retry_after)

    async def _shared_call(self, method: str, age: float, fresh: bool, arguments: dict[str, str]) -> Payload:
        """Calls Slack, or shares a reply that is under way or younger than `age` seconds. Failures are not cached."""
        key = f"{method} {arguments}"
        asked, task = self._cache.get(key, (0, None))
        failed = task is not None and task.done() and (task.cancelled() or task.exception() is not None)
        if fresh and task and not task.done():
            age = max(age, _JUST_ASKED)
        if task is None or failed or time.monotonic() - asked >= age:
            task = asyncio.create_task(self._api.call_now(method, **arguments))
            task.add_done_callback(partial(self._put_back_on_failure, key, self._cache.pop(key, None)))
            self._cache[key] = (time.monotonic(), task)
            if len(self._cache) > _CACHE_SIZE:
                del self._cache[next(iter(self._cache))]
        reply: Payload = await asyncio.shield(task)
        return reply

    def _put_back_on_failure(
        self, key: str, earlier: tuple[float, asyncio.Task[Payload]] | None, done: asyncio.Task[Payload]
    ) -> None:
        """Restores the earlier cached reply if its refresh failed, since it is still new enough for other callers."""
        failed = done.cancelled() or done.exception()  # which retrieves it, as nobody may be waiting any more
        if failed and earlier and self._cache.get(key, (0, None))[1] is done:
            self._cache[key] = earlier

    def _person(self, user: Payload) -> Person:
        profile = user.get("profile") or {}
        name = profile.get("display_name") or profile.get("real_name") or user.get("real_name") or user.get("name")
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id") or user.get("enterprise_id")
        colleague = user.get("team_id") == self._me.team or (enterprise and enterprise == self._me.enterprise)
        return Person(
            id=user["id"],
            name=name or user["id"],
            team=user.get("team_id") or "",
            guest=bool(user.get("is_restricted") or user.get("is_ultra_restricted")),
            external=bool(user.get("is_stranger")) or not colleague,
            active=not (user.get("deleted") or user.get("is_bot")),
            timezone=_known_zone(user.get("tz") or "UTC"),
        )


def _known_zone(name: str) -> str:
    """The time zone's name, or UTC if this installation's time zone database does not have it."""
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError):
        return "UTC"
