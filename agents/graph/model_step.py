"""One step of an agent's loop: what the model is shown, and what becomes of its reply."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TypedDict

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from agents.config.schema.agents import AgentEntry
from agents.graph import history, output, provenance, summary
from agents.graph.toolbox import Offering
from agents.models.errors import ModelFailed, OverBudget, TooLong
from agents.models.model import Model
from agents.models.reading.replies import new_call_id, read_reply
from agents.stopping import Stopped, unless_stopped
from agents.tools.schemas.definitions import definitions
from agents.turn.attachments import MAX_IMAGES
from agents.turn.events import Context
from agents.turn.model_types import BYTES_PER_TOKEN, Reply
from agents.turn.notices import notify
from agents.turn.unseen_links import UnlinkedStream

MAX_STEPS, MAX_STEPS_DELEGATED = 25, 15
MAX_UNUSABLE = 3
MAX_REPEATS = 3
MIN_HISTORY_BYTES = 1_000
"""The size in bytes below which a conversation is not shortened."""
_UNUSABLE = "The model's tool calls kept arriving cut off or malformed, so I ran none of them."
_REPEATING = "The model kept repeating a call that had not gone through, so I have stopped."
_ALONE = "Not taken: hand in one result, in a reply with no other call."
_NOT_A_RESULT = "_This is a remark while a review waits. It is no result, and nobody has reviewed it._"
_IMAGES_DROPPED = "I look at only the latest {} images, so I no longer see {}. Send again any that still matter."
_NO_RESULT = "The model kept answering without the structured result that is required."


class Stamp(TypedDict):
    """Signoff's metadata on a model's message. It is stored with the message, and never sent to the model."""

    turn: str
    step: int
    unusable: int
    """How many replies in a row had no call that could be used."""
    ending: str


def stamp_of(message: BaseMessage) -> Stamp | None:
    stamp: Stamp | None = message.response_metadata.get("signoff")
    return stamp


@dataclass
class _Step:
    context: Context
    stamp: Stamp
    messages: list[AnyMessage]
    condensed: bool = False


class ModelStep:
    """A model's failure ends the turn with a message, and is never raised."""

    def __init__(
        self,
        entry: AgentEntry,
        prompt: Callable[[Context], Awaitable[str]],
        model: Model,
        toolbox: Offering,
        max_calls: int,
    ) -> None:
        self._entry = entry
        self._prompt = prompt
        self._model = model
        self._toolbox = toolbox
        self._max_calls = max_calls

    async def run(self, messages: list[AnyMessage], given: Context) -> list[BaseMessage]:
        context = replace(given, has_files=given.has_files or self._entry.files, gathered=[])
        step = _Step(context, _next_stamp(messages, context.turn.id), history.repaired(messages))
        try:
            result = await unless_stopped(context.claim.stop, self._think(step))
        except ModelFailed as fault:
            hopeless = context.delegated or fault.advice or isinstance(fault, OverBudget)
            advice = "" if hopeless else " Your message is kept: write here to try again."
            result, step.stamp["ending"] = [AIMessage(f"{fault}{advice}")], "failed"
        except Stopped:
            result, step.stamp["ending"] = [AIMessage("Stopped.")], "stopped"
        result[0].response_metadata["signoff"] = step.stamp
        if new := provenance.not_yet_shown(context, step.messages):
            provenance.labelled(result[0], new)
        # What was summarised leaves the state too, or every checkpoint would go on carrying it.
        rewritten = [RemoveMessage(REMOVE_ALL_MESSAGES), *step.messages] if step.condensed else []
        return [*rewritten, *result]

    async def _think(self, step: _Step) -> list[BaseMessage]:
        context, stamp = step.context, step.stamp
        if result := output.handed_in(step.messages):
            return [
                AIMessage(json.dumps(result, ensure_ascii=False) if context.delegated else output.for_people(result))
            ]
        if stamp["unusable"] >= MAX_UNUSABLE:
            raise ModelFailed(_UNUSABLE)
        if history.repeats(step.messages) >= MAX_REPEATS:
            raise ModelFailed(_REPEATING, advice="Tell me what to do instead.")
        limit = self._entry.max_steps or (MAX_STEPS_DELEGATED if context.delegated else MAX_STEPS)
        if stamp["step"] > limit:
            return _out_of_steps(step, "", limit)
        if stamp["step"] == 1 and (dropped := history.images_pushed_out(step.messages)):
            names = ", ".join(f"`{PurePosixPath(path).name}`" for path in dropped)
            await notify(context, _IMAGES_DROPPED.format(MAX_IMAGES, names))
        message, errors = await self._reply(step)
        needs_another = any(call["name"] != self._toolbox.result_tool for call in message.tool_calls)
        if needs_another and stamp["step"] == limit:
            return _out_of_steps(step, "" if self._toolbox.result_tool else message.text, limit)
        stamp["unusable"] = stamp["unusable"] + 1 if errors and len(errors) == len(message.tool_calls) else 0
        return [message, *errors]

    async def _reply(self, step: _Step) -> tuple[AIMessage, Sequence[BaseMessage]]:
        """Gets the model's reply. An agent with an `output` may not answer in prose, which no rule could review."""
        wanted, nudges = None if step.context.side_run else self._toolbox.result_tool, list[AnyMessage]()
        for _ in range(MAX_UNUSABLE):
            reply = await self._ask(step, nudges, quiet=wanted is not None)
            message, errors = read_reply(reply, history.call_ids(step.messages), self._max_calls)
            if wanted is None and self._toolbox.result_tool and not message.tool_calls:
                return AIMessage(f"{message.text}\n\n{_NOT_A_RESULT}"), []
            if message.tool_calls or wanted is None:
                return message, [*errors, *self._crowded(message, errors)]
            if reply.is_refusal:
                step.stamp["ending"] = "failed"
                return AIMessage(f"The model declined: {message.text}"), []
            if not reply.cut_off and (written := output.object_in(message.text)):
                return AIMessage("", tool_calls=[ToolCall(name=wanted, args=written, id=new_call_id())]), []
            nudges = [message, HumanMessage(f"Only a call of {wanted} counts as your answer. Make it now.")]
        raise ModelFailed(_NO_RESULT)

    def _crowded(self, message: AIMessage, errors: Sequence[ToolMessage]) -> list[ToolMessage]:
        """Refuses a result that comes with other calls: it can't know theirs, and a second could evade its review."""
        name, refused = self._toolbox.result_tool, {error.tool_call_id for error in errors}
        return [
            ToolMessage(_ALONE, tool_call_id=call["id"], name=name, status="error")
            for call in message.tool_calls
            if call["name"] == name and len(message.tool_calls) > 1 and call["id"] not in refused
        ]

    async def _ask(self, step: _Step, extra: list[AnyMessage], *, quiet: bool) -> Reply:
        context, model = step.context, self._model
        offer = await self._toolbox.offer(context)
        down = [f"The tools of {server} are unavailable now: {why}" for server, why in offer.unavailable.items()]
        system = SystemMessage("\n\n".join(filter(None, [await self._prompt(context), *down, context.briefing])))
        tools = definitions(offer.tools.values())
        fixed = len(system.text.encode()) + len(json.dumps(tools))

        async def ask(max_bytes: int) -> Reply:
            if summary.size(step.messages) > (max_bytes := max(max_bytes, MIN_HISTORY_BYTES)):
                step.messages, step.condensed = await summary.condensed(step.messages, max_bytes, model, context), True
            shown = await history.with_images(step.messages, context.files)
            prompt, sources = [system, *shown, *extra], provenance.sources_of(context, step.messages)
            if not sources.untrusted:
                return await model.ask(prompt, tools, context, quiet=quiet)
            stream = UnlinkedStream(context.report, sources.has_seen)
            reply = await model.ask(prompt, tools, replace(context, report=stream.report), quiet=quiet)
            stream.flush()
            return reply

        def max_bytes() -> int:
            """The bytes left for the conversation: at least an eighth of the window, however many tools there are."""
            return max(model.max_prompt_bytes - fixed, model.window // 8 * BYTES_PER_TOKEN)

        try:
            return await ask(max_bytes())
        except TooLong as refusal:
            return await ask(min(max_bytes(), int(summary.size(step.messages) * refusal.keep)))


def _out_of_steps(step: _Step, said: str, limit: int) -> list[BaseMessage]:
    step.stamp["ending"] = "out_of_steps"
    advice = "" if step.context.delegated else ' Say "continue" to carry on.'
    return [AIMessage(f"{said}\n\nI need more steps to finish this: I have used all {limit}.{advice}".strip())]


def _next_stamp(messages: Sequence[AnyMessage], turn: str) -> Stamp:
    last = next(filter(None, map(stamp_of, reversed(messages))), None)
    if last and last["turn"] == turn:
        return Stamp(turn=turn, step=last["step"] + 1, unusable=last["unusable"], ending="answered")
    return Stamp(turn=turn, step=1, unusable=0, ending="answered")
