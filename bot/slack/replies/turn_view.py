"""Everything that one job shows in its thread, in the right order. Nothing here waits for the outbox."""

from typing import Self

from agents.conversations import Conversations
from agents.turn.events import Answered, FileShared, Paused, Progress, TaskProgress
from approvals.types import Person
from bot.slack.client.workspace import Workspace
from bot.slack.outbox.delivery import Delivery
from bot.slack.outbox.items import IdleStatus
from bot.slack.replies.drafts import Drafts
from bot.slack.replies.plan import PlanMessage
from bot.slack.replies.session_status import SessionStatus
from bot.slack.replies.stream import StreamedReply
from bot.slack.replies.task_status import TaskStatus
from storage.jobs.inbox import Inbox, Job


class TurnView:
    """If the job breaks inside this block, its drafts are removed, and its next attempt shows the result."""

    def __init__(self, slack: Workspace, inbox: Inbox, conversations: Conversations, job: Job) -> None:
        self.delivery = Delivery(slack.outbox, job)
        self.status = SessionStatus(slack, self.delivery)
        self._slack = slack
        self._drafts = Drafts(slack, inbox, self.delivery)
        self._files = conversations.files(job.claim)
        self._plan_message = PlanMessage(self.delivery, conversations, job.claim)
        self._task_status = TaskStatus(
            self.delivery, conversations.workflows, job.claim, slack.timings.task_status_interval
        )
        self._reply: StreamedReply | None = None
        self._has_files = self.delivery.repeated

    async def __aenter__(self) -> Self:
        if self.delivery.repeated:
            await self._drafts.remove_earlier_attempts()
        return self

    async def __aexit__(self, error: object = None, *_: object) -> None:
        self.status.stop()
        if self._reply:
            self._reply.close(broken=error is not None)
        await self._plan_message.stop()
        await self._task_status.stop()

    def address(self, reader: Person) -> StreamedReply:
        self.delivery.person = reader.id
        self._reply = StreamedReply(self._slack, self.delivery, self._drafts, self.status, reader)
        return self._reply

    def report(self, event: Progress) -> None:
        self._has_files |= isinstance(event, FileShared)
        if isinstance(event, TaskProgress):
            self.status.work()
            self._task_status.note(event)
        if not self._plan_message.takes(event) and self._reply:
            self._reply.note(event)

    async def end_plan(self) -> None:
        """For a turn that was given up: no step of its plan stays marked as under way."""
        await self._plan_message.settle_given_up()

    async def conclude(self, result: Answered | Paused | None, status: IdleStatus) -> None:
        """Queues the answer, and then the new cards and files. A stopped turn is answered by the stop's job."""
        if result and not self.delivery.person:
            self.delivery.person = result.turn.requester.id
        await self._plan_message.settle(result.turn.id if result else None, ended=status == "active")
        await self._task_status.settle(ran_a_turn=result is not None)
        if self._reply:
            await self._reply.stop_writing()
        notices = await self._files.notices() if self._has_files else {}
        late_status = self.status.stop()
        async with self.delivery.batch() as batch:
            answer = result if isinstance(result, Answered) and result.ending != "stopped" else None
            set_by_stream = False
            if self._reply:
                set_by_stream = await self._reply.hand_over(batch, answer, status)
            elif answer:
                await batch.post_markdown(f"answer:{answer.turn.id}", answer.text)
            if notices:
                await batch.post_markdown(f"cuts:{' '.join(notices)}", "\n".join(notices.values()))
            await batch.release_cards()
            await self.status.queue_idle(batch, status, set_by_stream=set_by_stream)
        if notices:
            await self._files.mark_told(notices)
        if self._has_files:
            async for file in self._files.to_share():
                await self.delivery.upload(file)
                await self._files.mark_shared(file)
        if late_status:
            await self.status.correct_after(late_status)
