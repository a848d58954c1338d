"""Asks a model, with the one layer of retries, the remedies for a refusal, and the fallback."""

import copy
import hashlib
import json
import logging
import random
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from agents.models import spans
from agents.models.attempt import Attempts, Listener
from agents.models.endpoints import Endpoint
from agents.models.errors import ModelFailed, OverBudget, RequestRefused, TooLong, rename_advice
from agents.models.metering.usage import Meter
from agents.models.prompt import prompt_for
from agents.models.providers import provider_for
from agents.models.remedies import Remedies
from agents.secrets import Secrets
from agents.turn.events import Context, ModelAsked, ignore
from agents.turn.model_types import BYTES_PER_TOKEN, Definition, HistoryPart, ProviderData, Reply, Request
from agents.turn.notices import notify
from storage.jobs.crashes import waiting_for_model

log = logging.getLogger(__name__)

RETRY_DELAYS = (0.5, 2.0)
MAX_RETRY_AFTER = 20.0
MAX_REMEDIES = 8
MAX_RESULT_CHARACTERS = 20_000

_NOTICES: dict[HistoryPart, str] = {
    "images": "The model's server refused the images in this thread, so the model has not seen them.",
    "calls": "The model's server refused this thread's history, so I sent the earlier part again as plain text.",
}


@dataclass
class _Learned:
    """What the server has shown about itself since this process began."""

    window: int
    remedies: Remedies
    knows_served_window: bool = False


