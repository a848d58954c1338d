"""Labels each message with the passages that it shows the model, so that origins live and die with the history.

A label is in the message's metadata, which is stored with it and never sent to the model. What the model writes itself
has no passage that vouches, so a note, a file, a summary or a task can't raise a value's trust.
"""

import asyncio
import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage, ToolMessage

from agents.tools.base import Tool
from agents.tools.kinds.http.paging import without_page_note
from agents.tools.results.picking import parsed, picked
from agents.turn.events import Context, Message, Turn
from agents.turn.unseen_links import unlinked
from approvals.clearance.steps import NotRun, Ran
from approvals.evidence.calls import EDITED, parts_of, sightings_in
from approvals.evidence.matching import runs_in
from approvals.evidence.message_edits import MessageEdit
from approvals.evidence.passages import Kind, Passage, of_words
from approvals.evidence.sources import Sources
from approvals.rules.policy import Policy
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Approval, Arguments, Evidence, Outcome
from storage.conversations.notes import Note

M = TypeVar("M", bound=BaseMessage)
T = TypeVar("T")

_LABEL = "passages"
_MUCH_TEXT = 100_000
_READ_FILES = ("ls", "glob", "grep", "read_file")
_WRITE_FILES = ("write_file", "edit_file")
_JSON_ESCAPE = re.compile(r'\\(?:["\\/nrt]|u[0-9a-cA-CefEF][0-9a-fA-F]{3})')


def labelled(message: M, passages: Iterable[Passage]) -> M:
    message.response_metadata[_LABEL] = as_json(passages)
    return message


def as_json(passages: Iterable[Passage]) -> list[dict[str, Any]]:
    blank = vars(Passage("typed")) | {"kind": None}
    return [{key: value for key, value in vars(each).items() if value != blank[key]} for each in passages]


def from_json(stored: Iterable[dict[str, Any]]) -> list[Passage]:
    return [Passage(**each) for each in stored]


def passages_of(messages: Sequence[BaseMessage]) -> list[Passage]:
    """Oldest first. The calls of one step run at once, so what each of them sent comes before all their results."""
    passages: list[Passage] = []
    step_start = 0
    for message in messages:
        own = _passages_in(message)
        if isinstance(message, ToolMessage) and own and own[0].kind == "sent":
            passages.insert(step_start, own.pop(0))
        passages += own
        step_start = step_start if isinstance(message, ToolMessage) else len(passages)
    return passages


def _passages_in(message: BaseMessage) -> list[Passage]:
    if (stored := message.response_metadata.get(_LABEL)) is not None:
        return from_json(stored)
    # An earlier version stored it. Whatever it marked as data is untrusted, and so are words that may be anyone's.
    is_data = isinstance(message, ToolMessage) and "<data from=" in message.text
    return (
        [Passage("relayed", _readable(message.text), "earlier content")] if is_data or message.type == "human" else []
    )


def sources_of(context: Context, messages: Sequence[BaseMessage] = ()) -> Sources:
    return Sources([*context.shown, *passages_of(messages), *context.gathered], context.turn.requester.id)


async def evidence(context: Context, args: Arguments, defaults: Collection[str], tool: ToolPolicy) -> Evidence:
    edits = [MessageEdit(**each) for each in context.claim.message_edits]
    sources, size = Sources(context.shown, context.turn.requester.id, edits), sum(each.size for each in context.shown)
    work = partial(sources.evidence, args, defaults, inside_texts=tool.offers_grants)
    return await _computed(work, size + len(repr(args)))


async def _computed(work: Callable[[], T], chars: int) -> T:
    """Only work on much text goes to a thread, since waiting for one lets the calls of a step change places."""
    return await asyncio.to_thread(work) if chars > _MUCH_TEXT else work()


def for_people(answer: str, state: Mapping[str, Any], turn: Turn) -> str:
    """The answer, in which no link that was seen nowhere can be clicked if the graph has read anything untrusted."""
    passages = [*passages_of(state.get("messages", [])), *from_json(state.get(_LABEL, []))]
    sources = Sources(passages, turn.requester.id)
    return unlinked(answer, sources.has_seen) if sources.untrusted else answer


def not_yet_shown(context: Context, messages: Sequence[BaseMessage]) -> list[Passage]:
    """Those of the passages in a step's system prompt that no earlier message is labelled with."""
    known = {*context.shown, *passages_of(messages)} if context.gathered else set()
    return [each for each in dict.fromkeys(context.gathered) if each not in known]


def of_note(note: Note, requester: str) -> Passage:
    """A note that was saved for someone else is as untrusted as that person's message would be."""
    kind: Kind = "relayed" if note.untrusted else "noted" if note.author == requester else "untrusted"
    return Passage(kind, note.text, "a saved note", note.created_at, private=note.private)


