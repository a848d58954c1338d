"""Runs the unmodified bot against the stand-in, with none of the operator's own Slack or database."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from pydantic import SecretStr

from agents.config.loader import Config
from agents.config.schema.audit import AuditSection
from agents.config.schema.models import DEFAULT
from agents.config_types.errors import ConfigError
from agents.connections.catalog import Connections
from bot.app import Bot, running_bot
from bot.demo.fake_slack import Group, Person, Sandbox
from bot.demo.seed_from_file import seed_from_file
from bot.demo.web import Page
from bot.settings import Settings
from bot.timings import Timings

# A list of what to take, so that no setting added later can point the sandbox at a real installation.
_BORROWED = (*Settings.model_variables(), "LOG_LEVEL", "LOG_FORMAT", "SIGNOFF_SECRET_KEY")
_DRAIN_SECONDS = 0.5
"""How long running jobs get at shutdown. It is short, since the conversations end with the process anyway."""


@dataclass(frozen=True)
class DemoSetup:
    settings: Settings
    config: Config
    page: Page
    notice: str
    """For the terminal: what is real here, and what is not."""
    offline: bool = False
    """Whether the model and every tool are known to be on this machine."""
    people: Sequence[Person] = ()
    groups: Sequence[Group] = ()
    """With `people`, what the workspace has besides its usual members."""
    connections: Connections | None = None
    """The installed bot's, since the demo's own database starts with no logins."""

    @classmethod
    def of(cls, environment: Mapping[str, str], config: Config) -> Self:
        """The setup for the operator's own signoff.yaml and model."""
        settings = borrowed_settings(environment)
        notice = (
            f"Slack is a local stand-in, but the tools of {config.path} are real."
            if config.path
            else "There is no signoff.yaml here, so this is a plain assistant with no tools."
        )
        return cls(settings, config, Page(model_label(settings, config)), notice)


def borrowed_settings(environment: Mapping[str, str]) -> Settings:
    """The operator's model, logging and encryption key. Their other settings are not even read."""
    borrowed = {name: value for name in _BORROWED if (value := environment.get(name, "").strip())}
    return Settings.from_environment({"LOG_LEVEL": "WARNING", **borrowed})


def model_label(settings: Settings, config: Config) -> str:
    if not config.file.agents:
        return "No model"
    entry = config.file.models.get(config.file.agents[config.default_agent].model or DEFAULT)
    return f"Model: {(entry and entry.name) or settings.models.model_name}"


@asynccontextmanager
async def running_demo(setup: DemoSetup, port: int, database: Path | None = None) -> AsyncIterator[tuple[Sandbox, Bot]]:
    """Serves the page and runs the bot for the length of the block. Raises ConfigError.

    `database` is a new SQLite file, for a caller who wants to read it. Otherwise a temporary one is used.
    """
    async with AsyncExitStack() as stack:
        try:
            sandbox = await stack.enter_async_context(Sandbox(port, page=setup.page))
        except OSError as error:
            why = os.strerror(error.errno) if error.errno else error
            raise ConfigError(
                f"Can't serve the page on port {port}: {why}. Choose another with --port N, or any with --port 0."
            ) from None
        for person in setup.people:
            sandbox.workspace.add_person(replace(person))
        for group in setup.groups:
            sandbox.workspace.add_group(replace(group, members=list(group.members)))
        sandbox.features.slash_command = setup.config.file.slash_command
        seed_from_file(sandbox.workspace, setup.config)
        database = database or Path(stack.enter_context(TemporaryDirectory(prefix="signoff-")), "signoff.db")
        file = setup.config.file
        hook_tokens = {name: trigger.token for name, trigger in file.triggers.items() if trigger.token}
        settings = setup.settings.model_copy(
            update={
                "slack_api_url": sandbox.api_url,
                "slack_bot_token": SecretStr(sandbox.bot_token),
                "slack_app_token": SecretStr(sandbox.app_token),
                "port": 0 if file.api.callers or hook_tokens else None,
                "database_url": f"sqlite:///{database}",
            }
        )
        # A trial's log is a chain of its own, which would spoil a SIEM's copy of the real one.
        config = replace(setup.config, file=file.model_copy(update={"audit": AuditSection()}))
        bot = await stack.enter_async_context(
            running_bot(settings, config, Timings(drain=_DRAIN_SECONDS), setup.connections)
        )
        if bot.address:
            setup.page.webhooks.connect(bot.address, hook_tokens)
        yield sandbox, bot
