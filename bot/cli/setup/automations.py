"""What `signoff check` says about a trigger or a schedule."""

from collections.abc import Iterator
from datetime import UTC, datetime

from agents.config.loader import Config
from agents.config.schema.triggers import Automation, ScheduleEntry, TriggerEntry, is_id
from agents.config_types.values import format_duration
from approvals.types import Place
from bot.slack.incoming.routing import Route


def describe(config: Config, name: str, entry: Automation) -> Iterator[tuple[str, str]]:
    if isinstance(entry, TriggerEntry):
        apps = (app if is_id(app) else f"{app} (a name, which any app can take)" for app in entry.apps)
        signed = ", signed with its secret" if entry.secret else ""
        yield ("Apps", ", ".join(apps)) if entry.apps else ("Webhook", f"POST /hooks/{name}{signed}")
        words = " or ".join(f'"{text}"' for text in entry.match)
        labels = (f"{label}={' or '.join(values)}" for label, values in entry.labels.items())
        yield "Matches", ", and ".join(filter(None, [words, *labels])) or "every alert"
        yield "At most", f"once in {format_duration(entry.window)} for one alert, {entry.per_hour} an hour in all"
    if isinstance(entry, ScheduleEntry):
        yield "When", f"{entry.cron} in {entry.timezone}, next on {entry.local(entry.due_after(datetime.now(UTC)))}"
        yield "Owner", entry.owner
        yield "Requires", ", ".join(entry.requires) or "nothing"
    agent, allowed = config.file.agent_of(entry), Route.to(Place(id=entry.channel), config).agents
    yield "Channel", entry.channel
    yield "Agent", agent if agent in allowed else f"{agent}; people who join talk to {allowed[0]}, the channel's agent"
