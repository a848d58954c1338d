"""What the thread is shown of an agent's checklist, and of the notes that it saves."""

from contextlib import suppress

from pydantic import BaseModel

from agents.conversations import Conversations
from agents.turn.events import PlanChanged, Progress, ToolEnded, ToolStarted
from agents.turn.unseen_links import unlinked
from approvals.clearance.record import unsuccessful
from bot.display.values import clip, one_line
from bot.slack.blocks import paragraph, rich_text, span
from bot.slack.outbox import items
from bot.slack.outbox.delivery import Delivery
from bot.slack.replies.progress_message import ProgressMessage
from storage.jobs.claims import Claim

PLAN = "signoff_plan"
_PLANNING = "write_todos"
_MARKS = {"pending": "⬜", "in_progress": "⏳", "completed": "✅", "unfinished": "⏹️"}


class _OpenPlan(BaseModel):
    turn: str
    todos: tuple[tuple[str, str], ...]


class _StoredPlan(BaseModel):
    """Stored with the conversation."""

    plan_key: str | None = None
    """The outbox's key for the message that shows a plan which is not yet complete."""
    checklist: str | None = None
    """That message's ts, if it was posted before there was an outbox."""
    plan: _OpenPlan | None = None


class PlanMessage:
    def __init__(self, delivery: Delivery, conversations: Conversations, claim: Claim) -> None:
        self._delivery = delivery
        self._conversations = conversations
        self._claim = claim
        self._message = ProgressMessage(delivery)
        self._plan: PlanChanged | None = None
        self._saved: set[str] = set()
        self._stored = claim.state.read(_StoredPlan)
        # A list that was completed in an earlier job is left as it is, and the next gets a message of its own.
        self._key = self._stored.plan_key or f"plan:{delivery.job.id}"

    def takes(self, event: Progress) -> bool:
        """Whether the event is shown here, and so need not be shown as a task."""
        if isinstance(event, ToolEnded) and event.tool == "save_note":
            self._saved.add(event.key)
        if isinstance(event, PlanChanged):
            self._plan = event
            self._message.show_soon(self._key, _drawn(event), self._stored.checklist)
        return isinstance(event, ToolStarted | ToolEnded) and event.tool == _PLANNING

    async def settle(self, turn: str | None, *, ended: bool) -> None:
        """Once the turn has `ended`, no step of its plan is shown as under way."""
        await self.stop()
        if turn:
            await self._catch_up(turn)
        if self._plan is None and ended and (left := self._stored.plan):
            turn, self._plan = left.turn, PlanChanged(left.todos)
        if self._plan is None or turn is None:
            return
        todos, shortfall = self._plan.todos, ""
        if ended:
            calls = await self._conversations.record(self._claim.conversation, turn)
            missed = (f"{each.tool}: {each.status}" for each in unsuccessful(calls) if not each.read_only)
            shortfall = ", ".join(dict.fromkeys(missed))
            todos = tuple((todo, "unfinished" if status == "in_progress" else status) for todo, status in todos)
        await self._message.show_last(self._key, _drawn(PlanChanged(todos), shortfall), self._stored.checklist)
        done = all(status == "completed" for _, status in todos)
        plan = None if done or ended else _OpenPlan(turn=turn, todos=todos)
        self._claim.state.write(_StoredPlan(plan_key=None if done else self._key, plan=plan))

    async def settle_given_up(self) -> None:
        """The job that showed the latest turn's plan broke before it could store it, so this reads the ledger."""
        with suppress(ValueError, TypeError):  # an unreadable checkpoint may be why the turn was given up
            if turn := await self._conversations.latest_turn(self._claim):
                calls = await self._conversations.carried_out(self._claim.conversation, turn.id)
                plans = [PlanChanged.of(each.args["todos"]) for each in calls if each.tool == _PLANNING]
                if plans and any(status == "in_progress" for _, status in plans[-1].todos):
                    self._plan = plans[-1]
                    await self.settle(turn.id, ended=True)

    async def _catch_up(self, turn: str) -> None:
        """Reads the plan and the saved notes from the ledger, since after a crash their events are lost."""
        repeated = self._delivery.repeated
        for call in (
            await self._conversations.carried_out(self._claim.conversation, turn) if self._saved or repeated else ()
        ):
            if call.tool == _PLANNING and "todos" in call.args:
                self._plan = PlanChanged.of(call.args["todos"])
            if call.tool == "save_note" and "text" in call.args and (repeated or call.key in self._saved):
                await self._delivery.post_markdown(
                    f"note:{call.key}", f"📝 {call.outcome.text} {unlinked(one_line(call.args['text']))}"
                )

    async def stop(self) -> None:
        await self._message.stop()


def _drawn(plan: PlanChanged, shortfall: str = "") -> items.Progress:
    """The ticks are the agent's own, so `shortfall` gives the calls that did not succeed, from the ledger."""
    title = f"Plan: {sum(status == 'completed' for _, status in plan.todos)} of {len(plan.todos)} done"
    lines = [span(f"\n{_MARKS[status]} {clip(one_line(todo), 200)}") for todo, status in plan.todos]
    if shortfall:
        lines.append(span(f"\n⚠️ Whatever is ticked, not every call succeeded ({clip(one_line(shortfall), 200)})."))
    return items.Progress(event_type=PLAN, text=title, blocks=[rich_text(paragraph(span(title, "bold"), *lines))])
