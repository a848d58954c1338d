"""The bot token's OAuth scopes."""

from collections.abc import Collection

from bot.demo.fake_slack.errors import ApiError

HISTORY = {"channel": "channels:history", "group": "groups:history", "im": "im:history", "mpim": "mpim:history"}
READ = {"channel": "channels:read", "group": "groups:read", "im": "im:read", "mpim": "mpim:read"}


class Scopes:
    """`granted=None` grants everything. `used` collects each scope that a call or an event has relied on."""

    def __init__(self, granted: Collection[str] | None) -> None:
        self.granted = granted
        self.used: set[str] = set()

    def allow(self, scope: str) -> bool:
        if self.granted is not None and scope not in self.granted:
            return False
        self.used.add(scope)
        return True

    def require(self, scope: str) -> None:
        if not self.allow(scope):
            raise ApiError("missing_scope", needed=scope, provided=",".join(self.granted or ()))
