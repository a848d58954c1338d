"""A Slack thread, and its name as a conversation."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from approvals.callers import DIRECT_CALL
from bot.slack.client.web_api import Payload, SlackApi, SlackRefused


@dataclass(frozen=True)
class Thread:
    team: str
    """The workspace in which the bot is installed. In a shared channel, an event's own team may be the other side's."""
    channel: str
    ts: str

    @property
    def conversation(self) -> str:
        return f"slack:{self.team}:{self.channel}:{self.ts}"

    @property
    def beside(self) -> str:
        """The id of a second conversation in this thread, for answers that do not wait for the thread's turns."""
        return f"{self.conversation}:beside"

    @classmethod
    def of(cls, conversation: str) -> "Thread":
        """The conversation may also be that of a command's call, which is named after its thread."""
        _, team, channel, ts, *_ = conversation.removeprefix(DIRECT_CALL).split(":")
        return cls(team, channel, ts)

    @classmethod
    def find(cls, conversation: str) -> "Thread | None":
        """The thread that a conversation id names. None for a conversation outside Slack, such as in a terminal."""
        return cls.of(conversation) if conversation.removeprefix(DIRECT_CALL).startswith("slack:") else None


def read(api: SlackApi, channel: str, thread_ts: str | None, **options: Any) -> AsyncIterator[Payload]:
    """A thread's messages, oldest first; without `thread_ts`, the channel's, newest first."""
    method = "conversations.replies" if thread_ts else "conversations.history"
    options |= {"ts": thread_ts} if thread_ts else {}
    return api.each(method, "messages", channel=channel, include_all_metadata=True, **options)


async def exists(api: SlackApi, channel: str, thread_ts: str) -> bool:
    """Whether the thread is still there: its first message, or any reply. Raises SlackUnavailable."""
    try:
        await api.call("conversations.replies", channel=channel, ts=thread_ts, limit=1)
    except SlackRefused as refusal:
        return refusal.code != "thread_not_found"
    return True


async def missed_its_thread(api: SlackApi, posted: Payload, channel: str, thread_ts: str) -> bool:
    """Whether a reply was posted to the channel itself, which Slack does when the thread has been deleted."""
    return not ((posted.get("message") or {}).get("thread_ts") or await exists(api, channel, thread_ts))


def is_person(id: str) -> bool:
    """Whether the id is a Slack user's. A post to a user's id goes to their direct messages."""
    return id.startswith(("U", "W"))


def is_dm(channel: str) -> bool:
    """Whether the channel is one person's direct messages with the bot. A group DM is not."""
    return channel.startswith("D")
