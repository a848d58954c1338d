"""Whether Slack accepts the tokens, and has the channels and the people that signoff.yaml names."""

from collections.abc import AsyncIterator, Iterable, Iterator

from agents.config.channels import with_channel_ids
from agents.config.loader import Config
from agents.config.mentions import Mention, channels_in, people_in
from agents.config_types.errors import ConfigError
from approvals.people import LookupFailed, is_group
from bot.doctor.findings import Check, Finding, failed, ok, warning
from bot.http.server import require_port
from bot.settings import Settings
from bot.slack.client.channels import INVITE, Channels
from bot.slack.client.directory import SlackDirectory
from bot.slack.client.manifest import COMMANDS_SCOPE, SCOPES
from bot.slack.client.web_api import Identity, Payload, SlackApi, SlackRefused, SlackUnavailable

_SECONDS_TO_LOOK_UP = 120.0
"""The timeout for listing channels and people. A large workspace's lists are long, and rate-limited."""
_ADD_SCOPES = 'Add what is missing under "OAuth & Permissions", and reinstall the app.'
_NEW_MANIFEST = 'Paste what `signoff manifest` prints under "App Manifest", and reinstall the app.'
_NEW_APP_TOKEN = 'Make an App-Level Token with the scope connections:write under "Basic Information".'
_NOT_CHECKED = warning("Not checked.", "Mend SLACK_BOT_TOKEN first.")