class Model:
    def __init__(self, endpoint: Endpoint, secrets: Secrets, retry_delays: Sequence[float] = RETRY_DELAYS) -> None:
        """Connects to nothing. Raises ConfigError."""
        self._retry_delays = retry_delays
        self.endpoint = endpoint
        self.provider = provider_for(endpoint)
        self.attempts = Attempts(self.provider, secrets)
        self.fallback: Model | None = None
        self.meter: Meter | None = None
        entry, self._profile = endpoint.entry, self.provider.chat.profile or {}
        self.temperature, self.max_tokens = entry.temperature, entry.max_tokens
        self.max_result_chars = min(MAX_RESULT_CHARACTERS, entry.context_size)
        """The characters that one result or one message's files may take: at most about a quarter of the window."""
        takes_images = self._profile.get("image_inputs", self.provider.takes_images)
        self.takes_images = takes_images if entry.images is None else entry.images
        self._origin = hashlib.sha256(f"{endpoint.provider} {endpoint.url} {endpoint.name}".encode()).hexdigest()[:16]
        self._learned = _Learned(entry.context_size, Remedies())

    def tuned(self, usual_max_tokens: int, settings: Mapping[str, Any]) -> "Model":
        """A copy of this model with the `temperature` and `max_tokens` in `settings`, as for a team's role.

        `usual_max_tokens` applies if neither `settings` nor the entry sets a limit, unless reasoning would use it up.
        """
        tuned = copy.copy(self)
        usual = min(usual_max_tokens, self.window // 4, self._profile.get("max_output_tokens", self.window))
        reasons = self._profile.get("reasoning_output") and self.endpoint.provider != "openai-chat"
        default = self.max_tokens or (None if reasons else usual)
        tuned.max_tokens = settings.get("max_tokens", default)
        tuned.temperature = settings.get("temperature", self.temperature)
        tuned.fallback = self.fallback and self.fallback.tuned(usual_max_tokens, settings)
        return tuned

    @property
    def window(self) -> int:
        """The context window in tokens: the entry's `context_size`, or less if the server has said so."""
        return self._learned.window

    @property
    def max_prompt_bytes(self) -> int:
        """The bytes that a prompt may take, leaving room for the reply and for error."""
        return min(self.window * 3 // 4, self.window - (self.max_tokens or 0)) * BYTES_PER_TOKEN

    @property
    def is_deprecated(self) -> bool:
        """Whether LangChain lists the model as deprecated by its provider, which holds behind a gateway too."""
        return self._profile.get("status") == "deprecated"

    async def ask(
        self, history: Sequence[BaseMessage], tools: Sequence[Definition], context: Context, *, quiet: bool = False
    ) -> Reply:
        """The reply of this model or, if it fails, of its fallback. Raises ModelFailed."""
        listener = Listener(ignore if quiet else context.report, notify=partial(notify, context))
        model, faults = self, list[ModelFailed]()
        while True:
            if model.meter:
                listener.admit = partial(model.meter.admit, context)
                listener.record = partial(model.meter.record, context, model.endpoint.entry)
            try:
                async with waiting_for_model():
                    reply = await model.reply(history, tools, listener)
            except TooLong:
                listener.report(ModelAsked(again=True))  # takes back any reply to a prompt that the server had cut
                raise
            except OverBudget:
                raise
            except ModelFailed as fault:
                faults.append(fault)
                if model.fallback is None:
                    raise _all_failed(faults) from None
                model = model.fallback
            else:
                if context.on_model_call:
                    await context.on_model_call(model.endpoint.name, history, reply)
                return reply

    async def reply(self, history: Sequence[BaseMessage], tools: Sequence[Definition], listener: Listener) -> Reply:
        """This model's own reply. A refused request is changed and sent again. Raises ModelFailed."""
        remedies, refusals = self._learned.remedies, list[RequestRefused | TooLong]()
        request = self._request(history, tools, remedies)
        while True:
            try:
                reply = await self._retried(request, listener)
                break
            except (RequestRefused, TooLong) as refusal:
                refusals.append(refusal)
                found = self._remedy(refusal, history, tools, remedies, request)
                if isinstance(refusal, TooLong) and not found:
                    self._learned.window = min(self.window, refusal.window or self.window)
                if not found or len(refusals) > MAX_REMEDIES:
                    raise
                remedies, request = found
            except ModelFailed as fault:
                if fault.transient:  # an empty reply may be all that a cut prompt gets
                    await self._check_served_window(request)
                raise
        await self._check_served_window(request)
        await self._check_count(request, reply, listener)
        if refusals:
            await self._keep(remedies, refusals[-1].quote, listener)
        data = ProviderData(origin=self._origin, **({"refused": sorted(remedies.history)} if remedies.history else {}))
        return replace(reply, provider_data=reply.provider_data | data)

    def _request(self, history: Sequence[BaseMessage], tools: Sequence[Definition], remedies: Remedies) -> Request:
        refused: list[HistoryPart] = [*remedies.history] if self.takes_images else [*remedies.history, "images"]
        messages = prompt_for(self._origin, history, refused)
        return Request(messages, remedies.offered(tools), self.temperature, self.max_tokens, remedies.workarounds)

    def _remedy(
        self,
        refusal: RequestRefused | TooLong,
        history: Sequence[BaseMessage],
        tools: Sequence[Definition],
        tried: Remedies,
        refused: Request,
    ) -> tuple[Remedies, Request] | None:
        """The next remedy that changes the request, and the changed request."""
        if isinstance(refusal, RequestRefused):
            candidates = list(tried.after(refusal.details, self.provider.workarounds, tools))
        else:  # too many bytes, not tokens: a summary would not help
            candidates = [replace(tried, history=tried.history | {"images"})] if refusal.in_bytes else []
        requests = ((each, self._request(history, tools, each)) for each in candidates)
        return next(((each, request) for each, request in requests if request != refused), None)

    async def _retried(self, request: Request, listener: Listener) -> Reply:
        async def attempt() -> Reply:
            try:
                return await spans.chat(self.endpoint, request, self.attempts.make(request, listener))
            except OverBudget:
                raise
            except ModelFailed as fault:
                log.warning("Model %s: %s", self.endpoint.name, fault.for_log)
                raise

        tries, wait = stop_after_attempt(len(self._retry_delays) + 1), partial(_delay, self._retry_delays)
        return await AsyncRetrying(retry=retry_if_exception(_is_retryable), stop=tries, wait=wait, reraise=True)(
            attempt
        )

    async def _keep(self, remedies: Remedies, quote: str, listener: Listener) -> None:
        """Remembers what worked for this server, and tells the people what it costs them."""
        known = self._learned.remedies
        self._learned.remedies = Remedies(known.workarounds | remedies.workarounds, known.withheld | remedies.withheld)
        names = sorted(json.loads(tool)["function"]["name"] for tool in remedies.withheld - known.withheld)
        notices = [_NOTICES[part] for part in sorted(remedies.history)]
        if names:
            notices.append(f"The model's server refused the definition of {', '.join(names)}, which I can't use now.")
        if notices:
            log.warning("Model %s: %s", self.endpoint.name, " ".join(notices))
            await listener.notify(" ".join([*notices, *([f"It said: {quote}"] if quote else [])]))

    async def _check_served_window(self, request: Request) -> None:
        """Some servers drop the start of a long prompt and answer all the same. Raises TooLong where that is sure."""
        if not self._learned.knows_served_window and (served := await self.provider.served_window()):
            self._learned.knows_served_window = True
            if served < self.window:
                self._learned.window = served
                log.warning("Model %s: its server gives it only %s tokens of context", self.endpoint.name, served)
                if (sent := request.estimated_tokens()) > served * 3 // 4:
                    raise TooLong(served, sent)

    async def _check_count(self, request: Request, reply: Reply, listener: Listener) -> None:
        """Warns if the server counted far fewer tokens than were sent, as one does that cuts prompts silently."""
        if self.endpoint.is_at_vendor:
            return
        sent, counted = request.estimated_tokens(), reply.usage.input
        if sent > 2 * counted + 2_000:
            warning = (
                f"The model's server counted {counted:,} tokens of about {sent:,} that I sent, so the model may not "
                "have seen all of this thread. Whoever runs this bot should compare `context_size` with the server's."
            )
            log.warning("Model %s: %s", self.endpoint.name, warning)
            if counted >= 1_000:  # no window is smaller, so a lower count is only a poor one
                await listener.notify(warning)


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, ModelFailed) and error.transient and error.retry_after <= MAX_RETRY_AFTER


def _delay(delays: Sequence[float], state: RetryCallState) -> float:
    """The wait before a retry. It has jitter, so that requests refused together don't come back together."""
    fault = state.outcome.exception() if state.outcome else None
    usual = delays[min(state.attempt_number, len(delays)) - 1]
    return max(usual, fault.retry_after if isinstance(fault, ModelFailed) else 0) + random.uniform(0, usual / 2)


def _all_failed(faults: Sequence[ModelFailed]) -> ModelFailed:
    first, *others = faults
    return ModelFailed(f"{first} Its fallback failed too. {others[-1]}") if others else first


@asynccontextmanager
async def open_models(
    endpoints: Mapping[str, Endpoint], secrets: Secrets, meter: Meter, retry_delays: Sequence[float]
) -> AsyncIterator[dict[str, Model]]:
    """Opens a model for each endpoint, under the endpoint's name. Raises ConfigError."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(meter.flush)
        models = {}
        for name, endpoint in endpoints.items():
            model = models[name] = Model(endpoint, secrets, retry_delays)
            stack.push_async_callback(model.provider.close)
            if model.is_deprecated:
                log.warning("The provider is retiring %s. Please %s", endpoint.name, rename_advice(endpoint))
        for model in models.values():
            model.meter, model.fallback = meter, models.get(model.endpoint.entry.fallback or "")
        yield models
