"""The Slack driver's threads."""

import re
from typing import NamedTuple

from bot.demo.fake_slack.messages.text import readable
from bot.demo.fake_slack.seed_users import ALICE
from bot.demo.fake_slack.workspace import BOT_USER
from tests.rig.slack.cards import Card, is_card


class SharedFile(NamedTuple):
    name: str
    content: bytes


def is_outcome_notice(message):
    return (message.metadata or {}).get("event_type") == "signoff_outcome"


def is_answer(message):
    """A card is not an answer, nor is a message with only tasks or files."""
    return not is_card(message) and bool(readable(message).strip())


class Thread:
    def __init__(self, slack, root):
        self.slack = slack
        self.root = root
        self.channel = root.channel
        self.ts = root.ts
        self.author = ALICE if slack.workspace.people[root.user].is_bot else root.user

    @property
    def messages(self):
        """The bot's messages in order, with its cards but without its `outcome_notices`."""
        replies = self.slack.workspace.replies(self.channel, self.ts)
        return [message for message in replies if message.is_from_bot and not is_outcome_notice(message)]

    @property
    def outcome_notices(self):
        """The messages that tell the requester how an approval ended."""
        return list(filter(is_outcome_notice, self.slack.workspace.replies(self.channel, self.ts)))

    @property
    def answers(self):
        """The text of each answer, with what a live stream has so far."""
        return [readable(message) for message in self.messages if is_answer(message)]

    @property
    def tasks(self):
        return [task for message in self.messages for task in message.tasks]

    @property
    def files(self):
        """What the bot has uploaded here."""
        return [SharedFile(file.name, file.content) for message in self.messages for file in message.files]

    @property
    def status(self):
        """The agent session's status; None if there is no session."""
        return self.slack.workspace.status(self.channel, self.ts)

    @property
    def statuses(self):
        """Each status that the session has had. Setting the present one again adds nothing."""
        return list(self.slack.workspace.statuses.get((self.channel, self.ts), ()))

    @property
    def all_cards(self):
        return [Card(self.slack, message) for message in self.messages if is_card(message)]

    async def say(self, text, user=None, mention=True, wait=True, *, files=(), attachments=()):
        text = f"<@{BOT_USER}> {text}".rstrip() if mention else text
        return await self.slack.send(
            text, user or self.author, self.channel, self.ts, wait, files=files, attachments=attachments
        )

    async def answer(self, containing="", n=1):
        """The text of the nth answer, counting from 1 among those that contain `containing` and are not streaming."""

        def find():
            whole = [readable(message) for message in self.messages if is_answer(message) and not message.streaming]
            return [answer for answer in whole if containing in answer][n - 1 :]

        return (await self.slack.until(find, f"answer {n} containing {containing!r}"))[0]

    async def stream(self, containing=""):
        """A message that is still streaming, once its text contains `containing`."""
        found = await self.slack.until(
            lambda: [message for message in self.messages if message.streaming and containing in message.text],
            f"a live stream containing {containing!r}",
        )
        return found[0]

    async def file(self, n=1):
        return (await self.slack.until(lambda: self.files[n - 1 :], f"upload {n}"))[0]

    async def has_status(self, status):
        await self.slack.until(lambda: self.status == status, f"the session to be {status}")

    async def press_stop(self, user=None, wait=True):
        """Presses Slack's own Stop button, once it shows."""
        people = self.slack.sandbox.people
        await self.slack.until(lambda: people.can_stop(self.channel, self.ts), "the Stop button")
        deliveries = people.press_stop(user or self.author, self.channel, self.ts)
        if wait:
            await self.slack.acknowledged(deliveries)

    def expire_streams(self):
        """Ends the live streams now, as Slack does when their time is up."""
        return self.slack.sandbox.activity.end_streams(self.channel, self.ts, "expired")

    async def card(self, containing="", n=1):
        """The nth card, counting from 1 among those that contain `containing`."""
        found = await self.slack.until(
            lambda: [card for card in self.all_cards if containing in card.text][n - 1 :],
            f"card {n} containing {containing!r}",
        )
        return found[0]

    async def cards(self, n):
        """All the thread's cards, once there are at least `n`."""
        await self.card(n=n)
        return self.all_cards

    async def cards_matching(self, *patterns):
        """The one card for each regular expression. A step's calls start at once, so their cards come in any order."""
        cards = await self.cards(len(patterns))
        found = [[card for card in cards if re.search(pattern, card.text, re.IGNORECASE)] for pattern in patterns]
        assert all(len(each) == 1 for each in found), (patterns, cards)
        return [card for [card] in found]

    async def settled(self):
        """Waits until the thread has cards, none can be decided, and the bot's last message is a whole answer."""
        await self.slack.until(
            lambda: (
                self.all_cards
                and all(card.buttons in ([], ["Read all"]) for card in self.all_cards)
                and is_answer(self.messages[-1])
                and not self.messages[-1].streaming
            ),
            "every card to be settled and followed by an answer",
        )
