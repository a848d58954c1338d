"""Whether the audit log's destination and the collector of traces can be reached. Each is sent an empty POST."""

from collections.abc import AsyncIterator, Iterator, Mapping

import aiohttp
from yarl import URL

from agents.config.loader import Config
from agents.config_types.errors import ConfigError
from bot.doctor.findings import Check, Finding, failed, ok, warning
from bot.jobs.audit_push import NotDelivered, headers_of, post
from bot.settings import Settings
from bot.telemetry.trace_settings import TraceSettings, headers_in

_REFUSALS_OF_NOTHING = (400, 411, 422)


def monitoring_checks(settings: Settings, config: Config, session: aiohttp.ClientSession) -> Iterator[Check]:
    async def reach(url: str, headers: Mapping[str, str], fix: str) -> Finding:
        server = URL(str(url)).origin()
        try:
            await post(session, url, headers, b"")
        except NotDelivered as error:
            if error.status in _REFUSALS_OF_NOTHING:
                return warning(f"{server} refused an empty POST: {error}.", "Many do. Look for real data there.")
            return failed(f"{server} did not take an empty POST: {error}.", fix)
        return ok(f"{server} took an empty POST.")

    async def look_at_push() -> AsyncIterator[Finding]:
        assert push
        yield await reach(push.url, headers_of(push), "Check `url` and `headers` under `audit.push`.")

    async def look_at_traces() -> AsyncIterator[Finding]:
        try:
            traces = TraceSettings.of(settings.otel)
        except ConfigError as error:
            yield failed(str(error))
            return
        if traces is None or traces.url is None:
            yield ok("The OTEL_* variables name no collector, or switch traces off.")
            return
        headers = {"content-type": "application/x-protobuf"} | headers_in(settings.otel)
        fix = "Check OTEL_EXPORTER_OTLP_ENDPOINT and _HEADERS. It must be the HTTP port, usually 4318."
        yield await reach(traces.url, headers, fix)

    if push := config.file.audit.push:
        yield Check("Audit push", look_at_push)
    if settings.otel:
        yield Check("Traces", look_at_traces)
