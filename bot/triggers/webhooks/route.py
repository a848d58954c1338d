"""`POST /hooks/NAME`. A 2xx reply means that what was sent is stored."""

import asyncio
import base64
import hashlib
import hmac
import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from aiohttp import web

from agents.config.schema.triggers import TriggerEntry
from agents.secrets import Secrets
from bot.http.server import BadBody, read_body
from bot.slack.client.sharing import Sharing
from bot.slack.client.web_api import SlackUnavailable
from bot.timings import Timings
from bot.triggers import jobs
from bot.triggers.payloads import bodies, summaries
from bot.triggers.payloads.alerts import Alert, Sent, parse, subscription_url
from bot.triggers.webhooks import briefing
from storage.errors import DatabaseUnavailable
from storage.jobs.inbox import NewJob
from storage.triggers.firings import Firings
from storage.triggers.types import Ending, Notification, Start

log = logging.getLogger(__name__)

LARGEST_BODY = 1024 * 1024
_SIGNATURE = "X-Hub-Signature-256"
_LOOK_UP_WITHIN = 1.0
_SHARED = (
    "Nothing was started: the trigger's channel is shared with another organisation. "
    "To post there, list it under `channels` in signoff.yaml."
)
_REPLAYED = (
    "The webhook %s ignored a signed body that it has acted on before. "
    "If it is a new event, have the sender put a time or an id in each body."
)


@dataclass(frozen=True)
class _RequestJobs(jobs.TriggerJobs):
    """The jobs for one request."""

    firing: Mapping[str, Alert]
    resolved: Mapping[str, Alert]
    truncated: int
    secrets: Secrets

    def start(self, start: Start) -> tuple[NewJob, Collection[str]]:
        alerts = [alert for key, alert in self.firing.items() if key in start.alerts]
        told = briefing.brief(alerts, self.truncated, self.secrets)
        shown = summaries.of_webhook(told.shown, self.secrets)
        briefed = jobs.Briefed(data=told.data, notice=told.notice, left_out=told.left_out, alerts=shown)
        job = self.opening(start, briefing.titles(alerts, self.secrets, linked=True), briefed)
        return job, [alert.fingerprint for alert in told.shown]

    def capped(self) -> NewJob:
        return self.cap_notice()

    def ended(self, ending: Ending) -> list[NewJob]:
        titles = briefing.titles([self.resolved[key] for key in sorted(ending.alerts)], self.secrets)
        rest = f"\n{ending.still_firing:,} more still firing." if ending.still_firing else ""
        words = f"✅ Resolved{titles}{rest}"
        remark = jobs.Post(requester=self.requester, channel=self.trigger.channel, mrkdwn=words, in_run=ending.thread)
        return [remark.job(), *self.withdrawals(ending)]


