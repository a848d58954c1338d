"""The worker's side of the API: it runs a stored request, and stores the reply."""

from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from pydantic import BaseModel

from agents.conversations import Conversations
from agents.errors import DomainError
from agents.turn.events import Answered, Message, Paused, Turn
from approvals.decisions import Approvals
from approvals.types import Approval, Decision, Person, Place
from bot.http.api.bodies import ChatRequest, Problem, ReviewRequest, Thread
from bot.http.api.callers import Caller, thread_id_of
from bot.http.api.files import with_files_and_notices
from bot.jobs.turns import Frontend, TurnRunner
from storage.database import Database
from storage.jobs import requests
from storage.jobs.claims import Claim
from storage.jobs.inbox import Inbox, Job
from storage.jobs.types import JobPayload, Priority

_GAVE_UP = "Something kept going wrong on Signoff's side, so it gave up on this request."


class ApiRequest(JobPayload):
    id: str
    key: str
    """The key under which the request's reply is stored."""
    caller: Caller


class ApiMessage(ApiRequest):
    kind = "api_message"
    priority = Priority.MESSAGE

    body: ChatRequest
    queued: bool = False
    """It was sent while no review waited, so its sender could not know of one that it may meet."""


class ApiDecision(ApiRequest):
    kind = "api_decision"
    priority = Priority.DECISION

    body: ReviewRequest


class StoredReply(BaseModel):
    status: int
    body: Thread | Problem


class Latest(BaseModel):
    """The latest turn's result. Stored with the conversation."""

    turn: str | None = None
    agent: str | None = None
    answer: str | None = None
    failed: bool = False


class _DecisionProgress(BaseModel):
    marks: dict[str, list[int]] | None = None
    """By approval: `_marks` as it was before the decisions were first tried."""
    decided: bool = False


class ApiJobs:
    def __init__(
        self, runner: TurnRunner, inbox: Inbox, conversations: Conversations, approvals: Approvals, database: Database
    ) -> None:
        self._runner = runner
        self._inbox = inbox
        self._conversations = conversations
        self._approvals = approvals
        self._database = database

    async def frontend(self, job: Job, request: ApiRequest | None = None) -> "ApiFrontend":
        return ApiFrontend(job.claim, request, self._inbox, self._conversations, self._approvals, self._database)

    async def send(self, job: Job, request: ApiMessage) -> None:
        if await self._was_answered(job, request):
            return
        if await self._follows_an_ended_turn(job.claim, request):
            await self._conversations.files(job.claim).drop_undelivered()
        frontend = await self.frontend(job, request)
        try:
            await self._runner.send(job.claim, _message(job, request), frontend)
        except DomainError as error:
            await frontend.reply(HTTPStatus.BAD_REQUEST, Problem(detail=str(error)))

    async def decide(self, job: Job, request: ApiDecision) -> None:
        if await self._was_answered(job, request):
            return
        frontend = await self.frontend(job, request)
        try:
            await self._decide_once(job, request.caller.id, [each.decision() for each in request.body.decisions])
            await self._runner.resume(job.claim, frontend)
        except DomainError as error:
            await frontend.reply(HTTPStatus.BAD_REQUEST, Problem(detail=str(error)))

    async def give_up(self, job: Job, request: ApiRequest) -> None:
        turn = request.id if isinstance(request, ApiMessage) else None
        await self._runner.give_up(job, await self.frontend(job, request), turn)

    async def _follows_an_ended_turn(self, claim: Claim, request: ApiMessage) -> bool:
        return claim.state.read(Latest).answer is not None and not await self._conversations.begun(claim, request.id)

    async def _decide_once(self, job: Job, caller: str, decisions: list[Decision]) -> None:
        """Records the decisions, unless an earlier attempt of this job did: they would now be refused as too late."""
        progress = job.progress.read(_DecisionProgress)
        if progress.marks is None:
            waiting = await self._approvals.open_in(job.claim.conversation)
            progress.marks = {each.id: _marks(each, caller) for each in waiting}
            await self._inbox.save_progress(job, progress)
        else:
            progress.decided = progress.decided or await self._on_record(progress.marks, caller)
        if not progress.decided:
            await self._conversations.decide(job.claim, caller, decisions)
            progress.decided = True
        await self._inbox.save_progress(job, progress)

    async def _on_record(self, marks: dict[str, list[int]], caller: str) -> bool:
        for approval, before in marks.items():
            if (now := await self._approvals.get(approval)) and _marks(now, caller) > before:
                return True
        return False

    async def _was_answered(self, job: Job, request: ApiRequest) -> bool:
        if job.attempt == 1:
            return False
        async with self._database.transaction() as tx:
            stored = await requests.find(tx, request.key)
        return stored is None or stored.reply is not None


