"""Reads what a person typed as a call that they want to make, or answers it. It stores and runs nothing."""

from dataclasses import dataclass

from pydantic import BaseModel

from agents.config.loader import Config
from agents.config.schema.commands import COMMAND_AGENT, HELP, CommandEntry
from agents.config_types.errors import did_you_mean
from agents.gate.direct import direct_call
from agents.gate.gate import full_arguments
from agents.secrets import MASK
from agents.tools.base import Tool
from approvals import arguments
from approvals.people import Directory, LookupFailed, Membership
from approvals.rules import reasons
from approvals.types import Arguments, Call, Person, Place, ReasonRule
from bot.calls.service import Calls
from bot.display.values import clip, one_line
from bot.display.wording.command_text import purpose, usage
from bot.slack.cards.status_text import code
from bot.slack.commands import words
from bot.slack.commands.values import REASON, Given, bind
from bot.slack.commands.words import BadCommand
from bot.slack.markdown.escape import escape
from bot.slack.markdown.mentions import defuse

_NO_COMMANDS = "No commands are set up. Whoever runs Signoff can list some under `commands` in signoff.yaml."
_HAS_SECRET = "That contains one of my secrets, which must not be stored or sent."
_MAX_USAGE = 300
_MAX_LIST = 3500


class CommandReply(Exception):
    """Ends a command without a call: a refusal, or the list of commands. Its text is the whole reply, in mrkdwn."""

    @classmethod
    def refusal(cls, why: str, usage: str = "") -> "CommandReply":
        """`why` is plain text, which may repeat what was typed."""
        hint = f"\nUsage: {code(usage, _MAX_USAGE)}" if usage else ""
        return cls(f"Nothing was run. {escape(defuse(clip(why, 2000)))}{hint}")


class Request(BaseModel):
    """A command that has been read. It is stored with the job that opens its thread."""

    user: str
    place: Place
    label: str
    """What it is called where it was typed, such as `/signoff refund`."""
    tool: str
    args: Arguments
    reason: str = ""

    def call(self, id: str, *, late: bool = False) -> Call:
        requester = Person(id=self.user, name=self.user)  # the call's job looks them up
        asked = self.model_dump(include={"tool", "args", "reason"})
        call = direct_call(id, agent=COMMAND_AGENT, requester=requester, place=self.place, **asked)
        return call.model_copy(update={"late": late})


@dataclass(frozen=True)
class Command:
    """One of the file's commands, as one person has called it in one place."""

    person: Person
    place: Place
    prefix: str
    """What comes before its name: `!`, or the slash command and a space."""
    name: str
    entry: CommandEntry
    tool: Tool
    wanted_reason: ReasonRule | None

    @property
    def label(self) -> str:
        return self.prefix + self.name

    @property
    def usage(self) -> str:
        asks = self.wanted_reason and not self.has_reason_argument
        return usage(self.label, self.entry, self.tool.parameters) + (f" {REASON}=…" if asks else "")

    @property
    def has_reason_argument(self) -> bool:
        return REASON in self.tool.parameters.get("properties", {})

    def problems(self, given: Given) -> arguments.Problems:
        return self.tool.problems(full_arguments(self.tool, given.args))

    def request(self, given: Given) -> Request:
        """A tool's own `reason` argument is also the requester's reason, if its entry asks for one and this will do."""
        own, reason = given.args.get(REASON), given.reason
        if self.wanted_reason and isinstance(own, str) and not reasons.problem(self.wanted_reason, own):
            reason = own
        return Request(
            user=self.person.id, place=self.place, label=self.label, tool=self.tool.name, args=given.args, reason=reason
        )


@dataclass(frozen=True)
class Incomplete:
    """A command that lacks required arguments, and has nothing else wrong with it."""

    command: Command
    given: Given
    missing: list[str]

    def refusal(self) -> CommandReply:
        return CommandReply.refusal(f"It needs {' and '.join(self.missing)}.", self.command.usage)


