"""The jobs of triggers and schedules, as they are stored."""

import hashlib
from datetime import datetime

from pydantic import BaseModel

from agents.config.triggers import ScheduleEntry, TriggerEntry
from approvals.callers import SCHEDULE, TRIGGER
from approvals.types import Place
from bot.slack.text import mention
from bot.slack.threads import Thread
from storage.firings import Allowance
from storage.inbox import Kind, NewJob

ROOM = 16_000
"""Characters of an alert that the model is shown."""


class Firing(BaseModel):
    """A run in a thread. Its agent and prompt are read from the file when it begins."""

    requester: str
    place: Place
    ts: str
    """The thread's, and the id of the turn."""
    data: str = ""
    run: str = ""

    def job(self, team: str, key: str) -> NewJob:
        conversation = Thread(team, self.place.id, self.ts).conversation
        payload = {"firing": self.model_dump(), "ts": self.ts}
        return NewJob(
            conversation, Kind.MESSAGE, payload, key, float(self.ts), actor=self.requester, channel=self.place.id
        )


class Post(BaseModel):
    """A message of ours that no conversation has asked for."""

    requester: str
    channel: str
    mrkdwn: str
    thread_ts: str | None = None
    in_run: str | None = None
    """It goes in this run's thread."""
    opens_run: str | None = None
    """This run follows, in the message's thread."""
    data: str = ""

    def job(self, key: str | None = None) -> NewJob:
        # One line for each requester, so that a remark on a run comes after the post that opens it.
        return NewJob(self.requester, Kind.MESSAGE, {"post": self.model_dump()}, key)


def run_key(run: str) -> str:
    return f"run:{run}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def allowance(name: str, trigger: TriggerEntry) -> Allowance:
    return Allowance(name, trigger.window.total_seconds(), trigger.per_hour)


def cap_notice(name: str, trigger: TriggerEntry, thread_ts: str | None = None) -> NewJob:
    words = (
        f"The trigger `{name}` has reached its cap of {trigger.per_hour} investigation(s) an hour, so I am leaving new "
        "alerts alone for now. I say this at most once an hour. You can still mention me."
    )
    return Post(requester=TRIGGER + name, channel=trigger.channel, mrkdwn=words, thread_ts=thread_ts).job()


def scheduled_run(name: str, schedule: ScheduleEntry, run: str, occasion: str) -> NewJob:
    words = f"🗓️ Schedule `{name}` · {occasion}"
    return Post(requester=SCHEDULE + name, channel=schedule.channel, mrkdwn=words, opens_run=run).job(f"post:{run}")


def missed_run(name: str, schedule: ScheduleEntry, run: str, due: datetime) -> NewJob:
    words = (
        f"{mention(schedule.owner)} Schedule `{name}` missed its run of {schedule.local(due)}, while Signoff or its "
        f"database was down. To run it now: `signoff schedules run {name}`."
    )
    return Post(requester=SCHEDULE + name, channel=schedule.channel, mrkdwn=words).job(f"post:{run}")
