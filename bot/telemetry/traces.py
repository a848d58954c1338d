"""Records spans with OpenTelemetry's SDK. Import this only when traces are switched on.

The provider is not made the global one, so no library's own spans, which may quote anything, get into it.
"""

import asyncio
import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from agents.config_types.errors import ConfigError
from agents.models.spans import is_pause
from agents.secrets import Secrets
from approvals import spans
from approvals.spans import Attributes, TurnId
from bot.telemetry.trace_settings import TraceSettings
from storage.audit.chain import AuditEntry

log = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0


@asynccontextmanager
async def recording(settings: TraceSettings, secrets: Secrets) -> AsyncIterator[None]:
    """Records spans while inside. A thread sends them, and drops them if it can't. Raises ConfigError."""
    ids = _Ids()
    try:
        with _in_environment(settings.variables):
            provider = _provider(settings, ids)
    except (ValueError, OSError) as error:
        raise ConfigError(f"An OTEL_* variable can't be used: {secrets.mask(str(error))}") from None
    earlier, spans.tracer = spans.tracer, _Tracer(provider, ids, secrets.mask if settings.content else None)
    try:
        yield
    finally:
        spans.tracer = earlier
        flushing = threading.Thread(target=provider.shutdown, daemon=True)  # a dead collector must not delay the exit
        flushing.start()
        await asyncio.to_thread(flushing.join, FLUSH_SECONDS)


@contextmanager
def _in_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """The SDK reads only the process's environment, which lacks the variables of `.env`."""
    added = {name: value for name, value in variables.items() if not os.environ.get(name, "").strip()}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _provider(settings: TraceSettings, ids: "_Ids") -> TracerProvider:
    ours = Resource.create({"service.name": "signoff", "service.version": version("signoff")})
    resource = ours.merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, id_generator=ids, shutdown_on_exit=False)
    if settings.url:
        provider.add_span_processor(BatchSpanProcessor(_Exporter(settings.url)))
    if settings.console:
        provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
    return provider


class _Exporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        """Says that it failed in a line of ours, since the text of a library's is withheld from the log."""
        if (result := super().export(spans)) is not SpanExportResult.SUCCESS:
            log.warning("%s span(s) were dropped, as the collector did not take them. Run `signoff doctor`", len(spans))
        return result


def _root_ids(turn: TurnId) -> tuple[int, int]:
    """The id of a turn's trace, and that of its root span."""
    digest = hashlib.sha256(json.dumps(turn).encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])


class _Ids(RandomIdGenerator):
    """The SDK takes a span's ids from nowhere else."""

    chosen: tuple[int, int] | None = None

    def generate_trace_id(self) -> int:
        return self.chosen[0] if self.chosen else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return self.chosen[1] if self.chosen else super().generate_span_id()


class _Span(spans.Span):
    def __init__(self, span: trace.Span, mask: Callable[[str], str] | None) -> None:
        self._span = span
        self._mask = mask

    def set(self, attributes: Attributes) -> None:
        self._span.set_attributes(_given(attributes))

    def set_content(self, name: str, content: Callable[[], object]) -> None:
        if self._mask and self._span.is_recording():
            text = value if isinstance(value := content(), str) else json.dumps(value, ensure_ascii=False)
            self._span.set_attribute(name, self._mask(text).encode(errors="replace").decode())

    def fail(self, error_type: str) -> None:
        self._span.set_attribute("error.type", error_type)
        self._span.set_status(trace.StatusCode.ERROR)


class _Tracer(spans.Tracer):
    def __init__(self, provider: TracerProvider, ids: _Ids, mask: Callable[[str], str] | None) -> None:
        """Without `mask`, no content is recorded."""
        self._tracer = provider.get_tracer("signoff", version("signoff"))
        self._sampler = provider.sampler
        self._ids = ids
        self._mask = mask

    def begin(self, name: str, attributes: Attributes, turn: TurnId, since: datetime | None = None) -> None:
        self._ids.chosen = _root_ids(turn)
        try:
            kind = trace.SpanKind.CONSUMER
            self._tracer.start_span(name, Context(), kind, _given(attributes), start_time=_start(since)).end()
        finally:
            self._ids.chosen = None

    @contextmanager
    def span(
        self,
        name: str,
        attributes: Attributes,
        turn: TurnId | None = None,
        *,
        since: datetime | None = None,
        client: bool = False,
    ) -> Iterator[spans.Span]:
        with self._tracer.start_as_current_span(
            name,
            self._parent(turn, may_nest=since is None) if turn else None,
            trace.SpanKind.CLIENT if client else trace.SpanKind.INTERNAL,
            _given(attributes),
            start_time=_start(since),
            record_exception=False,  # this and the next would record the exception's text
            set_status_on_exception=False,
        ) as current:
            span = _Span(current, self._mask)
            try:
                yield span
            except Exception as error:
                if not is_pause(error):
                    span.fail(type(error).__name__)
                raise

    def audited(self, entry: AuditEntry) -> None:
        if not (span := trace.get_current_span()).is_recording():
            return
        subject = _given({"signoff.audit.seq": entry.seq, "signoff.call.id": entry.call, "user.id": entry.actor})
        span.add_event(entry.event, subject)
        if entry.event == "rule_matched":
            verdict = json.loads(entry.detail)
            span.set_attributes(_given({"signoff.rule": verdict.get("rule"), "signoff.verdict": verdict["then"]}))

    def _parent(self, turn: TurnId, *, may_nest: bool) -> Context | None:
        """The turn's root, or None for the current span. The sampler decides by the trace's id, so replicas agree."""
        trace_id, span_id = _root_ids(turn)
        if may_nest and trace.get_current_span().get_span_context().trace_id == trace_id:
            return None
        sampled = self._sampler.should_sample(Context(), trace_id, "").decision is Decision.RECORD_AND_SAMPLE
        root = trace.SpanContext(trace_id, span_id, is_remote=True, trace_flags=trace.TraceFlags(int(sampled)))
        return trace.set_span_in_context(trace.NonRecordingSpan(root), Context())


def _given(attributes: Attributes) -> dict[str, str | int | float | bool]:
    return {name: value for name, value in attributes.items() if value is not None and value != ""}


def _start(since: datetime | None) -> int | None:
    """A span's start in nanoseconds, never in the future: another machine's clock may be ahead of ours."""
    return min(int(since.timestamp() * 1e9), time.time_ns()) if since else None
