"""Checks each connection that the bot depends on. It changes nothing, so it is safe beside a running bot."""

import asyncio
from collections.abc import AsyncIterator

from agents.config.loader import Config
from agents.tasks import cancel_and_wait
from bot.app import all_secrets
from bot.connections import installed_connections
from bot.doctor.connections import connection_checks
from bot.doctor.database import database_check
from bot.doctor.findings import Finding
from bot.doctor.models import model_checks
from bot.doctor.monitoring import monitoring_checks
from bot.doctor.slack import SlackChecks
from bot.doctor.tools import tool_checks
from bot.settings import Settings
from bot.slack.client.web_api import open_api


async def examine(settings: Settings, config: Config) -> AsyncIterator[tuple[str, Finding]]:
    """Each finding with its subject, on one line and free of secrets. The checks run at once, and report in order."""
    secrets = all_secrets(settings, config)

    def shown(text: str) -> str:
        return " ".join("".join(each if each.isprintable() else " " for each in secrets.mask(text)).split())

    async with (
        open_api(settings) as api,
        installed_connections(settings, config) as connections,
    ):
        checks = [
            *SlackChecks(settings, config, api).all(),
            database_check(settings.database_url),
            *model_checks(settings, config, secrets),
            *connection_checks(config, connections),
            *tool_checks(config, connections),
            *monitoring_checks(settings, config, api.session),
        ]
        tasks = [asyncio.create_task(check.run()) for check in checks]
        try:
            for check, task in zip(checks, tasks, strict=True):
                for finding in await task:
                    yield check.subject, Finding(finding.status, shown(finding.text), shown(finding.fix))
        finally:
            await cancel_and_wait(*tasks)