class SlackChecks:
    def __init__(self, settings: Settings, config: Config, api: SlackApi) -> None:
        self._settings = settings
        self._config = config
        self._token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
        self._api = api
        self._channels = _each_once(channels_in(config.file))
        self._people = _each_once(people_in(config.file))

    def all(self) -> Iterator[Check]:
        yield Check("Environment", self._environment)
        if self._token.startswith("xoxb-"):
            yield Check("Slack", self._bot_token)
        yield Check("Slack", self._app_token_or_secret)
        if self._channels:
            yield Check("Channels", self._memberships, _SECONDS_TO_LOOK_UP)
        if self._people:
            yield Check("People", self._directory, _SECONDS_TO_LOOK_UP)

    async def _environment(self) -> AsyncIterator[Finding]:
        """Finds the settings with which `signoff run` would refuse to start."""
        settings = self._settings
        for require in (settings.require_slack, lambda: require_port(self._config.file, settings.listening_port)):
            try:
                require()
            except ConfigError as error:
                yield failed(str(error))

    async def _bot_token(self) -> AsyncIterator[Finding]:
        try:
            me = await self._api.identify()
        except ConfigError as error:
            yield failed(str(error))
            return
        yield ok(f"SLACK_BOT_TOKEN is that of {me.user} in workspace {me.team}.")
        yield _scopes(await self._api.scopes(), has_commands=bool(self._config.file.commands))

    async def _app_token_or_secret(self) -> AsyncIterator[Finding]:
        token = self._settings.slack_app_token
        if self._settings.http_mode:
            yield warning(
                "SLACK_SIGNING_SECRET is set, but only a request from Slack can prove it.",
                'Once the bot runs, verify the request URL under "Event Subscriptions".',
            )
        elif token and token.get_secret_value().startswith("xapp-"):
            try:
                # The address is left unused: a socket would take events away from a running bot.
                await self._api.call("apps.connections.open", app_token=token.get_secret_value())
            except SlackRefused as refusal:
                yield failed(f"SLACK_APP_TOKEN: Slack refused it ({refusal.code}).", _NEW_APP_TOKEN)
            except SlackUnavailable as error:
                yield failed(f"SLACK_APP_TOKEN could not be checked ({error}).", "Check the network.")
            else:
                yield ok("SLACK_APP_TOKEN may open a Socket Mode connection.")

    async def _identity(self) -> Identity | None:
        try:
            return await self._api.identify() if self._token.startswith("xoxb-") else None
        except ConfigError:
            return None

    async def _memberships(self) -> AsyncIterator[Finding]:
        if not await self._identity():
            yield _NOT_CHECKED
            return
        for mention in self._channels:
            if not mention.name.startswith("#"):
                yield await self._by_id(mention)
        if names := [mention for mention in self._channels if mention.name.startswith("#")]:
            try:
                async for finding in self._by_name(names):
                    yield finding
            except ConfigError as error:
                yield failed(str(error))

    async def _by_name(self, names: list[Mention]) -> AsyncIterator[Finding]:
        channels, ids = await Channels.listed(self._api, self._config), {}
        for mention in names:
            try:
                channel = channels.named(mention)
            except ConfigError as error:
                yield failed(str(error))
            else:
                ids[mention.name] = channel["id"]
                yield self._membership(mention, channel)
        with_channel_ids(self._config, ids)

    async def _by_id(self, mention: Mention) -> Finding:
        try:
            return self._membership(
                mention, (await self._api.call("conversations.info", channel=mention.name))["channel"]
            )
        except (SlackRefused, SlackUnavailable) as error:
            return self._not_found(mention, error, "Check the id. If it is private, invite the bot there.")

    def _membership(self, mention: Mention, channel: Payload) -> Finding:
        label = f"#{channel.get('name')} ({channel['id']})"
        if channel.get("is_archived"):
            return failed(self._at(mention, f"{label} is archived."), "Unarchive it, or name another.")
        if not channel.get("is_member"):
            return failed(self._at(mention, f"the bot is not in {label}."), INVITE)
        if channel.get("is_ext_shared") and not {channel["id"], f"#{channel.get('name')}"} & {
            *self._config.file.channels
        }:
            shared = f"{label} is shared with another organisation, so the bot posts nothing there."
            return failed(self._at(mention, shared), "Name another, or list it under `channels`.")
        return ok(f"The bot is in {label}.")

    async def _directory(self) -> AsyncIterator[Finding]:
        if not (me := await self._identity()):
            yield _NOT_CHECKED
            return
        directory = SlackDirectory(self._api, me)
        for mention in self._people:
            yield await (self._group if is_group(mention.name) else self._user)(mention, directory)

    async def _group(self, mention: Mention, directory: SlackDirectory) -> Finding:
        try:
            members = await directory.members(mention.name)
        except LookupFailed as error:
            return self._not_found(mention, error.__cause__, "Write the handle of an enabled user group, or user ids.")
        if not members:
            return warning(self._at(mention, f"{mention.name} has no members."), "Add some in Slack.")
        return ok(f"{mention.name} has {len(members)} member(s).")

    async def _user(self, mention: Mention, directory: SlackDirectory) -> Finding:
        try:
            user = (await self._api.call("users.info", user=mention.name))["user"]
            person = await directory.person(mention.name)
        except (SlackRefused, SlackUnavailable, LookupFailed) as error:
            return self._not_found(mention, error, "Copy the member ID from the person's profile.")
        label = f"{person.name} ({person.id})"
        if user.get("deleted"):
            return warning(self._at(mention, f"{label} is deactivated."), "Name someone else.")
        if self._config.policy.bars(person):
            kind = "external" if person.external else "guests"
            fix = f"Name someone else, or write `people: {{{kind}: true}}`."
            return warning(self._at(mention, f"{label} is not a full member, so can neither ask nor vote."), fix)
        return ok(f"{label} is in the workspace.")

    def _not_found(self, mention: Mention, cause: BaseException | None, fix: str) -> Finding:
        if not isinstance(cause, SlackRefused):
            fix = "Check the network, and run this again."
        elif cause.code == "missing_scope":
            fix = "Give the app its missing scopes."
        elif cause.code in ("plan_upgrade_required", "paid_teams_only", "paid_only"):
            fix = "Slack has user groups only on a paid plan. List the people's user ids under `groups` instead."
        return failed(self._at(mention, f"{mention.name} could not be found ({cause})."), fix)

    def _at(self, mention: Mention, message: str) -> str:
        return str(self._config.document.error(mention.path, message))


def _scopes(granted: frozenset[str] | None, *, has_commands: bool) -> Finding:
    if granted is None:
        return warning("Slack did not say which scopes the app has.", "Compare them with `signoff manifest`.")
    needed = [scope for scope in SCOPES if has_commands or scope.name != COMMANDS_SCOPE]
    missing = [scope for scope in needed if scope.name not in granted]
    text = f"The app lacks {', '.join(scope.name for scope in missing)}."
    if not missing:
        return ok("The app has every scope that it needs.")
    if all(scope.without_it for scope in missing):
        fix = "Nothing, if it was made with --no-agent." if all(each.agent_only for each in missing) else _ADD_SCOPES
        if any(each.name == COMMANDS_SCOPE for each in missing):
            fix = _NEW_MANIFEST
        return warning(" ".join([text, *dict.fromkeys(scope.without_it for scope in missing)]), fix)
    return failed(text, _ADD_SCOPES)


def _each_once(mentions: Iterable[Mention]) -> list[Mention]:
    first: dict[str, Mention] = {}
    for mention in mentions:
        if not mention.in_example:
            first.setdefault(mention.name, mention)
    return list(first.values())
