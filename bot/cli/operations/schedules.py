"""`signoff schedules list` and `signoff schedules run`."""

import asyncio
import secrets
from datetime import UTC, datetime

from agents.config.loader import Config
from agents.config.names import suggest
from agents.config_types.errors import ConfigError
from bot.cli.operations.database import on_database
from bot.settings import Settings
from bot.slack.client.channels import resolve_for_a_command
from bot.triggers.jobs import scheduled_run
from storage.jobs.inbox import Inbox


def list_schedules(config: Config) -> None:
    now = datetime.now(UTC)
    rows = [("NAME", "CRON", "TIME ZONE", "NEXT RUN", "CHANNEL", "AGENT", "OWNER")]
    for name, each in config.file.schedules.items():
        when = (each.cron, each.timezone, each.local(each.due_after(now)))
        rows.append((name, *when, each.channel, config.file.agent_of(each), each.owner))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print(table if config.file.schedules else "The file has no schedules.")


def run_now(settings: Settings, config: Config, name: str) -> None:
    """Queues a run of the schedule for the bot. Raises ConfigError for an unknown name."""
    if (schedule := config.file.schedules.get(name)) is None:
        raise ConfigError(f'There is no schedule "{name}".{suggest(name, config.file.schedules)}')
    occasion = f"started by hand, {schedule.local(datetime.now(UTC))}"
    resolved = asyncio.run(resolve_for_a_command(settings, config)).file.schedules[name]
    job = scheduled_run(name, resolved, secrets.token_hex(12), occasion)
    on_database(settings, lambda database: Inbox(database).add(job))
    print(f"Queued {name}. The bot runs it in {schedule.channel} now or, if it is stopped, when it next starts.")
