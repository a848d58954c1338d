"""Everything the stand-in remembers: people, channels, messages, sessions and views."""

import asyncio
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from bot.demo.fake_slack.content import File, Stream, Task
from bot.demo.fake_slack.errors import Refused

Json = dict[str, Any]
ChannelKind = Literal["channel", "group", "im", "mpim"]
"""Slack's `channel_type`: public, private, a direct message, or a group DM."""

TEAM = "T0HOME0001"
APP = "A0APP00001"
BOT_ID = "B0BOT00001"
BOT_USER = "U0BOT00001"
BOT_NAME = "signoff"


@dataclass
class Person:
    id: str
    name: str
    title: str = ""
    team: str = TEAM
    is_guest: bool = False
    is_bot: bool = False
    timezone: str = "UTC"
    is_deactivated: bool = False

    @property
    def handle(self) -> str:
        return self.name.lower().replace(" ", ".")

    @property
    def is_full_member(self) -> bool:
        return self.team == TEAM and not self.is_guest


@dataclass
class Group:
    id: str
    handle: str
    members: list[str] = field(default_factory=list)


@dataclass
class Channel:
    """Every full member of the workspace is in a public channel, unless `absent`; anyone else must be in `members`."""

    id: str
    name: str
    kind: ChannelKind = "channel"
    topic: str = ""
    members: set[str] = field(default_factory=set)
    is_connect: bool = False
    has_bot: bool = True
    absent: set[str] = field(default_factory=set)

    def includes(self, person: Person) -> bool:
        if person.id == BOT_USER:
            return self.has_bot
        by_default = self.kind == "channel" and person.is_full_member and person.id not in self.absent
        return by_default or person.id in self.members


@dataclass
class Message:
    channel: str
    ts: str
    user: str
    text: str
    blocks: list[Json] = field(default_factory=list)
    thread_ts: str | None = None
    metadata: Json | None = None
    edited_ts: str | None = None
    only_for: str | None = None
    """Set on an ephemeral message: the one person who sees it."""
    pings: set[str] = field(default_factory=set)
    """Whom any version of the message mentioned: user ids, group ids, `here`, `channel`, `everyone`."""
    may_unfurl: bool = False
    unfurls: bool = False
    """Whether Slack would have fetched a link in any version of the message."""
    attachments: list[Json] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    stream: Stream | None = None
    """Set on a streamed message, until `chat.update` replaces it. Its Markdown is also in `text` and `blocks`."""
    is_legacy: bool = False
    """Posted by another app in the old way, as a `bot_message`."""
    is_tombstone: bool = False
    """Whether the message was deleted, and stays only for the sake of its replies."""

    @property
    def streaming(self) -> bool:
        return self.stream is not None and self.stream.state == "live"

    @property
    def tasks(self) -> list[Task]:
        return self.stream.tasks if self.stream else []

    @property
    def is_from_bot(self) -> bool:
        return self.user == BOT_USER

    @property
    def root_ts(self) -> str:
        return self.thread_ts or self.ts


@dataclass
class View:
    """A modal or a Home tab, shown to one person."""

    id: str
    user: str
    trigger_id: str
    body: Json
    hash: str
    is_open: bool = True
    updated: bool = False
    """Whether the blocks came by `views.update`, after which Slack can submit untouched inputs as empty."""


