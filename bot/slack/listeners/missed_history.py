"""Reads a channel's recent past, and splits it into batches that catching up can deliver independently."""

from collections import defaultdict
from dataclasses import dataclass, field

from bot.slack.client.threads import Thread, read
from bot.slack.client.web_api import Identity, Payload, SlackApi
from storage.jobs.inbox import Inbox

KNOWN_THREADS_WITHIN = 7 * 86400.0
"""Seconds."""


@dataclass(frozen=True)
class Channel:
    id: str
    type: str
    """The channel's type, as `users.conversations` names it. Empty if it is not known."""
    shared: bool | None
    """Whether the channel is shared with another organisation. None if the app lacks the scope to find out."""

    @property
    def is_one_batch(self) -> bool:
        """A DM's threads continue each other. Where sharing is unknown, an outsider in any thread decides for all."""
        return self.type == "im" or self.shared is None


@dataclass(frozen=True)
class Batch:
    """Messages whose order matters, so that they are delivered together."""

    channel: Channel
    name: str
    """Stays the same from one search to the next."""
    messages: list[Payload]
    """Those that the channel's history shows."""
    threads: dict[str, float] = field(default_factory=dict)
    """The threads whose replies must be read first, each with the time of its last reply, or 0 if that is not known."""

    @property
    def latest_reply(self) -> float:
        return max(self.threads.values(), default=0)


async def read_batches(api: SlackApi, me: Identity, inbox: Inbox, channel: Channel, oldest: float) -> list[Batch]:
    """What was sent in the channel after `oldest`. Raises SlackUnavailable or SlackRefused."""
    recent, threads = [], dict[str, float]()
    count = 0
    # History lists no replies, so it is read past `oldest`, for older messages that have new ones.
    async for each in read(api, channel.id, None):
        count, sent = count + 1, float(each["ts"])
        if sent > oldest:
            recent.append(each)
            if thread_of(each) != each["ts"]:  # a reply that was also sent to the channel
                threads.setdefault(thread_of(each), sent)
        if (latest_reply := float(each.get("latest_reply") or 0)) > oldest and not only_we_replied(each, me):
            threads[each["ts"]] = latest_reply
        if sent <= oldest and count >= api.page_size:
            own = (Thread.find(each.conversation) for each in await inbox.recent(channel.id, KNOWN_THREADS_WITHIN))
            threads = {thread.ts: 0.0 for thread in own if thread and float(thread.ts) < sent} | threads
            break
    if channel.is_one_batch:
        return [Batch(channel, f"{channel.id}:all", recent, threads)]
    by_thread = defaultdict[str, list[Payload]](list)
    for each in recent:
        by_thread[thread_of(each) if thread_of(each) in threads else ""].append(each)
    threaded = [Batch(channel, f"{channel.id}:{ts}", by_thread[ts], {ts: latest}) for ts, latest in threads.items()]
    return [Batch(channel, channel.id, by_thread[""]), *threaded]


def thread_of(message: Payload) -> str:
    return str(message.get("thread_ts") or message["ts"])


def only_we_replied(message: Payload, me: Identity) -> bool:
    """Slack names the first five who replied, so anyone but the bot would be among them."""
    return bool(repliers := set(message.get("reply_users") or ())) and repliers <= {me.user, me.bot}
