"""The worker's side of a direct call: it takes the call to the gate, and again after each decision."""

from collections.abc import Awaitable, Callable

from agents.gate.direct import DirectCalls
from approvals.callers import DIRECT_CALL
from approvals.clearance import ending
from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import GAVE_UP, CallOptions
from approvals.people import LookupFailed, NotFound, identify
from approvals.transaction import ApprovalDeps
from approvals.types import Call, Person
from bot.calls.service import Calls
from bot.calls.state import CallState
from bot.jobs.handlers import Outage
from storage.jobs import direct_calls as rows
from storage.jobs.inbox import Job
from storage.jobs.types import JobPayload

Show = Callable[[Job, CallState], Awaitable[None]]
"""Tells people where a call stands. It may be given the same state more than once."""


class CallJobs:
    def __init__(self, calls: Calls, direct_calls: DirectCalls, deps: ApprovalDeps, show: Show) -> None:
        self._calls = calls
        self._direct_calls = direct_calls
        self._deps = deps
        self._show = show

    async def start(self, job: Job, _: JobPayload) -> None:
        if call := await self._call_of(job):
            call, objection = await self._with_people(call)
            await self._direct_calls.start(job.claim, call, options=CallOptions(objection=objection))
            await self._conclude(job, call)

    async def wake(self, job: Job, _: JobPayload) -> None:
        await self._direct_calls.resume(job.claim)
        if call := await self._call_of(job):
            await self._conclude(job, call)

    async def give_up(self, job: Job, _: JobPayload) -> None:
        await Clearance(self._deps).abandon(job.claim, GAVE_UP)
        if call := await self._call_of(job):
            await ending.cancel_if_unjudged(self._deps, call)
            await self._conclude(job, call)

    async def _call_of(self, job: Job) -> Call | None:
        """The call that the job's conversation is for. None for an escalation's page, which has no caller."""
        async with self._deps.database.statements() as tx:
            stored = await rows.get(tx, job.claim.conversation.removeprefix(DIRECT_CALL))
        return Call.model_validate(stored.call) if stored else None

    async def _with_people(self, call: Call) -> tuple[Call, str]:
        """The call with its people as the directory has them now, and why it must be refused, if so."""
        if (requester := await self._find(call.requester.id)) is None:
            return call, f"Its requester, {call.requester.id}, is not in this workspace."
        call = call.model_copy(update={"requester": requester})
        if not requester.active:
            return call, f"Its requester, {requester.id}, is deactivated or is not a person."
        if not call.claimed_for:
            return call, ""
        if (named := await self._find(call.claimed_for)) is None:  # a mistyped id would bar nobody from approving
            return call, f"It is for {call.claimed_for}, who is not in this workspace. Give their Slack user id."
        return call.model_copy(update={"claimed_for": named.id}), ""

    async def _find(self, user: str) -> Person | None:
        try:
            return await identify(self._deps.directory, user)
        except NotFound:
            return None
        except LookupFailed as error:
            raise Outage(str(error)) from error

    async def _conclude(self, job: Job, call: Call) -> None:
        state = await self._calls.state_of(call)
        await self._show(job, state)
        if state.is_final:
            async with self._deps.database.transaction() as tx:
                await rows.mark_ended(tx, state.id)
