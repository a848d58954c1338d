"""The Bolt app, which is the same in Socket Mode and HTTP mode."""

import logging
import re

from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from bot.jobs.backpressure import AckBackpressure
from bot.slack.client.sharing import Sharing
from bot.slack.client.web_api import Identity, Payload, SlackApi
from bot.slack.commands.form import CALLBACK as COMMAND_FORM
from bot.slack.home.publish import EVENT as HOME_OPENED
from bot.slack.home.publish import Home
from bot.slack.listeners.actions import Actions
from bot.slack.listeners.alert_receiver import AlertReceiver
from bot.slack.listeners.catch_up import CatchUp
from bot.slack.listeners.events import Events
from bot.slack.listeners.slash import SlashCommands
from storage.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_ANYTHING = re.compile(".*")


def bolt_app(
    api: SlackApi,
    me: Identity,
    events: Events,
    catch_up: CatchUp,
    alerts: AlertReceiver,
    actions: Actions,
    commands: SlashCommands,
    home: Home,
    backpressure: AckBackpressure,
    sharing: Sharing,
) -> AsyncApp:
    # Bolt's own version calls auth.test on the first event and, if that fails, acknowledges the event and drops it.
    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=me.enterprise, team_id=me.team, bot_id=me.bot, bot_user_id=me.user)

    # Bolt's warnings are about tokens in the environment, which we deliberately don't let it use.
    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)
    app = AsyncApp(
        name="signoff",
        logger=logger,
        client=AsyncWebClient(base_url=api.client.base_url),  # never used, but Bolt's default would be slack.com
        authorize=authorize,
        request_verification_enabled=False,  # the route of HTTP mode checks the signature, before the body is parsed
        process_before_response=True,  # so the acknowledgement waits until the listener has stored what it got
    )

    @app.error
    async def on_error(error: Exception) -> None:
        """Logs a listener's error, and acknowledges nothing. An outage meets every event, so it gets no traceback."""
        if isinstance(error, DatabaseUnavailable):
            log.warning("An event is not acknowledged. The database is unavailable: %s", error)
        else:
            log.error("A listener broke", exc_info=error)

    @app.event(HOME_OPENED)
    async def on_home(event: Payload) -> None:
        home.opened(event)

    # These match everything, because Slack retries an event that no listener takes.
    @app.event(_ANYTHING)
    async def on_event(body: Payload, context: AsyncBoltContext) -> None:
        sharing.note(body)
        late = bool(context.get("is_retry")) and events.is_late_retry(body)
        with backpressure.pending_ack():
            try:
                await events.receive(body, late=late)
            except DatabaseUnavailable:
                if late:  # Slack will not retry this event again
                    catch_up.request()
                raise
            await alerts.receive(body, late=late)

    @app.block_action(_ANYTHING)
    async def on_click(ack: AsyncAck, body: Payload) -> None:
        with backpressure.pending_ack():
            await actions.click(body)
        await ack()

    @app.command(_ANYTHING)
    async def on_command(ack: AsyncAck, body: Payload) -> None:
        with backpressure.pending_ack():
            answer = await commands.receive(body)
        await (ack({"response_type": "ephemeral", "text": answer}) if answer else ack())

    @app.view_submission(_ANYTHING)
    async def on_submission(ack: AsyncAck, body: Payload) -> None:
        with backpressure.pending_ack():
            listener = commands if body["view"].get("callback_id") == COMMAND_FORM else actions
            errors = await listener.submit(body)
        await (ack(response_action="errors", errors=errors) if errors else ack())

    @app.view_closed(_ANYTHING)
    async def on_close(ack: AsyncAck) -> None:
        await ack()

    return app
