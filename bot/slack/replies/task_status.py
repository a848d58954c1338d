"""The one message that shows where a workflow's task stands."""

from pydantic import BaseModel

from agents.turn.events import TaskProgress
from agents.workflows import Workflows
from bot.display.values import clip, one_line
from bot.slack.blocks import paragraph, rich_text, span
from bot.slack.outbox.delivery import Delivery
from bot.slack.outbox.items import Progress
from bot.slack.replies.progress_message import ProgressMessage
from storage.jobs.claims import Claim

TASK_STATUS = "signoff_team_status"

_MARKS = {
    "pending": "⬜ {}",
    "working": "⏳ {}",
    "waiting": "⏸️ {}",
    "done": "✅ {}",
    "blocked": "⛔ {} (blocked)",
    "stopped": "⏹️ {} (stopped)",
    "rejected": "🚫 {} (rejected)",
    "skipped": "⚪ {} (nothing deployed)",
    "partial": "⚠️ {} (in part)",
    "failed": "❌ {} (failed)",
    "unknown": "❓ {} (outcome unknown)",
}


class _StatusMessage(BaseModel):
    """Stored with the conversation."""

    team_status: tuple[str, str | None] | None = None
    """The task that is shown, and the ts of its message if that was posted before there was an outbox."""


class TaskStatus:
    def __init__(self, delivery: Delivery, workflows: Workflows, claim: Claim, interval: float) -> None:
        self._delivery = delivery
        self._workflows = workflows
        self._claim = claim
        self._message = ProgressMessage(delivery, interval)
        self._stored = claim.state.read(_StatusMessage).team_status
        self._moved = False

    def note(self, now: TaskProgress) -> None:
        self._moved = True
        self._message.show_soon(f"team:{now.task}", _drawn(now), self._stored_ts(now))

    async def settle(self, *, ran_a_turn: bool) -> None:
        """Redraws from what is stored.

        A repeated job may have had nothing left to report. A job without a turn, such as a stop or the settling of an
        unknown outcome, reports nothing and can still change a mark.
        """
        await self.stop()
        may_have_changed = self._moved or self._delivery.repeated or (self._stored and not ran_a_turn)
        if may_have_changed and (now := await self._workflows.progress(self._claim.conversation)):
            await self._message.show_last(f"team:{now.task}", _drawn(now), self._stored_ts(now))
            self._claim.state.write(_StatusMessage(team_status=(now.task, None)))

    async def stop(self) -> None:
        await self._message.stop()

    def _stored_ts(self, now: TaskProgress) -> str | None:
        return self._stored[1] if self._stored and self._stored[0] == now.task else None


def _drawn(now: TaskProgress) -> Progress:
    phases = "  ".join(_MARKS[state].format(phase) for phase, state in now.states)
    lines = [phases, one_line(now.activity), f"{now.tokens:,} tokens spent"]
    title = span(f"{now.workflow}: {clip(one_line(now.title), 100)}", "bold")
    blocks = [rich_text(paragraph(title, *(span(f"\n{line}") for line in lines)))]
    return Progress(event_type=TASK_STATUS, text=f"{now.workflow}: {now.phase}", blocks=blocks)