class Workspace:
    def __init__(self) -> None:
        self.url = ""
        self.people = {BOT_USER: Person(BOT_USER, BOT_NAME, is_bot=True)}
        self.groups: dict[str, Group] = {}
        self.channels: dict[str, Channel] = {}
        self.messages: list[Message] = []
        self.ephemerals: list[Message] = []
        self.views: dict[str, View] = {}
        self.homes: dict[str, View] = {}
        """Each person's Home tab, by user id."""
        self.statuses: dict[tuple[str, str], list[str]] = {}
        """Each status that a thread's session has had, by channel and root."""
        self._watchers: set[asyncio.Event] = set()
        self.observers: set[Callable[[Message | View], object]] = set()
        """Each is given every message that is added, removed or written by the app, and every modal that opens."""
        self._by_ts: dict[tuple[str, str], Message] = {}
        self._by_thread: dict[tuple[str, str | None], list[Message]] = {}
        self._last_microsecond = 0

    def add_person(self, person: Person) -> Person:
        """Add someone, with their DM with the bot. An id that is already there is left as it is."""
        if person.id not in self.people:
            self.people[person.id] = person
            if not person.is_bot:
                self.add_channel(Channel(dm_id(person.id), BOT_NAME, kind="im", members={person.id}))
        return self.people[person.id]

    def add_group(self, group: Group) -> Group:
        return self.groups.setdefault(group.id, group)

    def add_channel(self, channel: Channel) -> Channel:
        self.changed()
        return self.channels.setdefault(channel.id, channel)

    def add_message(self, message: Message) -> Message:
        self._by_ts[message.channel, message.ts] = message
        if message.only_for:
            self.ephemerals.append(message)
        else:
            self.messages.append(message)
            self._by_thread.setdefault((message.channel, message.thread_ts), []).append(message)
        self.changed(message)
        return message

    def remove_message(self, message: Message) -> None:
        del self._by_ts[message.channel, message.ts]
        if message.only_for:
            self.ephemerals.remove(message)
        else:
            self.messages.remove(message)
            self._by_thread[message.channel, message.thread_ts].remove(message)
            root = self.message(message.channel, message.root_ts)
            if root and root.is_tombstone and not self.replies(root.channel, root.ts):
                self.remove_message(root)
        self.changed(message)

    def dm_with(self, user: str) -> Channel:
        return self.channels[dm_id(user)]

    def group_dm(self, *users: str) -> Channel:
        """The group DM of these people and the bot, which is made if it is new."""
        name = f"mpdm-{'--'.join(sorted(self.people[user].handle for user in users))}--{BOT_NAME}-1"
        is_connect = any(self.people[user].team != TEAM for user in users)
        channel_id = f"G{zlib.crc32(name.encode()):09X}"
        return self.add_channel(Channel(channel_id, name, kind="mpim", members=set(users), is_connect=is_connect))

    def share(self, channel: str, outsider: str) -> None:
        """Makes it a Slack Connect channel. The app is not told: only later events and look-ups show it."""
        self.channels[channel].is_connect = True
        self.channels[channel].members.add(outsider)

    def message(self, channel: str, ts: str) -> Message | None:
        message = self._by_ts.get((channel, ts))
        return message if message and not message.only_for else None

    def ephemeral(self, channel: str, ts: str) -> Message | None:
        message = self._by_ts.get((channel, ts))
        return message if message and message.only_for else None

    def history(self, channel: str) -> list[Message]:
        """A channel's top-level messages, oldest first."""
        return list(self._by_thread.get((channel, None), ()))

    def replies(self, channel: str, root_ts: str) -> list[Message]:
        """A thread without its root, oldest first."""
        return list(self._by_thread.get((channel, root_ts), ()))

    def root_of(self, channel: str, thread_ts: str | None) -> str | None:
        """Where a reply to any message of a thread goes. Raises `Refused` if there is no such message."""
        if not thread_ts:
            return None
        if not (parent := self.message(channel, thread_ts)):
            raise Refused("That thread is not there any more.")
        return parent.root_ts

    def status(self, channel: str, root_ts: str) -> str | None:
        history = self.statuses.get((channel, root_ts))
        return history[-1] if history else None

    def view(self, view_id: str) -> View | None:
        """A modal or a Home tab."""
        return self.views.get(view_id) or next((home for home in self.homes.values() if home.id == view_id), None)

    def next_ts(self) -> str:
        """The time as Slack writes it, later than every one handed out before."""
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        seconds, microseconds = divmod(self._last_microsecond, 1_000_000)
        return f"{seconds}.{microseconds:06d}"

    @contextmanager
    def watching(self) -> Iterator[asyncio.Event]:
        """An event that every change sets, for the length of the block."""
        self._watchers.add(changed := asyncio.Event())
        try:
            yield changed
        finally:
            self._watchers.discard(changed)

    async def first_from_bot(self, channel: str, wanted: Callable[[Message], bool]) -> Message:
        """Waits until the channel's history has a message of the bot's that is `wanted`."""
        with self.watching() as changed:
            while not (found := [each for each in self.history(channel) if each.is_from_bot and wanted(each)]):
                await changed.wait()
                changed.clear()
        return found[0]

    def changed(self, subject: Message | View | None = None) -> None:
        for watcher in self._watchers:
            watcher.set()
        if subject:
            for observer in self.observers:
                observer(subject)


def dm_id(user: str) -> str:
    """The id of the person's direct message with the bot."""
    return f"D{user[1:]}"
