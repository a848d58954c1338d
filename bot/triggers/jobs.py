"""The jobs of triggers and schedules, as they are stored."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from agents.config.schema.triggers import ScheduleEntry, TriggerEntry
from approvals.callers import SCHEDULE, TRIGGER
from approvals.types import AlertSummary, Place
from bot.slack.client.threads import Thread
from bot.slack.markdown.escape import mention
from storage.jobs.inbox import NewJob
from storage.jobs.types import JobPayload, Priority
from storage.triggers.types import Allowance, Ending, Start

_AGAIN = "This is still firing. Earlier requests have expired or could not be made, so you may make them again."


class Briefed(BaseModel):
    data: str = ""
    """What the model is shown with the prompt."""
    notice: str = ""
    """For people, in mrkdwn: what the model is not shown."""
    left_out: str = ""
    """The content of a file that goes with the notice."""
    late: bool = False
    """Whether the alert was posted while the bot was not listening."""
    alerts: tuple[AlertSummary, ...] = ()
    """For the rules."""


class Firing(Briefed, JobPayload):
    """A trigger's or a schedule's run in a thread. Its agent and prompt are read from signoff.yaml when it begins."""

    kind = "trigger_run"
    priority = Priority.MESSAGE

    requester: str
    place: Place
    ts: str
    """The ts of the message that announces the run. It is also the id of the turn."""
    thread_ts: str | None = None
    """The thread that the run joins. Without it, the announcing message begins a thread."""
    run: str = ""

    @property
    def trigger(self) -> str:
        return self.requester.removeprefix(TRIGGER)

    def job(self, team: str, key: str) -> NewJob:
        conversation = Thread(team, self.place.id, self.thread_ts or self.ts).conversation
        return NewJob(conversation, self, key, float(self.ts), actor=self.requester, channel=self.place.id)


class Withdrawal(JobPayload):
    """Ends a turn that waits for approval, since its alerts have resolved."""

    kind = "trigger_withdrawal"
    priority = Priority.DECISION  # before the job that would act on a click

    requester: str
    turn: str

    def job(self, conversation: str) -> NewJob:
        return NewJob(conversation, self, f"withdrawal:{conversation}:{self.turn}")


class Count(JobPayload):
    """Shows in an alert's thread how many copies have come."""

    kind = "trigger_count"
    priority = Priority.MESSAGE

    requester: str
    thread: str

    def job(self, due: float | None = None) -> NewJob:
        """The job that does this, at `due` or else at once. Jobs that are due at the same time are one job."""
        key = None if due is None else f"count:{self.thread}:{due:.0f}"
        # A queue of its own, so that it delays no new alert.
        return NewJob(f"{self.requester}:copies", self, key, due_at=due)


class Post(Briefed, JobPayload):
    """A message that the bot posts outside any conversation, such as the announcement of a run."""

    kind = "trigger_post"
    priority = Priority.MESSAGE

    requester: str
    channel: str
    mrkdwn: str
    thread_ts: str | None = None
    in_run: str | None = None
    """The id of the run in whose thread the message goes."""
    opens_run: str | None = None
    """The id of the run that follows, in the message's thread."""
    shared: bool = False
    """Whether Slack said, with an alert, that the channel is shared with another organisation."""

    def job(self, key: str | None = None) -> NewJob:
        # One queue for each requester, so that a remark on a run comes after the post that opens it.
        return NewJob(self.requester, self, key)


def run_key(run: str) -> str:
    return f"run:{run}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def allowance(name: str, trigger: TriggerEntry) -> Allowance:
    return Allowance(name, trigger.window.total_seconds(), trigger.per_hour)


@dataclass(frozen=True)
class TriggerJobs:
    """The jobs that are the same for alerts in Slack and for webhooks."""

    name: str
    trigger: TriggerEntry
    count_interval: float

    @property
    def requester(self) -> str:
        return TRIGGER + self.name

    def cap_notice(self, thread_ts: str | None = None) -> NewJob:
        words = (
            f"The trigger `{self.name}` has reached its cap of {self.trigger.per_hour} investigation(s) an hour, so I "
            "am leaving new alerts alone for now. I say this at most once an hour. You can still mention me."
        )
        return Post(requester=self.requester, channel=self.trigger.channel, mrkdwn=words, thread_ts=thread_ts).job()

    def copied(self, thread: str, moment: float) -> NewJob:
        """Due at the end of the current interval, so that copies which come close together share one job."""
        due = (moment // self.count_interval + 1) * self.count_interval
        return Count(requester=self.requester, thread=thread).job(due)

    def withdrawals(self, ending: Ending) -> list[NewJob]:
        if not (conversation := ending.conversation):
            return []
        return [Withdrawal(requester=self.requester, turn=turn).job(conversation) for turn in ending.turns]

    def opening(self, start: Start, titles: str, briefed: Briefed, *, shared: bool = False) -> NewJob:
        """The message that announces a run, in a new thread or in the one that it joins."""
        if start.thread == start.run:
            words = f"🔔 Webhook `{self.name}`"
        elif start.again:
            words = "🔔 Still firing, and no request is waiting, so I am looking again."
            briefed = briefed.model_copy(update={"data": f"{_AGAIN}\n{briefed.data}"})
        else:
            words = "🔔 Now firing too"
        return Post(
            requester=self.requester,
            channel=self.trigger.channel,
            mrkdwn=words + titles,
            in_run=None if start.thread == start.run else start.thread,
            opens_run=start.run,
            shared=shared,
            **briefed.model_dump(),
        ).job()


def scheduled_run(name: str, schedule: ScheduleEntry, run: str, occasion: str) -> NewJob:
    words = f"🗓️ Schedule `{name}` · {occasion}"
    return Post(requester=SCHEDULE + name, channel=schedule.channel, mrkdwn=words, opens_run=run).job(f"post:{run}")


def missed_run(name: str, schedule: ScheduleEntry, run: str, due: datetime) -> NewJob:
    words = (
        f"{mention(schedule.owner)} Schedule `{name}` missed its run of {schedule.local(due)}, while Signoff or its "
        f"database was down. To run it now: `signoff schedules run {name}`."
    )
    return Post(requester=SCHEDULE + name, channel=schedule.channel, mrkdwn=words).job(f"post:{run}")
