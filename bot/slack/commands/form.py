"""The modal that asks for a command's missing arguments. Its inputs are those of the Edit form."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from agents.gate.gate import full_arguments
from approvals.arguments import WHOLE, Problems
from approvals.rules import reasons
from approvals.types import Arguments, Schema
from bot.display.wording.command_text import purpose
from bot.slack.blocks import MAX_TEXT_LENGTH, Block, View, context, input_block, modal, mrkdwn, plain_text, section
from bot.slack.cards.status_text import code
from bot.slack.commands.reader import Command, Incomplete
from bot.slack.commands.values import REASON, Given
from bot.slack.forms.forms import typed_reason
from bot.slack.inputs.arguments import parts_for
from bot.slack.inputs.fields import Field, Submission
from bot.slack.inputs.nesting import Group, Part
from bot.slack.inputs.single_values import Checkbox, InputState

CALLBACK = "command"
_MEANING = "Submitting posts this in the channel. It then runs, or goes to its approvers if it needs any."
_CHANGED = "The tool has changed since this form was opened. Close it, and type the command again."


class Opened(BaseModel):
    """What a form was opened for. Slack keeps it with the form, so any replica can take the submission."""

    channel: str
    prefix: str
    name: str
    args: Arguments
    tool: str
    """A digest of the tool's name and schema."""


def command_form(incomplete: Incomplete) -> View | None:
    """A form for finishing a command. None if what was typed, or a missing argument, is too much for a form."""
    command, given = incomplete.command, incomplete.given
    opened = Opened(
        channel=command.place.id, prefix=command.prefix, name=command.name, args=given.args, tool=_digest(command)
    ).model_dump_json()
    parts = _parts(command, given.args)
    has_inputs = {*incomplete.missing, *given.args} <= {part.slot.id for part in parts}
    if not has_inputs or len(opened.encode()) > MAX_TEXT_LENGTH or len(given.reason) > reasons.MAX_LENGTH:
        return None
    blocks = [section(mrkdwn(code(command.label)))]
    if about := purpose(command.entry, command.tool.description):
        blocks.append(section(plain_text(about)))
    blocks += [block for part in parts for block in _inputs(part)]
    if not command.has_reason_argument and (command.wanted_reason or given.reason):
        blocks.append(_reason_input(command, given.reason))
    blocks.append(context(plain_text(_MEANING)))
    return modal(command.name, blocks, submit="Submit", callback_id=CALLBACK, private_metadata=opened)


def read_form(command: Command, opened: Opened, view: View) -> Given | Problems:
    """The arguments in a submitted form, or what is wrong with its entries, by block id."""
    if opened.tool != _digest(command):
        return {WHOLE: _CHANGED}
    form, args = Submission(view), dict(opened.args)
    for part in _parts(command, opened.args):
        if (value := part.read(form)) is InputState.EMPTIED:
            args.pop(part.slot.id, None)
        elif value is not InputState.UNTOUCHED:
            args[part.slot.id] = value
    given = Given(args, "" if command.has_reason_argument else typed_reason(view, REASON))
    found = command.problems(given)
    if command.wanted_reason and not command.has_reason_argument:
        found |= {REASON: problem} if (problem := reasons.problem(command.wanted_reason, given.reason)) else {}
    return found | form.problems or given


def _parts(command: Command, args: Arguments) -> list[Part]:
    return parts_for(full_arguments(command.tool, args), _unlocked(command.tool.parameters))


def _unlocked(schema: Schema) -> Schema:
    """The schema without `editable: false`, which binds approvers and not the person who makes the call."""

    def without_lock(part: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in part.items() if not (key == "editable" and value is False)}

    unlocked: Schema = json.loads(json.dumps(schema), object_hook=without_lock)
    return unlocked


def _inputs(part: Part) -> list[Block]:
    """The Edit form's inputs for an argument. Those that a new call needs are made required."""
    needed = set(_required(part))
    return [field.block() | ({"optional": False} if field.slot.id in needed else {}) for field in part.fields]


def _required(part: Part) -> Iterator[str]:
    """The block ids of the inputs that a call can't do without."""
    if part.slot.required and isinstance(part, Group):
        for inner in part.parts.values():
            yield from _required(inner)
    elif part.slot.required and isinstance(part, Field) and not isinstance(part.input, Checkbox):
        yield part.slot.id


def _reason_input(command: Command, initial: str) -> Block:
    element = {"type": "plain_text_input", "max_length": reasons.MAX_LENGTH}
    element |= {"initial_value": initial} if initial else {}
    return input_block(REASON, "Why is this needed?", element, optional=command.wanted_reason is None)


def _digest(command: Command) -> str:
    return hashlib.sha256(json.dumps([command.tool.name, command.tool.parameters]).encode()).hexdigest()[:16]
