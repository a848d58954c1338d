"""The client for all calls to Slack's Web API. It tells temporary failures from permanent ones and rate limits."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from agents.config_types.errors import ConfigError
from agents.proxies import is_loopback
from bot.jobs.handlers import Outage
from bot.jobs.slots import sleep_without_slot
from bot.settings import Settings
from bot.timings import Timings

log = logging.getLogger(__name__)

Payload = dict[str, Any]

TIMEOUT = 20
_RATE_LIMITED = {"ratelimited", "rate_limited"}
_MIGRATING = {"team_added_to_org", "org_login_required", "external_channel_migrating"}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", *_MIGRATING}
_BAD_TOKEN = {"invalid_auth", "token_revoked", "token_expired", "account_inactive"}


class SlackUnavailable(Outage):
    """A temporary failure. Slack may have carried out the call all the same."""


class RateLimited(SlackUnavailable):
    """Slack's rate limit was reached, and the call was not carried out."""

    def __init__(self, limit: str, retry_after: float) -> None:
        super().__init__(f"{limit} is rate-limited")
        self.limit = limit
        self.retry_after = retry_after


class SlackRefused(Exception):
    """Slack refused the call, and retrying would not help."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


@dataclass(frozen=True)
class Identity:
    """Who the bot is, and where it is installed."""

    user: str
    bot: str
    team: str
    enterprise: str | None
    name: str = "signoff"
    url: str = ""
    """The workspace's own address."""


class SlackApi:
    def __init__(
        self, token: str, url: str, session: aiohttp.ClientSession, page_size: int = Timings.slack_page_size
    ) -> None:
        self.session = session
        self.page_size = page_size
        # No retry handlers: the SDK's default would send a message twice after a dropped connection.
        self.client = AsyncWebClient(token=token, base_url=url, session=session, retry_handlers=[], timeout=TIMEOUT)
        if is_loopback(url):
            self.client.proxy = None  # the SDK takes one from the environment and ignores NO_PROXY
        self.guard: Callable[[str, Payload], Awaitable[None]] | None = None
        """Called with the method and arguments before each call. May raise SlackRefused."""
        self._closed_until: dict[str, float] = {}

    async def call(self, method: str, **arguments: Any) -> Payload:
        """Calls a Web API method, waiting out rate limits. Raises SlackUnavailable or SlackRefused."""
        while True:
            try:
                return await self.call_now(method, **arguments)
            except RateLimited as limited:
                await sleep_without_slot(limited.retry_after)

    async def each(self, method: str, key: str, *, wait: bool = True, **arguments: Any) -> AsyncIterator[Payload]:
        """The items under `key` in every page of a listing. Raises as `call` does.

        Without `wait`, a rate limit on the first page raises RateLimited. Later pages wait, or a long listing would
        never end.
        """
        cursor = None
        while True:
            call = self.call if wait or cursor else self.call_now
            page = await call(method, limit=self.page_size, cursor=cursor, **arguments)
            for item in page[key]:
                yield item
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    async def call_now(self, method: str, **arguments: Any) -> Payload:
        """Calls a Web API method once. Raises RateLimited where `call` would wait."""
        if self.guard:
            await self.guard(method, arguments)
        response = await self._request(method, arguments)
        if not isinstance(response.data, dict):
            raise SlackUnavailable(f"{method}: the reply was not JSON")
        return response.data

    async def _request(self, method: str, arguments: Payload) -> AsyncSlackResponse:
        limit = limit_name(method, arguments)
        if (wait := self._closed_until.get(limit, 0) - time.monotonic()) > 0:
            raise RateLimited(limit, wait)
        try:
            response: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            raise self._classify(method, limit, error.response) from None
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            raise SlackUnavailable(f"{method}: {type(error).__name__}") from None
        return response

    def _classify(self, method: str, limit: str, response: Any) -> Exception:
        status = getattr(response, "status_code", 500)
        data = getattr(response, "data", None)
        code = data.get("error", "") if isinstance(data, dict) else ""
        if status == 429 or code in _RATE_LIMITED:
            after = str({name.lower(): value for name, value in response.headers.items()}.get("retry-after", ""))
            wait = max(int(after), 0.1) if after.isdigit() else 1
            self._closed_until[limit] = time.monotonic() + wait
            return RateLimited(limit, wait)
        # After start-up a bad token counts as an outage, so that jobs are kept until the operator replaces it.
        if code in _BAD_TOKEN and method not in ("auth.test", "apps.connections.open"):
            return SlackUnavailable(f"{method}: Slack no longer accepts SLACK_BOT_TOKEN ({code})")
        if status >= 500 or not code or code in _PASSING:
            return SlackUnavailable(f"{method}: {code or f'HTTP {status}'}")
        return SlackRefused(method, code)

    async def identify(self) -> Identity:
        """Asks Slack who the bot is and where it is installed. Raises ConfigError."""
        try:
            me = await self.call("auth.test")
        except SlackRefused as refusal:
            advice = 'Copy the Bot User OAuth Token from "OAuth & Permissions" again.'
            raise ConfigError(f"SLACK_BOT_TOKEN: Slack refused it ({refusal.code}). {advice}") from None
        except SlackUnavailable as error:
            advice = "Check the network, and SLACK_API_URL if it is set."
            raise ConfigError(f"Can't reach Slack at {self.client.base_url} ({error}). {advice}") from None
        if me.get("is_enterprise_install"):
            raise ConfigError(
                "SLACK_BOT_TOKEN belongs to an installation for a whole organisation, and Signoff looks up channels "
                "and user groups in one workspace. Install the app in a workspace, and use that installation's token."
            )
        name = me.get("user") or Identity.name
        return Identity(
            me["user_id"], me.get("bot_id", ""), me["team_id"], me.get("enterprise_id"), name, me.get("url", "")
        )

    async def scopes(self) -> frozenset[str] | None:
        """The token's scopes, or None if Slack does not say. Raises SlackUnavailable or SlackRefused."""
        headers = {name.lower(): value for name, value in (await self._request("auth.test", {})).headers.items()}
        listed = headers.get("x-oauth-scopes")
        return None if listed is None else frozenset(name.strip() for name in listed.split(","))


@asynccontextmanager
async def open_api(settings: Settings, page_size: int = Timings.slack_page_size) -> AsyncIterator[SlackApi]:
    """A client with the bot's token and a session of its own, for the length of the block."""
    token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT)) as session:
        yield SlackApi(token, settings.slack_api_url, session, page_size)


def limit_name(method: str, arguments: Payload) -> str:
    """The rate limit that a call counts against. Slack counts posts by channel, and all else by method."""
    return f"{method} {arguments['channel']}" if method == "chat.postMessage" else method
