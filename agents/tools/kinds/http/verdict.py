"""Decides from a reply whether an `http` tool's call succeeded, and what of the reply is shown."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from agents.json_values import as_json
from agents.tools.base import Declaration, DeclarationError, NoAnswer, ToolFailed
from agents.tools.kinds.http.client import HttpReply
from agents.tools.results.picking import matches, parsed, picked
from approvals.rules.conditions import Condition, ConditionError

_SUCCESS = ("http", "success")
_UNMATCHED = "pick_matched_nothing"
_REFUSING_VALUES = {
    "ok": (False, "false"),
    "success": (False, "false"),
    "status": ("error", "fail", "failed", "failure"),
}
_ERROR_FIELDS = ("error", "errors")


class Verdict:
    def __init__(self, success: str | None, pick: tuple[str, ...], tool: Declaration) -> None:
        """Checks the tool's `success` and `pick`. Raises DeclarationError."""
        self._success = None if success is None else _condition(success)
        self._pick = pick
        self._mask = tool.mask
        self._read_only = tool.read_only
        self._unclear = ToolFailed if tool.read_only else NoAnswer

    def result(self, reply: HttpReply, sent: Collection[str]) -> str:
        """The call's result, given the reply and the names of the arguments `sent`. May block for a moment.

        Raises ToolFailed, NotReached or NoAnswer.
        """
        if reply.fault and not self._accepts_refusal(reply):
            raise type(reply.fault)(f"{reply.status}. {self._masked(reply).content}") if self._mask else reply.fault
        if self._success and not reply.fault:
            self._check_success(self._success, reply)
        text, usable = self._shown(reply)
        if not usable and (self._read_only or not self._success):
            raise self._unclear(f"{reply.status}. {text}")
        if not self._success and not self._read_only and (sign := _sign_of_refusal(reply.body, sent)):
            raise NoAnswer(f"{reply.status}, but its `{sign}` field suggests a refusal. {text}")
        return text

    def _accepts_refusal(self, reply: HttpReply) -> bool:
        """Whether `success` accepts a 4xx, such as a 409 for what exists already. It must read the status to do so."""
        if not (self._success and "response.status" in self._success.source and 400 <= reply.code < 500):
            return False
        try:
            return type(reply.fault) is ToolFailed and self._success.holds(_variables(reply))
        except ConditionError:
            return False

    def _check_success(self, success: Condition, reply: HttpReply) -> None:
        try:
            if not reply.whole and "body" in success.source:
                raise ConditionError("the reply was not read to its end")
            holds = success.holds(_variables(reply))
        except ConditionError as error:
            why = (
                "a value in the reply does not fit it" if self._pick or self._mask else error
            )  # the error may quote the value
            text = f"{reply.status}, but the `success` condition could not be evaluated: {why}."
            raise self._unclear(f"{text} {self._shown(reply)[0]}") from error
        if not holds:
            raise ToolFailed(f"{reply.status}, but the `success` condition is false. {self._shown(reply)[0]}")

    def _masked(self, reply: HttpReply) -> HttpReply:
        return replace(reply, content=replace(reply.content, text=self._mask.text(reply.content.text)))

    def _shown(self, reply: HttpReply) -> tuple[str, bool]:
        """The reply's text to show, and whether the reply has the shape that `pick` expects."""
        reply = self._masked(reply)
        if not self._pick:
            return str(reply.content) if reply.content.text.strip() else reply.status, True
        if not reply.whole:
            return "The reply broke off or is larger than `max_bytes`, so its fields could not be picked.", False
        if reply.content.text.strip() in ("", "{}"):
            return f"{reply.status}. The reply is empty, so it has none of: {', '.join(self._pick)}.", True
        try:
            whole = parsed(reply.content.text)
            kept, missing = picked(whole, self._pick), [path for path in self._pick if not matches(whole, path)]
            if len(missing) == len(self._pick):
                # The values of the other fields may be what `pick` is there to hide.
                others = f" Its fields are: {', '.join(whole)}." if isinstance(whole, dict) else ""
                caveat = "" if self._success or self._read_only else ", so it may be a refusal"
                return f"The reply has none of the expected fields ({', '.join(missing)}){caveat}.{others}", False
            if missing and isinstance(kept, list):
                return f"{as_json(kept)}\n[{_UNMATCHED}: {', '.join(missing)}]", True
            return as_json(kept | {_UNMATCHED: missing} if missing else kept), True
        except (ValueError, RecursionError):
            return "The reply is not JSON, so its fields could not be picked.", False


def _condition(source: str) -> Condition:
    try:
        condition = Condition(source)
    except ConditionError as error:
        raise DeclarationError(_SUCCESS, str(error)) from None
    code = re.sub(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", "''", source)
    names = set(re.findall(r"(?<![\w.])([A-Za-z_]\w*)\s*[.\[]", code)) - set(re.findall(r"\(\s*(\w+)\s*,", code))
    fields = set(re.findall(r"(?<![\w.])response\.(\w+)", code))
    if names - {"in"} != {"response"} or not fields <= {"status", "body"}:
        advice = "can read only response.status and response.body, as in `response.body.ok == true`"
        raise DeclarationError(_SUCCESS, advice)
    return condition


def _variables(reply: HttpReply) -> dict[str, Any]:
    return {"response": {"status": reply.code, "body": reply.body}}


def _sign_of_refusal(body: object, sent: Collection[str]) -> str | None:
    """The field by which a service such as Slack or a GraphQL server refuses with a 200, unless it echoes our own."""
    for name, value in body.items() if isinstance(body, dict) else ():
        field, said = name.lower(), value.lower() if isinstance(value, str) else value
        refuses = bool(said) if field in _ERROR_FIELDS else said in _REFUSING_VALUES.get(field, ())
        if refuses and name not in sent:
            return str(name)
    return None
