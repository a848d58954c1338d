"""Turns a model's raw reply into messages that are safe to act on and to send back."""

import json
import re
import secrets
from collections.abc import Set
from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from agents.text import clean
from agents.turn.model_types import PROVIDER_DATA, Reply
from approvals.arguments import exact_json, unstorable

# Models add their own namespace before a tool's name, and servers leave control tokens behind it.
_NAME = re.compile(r"\s*(?:functions\.|default_api[.:])?([A-Za-z0-9_-]{1,64})\s*(?:<\|.*)?", re.DOTALL)
_WRAPPING = re.compile(r"\A(?:```(?:json)?|\{\}(?=\s*\{))|```\Z")
_CUT_OFF = "Not run: your reply hit the length limit, so the arguments may be incomplete. Send fewer or shorter ones."


def read_reply(reply: Reply, used_ids: Set[str], max_calls: int) -> tuple[AIMessage, list[ToolMessage]]:
    """The model's message, and an error for each of its calls that must not reach the gate."""
    calls, errors, ids = [], [], set(used_ids)
    for raw in reply.calls:
        call_id = clean(raw.id) if raw.id and raw.id not in ids else new_call_id()  # some providers repeat ids
        ids.add(call_id)
        found = _NAME.fullmatch(raw.name)
        name = found[1] if found else "_unknown"  # a name that providers refuse would poison the history for good
        args, problem = _parse(raw.arguments)
        if reply.cut_off:
            problem = _CUT_OFF
        elif len(reply.calls) > max_calls:
            problem = f"Not run: at most {max_calls} tool calls are allowed in one step."
        calls.append(ToolCall(name=name, args=args, id=call_id))
        if problem:
            errors.append(ToolMessage(problem, tool_call_id=call_id, name=name, status="error"))
    text = reply.text
    if reply.cut_off and not calls:
        text += f'\n\n_The reply was cut off at {reply.cut_off}. Say "continue" for the rest._'
    return AIMessage(text, tool_calls=calls, response_metadata={PROVIDER_DATA: reply.provider_data}), errors


def new_call_id() -> str:
    return secrets.token_hex(5)[:9]


def _parse(raw: str) -> tuple[dict[str, Any], str]:
    """A call's arguments, and what is wrong with them, if anything. Incomplete JSON is never completed."""
    try:
        args = _loads(_WRAPPING.sub("", raw.strip()))
        if isinstance(args, str):  # encoded twice
            args = _loads(args)
        args = {} if args is None else args
        problem = unstorable(args) if isinstance(args, dict) else "They must be a JSON object."
    except exact_json.Inexact as error:
        return {}, f"Not run: the arguments can't be used. {error}"
    except (ValueError, RecursionError) as error:
        return {}, f"Not run: the arguments are not valid JSON ({error}). Try again."
    return ({}, f"Not run: the arguments can't be used. {problem}") if problem else (args, "")


def _loads(text: str) -> Any:
    return json.loads(text or "{}", strict=False, parse_float=exact_json.number)
