"""Asks the person at the terminal about an approval. Each question raises Stopped at Ctrl-C or the end of input."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from approvals import arguments
from approvals.arguments import Problems, exact_json
from approvals.types import (
    Answer,
    Approval,
    Approve,
    Arguments,
    Attest,
    Decision,
    GiveReason,
    Question,
    Refresh,
    Reject,
    Revise,
    Seen,
    Status,
    Withdraw,
)
from bot.display.choices import options
from bot.display.rows import argument_rows
from bot.display.values import label, literal, one_line
from bot.terminal import cards
from bot.terminal.terminal import Terminal

_HOW_TO_EDIT = 'Enter keeps a value, and - restores its default. Text in "double quotes" is read as JSON.'
_RESERVED = "You can't decide this here: the rules reserve it for others, who decide in Slack while the bot is running."
_UNKNOWN_OUTCOME = {"h": "happened", "d": "didn't", "r": "run again"}
_REVIEW = {"a": "approve", "l": "allow", "e": "edit", "r": "reject"}
_REASON = {"g": "give a reason"}
_REFRESH = {"p": "refresh preview"}


class Questions:
    def __init__(self, terminal: Terminal, approval: Approval) -> None:
        self._terminal = terminal
        self._approval = approval
        self._about = Seen.of(approval).model_dump()
        self._fields: Mapping[str, Any] = approval.parameters.get("properties") or dict.fromkeys(approval.call.args)
        self._editable = [name for name in self._fields if name not in arguments.locked(approval.parameters)]

    async def decision(self) -> Decision | None:
        """Asks for a decision. None means that the person will wait for others to decide."""
        question = self._approval.question
        return await (self._answer(question) if question else self._review())

    async def _review(self) -> Decision | None:
        while True:
            self._terminal.say(*cards.card(self._approval))
            match await _choose(self._terminal, self._offer() | (_REFRESH if self._approval.may_refresh else {})):
                case "wait":
                    return None
                case "approve" | "run again":
                    return Approve(**self._about)
                case "allow":
                    return Approve(**self._about, grant=True)
                case "give a reason":
                    return GiveReason(**self._about, reason=await self._terminal.ask("Why is this needed? "))
                case "happened" | "didn't" as finding:
                    return Attest(**self._about, happened=finding == "happened")
                case "reject":
                    return Reject(**self._about, reason=await self._terminal.ask("Reason (optional): "))
                case "refresh preview":
                    return Refresh(**self._about)
                case "withdraw":
                    return Withdraw(**self._about)
                case "edit":
                    self._terminal.say(_HOW_TO_EDIT)
                    if edit := await self._edit(self._editable, self._approval.call.args):
                        return edit

    async def corrected(self, edit: Revise, problems: Problems) -> Revise | None:
        """Asks again for the values that were refused. None to go back to the card."""
        kept = {name: value for name, value in self._approval.call.args.items() if name not in edit.cleared}
        self._terminal.say(one_line(arguments.describe(problems)))
        return await self._edit(
            [name for name in self._editable if name in problems] or self._editable, kept | edit.values
        )

    async def _answer(self, question: Question) -> Answer | Withdraw:
        """An option's own text comes first, since it may be an x."""
        self._terminal.say(*cards.card(self._approval))
        numbers = {str(place + 1): place for place in range(len(question.options))} if question.can_be_numbered else {}
        self._terminal.drop_type_ahead()
        while True:
            typed = (
                await self._terminal.ask(f"An option{' or its number' if numbers else ''}, or withdraw [x]? ")
            ).strip()
            if (place := question.option_named(typed)) is not None or (place := numbers.get(typed)) is not None:
                return Answer(**self._about, option=place)
            if typed.casefold() in ("x", "withdraw"):
                return Withdraw(**self._about)

    def _offer(self) -> dict[str, str]:
        offered = options(self._approval, self._approval.call.requester.id)
        if offered == ["withdraw"]:
            if self._approval.status is Status.PENDING:
                self._terminal.say(_RESERVED)
            return {"w": "wait", "x": "withdraw"}
        if "reason" in offered:
            findings = {key: word for key, word in _UNKNOWN_OUTCOME.items() if word != "run again"}
            return _REASON | (findings if self._approval.uncertain else {"x": "withdraw"})
        if self._approval.uncertain:
            return _UNKNOWN_OUTCOME
        usable: set[str] = {option for option in offered if option != "edit" or self._editable}
        own = {key: word for key, word in _REVIEW.items() if word in usable}
        return own if "reject" in offered else own | {"x": "withdraw"}

    async def _edit(self, names: Sequence[str], args: Arguments) -> Revise | None:
        for name in names:
            args = await self._field(name, args)
        whole = arguments.completed(args, self._approval.parameters)
        edited = self._approval.changed(call=self._approval.call.model_copy(update={"args": whole}), edits=())
        self._terminal.say(*cards.rows(argument_rows(edited)))
        if await _choose(self._terminal, {"a": "approve", "b": "back"}) == "back":
            return None
        return Revise(**self._about, values=args, cleared=frozenset(self._approval.call.args.keys() - args.keys()))

    async def _field(self, name: str, args: Arguments) -> Arguments:
        schema, present = self._approval.parameters, literal(args[name]) if name in args else "not set"
        while typed := (await self._terminal.ask(f"{label(name)} [{present}]: ")).strip():
            if not _is_text(self._fields[name]) and (loss := exact_json.loss(typed)):
                self._terminal.say(one_line(loss))
                continue
            others = {other: value for other, value in args.items() if other != name}
            readings = [others] if typed == "-" else [args | {name: value} for value in _readings(typed)]
            problems = [arguments.problems(arguments.completed(each, schema), schema).get(name) for each in readings]
            if None in problems:
                return readings[problems.index(None)]
            self._terminal.say(one_line(problems[-1 if _is_text(self._fields[name]) else 0] or ""))
        return args


async def batch_decision(terminal: Terminal, batch: Sequence[Approval]) -> Decision | None:
    """Asks for one decision on all of these calls. None means that the person will decide them one by one."""
    for number, each in enumerate(batch, 1):
        terminal.say(f"Call {number} of {len(batch)}", *cards.card(each))
    about = Seen.of(*batch).model_dump()
    rejecting = {"r": "reject all"} if "reject" in batch[0].terms.choices else {}
    match await _choose(terminal, {"a": "approve all", **rejecting, "c": "choose"}):
        case "approve all":
            return Approve(**about)
        case "reject all":
            return Reject(**about, reason=await terminal.ask("Reason (optional): "))
    return None


async def _choose(terminal: Terminal, offer: Mapping[str, str]) -> str:
    """Asks the person to pick a choice. There is no default, so that a stray line decides nothing."""
    prompt = ", ".join(f"{word} [{key}]" for key, word in offer.items())
    terminal.drop_type_ahead()
    while True:
        answer = (await terminal.ask(f"{prompt}? ")).strip().casefold()
        if (word := offer.get(answer, answer)) in offer.values():
            return word


def _readings(typed: str) -> list[object]:
    """The values that typed text may stand for: as JSON, then as text, so that `7` fits a number or an order's id."""
    with suppress(ValueError, RecursionError):
        value = exact_json.loads(typed)
        return [value] if isinstance(value, str) else [value, typed]
    return [typed]


def _is_text(field: object) -> bool:
    return isinstance(field, dict) and field.get("type") == "string"
