"""Looks up the channels that signoff.yaml refers to by name."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator

from agents.config.channels import channel_names, with_channel_ids
from agents.config.loader import Config
from agents.config.mentions import Mention
from agents.config_types.errors import ConfigError, did_you_mean
from bot.settings import Settings
from bot.slack.client.web_api import Payload, SlackApi, SlackRefused, SlackUnavailable, open_api

log = logging.getLogger(__name__)

INVITE = "Invite the bot there, with /invite @signoff."
_NAMED_TYPES = "public_channel,private_channel"


def joined(api: SlackApi, types: str) -> AsyncIterator[Payload]:
    """The bot's own channels of these comma-separated types, without the archived ones."""
    return api.each("users.conversations", "channels", types=types, exclude_archived=True)


class Channels:
    """The bot's own channels and, if signoff.yaml names another, all public ones. Archived ones are left out."""

    def __init__(self, config: Config, listed: list[Payload]) -> None:
        self._document = config.document
        self._by_name: dict[str, dict[str, Payload]] = defaultdict(dict)
        for channel in listed:
            self._by_name[f"#{channel['name']}"][channel["id"]] = channel

    @classmethod
    async def listed(cls, api: SlackApi, config: Config) -> "Channels":
        """Fetches the list of channels from Slack. Raises ConfigError."""
        wanted = {mention.name for mention in channel_names(config)}
        try:
            found = [each | {"is_member": True} async for each in joined(api, _NAMED_TYPES)]
            # A workspace's whole list is long, and Slack gives it slowly.
            if wanted - {f"#{channel['name']}" for channel in found}:
                listing = api.each("conversations.list", "channels", types=_NAMED_TYPES, exclude_archived=True)
                found = [each async for each in listing]
        except (SlackRefused, SlackUnavailable) as error:
            advice = "Try again, or write the channel's id."
            if isinstance(error, SlackRefused) and error.code == "missing_scope":
                advice = "Give the app the scopes channels:read and groups:read and reinstall it, or write ids."
            message = f"the name could not be looked up ({error}). {advice}"
            raise config.document.error(channel_names(config)[0].path, message) from None
        return cls(config, found)

    def named(self, mention: Mention) -> Payload:
        """The channel that a `#name` refers to. Raises ConfigError unless exactly one channel has the name."""
        match list(self._by_name.get(mention.name, {}).values()):
            case [channel]:
                return channel
            case []:
                message = (
                    f"the bot can see no channel {mention.name}.{did_you_mean(mention.name, self._by_name)} "
                    "If it is private, invite the bot there, with /invite @signoff."
                )
            case several:
                ids = ", ".join(channel["id"] for channel in several)
                message = f"several channels are named {mention.name}. Write the id of one: {ids}."
        raise self._document.error(mention.path, message)


async def resolve_channels(api: SlackApi, config: Config) -> Config:
    """The config with an id for each `#name`. Calls Slack only if there are names. Raises ConfigError."""
    if not (mentions := channel_names(config)):
        return config
    channels = await Channels.listed(api, config)
    found = {mention.name: channels.named(mention) for mention in mentions}
    for name, channel in found.items():
        log.info("%s is %s", name, channel["id"])
        if not channel.get("is_member"):
            log.warning("The bot is not in %s. %s", name, INVITE)
    return with_channel_ids(config, {name: channel["id"] for name, channel in found.items()})


async def resolve_for_a_command(settings: Settings, config: Config) -> Config:
    """`resolve_channels` for a CLI command, which has no Slack client of its own."""
    if not (mentions := channel_names(config)):
        return config
    if settings.slack_bot_token is None:
        raise ConfigError(f"SLACK_BOT_TOKEN is not set, and only Slack knows which channel {mentions[0].name} is.")
    async with open_api(settings) as api:
        return await resolve_channels(api, config)
