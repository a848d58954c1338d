"""Takes events and interactions to the app, over Socket Mode or HTTP, with Slack's deadline and retries."""

import asyncio
import contextlib
import uuid

from bot.demo.fake_slack.options import Timing
from bot.demo.fake_slack.transport.envelopes import Envelope
from bot.demo.fake_slack.transport.sockets import Sockets
from bot.demo.fake_slack.transport.webhook import Webhook
from bot.demo.fake_slack.workspace import Json


class EventDelivery:
    def __init__(self, sockets: Sockets, timing: Timing) -> None:
        self.sent = sockets.sent
        self.transport: Sockets | Webhook = sockets
        self._timing = timing
        self._deliveries: set[asyncio.Task[bool]] = set()

    async def listeners(self) -> int:
        """The open connections, or over HTTP, 1 if the request URL passes `url_verification` now."""
        if isinstance(self.transport, Webhook):
            return int(await self.transport.verify(self._timing.ack))
        return self.transport.connections

    def send_event(self, payload: Json) -> asyncio.Task[bool]:
        """Deliver an event in the background, with retries. The task says whether it was ever acknowledged."""
        delivery = asyncio.create_task(self._deliver(payload))
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)
        return delivery

    async def send_interaction(self, payload: Json) -> Json | None:
        """Deliver a click or a form once. Returns the acknowledgement's payload, or None if none came in time."""
        return await self._once("interactive", payload, accepts=payload.get("type") == "view_submission")

    async def send_command(self, payload: Json) -> Json | None:
        """Sends a slash command once, since Slack does not retry one. Returns the bot's acknowledgement, if any."""
        return await self._once("slash_commands", payload, accepts=True)

    async def close(self) -> None:
        for delivery in self._deliveries:
            delivery.cancel()
        await asyncio.gather(*self._deliveries, return_exceptions=True)
        if isinstance(self.transport, Webhook):
            await self.transport.close()

    async def _once(self, kind: str, payload: Json, *, accepts: bool) -> Json | None:
        if isinstance(self.transport, Sockets) and not self.transport.connections:
            return None
        return (await self._attempt(type=kind, payload=payload, accepts_response_payload=accepts)).ack

    async def _deliver(self, payload: Json) -> bool:
        reason = ""
        for attempt, delay in enumerate((0, *self._timing.retries)):
            await asyncio.sleep(delay)
            envelope = await self._attempt(
                type="events_api",
                payload=payload,
                accepts_response_payload=False,
                retry_attempt=attempt,
                retry_reason=reason,
            )
            if envelope.ack is not None or not envelope.may_retry:
                break
            reason = envelope.failure
        return envelope.ack is not None

    async def _attempt(self, **body: object) -> Envelope:
        envelope = Envelope({"envelope_id": str(uuid.uuid4()), **body})
        self.sent.append(envelope)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._timing.ack):
                await self.transport.carry(envelope)
        return envelope