def of_message(message: Message) -> list[Passage]:
    author, at, sent_at = message.turn.requester.id, time.time(), message.sent_at.timestamp()
    outside = (
        {"the alert or webhook that started this run": message.context} if message.outside is None else message.outside
    )
    outside = {**outside, "an attached file": "\n".join(message.attached.texts)}
    return [
        *(each for words in (*message.earlier_words, message.text) for each in of_words(words, author, at, sent_at)),
        *(Passage("untrusted", _readable(text), source, at) for source, text in outside.items() if text),
    ]


def of_waiting(approvals: Iterable[Approval], policy: Policy) -> Iterator[Passage]:
    """For a prompt that lists waiting calls, with what their cards show."""
    for each in approvals:
        evidence, results = (
            each.call.evidence,
            [*filter(None, [each.preview.outcome if each.preview else None, each.outcome])],
        )
        tools = [each.call.tool, *([each.preview.tool] if each.preview else [])]
        private = bool(evidence and evidence.private) or any(policy.of(name).private_result for name in tools)
        if private or results or evidence is None or evidence.untrusted:
            text = "\n".join([_text_of(each.call.args), *(_readable(result.text[:2000]) for result in results)])
            yield Passage("relayed", text, "a waiting request", each.created_at.timestamp(), private=private)


async def of_call(
    context: Context, policy: Policy, tool: Tool, args: Arguments, step: Ran | NotRun, shown: str
) -> list[Passage]:
    """What a call's ending adds. `shown` is as much of its result as the model gets."""
    source, own = f"the result of `{tool.name}`", policy.of(tool.name)
    if isinstance(step, NotRun):
        if not (own.preview and "preview" in step.reason):  # only such a refusal can quote a tool
            return []
        source, private = f"the result of `{own.preview}`", policy.of(own.preview).private_result
        return [Passage("relayed", _readable(step.reason), source, time.time(), private=private)]
    at, ran_with = step.at, _text_of(step.approval.call.args if step.approval else args)
    edits = [Passage("trusted", typed, EDITED.source, at)] if (typed := _typed_in_edits(step.approval)) else []
    if tool.runner.built_in:
        # A subagent can't tell what others that run beside it have read, or written to the files.
        unsure = tool.name == "task" or context.delegated
        private = unsure and policy.has_private_results
        if tool.name in _READ_FILES or (tool.name == "task" and not context.gathered):
            kind: Kind = "relayed" if unsure else "file"
            return [*edits, Passage(kind, _readable(shown), source, at, arguments=ran_with, private=private)]
        return [*edits, *context.gathered, *([Passage("wrote_file")] if tool.name in _WRITE_FILES else [])]
    kinds: tuple[Kind, ...] = ("trusted", "untrusted")
    texts = await _computed(partial(_by_trust, own, step.outcome, shown), len(step.outcome.text))
    results = [
        Passage(kind, text, source, at, arguments=ran_with, private=own.private_result)
        for kind, text in zip(kinds, texts, strict=True)
        if text is not None
    ]
    sent = " ".join(dict.fromkeys(runs_in(_text_of(args))))
    return [*([] if tool.read_only else [Passage("sent", sent)]), *edits, *results]


def _by_trust(tool: ToolPolicy, outcome: Outcome, shown: str) -> tuple[str | None, str | None]:
    """The text of a result that vouches for values, and the text that is untrusted. None where there is none."""
    if tool.trusted_result is True:
        return _readable(shown) if outcome.status == "ok" else "", None
    if not tool.trusted_result or outcome.status != "ok":
        return None, _readable(shown)
    try:
        whole = parsed(without_page_note(outcome.text))
        trusted = picked(whole, tool.trusted_result)
        text = _text_of(trusted)
    except (ValueError, RecursionError):
        return None, _readable(shown)
    text = text if len(text) <= len(shown) else text[: len(shown)].rpartition("\n")[0]
    return text, None if trusted == whole else _readable(shown)


def _typed_in_edits(approval: Approval | None) -> str:
    """The values that approvers typed. Of a text that they changed, only its new words."""
    if not (approval and approval.edits):
        return ""
    call, old = approval.call, set(_text_of(approval.proposed).split())
    typed = (str(part) for name in call.args for part, seen in sightings_in(call, name).items() if seen == EDITED)
    return "\n".join(" ".join("…" if word in old else word for word in text.split()) for text in typed)


def _text_of(value: Any) -> str:
    return "\n".join(str(part) for part in parts_of(value) if part is not None)


def _readable(text: str) -> str:
    """With JSON's escapes undone, and each of its strings on a line of its own. It need not be whole or valid JSON."""
    apart = re.sub(r'(?<!\\)"(?=[,:\]}])', '"\n', text) if text.lstrip()[:1] in ("{", "[") else text
    return _JSON_ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), apart).replace("\0", "")