class ApiFrontend(Frontend):
    """Stores a turn's result for `GET /threads/ID`, and as the reply to the job's request if it has one."""

    def __init__(
        self,
        claim: Claim,
        request: ApiRequest | None,
        inbox: Inbox,
        conversations: Conversations,
        approvals: Approvals,
        database: Database,
    ) -> None:
        self._claim = claim
        self._request = request
        self._inbox = inbox
        self._conversations = conversations
        self._approvals = approvals
        self._database = database
        self._side_run = False

    async def accepts_side_run(self) -> bool:
        self._side_run = isinstance(self._request, ApiMessage) and self._request.queued
        return self._side_run

    async def show(self, result: Answered | Paused | None) -> None:
        if result is None:
            return
        if self._side_run and isinstance(result, Answered):
            await self._show_side_run(result)
            return
        latest = Latest(turn=result.turn.id, agent=result.turn.agent)
        if isinstance(result, Answered):
            latest.answer, latest.failed = result.text, result.ending == "failed"
        # Before the reply goes out, or a read just after it would give the turn before.
        await self._inbox.save_state(self._claim, latest)
        if self._request:
            conversation, waiting = self._claim.conversation, result.reviews if isinstance(result, Paused) else ()
            calls = await self._conversations.record(conversation, result.turn.id, results=True)
            thread = Thread.of(thread_id_of(conversation), waiting, calls, latest.answer, failed=latest.failed)
            thread = await with_files_and_notices(self._database, conversation, thread)
            await self.reply(HTTPStatus.ACCEPTED if thread.status == "running" else HTTPStatus.OK, thread)

    async def _show_side_run(self, result: Answered) -> None:
        """Only the request's own reply has the answer. The thread's latest turn is still the one that waits."""
        conversation = self._claim.conversation
        reviews = [each for each in await self._approvals.open_in(conversation) if each.status.waiting]
        calls = await self._conversations.record(conversation, result.turn.id, results=True)
        thread = Thread.of(thread_id_of(conversation), reviews, calls, result.text, failed=result.ending == "failed")
        await self.reply(HTTPStatus.OK, thread.model_copy(update={"answer": result.text}))

    async def show_given_up(self, ending: Answered | str, waiting: Sequence[Approval]) -> None:
        if isinstance(ending, Answered):
            await self.show(ending)
            return
        latest, words = self._claim.state.read(Latest), f"{_GAVE_UP}\n\n{ending}".strip()
        latest.answer, latest.failed = words, True
        if isinstance(self._request, ApiMessage):
            latest.turn = self._request.id
        await self._inbox.save_state(self._claim, latest)
        await self.reply(HTTPStatus.INTERNAL_SERVER_ERROR, Problem(detail=words))

    async def reply(self, status: int, body: Thread | Problem) -> None:
        if self._request:
            stored = StoredReply(status=status, body=body).model_dump(mode="json")
            async with self._database.transaction() as tx:
                await requests.answer(tx, self._claim, self._request.key, stored)


def _message(job: Job, request: ApiMessage) -> Message:
    caller, current = request.caller, job.claim.state.read(Latest).agent
    agent = request.body.agent or (current if current and current in caller.agents else caller.agents[0])
    # A place of its own, so that it shares no channel's tools or notes.
    turn = Turn(id=request.id, agent=agent, requester=Person(id=caller.id, name=caller.id), place=Place(id=caller.id))
    return Message(turn, request.body.message, datetime.fromtimestamp(job.due_at, UTC))


def _marks(approval: Approval, caller: str) -> list[int]:
    """Counts the caller's edits and votes on an approval. The list compares higher after each of their decisions."""
    return [
        sum(edit.user == caller for edit in approval.edits) + (not approval.terms.needs_reason),
        sum(vote.user == caller for vote in approval.votes) + (approval.ended_by == caller),
    ]
