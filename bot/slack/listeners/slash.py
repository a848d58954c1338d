"""Slash commands and their forms. A command is stored before Slack is acknowledged."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agents.config.schema.file import Limits as FileLimits
from agents.secrets import Secrets
from agents.text import clean
from approvals.arguments import WHOLE
from approvals.people import LookupFailed
from approvals.types import Person, Place
from bot.calls.service import CallRefused, Calls
from bot.slack.client.payload_fields import child, string
from bot.slack.client.sharing import Sharing
from bot.slack.client.threads import is_dm
from bot.slack.client.web_api import Payload, SlackApi, SlackRefused, SlackUnavailable
from bot.slack.commands.form import Opened, command_form, read_form
from bot.slack.commands.reader import CommandReader, CommandReply, Incomplete, Request
from bot.slack.commands.runs import SlashCommand
from bot.slack.forms.edit_form import field_errors
from bot.slack.incoming.message import masked_markup
from bot.slack.jobs.shared_channels import NOT_HERE
from bot.slack.markdown.escape import unescape
from bot.slack.outbox import metadata
from storage.errors import DatabaseUnavailable
from storage.jobs.inbox import Inbox, Limits, NewJob, OverLimit
from storage.jobs.message_jobs import MessageJobs
from storage.jobs.types import Unrun

log = logging.getLogger(__name__)

CHECKS_WITHIN = 2.0
"""Seconds for all look-ups. Slack shows an error after three, so a command that still ran would be typed again."""
_TOO_SLOW = "I couldn't check that in time. Please try again."
_CANNOT_POST = (
    "I can't post here, and a command needs a thread for its card and its result. Invite me to this channel, or use "
    "the command in a direct message with me."
)
_UNSURE = "My database did not answer. Unless your command shows up in the channel, it did not run."


class SlashCommands:
    def __init__(
        self,
        api: SlackApi,
        sharing: Sharing,
        reader: CommandReader,
        calls: Calls,
        inbox: Inbox,
        jobs: MessageJobs,
        limits: FileLimits,
        secrets: Secrets,
    ) -> None:
        self._api = api
        self._sharing = sharing
        self._reader = reader
        self._calls = calls
        self._inbox = inbox
        self._jobs = jobs
        self._limits = Limits(limits.backlog, limits.messages_per_minute)
        self._secrets = secrets

    async def receive(self, body: Payload) -> str:
        """Handles a command, by whatever name the app has it. Returns mrkdwn that only its sender is shown, or ""."""
        trigger, prefix = string(body, "trigger_id"), f"{string(body, 'command')} "
        key, markup = _key(trigger), masked_markup(clean(string(body, "text")), self._secrets)
        try:
            async with _in_time():
                if await self._is_stored(key):
                    return ""
                person, place = await self._admit(string(body, "user_id"), string(body, "channel_id"))
                read = await self._reader.read(person, place, prefix, markup)
                if isinstance(read, Incomplete):
                    form = await self._form(read)
                else:
                    await self._check(read)
            await (self._open(trigger, form, read) if isinstance(read, Incomplete) else self._store(key, read))
        except CommandReply as answer:
            return str(answer)
        except DatabaseUnavailable:
            return _UNSURE
        return ""

    async def submit(self, body: Payload) -> dict[str, str]:
        """Handles a command's form. Returns errors by block id, which keep the form open with all that was typed."""
        view = child(body, "view")
        key, opened = _key(string(view, "id")), Opened.model_validate_json(string(view, "private_metadata"))
        try:
            async with _in_time():
                if await self._is_stored(key):
                    return {}
                person, place = await self._admit(string(child(body, "user"), "id"), opened.channel)
                command = await self._reader.find(person, place, opened.prefix, opened.name)
                if isinstance(given := read_form(command, opened, view), dict):
                    return field_errors({at: self._secrets.mask(words) for at, words in given.items()}, view)
                await self._check(request := command.request(given))
            await self._store(key, request)
        except CommandReply as answer:
            return field_errors({WHOLE: unescape(str(answer))}, view)
        except DatabaseUnavailable:
            return field_errors({WHOLE: _UNSURE}, view)
        return {}

    async def _is_stored(self, key: str) -> bool:
        kind = (await self._jobs.kinds([key])).get(key)
        if kind == Unrun.REFUSED:
            raise self._over_limit()
        return kind is not None

    async def _admit(self, user: str, channel: str) -> tuple[Person, Place]:
        """A command says nothing of its channel, and can be typed where the bot is not."""
        person, can_post, shared = await asyncio.gather(
            self._reader.admit(user), self._can_post(channel), self._sharing.is_shared(channel, fresh=True)
        )
        if not can_post:
            raise CommandReply.refusal(_CANNOT_POST)
        if self._sharing.is_closed(channel):
            raise CommandReply(NOT_HERE)
        # Also shared if Slack won't say, so that the rules are on the safe side.
        return person, Place(id=channel, dm=is_dm(channel), shared=shared is not False)

    async def _can_post(self, channel: str) -> bool:
        """Whether the bot can post in the channel. True if Slack won't say: posting settles it before anything runs."""
        try:
            found = child(await self._api.call_now("conversations.info", channel=channel), "channel")
        except SlackRefused as refusal:
            return refusal.code != "channel_not_found"
        except SlackUnavailable:
            return True
        return found.get("is_member") is not False and not found.get("is_archived")

    async def _check(self, request: Request) -> None:
        try:
            await self._calls.check(request.user, request.call(""))
        except CallRefused as refusal:
            raise CommandReply.refusal(str(refusal)) from None

    async def _form(self, incomplete: Incomplete) -> Payload:
        if objection := await self._reader.objection(incomplete.command):
            raise CommandReply.refusal(objection)
        if (form := command_form(incomplete)) is None:
            raise incomplete.refusal()
        return form

    async def _open(self, trigger: str, form: Payload, incomplete: Incomplete) -> None:
        try:
            await self._api.call_now("views.open", trigger_id=trigger, view=form)
        except (SlackRefused, SlackUnavailable) as error:
            if isinstance(error, SlackRefused) and error.code == "exchanged_trigger_id":
                return  # the command was delivered twice, and its form is open
            log.warning("A command's form did not open. %s", error)
            raise incomplete.refusal() from None

    async def _store(self, key: str, request: Request) -> None:
        job = NewJob(key, SlashCommand(request=request, sent_at=self._inbox.time()), key, actor=request.user)
        try:
            await self._inbox.add(job, self._limits)
        except OverLimit:
            raise self._over_limit() from None

    def _over_limit(self) -> CommandReply:
        allowed = f"You can send me {self._limits.per_minute} message(s) or command(s) a minute."
        return CommandReply.refusal(f"{allowed} Type the command again in a moment.")


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(CHECKS_WITHIN):
            yield
    except (TimeoutError, LookupFailed, SlackUnavailable) as error:
        log.warning("A command could not be checked: %r", error)
        raise CommandReply.refusal(_TOO_SLOW) from None


def _key(id: str) -> str:
    """Names a command's job and its conversation. A command has no event id, but its trigger or form has an id."""
    return f"command:{metadata.digest(id)}"
