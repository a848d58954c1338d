"""One request to a model: from sending it to a whole reply, or to the reason why there is none."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agents.models.errors import ModelFailed, ServerError, TooLong, Unreachable, diagnose, quoted
from agents.models.providers.base import Provider
from agents.models.reading.answer_text import LiveText, is_call_markup, without_thoughts
from agents.models.reading.streaming import PartialReply, Runaway, StreamLimits
from agents.secrets import Secrets
from agents.turn.events import ModelAsked, Report, TextArrived, ignore
from agents.turn.model_types import Reply, Request, Usage

log = logging.getLogger(__name__)

MAX_SECONDS = 900.0
"""Ends a reply that trickles on without ever being silent for the time-out."""

_LENGTH_LIMIT = "the model's length limit"
_PARSER_ADVICE = (
    "Whoever runs this bot needs to switch tool calls on in the model's server (vLLM: --enable-auto-tool-choice and "
    "--tool-call-parser; llama.cpp: --jinja), or choose a model that can call tools."
)


async def _nothing(*_: object) -> None:
    pass


@dataclass
class Listener:
    """The caller's callbacks, shared by all the attempts at one reply."""

    report: Report = ignore
    admit: Callable[[], Awaitable[None]] = _nothing
    """Awaited before each request. May raise ModelFailed."""
    record: Callable[[Usage], None] = lambda _: None
    notify: Callable[[str], Awaitable[None]] = _nothing
    """Called with a notice for the people in the conversation."""
    again: bool = False
    """Whether text of an earlier attempt may have been reported."""


class Attempts:
    def __init__(self, provider: Provider, secrets: Secrets, limits: StreamLimits | None = None) -> None:
        self._limits = limits or StreamLimits()
        entry, reasons = provider.endpoint.entry, (provider.chat.profile or {}).get("reasoning_output")
        self.timeout = 180.0 if reasons and "timeout" not in entry.model_fields_set else entry.timeout.total_seconds()
        self._provider = provider
        self._secrets = secrets
        self._thinks_first = False
        """Set once a reply has begun with thoughts and no opening tag. Later text is held until the closing tag."""

    async def make(self, request: Request, listener: Listener) -> Reply:
        """Sends the request once, and returns the whole reply. Raises ModelFailed."""
        listener.report(ModelAsked(listener.again))
        listener.again = True
        await listener.admit()
        key, loop = await self._provider.key(), asyncio.get_running_loop()
        live = LiveText(
            lambda text: listener.report(TextArrived(text)),
            lambda: listener.report(ModelAsked(again=True)),
            thinking=self._thinks_first,
        )
        silence, deadline, cut_off = asyncio.timeout(self.timeout), loop.time() + max(MAX_SECONDS, self.timeout), ""

        def keep_waiting() -> None:
            until = loop.time() + self.timeout
            if not silence.expired() and until > (silence.when() or 0):  # a new timer for each chunk would be slow
                silence.reschedule(min(until + self.timeout / 100, deadline))

        partial = PartialReply(live.add, keep_waiting, self._limits)
        try:
            async with silence:
                await self._provider.stream(request, partial, key)
        except Runaway as limit:
            cut_off = str(limit)
        except TimeoutError:
            if loop.time() < deadline:
                raise ModelFailed(f"The model didn't answer within {self.timeout:g} seconds.") from None
            cut_off = f"{MAX_SECONDS / 60:g} minutes"
        except Exception as error:
            raise self._failure(error, request, partial, self._secrets.plus([key or ""])) from None
        finally:
            if partial.begun:  # a reply that broke off or was stopped is paid for too
                listener.record(partial.usage(request))
        reply = self._finished(partial, request, cut_off)
        live.finish(reply.text)
        return reply

    def _failure(self, error: Exception, request: Request, partial: PartialReply, secrets: Secrets) -> ModelFailed:
        if isinstance(error, ServerError):
            return diagnose(error, self._provider.endpoint, secrets, request.estimated_tokens(), request.reasoning())
        if isinstance(error, Unreachable):
            return ModelFailed("I couldn't reach the model's server, or its reply broke off.", transient=True)
        log.debug("The model's request or reply could not be handled", exc_info=error)
        if partial.answered:
            kind = type(error).__name__
            return ModelFailed(f"The model's reply broke off or could not be read ({kind}).", transient=True)
        reason = quoted(secrets.mask(str(error)), request.reasoning())
        advice = "Whoever runs this bot should check the model's settings with `signoff doctor`."
        return ModelFailed("The model's library would not send the request.", quote=reason, advice=advice)

    def _finished(self, partial: PartialReply, request: Request, cut_off: str) -> Reply:
        text, unopened = without_thoughts(partial.text)
        self._thinks_first |= unopened
        if cut_off and (partial.calls or not text.strip()):
            raise ModelFailed(f"The model's reply did not end, so I cut it off at {cut_off}. No part of it was run.")
        cut_off = cut_off or _check_ending(partial, has_text=bool(text.strip()))
        usage = partial.usage(request)
        # llama.cpp's Responses API says "completed" at the limit too.
        if partial.metadata.get("status") == "completed" and usage.output == request.max_tokens:
            cut_off = cut_off or _LENGTH_LIMIT
        if not partial.calls and is_call_markup(text, [tool["function"]["name"] for tool in request.tools]):
            problem = "The model wrote a tool call as text, which its server did not parse, so nothing was run."
            raise ModelFailed(problem, transient=not cut_off, advice=_PARSER_ADVICE)
        if not text.strip() and not partial.calls:
            cause = " It reached its token limit first." if cut_off else ""
            raise ModelFailed(f"The model sent an empty reply.{cause}", transient=not cause)
        return Reply(text.rstrip(), partial.calls, usage, cut_off, partial.provider_data(), partial.is_refusal)


def _check_ending(partial: PartialReply, *, has_text: bool) -> str:
    """The limit that ended the reply, if one did. Raises ModelFailed for a reply that can't be used at all."""
    reason = str(partial.metadata.get("finish_reason", "")).lower()
    kind = partial.metadata.get("normalized_finish_reason")
    blocked = partial.metadata.get("prompt_feedback", {}).get("block_reason")
    if blocked or kind == "content_filter" or (kind == "refusal" and (partial.calls or not has_text)):
        raise ModelFailed("The model's provider withheld the reply (content filter).")
    if kind == "context_exceeded" and not (has_text or partial.calls):
        raise TooLong
    if kind in ("length", "context_exceeded") or reason in ("max_tokens", "model_length", "incomplete"):
        return _LENGTH_LIMIT
    broken = kind == "error" or reason in ("error", "abort", "insufficient_system_resource") or "malformed" in reason
    if broken or not (reason or partial.has_end_marker):
        raise ModelFailed("The model's reply broke off before its end.", transient=True)
    return ""
