"""Lets the page play a monitor that calls one of the bot's webhooks."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp

from bot.demo.fake_slack import Refused, Workspace
from bot.demo.fake_slack.workspace import Json

_POST_SECONDS = 10


@dataclass(frozen=True)
class Webhook:
    trigger: str
    body: Json


class WebhookSender:
    """Made with the page, and connected once the bot listens. The tokens never reach the browser."""

    def __init__(self) -> None:
        self._address = ""
        self._tokens: Mapping[str, str] = {}

    def connect(self, address: str, tokens: Mapping[str, str]) -> None:
        """`tokens` is by the trigger's name."""
        self._address, self._tokens = address, tokens

    async def send(self, webhook: Webhook, workspace: Workspace, channel: str) -> str:
        """Gives the timestamp of the message that the bot posts for it in the channel. Raises Refused."""
        if webhook.trigger not in self._tokens:
            raise Refused("The bot is not listening for that webhook yet.")
        url = f"{self._address}/hooks/{webhook.trigger}"
        headers = {"Authorization": f"Bearer {self._tokens[webhook.trigger]}"}
        before = {each.ts for each in workspace.history(channel)}
        try:
            async with asyncio.timeout(_POST_SECONDS), aiohttp.ClientSession(raise_for_status=True) as session:
                async with session.post(url, json=webhook.body, headers=headers) as reply:
                    if (result := (await reply.json())["result"]) != "started":
                        raise Refused(f'The bot answered "{result}", so no new investigation starts.')
                return (await workspace.first_from_bot(channel, lambda each: each.ts not in before)).ts
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Refused(f"The webhook led to no message ({type(error).__name__}).") from None
