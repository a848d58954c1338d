"""A schedule's frontend. It shows nothing from the model until the required tools are known to have worked."""

from collections.abc import Sequence

from agents.config.schema.file import File
from agents.conversations import Conversations
from agents.turn import call_summary
from agents.turn.events import Answered, FileShared, Paused, Progress, ToolEnded
from approvals.callers import SCHEDULE
from approvals.types import Approval
from bot.slack.cards.status_text import code
from bot.slack.jobs.frontend import ThreadFrontend
from bot.slack.markdown.escape import mention
from bot.slack.replies.turn_view import TurnView
from storage.calls.ledger import State
from storage.jobs.claims import Claim


class ScheduleFrontend(ThreadFrontend):
    def __init__(
        self, view: TurnView, file: File, name: str, turn: str, conversations: Conversations, claim: Claim
    ) -> None:
        super().__init__(view)
        view.delivery.person = file.schedules[name].owner
        self._file = file
        self._schedule = file.schedules[name]
        self._requester = SCHEDULE + name
        self._turn = turn
        self._conversations = conversations
        self._claim = claim
        self._cut_short = False

    async def may_begin(self) -> bool:
        """Whether the run may begin.

        If a required tool is down or failed in an earlier attempt, tells the owner instead.
        """
        if trouble := await self._failure() or await self._outage():
            await self._end(trouble)
            return False
        self.view.status.work()
        return True

    async def accepts_side_run(self) -> bool:
        return False

    async def before_wake(self, waiting: Sequence[Approval]) -> None:
        if await self._failure():  # then nothing more may run, approved or not
            self._cut_short = True
            await self._conversations.stop(self._claim, self._requester)
        else:
            self.view.status.work()

    def report(self, event: Progress) -> None:
        failed = isinstance(event, ToolEnded) and event.status != "ok" and self._covering(event.tool)
        if failed and not self._claim.stop.is_set():
            # At once, or the model could hand a made-up report to another tool.
            self._cut_short = True
            self._claim.stop.set()
        if not isinstance(event, FileShared):
            self.view.report(event)

    async def show(self, result: Answered | Paused | None) -> None:
        stopped_by_someone = isinstance(result, Answered) and result.ending == "stopped" and not self._cut_short
        if result and not stopped_by_someone and (trouble := await self._trouble(result)):
            await self._end(trouble)
        elif isinstance(result, Paused):
            await self.view.conclude(result, "suspended")
        else:
            self.view.report(FileShared())
            await self.view.conclude(result, "active")

    async def show_given_up(self, ending: Answered | str, waiting: Sequence[Approval]) -> None:
        await self._report_nothing("something kept going wrong on my side.")

    async def _end(self, trouble: str) -> None:
        await self._conversations.stop(self._claim, self._requester)
        await self._report_nothing(trouble)

    async def _report_nothing(self, trouble: str) -> None:
        """Tells the owner why there is no report. `trouble` is mrkdwn."""
        turn, files, delivery = self._turn, self._conversations.files(self._claim), self.view.delivery
        await files.mark_told(await files.notices())
        async for file in files.to_share():
            await files.mark_shared(file)
        await delivery.post_notice(
            f"no-report:{turn}", f"{mention(self._schedule.owner)} There is no report: {trouble}"
        )
        if so_far := call_summary.so_far(await self._conversations.record(self._claim.conversation, turn)):
            await delivery.post_markdown(f"deeds:{turn}", so_far)
        self.view.status.stale = True
        await self.view.conclude(None, "active")

    async def _trouble(self, result: Answered | Paused) -> str | None:
        if (failure := await self._failure()) or isinstance(result, Paused):
            return failure
        if result.ending == "out_of_steps":  # the answer's text is the model's
            return "the agent used up its steps."
        if result.ending != "answered":
            return f"the agent did not finish. {code(result.text, 300)}"
        completed_calls = await self._conversations.carried_out(self._claim.conversation, result.turn.id)
        answered = {name for call in completed_calls for name in self._covering(call.tool)}
        silent = [code(name) for name in self._schedule.requires if name not in answered]
        return await self._outage() or (f"the agent got no answer from {', '.join(silent)}." if silent else None)

    async def _failure(self) -> str | None:
        for call in await self._conversations.calls(self._claim.conversation, self._turn):
            if call.state in (State.FAILED, State.UNKNOWN) and self._covering(call.tool):
                return f"{code(call.tool)} failed. {code(call.result[:1000], 300)}"
        return None

    async def _outage(self) -> str | None:
        down = await self._conversations.unavailable(self._schedule.requires)
        return " ".join(f"{code(name)} is down. {code(why, 300)}" for name, why in down.items()) or None

    def _covering(self, tool: str) -> set[str]:
        """The entries of `requires` that stand for this tool."""
        return {name for name in self._schedule.requires if name in (tool, self._file.source_of(tool))}
