"""Turns a stored Slack message into what an agent is given, or answers it without one."""

import asyncio
import logging

from agents.config.loader import Config
from agents.conversations import SAVE_AFTER, Conversations
from agents.secrets import Secrets
from agents.turn.attachments import TextEnds
from agents.turn.events import Attached, Message, Turn
from approvals.people import LookupFailed
from approvals.types import Person
from bot.slack.client.payload_fields import joined
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import SlackUnavailable
from bot.slack.client.workspace import Workspace
from bot.slack.incoming import routing
from bot.slack.incoming.attachments import read_files
from bot.slack.incoming.direct_messages import last_dm
from bot.slack.incoming.help import commands_help, help_text
from bot.slack.incoming.message import Incoming
from bot.slack.incoming.names import who_is_mentioned, with_names
from bot.slack.incoming.notes import about_notes
from bot.slack.incoming.thread_history import MAX_CONTEXT_CHARS, Unseen, unseen
from bot.slack.incoming.thread_state import ThreadState
from bot.slack.outbox.delivery import Delivery
from storage.jobs.claims import Claim
from storage.jobs.inbox import Inbox, Recent

log = logging.getLogger(__name__)

HINT = 'Tell me what you need, in this thread. Say "help" to see what I can do here.'
NO_AGENTS = (
    "I have no model here, so I can't read requests in plain words. I bring calls from your team's programs to their "
    "approvers: my Home tab shows what is waiting for you."
)
_LATE = "Sorry, I'm late: I was offline when you sent this, {}. I'll ask before I change anything."
_POLLS = 10


class AnsweredWithoutAgent(Exception):
    """Raised for a message that needs no agent. The exception's text is the whole answer."""


class Intake:
    def __init__(
        self, slack: Workspace, config: Config, secrets: Secrets, inbox: Inbox, conversations: Conversations
    ) -> None:
        self._slack = slack
        self._config = config
        self._secrets = secrets
        self._inbox = inbox
        self._conversations = conversations

    async def overheard(self, incoming: Incoming, state: ThreadState) -> Unseen | None:
        """For a reply with no mention: what the bot has missed, or None if the reply is not for the bot."""
        solo = routing.Route.to(incoming.place, self._config).replies == "solo"
        if solo and set(state.people) - {incoming.user}:
            return None
        missed = await unseen(self._slack, incoming, state.seen, self._secrets)
        state.people = sorted({*state.people, *missed.people})
        return None if solo and (set(state.people) - {incoming.user} or not missed.complete) else missed

    async def turn(self, incoming: Incoming, state: ThreadState) -> tuple[Turn, str]:
        """The turn that the message starts, and the text for its agent. Raises AnsweredWithoutAgent."""
        person = await self._person(incoming.user)
        if barred := self._config.policy.bars(person):
            raise AnsweredWithoutAgent(barred if incoming.addressed else "")
        if not self._config.file.agents:
            answer = "\n".join([NO_AGENTS, "", *commands_help(incoming.place, self._config)]).strip()
            raise AnsweredWithoutAgent(answer if incoming.addressed else "")
        if incoming.is_just("help"):
            raise AnsweredWithoutAgent(help_text(incoming.place, self._config))
        if notes := await about_notes(incoming, self._config, self._conversations.memory):
            raise AnsweredWithoutAgent(notes)
        if earlier := await self._earlier_dm(incoming):
            state.continues, state.agent = earlier.conversation, earlier.state.read(ThreadState).agent
        try:
            state.agent, text = routing.choose(incoming.text, incoming.place, self._config, state.agent)
        except routing.AgentNotAllowedHere as refusal:
            raise AnsweredWithoutAgent(str(refusal)) from None
        if not (text or incoming.extras or incoming.files):
            raise AnsweredWithoutAgent(HINT)
        return Turn(id=incoming.ts, agent=state.agent, requester=person, place=incoming.place, late=incoming.late), text

    async def message(
        self, turn: Turn, text: str, incoming: Incoming, state: ThreadState, missed: Unseen | None, delivery: Delivery
    ) -> Message:
        lateness = ""
        if incoming.late:
            ago = _ago(self._inbox.time() - incoming.sent_at.timestamp())
            await delivery.post_markdown(f"late:{incoming.ts}", _LATE.format(ago))
            lateness = f"The message below was sent {ago}, while you were offline. Things may have changed since."
        missed = missed or await unseen(self._slack, incoming, state.seen, self._secrets)
        state.seen = max(state.seen or incoming.ts, incoming.ts, key=float)
        state.people = sorted({*state.people, *missed.people, incoming.user})
        attached, unread, notices = await self._files(turn, incoming, state, missed, delivery.job.claim)
        extras = TextEnds.of(self._secrets.mask(incoming.extras), MAX_CONTEXT_CHARS).excerpt(MAX_CONTEXT_CHARS)
        if extras.figures:
            notices.append(f"What you forwarded or pasted is too long for me, so I read only {extras.figures}.")
        if said := joined("\n", [*unread, *notices, missed.notice]):
            await delivery.post_markdown(f"unread:{incoming.ts}", said)
        directory = self._slack.directory
        text = await with_names(directory, text)
        others = await with_names(directory, joined("\n", [missed.text, extras.text]))
        mentioned = await who_is_mentioned(directory, f"{text}\n{others}")
        context = joined("\n", [others, mentioned, *unread, lateness])
        return Message(
            turn,
            text or "(No text: see what came with this message.)",
            incoming.sent_at,
            self._secrets.mask(context),
            attached,
            continues=state.continues,
            outside={
                "another message in the thread": joined("\n", missed.by_others),
                "a forwarded message": extras.text,
                "the name of a person or a file": self._secrets.mask(joined("\n", [mentioned, *unread])),
            },
            earlier_words=missed.own_words,
        )

    async def _files(
        self, turn: Turn, incoming: Incoming, state: ThreadState, missed: Unseen, claim: Claim
    ) -> tuple[Attached, list[str], list[str]]:
        """Reads the message's files.

        Returns what the model is shown, and the notices about unread and about read files.
        """
        if not (refs := [*incoming.files, *reversed(missed.files)]):
            return Attached(), [], []
        if state.continues and incoming.starts_thread:  # first, so that the earlier files keep their paths
            await self._conversations.files(claim).copy_from(state.continues)
        has_file_tools = self._config.file.agents[turn.agent].files
        files = self._conversations.message_files(claim, turn.agent, has_file_tools=has_file_tools)
        unread = await read_files(self._slack.files, refs, self._secrets, files)
        attached, notices = files.shown()
        return attached, unread, notices

    async def _earlier_dm(self, incoming: Incoming) -> Recent | None:
        """The conversation that this DM continues. If it is running, waits a moment for it to store its request."""
        thread = Thread(self._slack.me.team, incoming.place.id, incoming.thread_ts)
        earlier = await last_dm(self._inbox, thread, incoming)
        for _ in range(_POLLS):
            if earlier and earlier.working:
                await asyncio.sleep(2 * SAVE_AFTER / _POLLS)
                earlier = await last_dm(self._inbox, thread, incoming)
        return earlier

    async def _person(self, user: str) -> Person:
        try:
            return await self._slack.directory.person(user)
        except LookupFailed as error:
            if isinstance(error.__cause__, SlackUnavailable):
                raise error.__cause__ from None
            log.warning("%s. %s", error, error.__cause__)
            raise AnsweredWithoutAgent("I couldn't look up who you are, so I did nothing. Please try again.") from None


def _ago(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 2:
        return "a moment ago"
    return f"{minutes} minutes ago" if minutes < 120 else f"{round(minutes / 60)} hours ago"
