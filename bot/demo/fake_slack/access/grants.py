"""The short-lived permissions that come with a click: a trigger id and a response URL."""

import secrets
import time
from dataclasses import dataclass

from bot.demo.fake_slack.errors import ApiError
from bot.demo.fake_slack.options import Timing
from bot.demo.fake_slack.workspace import Message

RESPONSE_USES = 5
RESPONSE_SECONDS = 30 * 60


@dataclass
class Grant:
    user: str
    expires: float
    uses_left: int

    def spend(self, *, used_up: str, expired: str) -> None:
        if not self.uses_left:
            raise ApiError(used_up)
        if time.monotonic() >= self.expires:
            raise ApiError(expired)
        self.uses_left -= 1


class Grants:
    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self._triggers: dict[str, Grant] = {}
        self._responses: dict[str, tuple[Grant, Message]] = {}

    def new_trigger(self, user: str) -> str:
        trigger_id = f"{int(time.time())}.{secrets.token_hex(16)}"
        self._triggers[trigger_id] = Grant(user, time.monotonic() + self._timing.trigger, uses_left=1)
        return trigger_id

    def spend_trigger(self, trigger_id: str) -> str:
        """Uses up a trigger id, and returns the person who clicked."""
        if not (grant := self._triggers.get(trigger_id)):
            raise ApiError("invalid_trigger_id")
        grant.spend(used_up="exchanged_trigger_id", expired="expired_trigger_id")
        return grant.user

    def new_response(self, user: str, source: Message) -> str:
        key = secrets.token_urlsafe()
        self._responses[key] = Grant(user, time.monotonic() + RESPONSE_SECONDS, RESPONSE_USES), source
        return key

    def spend_response(self, key: str) -> tuple[str, Message]:
        """Uses a response URL once. Returns the person who clicked, and the message as it was when they did."""
        if key not in self._responses:
            raise ApiError("invalid_token")
        grant, source = self._responses[key]
        grant.spend(used_up="used_url", expired="expired_url")
        return grant.user, source
