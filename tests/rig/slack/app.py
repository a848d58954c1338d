"""Real Slack clients pointed at the stand-in, for testing the stand-in itself without the bot."""

import contextlib
import re

import pytest
from aiohttp.test_utils import TestServer
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

CARD = {"event_type": "signoff_card", "event_payload": {"id": "1"}}


def web_client(sandbox, token=None):
    client = AsyncWebClient(token=token or sandbox.bot_token, base_url=sandbox.api_url, retry_handlers=[])
    client.proxy = None  # the SDK takes one from the environment, even for loopback
    return client


@contextlib.asynccontextmanager
async def bolt_app(sandbox, transport="socket", signing_secret=None):
    """A connected Bolt app with no listeners yet. An event that no listener takes is not acknowledged."""
    secret = signing_secret or sandbox.signing_secret
    # Without a name, Bolt reads the source of the whole stack to find one.
    app = AsyncApp(name="test", client=web_client(sandbox), signing_secret=secret, process_before_response=True)
    if transport == "http":
        async with TestServer(app.web_app("/slack/events")) as server:
            sandbox.use_http(str(server.make_url("/slack/events")))
            yield app
        return
    handler = AsyncSocketModeHandler(app, sandbox.app_token, ping_interval=0.5)
    handler.client.proxy = None
    await handler.connect_async()
    try:
        yield app
    finally:
        await handler.close_async()


@contextlib.asynccontextmanager
async def listening(sandbox, transport="socket"):
    """Yields the events that reach a Bolt listener."""
    events = []

    async def keep(event):
        events.append(event)

    async with bolt_app(sandbox, transport) as app:
        app.event(re.compile(".*"))(keep)
        yield events


async def refusal(call):
    """The error code of a Web API call that must fail."""
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


def words(text):
    return {"type": "markdown_text", "text": text}


def task(task_id, status="in_progress", **fields):
    return {"type": "task_update", "id": task_id, "title": task_id, "status": status, **fields}


def home(*blocks):
    return {"type": "home", "blocks": list(blocks)}


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def button(label, **options):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **options}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def option(value):
    return {"text": plain(value.title()), "value": value}


def field(block_id, kind, optional=False, **element):
    element = {"type": kind, "action_id": "value", **element}
    return {
        "type": "input",
        "block_id": block_id,
        "label": plain(block_id.title()),
        "optional": optional,
        "element": element,
    }


def modal(*blocks, **options):
    view = {"type": "modal", "callback_id": "form", "title": plain("Edit refund"), "submit": plain("Save")}
    return {key: value for key, value in {**view, "blocks": list(blocks), **options}.items() if value is not None}


REFUND_FORM = modal(
    field("order", "plain_text_input", initial_value="7", max_length=10),
    field("amount", "number_input", is_decimal_allowed=True, initial_value="20", min_value="1"),
    field("method", "static_select", options=[option("card"), option("credit")], initial_option=option("card")),
    field("notify", "checkboxes", optional=True, options=[option("email")], initial_options=[option("email")]),
    field("note", "plain_text_input", optional=True, multiline=True),
    private_metadata="approval-1",
)