class Webhooks:
    def __init__(
        self,
        triggers: Mapping[str, TriggerEntry],
        firings: Firings,
        secrets: Secrets,
        sharing: Sharing,
        timings: Timings,
    ) -> None:
        self._sharing = sharing
        self._timings = timings
        self._triggers = {name: trigger for name, trigger in triggers.items() if trigger.credential}
        self._firings = firings
        self._secrets = secrets
        # One at a time, so that requests are stored in the order of arrival, and large ones leave time for Slack.
        self._in_order = {name: asyncio.Lock() for name in self._triggers}

    def routes(self) -> list[web.RouteDef]:
        return [web.post(f"/hooks/{name}", partial(self._receive, name)) for name in self._triggers]

    async def _receive(self, name: str, request: web.Request) -> web.Response:
        trigger, signature = self._triggers[name], request.headers.get(_SIGNATURE, "")
        if trigger.secret and not signature:
            return _problem(401, f"The header {_SIGNATURE} is missing. Give the sender this webhook's secret.")
        if trigger.token and not _has_token(request, trigger.token):
            refusal = _problem(401, "The bearer token is missing or wrong.")
            for challenge in ("Bearer", 'Basic realm="signoff"'):  # Amazon SNS sends its password only when asked
                refusal.headers.add("WWW-Authenticate", challenge)
            return refusal
        try:
            body = await read_body(request, LARGEST_BODY, self._timings.request_body_timeout)
        except BadBody as error:
            return _problem(error.status, str(error))
        if trigger.secret and not _is_signed(body, trigger.secret, signature):
            return _problem(401, f"The signature in {_SIGNATURE} is not that of this body with this webhook's secret.")
        closed = await self._is_closed(trigger.channel)
        try:
            async with self._in_order[name]:
                sent = await asyncio.to_thread(self._read, name, body, request.headers.get("Content-Type", ""))
                if closed and any(alert.state == "firing" for alert in sent.alerts):
                    resolved = [alert for alert in sent.alerts if alert.state == "resolved"]
                    await self._store(name, replace(sent, alerts=resolved), body)
                    log.error("A call of the webhook %s was refused. %s", name, _SHARED)
                    return _problem(409, _SHARED)
                return _accepted(name, await self._store(name, sent, body))
        except bodies.BadPayload as error:
            return _problem(400, str(error))
        except DatabaseUnavailable as error:
            log.warning("A call of the webhook %s could not be stored: %s", name, error)
            return _problem(503, "It could not be stored. Send it again.")

    async def _is_closed(self, channel: str) -> bool:
        """Whether the channel is shared and not listed. If Slack does not say in time, its last word stands."""
        with suppress(SlackUnavailable, TimeoutError):
            async with asyncio.timeout(_LOOK_UP_WITHIN):
                await self._sharing.is_shared(channel)
        return self._sharing.is_closed(channel)

    def _read(self, name: str, body: bytes, content_type: str) -> Sent:
        """Parses a webhook's body, leaving out the firing alerts that the trigger does not match. Raises BadPayload."""
        payload = bodies.read(body, content_type)
        if url := subscription_url(payload):
            log.warning("To subscribe the webhook %s to an Amazon SNS topic, open %.2000r", name, url)
            return Sent([])
        sent, trigger = parse(payload), self._triggers[name]
        wanted = [alert for alert in sent.alerts if alert.state != "firing" or alert.is_wanted_by(trigger)]
        return replace(sent, alerts=wanted)

    async def _store(self, name: str, sent: Sent, body: bytes) -> str:
        firing, resolved, updated = (
            {alert.fingerprint: alert for alert in sent.alerts if alert.state == state}
            for state in ("firing", "resolved", "update")
        )
        trigger = self._triggers[name]
        allowance = jobs.allowance(name, trigger)
        interval = self._timings.alert_count_interval
        its_jobs = _RequestJobs(name, trigger, interval, firing, resolved, sent.truncated, self._secrets)
        signed = hashlib.sha256(body).hexdigest() if trigger.secret else ""
        if resolved:
            ending = Notification(dict.fromkeys(resolved, ""), signed=signed and f"resolved:{signed}")
            if not await self._firings.resolve(allowance, ending, its_jobs.ended) and not firing:
                return "replayed"
        if firing:
            notification = Notification(dict.fromkeys(firing, ""), sent.group, signed=signed)
            return await self._firings.fire(allowance, notification, its_jobs)
        if updated and await self._firings.any_open(name, updated):
            return "repeat"
        return "resolved" if resolved else "ignored"


def _has_token(request: web.Request, token: str) -> bool:
    """Whether the request has the token: as a bearer token, or as the password of any user in basic authentication."""
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() not in ("bearer", "basic") or not given.isascii():
        return False
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).decode().partition(":")[2]
        except ValueError:
            return False
    # Digests, so that not even the token's length shows in the time taken.
    return hmac.compare_digest(jobs.digest(given.strip()), jobs.digest(token))


def _is_signed(body: bytes, secret: str, signature: str) -> bool:
    expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    return signature.isascii() and hmac.compare_digest(signature, expected)


def _accepted(name: str, result: str) -> web.Response:
    if result == "replayed":
        log.warning(_REPLAYED, name)
    return web.json_response({"result": result}, status=202)


def _problem(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail}, status=status)