class CommandReader:
    def __init__(self, config: Config, calls: Calls, directory: Directory) -> None:
        self._commands = config.file.commands
        self._policy = config.policy
        self._calls = calls
        self._directory = directory

    @property
    def has_commands(self) -> bool:
        return bool(self._commands)

    async def admit(self, user: str) -> Person:
        """Raises CommandReply for someone who may not use the bot, and LookupFailed."""
        person = await self._directory.person(user)
        if barred := self._policy.bars(person):
            raise CommandReply(barred)
        return person

    async def read(self, person: Person, place: Place, prefix: str, markup: str) -> Request | Incomplete:
        """`markup` is the text after the prefix, with secrets masked. Raises CommandReply, also for `help`."""
        name, rest, *_ = [*markup.split(maxsplit=1), "", ""]
        if MASK in markup:
            raise CommandReply.refusal(_HAS_SECRET)
        if name.casefold() in ("", HELP):
            raise CommandReply(await self.listing(person, place, prefix))
        command = await self.find(person, place, prefix, name)
        try:
            given = bind(words.split(rest), command.entry.args, command.tool.parameters)
        except BadCommand as error:
            raise CommandReply.refusal(str(error), command.usage) from None
        found = command.problems(given)
        if wrong := {name: problem for name, problem in found.items() if problem != arguments.REQUIRED}:
            raise CommandReply.refusal(arguments.describe(wrong), command.usage)
        return Incomplete(command, given, [*found]) if found else command.request(given)

    async def find(self, person: Person, place: Place, prefix: str, typed: str) -> Command:
        """The command of this name. Raises CommandReply."""
        name = next((name for name in self._commands if name.casefold() == typed.casefold()), None)
        if name is None:
            usable = await self._usable(person, place, prefix)
            advice = did_you_mean(typed[:100], [each.name for each in usable])
            unknown = CommandReply.refusal(f'There is no command "{one_line(clip(typed, 60))}".{advice}')
            raise CommandReply(f"{unknown}\n{self._listed(usable)}")
        entry = self._commands[name]
        if (tool := (await self._calls.tools(COMMAND_AGENT)).get(entry.tool)) is None:
            raise CommandReply.refusal(f"{entry.tool} is not available now. Its MCP server may be down.")
        return Command(person, place, prefix, name, entry, tool, self._policy.of(tool.name).reason)

    async def objection(self, command: Command) -> str:
        """Why the gate would refuse this person here, whatever the arguments. Empty if it would not."""
        tool, person = command.tool.name, command.person
        groups = await Membership.look_up(
            self._directory, person.id, self._policy.of(tool).requesters or (), fresh=False
        )
        try:
            refusal = self._policy.refusal(tool, person, command.place, groups)
        except LookupFailed as error:
            return f"{error}."
        return refusal.message if refusal else ""

    async def listing(self, person: Person, place: Place, prefix: str) -> str:
        return self._listed(await self._usable(person, place, prefix))

    async def _usable(self, person: Person, place: Place, prefix: str) -> list[Command]:
        tools = await self._calls.tools(COMMAND_AGENT)
        offered = [
            Command(person, place, prefix, name, entry, tools[entry.tool], self._policy.of(entry.tool).reason)
            for name, entry in self._commands.items()
            if entry.tool in tools
        ]
        return [command for command in offered if not await self.objection(command)]

    def _listed(self, usable: list[Command]) -> str:
        if not usable:
            return "There are no commands that you may run here." if self._commands else _NO_COMMANDS
        lines = [
            f"• {code(each.usage, _MAX_USAGE)} {escape(defuse(clip(purpose(each.entry, each.tool.description), 150)))}"
            for each in usable
        ]
        if sum(map(len, lines)) > _MAX_LIST:
            lines = [", ".join(code(each.label) for each in usable)]
        return "\n".join(["You can run these here:", *map(str.rstrip, lines)])
