"""`signoff chat`: an agent in the terminal, under the bot's rules."""

import asyncio
import logging
import os
import re
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import TextIOWrapper

from agents.config.loader import Config
from agents.config.names import suggest
from agents.config_types.errors import ConfigError
from agents.models.endpoints import endpoints_in_use
from approvals.callers import acting_as
from approvals.history.rule_changes import record_start
from approvals.people import Directory, LookupFailed
from approvals.types import Person, Place
from bot.app import all_secrets, open_core, start_of
from bot.cli.operations.database import operator
from bot.settings import Settings
from bot.slack.client.channels import resolve_for_a_command
from bot.slack.client.directory import SlackDirectory
from bot.slack.client.web_api import open_api
from bot.telemetry import logs
from bot.terminal import saving
from bot.terminal.session import Chat
from bot.terminal.terminal import Terminal, neutral
from storage.address import describe, parse_url
from storage.maintenance import restoring
from storage.migrations import open_database


def run_chat(settings: Settings, config: Config, agent: str | None, user: str | None) -> bool:
    """Runs the chat. Returns False if a turn failed or was cut short."""
    level = "WARNING" if settings.log_level == "INFO" else settings.log_level  # INFO would break into the chat
    logs.configure(level, settings.log_format, all_secrets(settings, config))
    for handler in logging.getLogger().handlers:
        handler.addFilter(_neutralise)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    async def main() -> bool:
        terminal, loop = Terminal(0, sys.stdout), asyncio.get_running_loop()
        async with open_chat(settings, config, terminal, agent, user) as chat:
            loop.add_signal_handler(signal.SIGINT, terminal.interrupted.set)
            for number in (signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, terminal.hang_up)
            return await chat.run()

    return asyncio.run(main())


@asynccontextmanager
async def open_chat(
    settings: Settings, config: Config, terminal: Terminal, agent: str | None = None, user: str | None = None
) -> AsyncIterator[Chat]:
    """Opens all that a chat needs. Raises ConfigError or DatabaseSetupError for what the operator must fix."""
    agent, agents = agent or config.default_agent, [name for name in config.file.agents if name not in config.graphs]
    if not agents:
        raise ConfigError(f"{config.path} has no `agents` to talk to. To call a tool, use `signoff call`.")
    if agent not in agents:
        raise ConfigError(f'--agent: there is no agent "{agent}" to talk to.{suggest(agent, agents)}')
    if user is not None and not re.fullmatch(r"[UW][A-Z0-9]+", user):
        raise ConfigError(
            "--as: expected a Slack user id such as U0123ABCD (the person's profile, then Copy member ID)."
        )
    endpoints_in_use(config, settings.models)
    if settings.slack_bot_token:  # a card may go to Slack
        config = await resolve_for_a_command(settings, config)
    async with _directory(settings if user else None, terminal) as directory:
        person = await _person(directory, config, user)
        url = parse_url(settings.database_url)
        is_new = url.get_backend_name() == "sqlite" and not os.path.exists(str(url.database))  # noqa: ASYNC240
        async with (
            open_database(settings.database_url) as database,
            open_core(settings, config, database, directory) as core,
        ):
            if is_new:
                terminal.say(f"Created a database, with no freeze or running totals yet: {describe(url)}")
            if await restoring.has_served_a_bot(database):
                await restoring.notice(database)  # or a restored database would have lost its freeze
            await record_start(database, start_of(settings, config), chat_by=operator())
            terminal.say(f"Talking to {agent} as {person.id}. Its tools are real. Ctrl-D ends the chat.")
            yield Chat(
                core.conversations,
                core.approvals,
                database,
                terminal,
                agent=agent,
                person=person,
                place=Place(id=operator()),
                mask=all_secrets(settings, config).mask,
                folder=saving.FOLDER.absolute(),
            )


class _NoSlack:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._told: set[str] = set()

    async def person(self, user: str, *, fresh: bool = False, max_age: float = 0) -> Person:
        return Person(id=user, name=user)

    def last_members(self, group: str) -> frozenset[str]:
        return frozenset()

    async def members(self, group: str, *, fresh: bool = False, max_age: float = 0) -> frozenset[str]:
        why = f"Only Slack knows who is in {group}, and SLACK_BOT_TOKEN is not set"
        if group not in self._told:
            self._told.add(group)
            self._terminal.say(f"· {why}. A call is refused if a condition or `requesters` depends on it.")
        raise LookupFailed(why)


@asynccontextmanager
async def _directory(settings: Settings | None, terminal: Terminal) -> AsyncIterator[Directory]:
    if not (settings and settings.slack_bot_token):
        yield _NoSlack(terminal)
        return
    async with open_api(settings) as api:
        yield SlackDirectory(api, await api.identify())


async def _person(directory: Directory, config: Config, user: str | None) -> Person:
    if user is None:
        return Person(id=operator(), name=operator())
    try:
        person = await directory.person(user)
    except LookupFailed as error:
        raise ConfigError(f"--as: {error}. Check the id.") from None
    if barred := config.policy.bars(person):
        raise ConfigError(f"--as: {barred}")
    id = acting_as(operator(), user)
    return person.model_copy(update={"id": id, "name": id})


def _neutralise(record: logging.LogRecord) -> bool:
    """Escapes a log line's control characters, since it may quote a server or a tool."""
    record.msg, record.args = neutral(record.getMessage()), None
    if record.exc_info:
        record.exc_text = neutral(logging.Formatter().formatException(record.exc_info))
    return True
