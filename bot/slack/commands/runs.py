"""Starts a command's call once it has a thread, and withdraws it. `Calls` does the rest.

A mention has a thread already. A slash command has none, so its job queues an `Opening`, and the call is started by
the sender that learns where that message is.
"""

from approvals.arguments.schema_types import Shape, type_of
from approvals.people import LookupFailed, NotFound
from bot.calls.service import CallRefused, Calls
from bot.display.rows import path_label
from bot.display.values import Row, shown
from bot.jobs.handlers import Outage
from bot.slack.blocks import Block, mrkdwn, section
from bot.slack.cards.status_text import code
from bot.slack.cards.value_list import Listing
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import SlackRefused
from bot.slack.commands.reader import CommandReader, CommandReply, Incomplete, Request
from bot.slack.incoming.message import BANG, Incoming
from bot.slack.markdown.escape import mention
from bot.slack.outbox.attempt import Attempt
from bot.slack.outbox.delivery import Delivery
from bot.slack.outbox.items import Notice
from storage.jobs.inbox import Job
from storage.jobs.types import JobPayload, Priority
from storage.maintenance.restoring import job_predates_restore, restored_since
from storage.outbox.entries import Item
from storage.outbox.outbox import Outbox

_MAX_CHARS = 2000
_RESTORED = (
    "I did not run this now: it waited through a long outage or a restore of my database, so it may have run already."
)


class SlashCommand(JobPayload):
    """A slash command that has been read and checked."""

    kind = "slash_command"
    priority = Priority.MESSAGE

    request: Request
    sent_at: float


class Opening(Item):
    """The message that becomes a slash command's thread."""

    kind = "command_opening"

    command: SlashCommand
    may_have_run: bool
    """Whether its job is from before a restore of the database."""


class CommandRuns:
    def __init__(self, reader: CommandReader, calls: Calls, box: Outbox) -> None:
        self._reader = reader
        self._calls = calls
        self._outbox = box

    def is_command(self, message: Incoming) -> bool:
        """In a file with no commands, a message that starts with `!` is the agent's like any other."""
        return bool(message.command) and self._reader.has_commands

    async def answer(self, delivery: Delivery, message: Incoming) -> None:
        """Starts the call that a message such as `!refund 7 20` asks for, or says in its thread why not."""
        id, job = _call_id(delivery.thread, message.ts), delivery.job
        if delivery.repeated and await self._calls.get(message.user, id):
            return
        try:
            person = await self._reader.admit(message.user)
            request = await self._reader.read(person, message.place, BANG, message.command.removeprefix(BANG))
            if isinstance(request, Incomplete):
                raise request.refusal()
            if await job_predates_restore(self._outbox.database, job.claim.conversation):
                raise CommandReply(_RESTORED)
            await self._start(request, id, key=id, late=message.late)
        except CommandReply as answer:
            await delivery.post_notice(f"answer:{message.ts}", str(answer))
        except NotFound as error:
            await delivery.post_notice(f"answer:{message.ts}", str(CommandReply.refusal(f"{error}.")))
        except LookupFailed as error:
            raise Outage(str(error)) from error

    async def queue_opening(self, job: Job, command: SlashCommand) -> None:
        opening = Opening(
            command=command, may_have_run=await job_predates_restore(self._outbox.database, job.claim.conversation)
        )
        request = command.request
        key = job.claim.conversation  # unique, since an earlier attempt's post is looked for in the whole channel
        await Delivery(self._outbox, job).queue(key, opening, channel=request.place.id, person=request.user)

    async def give_up(self, job: Job, command: SlashCommand) -> None:
        request = command.request
        words = f"Something kept going wrong on my side, so I gave up on your {code(request.label)}."
        await Delivery(self._outbox, job).queue("given-up", Notice(mrkdwn=words), channel=request.user)

    async def open_thread(self, attempt: Attempt, opening: Opening) -> None:
        entry, request = attempt.entry, opening.command.request
        channel, words = request.place.id, f"{mention(request.user)} used {code(request.label)}"
        try:
            ts = await attempt.post(entry.key, channel, None, text=words, blocks=_opening_blocks(words, request))
        except SlackRefused as refusal:
            said = (
                f"I can't post in <#{channel}> (Slack said {refusal.code}), so your {code(request.label)} did not run."
            )
            await attempt.queue(Notice(mrkdwn=said), key=f"{entry.key}:refused", to=request.user)
            return
        attempt.set_message(ts)
        await attempt.confirm(always=True)  # a sender that was taken over holds a copy that is about to be deleted
        id = _call_id(Thread(attempt.slack.me.team, channel, ts), ts)
        if attempt.uncertain and await self._calls.get(request.user, id):
            return
        try:
            if opening.may_have_run or await restored_since(
                self._outbox.database, entry.conversation, entry.created_at
            ):
                raise CommandReply(_RESTORED)
            late = self._outbox.database.time() - opening.command.sent_at > attempt.slack.timings.command_late_after
            await self._start(request, id, key=entry.conversation, late=late)
        except CommandReply as answer:
            await attempt.post(f"{entry.key}:not-run", channel, ts, text=str(answer))

    async def withdraw(self, user: str, thread: Thread, ts: str = "") -> int:
        """Withdraws a person's waiting commands in a thread, or that of one message. Returns how many."""
        states = [await self._calls.withdraw(user, id) for id in await self._calls.open_ids(user, _call_id(thread, ts))]
        return sum(state is not None and state.status == "withdrawn" for state in states)

    async def _start(self, request: Request, id: str, *, key: str, late: bool) -> None:
        try:
            await self._calls.start(request.user, request.call(id, late=late), key=key)
        except CallRefused as refusal:
            raise CommandReply.refusal(str(refusal)) from None


def _call_id(thread: Thread, ts: str) -> str:
    """The id of a command's call. It begins with its thread's id, which says where the card and the result go."""
    return f"{thread.conversation}:{ts}"


def _opening_blocks(words: str, request: Request) -> list[Block]:
    rows = [
        Row(path_label((name,)), shown(value, Shape([{"type": type_of(value)}])))
        for name, value in request.args.items()
    ]
    rows += [Row("Reason", shown(request.reason))] if request.reason not in ("", request.args.get("reason")) else []
    return [section(mrkdwn(words)), *Listing.fitted(rows, _MAX_CHARS).rich()]
