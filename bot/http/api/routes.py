"""The listener's side of the API: it stores each request, and waits for whichever worker runs it."""

import asyncio
import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from agents.config.loader import Config
from agents.errors import DomainError, EmptyMessageError, NoPendingApprovalError
from agents.secrets import Secrets
from approvals.clearance import record
from approvals.decisions import Approvals
from bot.http.api.bodies import ID, ChatRequest, ReviewRequest, Thread
from bot.http.api.callers import Caller, Callers, thread_id_of
from bot.http.api.files import download, with_files_and_notices
from bot.http.api.handling import Refusal, for_callers, idempotency_key, read, respond
from bot.http.api.jobs import ApiDecision, ApiMessage, Latest, StoredReply
from bot.timings import Timings
from storage.database import Database
from storage.errors import DatabaseUnavailable
from storage.jobs import requests
from storage.jobs.inbox import Limits, NewJob, OverLimit

_OVER = {
    "backlog": "{0.backlog} messages are already waiting in this thread.",
    "per_minute": "You can send {0.messages_per_minute} messages a minute.",
}


class Api:
    def __init__(
        self, config: Config, secrets: Secrets, database: Database, approvals: Approvals, timings: Timings
    ) -> None:
        self._reply_timeout = timings.api_reply_timeout
        self._callers = Callers(config)
        self._limits = config.file.limits
        self._policy = config.policy
        self._secrets = secrets
        self._database = database
        self._approvals = approvals

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/chat", self._guarded(self._chat)),
            web.post("/review", self._guarded(self._review)),
            web.get("/threads/{thread_id}", self._guarded(self._thread), allow_head=False),
            web.get("/threads/{thread_id}/files/{file_id}", self._guarded(self._file), allow_head=False),
        ]

    def _guarded(self, serve: Callable[[Caller, web.Request], Awaitable[StoredReply | web.Response]]) -> Handler:
        async def handle(caller: Caller, request: web.Request) -> web.Response:
            try:
                reply = await serve(caller, request)
            except OverLimit as over:
                detail = f"{_OVER[over.limit].format(self._limits)} This one was not stored: send it again later."
                raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, detail) from None
            return respond(reply.body, reply.status) if isinstance(reply, StoredReply) else reply

        return for_callers(self._callers, self._secrets, handle)

    async def _chat(self, caller: Caller, request: web.Request) -> StoredReply:
        body = await read(request, ChatRequest)
        if not body.message.strip():
            raise EmptyMessageError
        if not caller.agents:
            raise DomainError("This caller has no `agents` in signoff.yaml. It can call its `tools` at /calls.")
        if body.agent is not None and body.agent not in caller.agents:
            raise DomainError(f"This caller has no such agent. Choose from: {', '.join(caller.agents)}.")
        message = await asyncio.to_thread(self._secrets.mask, body.message)
        return await self._enter(caller, request, body.model_copy(update={"message": message}))

    async def _review(self, caller: Caller, request: web.Request) -> StoredReply:
        body = await read(request, ReviewRequest)
        written = body.model_dump_json()
        if await asyncio.to_thread(self._secrets.mask, written) != written:
            raise DomainError("A decision contains one of the bot's secrets, which must not be stored.")
        async with self._database.transaction() as tx:
            if await requests.state_of(tx, caller.conversation(body.thread_id)) is None:
                raise NoPendingApprovalError
        return await self._enter(caller, request, body)

    async def _thread(self, caller: Caller, request: web.Request) -> StoredReply:
        thread_id = request.match_info["thread_id"]
        missing = Refusal(HTTPStatus.NOT_FOUND, "This caller has no thread with that id.")
        if not re.fullmatch(ID, thread_id):
            raise missing
        conversation = caller.conversation(thread_id)
        if (id := request.query.get("request")) is not None:
            return await self._earlier_request(conversation, id)
        # In the order in which a turn passes through them, so that one that moves on meanwhile is not missed.
        async with self._database.transaction() as tx:
            if await requests.any_unanswered(tx, conversation):
                return StoredReply(status=HTTPStatus.OK, body=Thread.running(thread_id))
        reviews = await self._approvals.open_in(conversation)
        async with self._database.transaction() as tx:
            if (state := await requests.state_of(tx, conversation)) is None:
                raise missing
        latest = state.read(Latest)
        turn = reviews[0].call.turn if reviews else latest.turn
        calls = await record.of_turn(self._database, self._policy, conversation, turn, results=True) if turn else []
        thread = Thread.of(thread_id, reviews, calls, latest.answer, failed=latest.failed)
        thread = await with_files_and_notices(self._database, conversation, thread)
        return StoredReply(status=HTTPStatus.OK, body=thread)

    async def _earlier_request(self, conversation: str, id: str) -> StoredReply:
        async with self._database.statements() as tx:
            stored = await requests.get(tx, conversation, id) if re.fullmatch(ID, id) else None
        if stored is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "This caller has no such thread, or it has no request with that id.")
        return _reply_so_far(stored)

    async def _file(self, caller: Caller, request: web.Request) -> web.Response:
        thread_id, file_id = request.match_info["thread_id"], request.match_info["file_id"]
        if re.fullmatch(ID, thread_id):
            response = await download(self._database, caller.conversation(thread_id), file_id)
            if response is not None:
                return response
        raise Refusal(HTTPStatus.NOT_FOUND, "This caller has no such file. Files last until the thread's next turn.")

    async def _enter(self, caller: Caller, http: web.Request, body: ChatRequest | ReviewRequest) -> StoredReply:
        id = secrets.token_hex(16)
        key = f"{caller.id}:{idempotency_key(http) or id}"
        payload = (
            ApiMessage(id=id, key=key, caller=caller, body=body, queued=not await self._waits(caller, body.thread_id))
            if isinstance(body, ChatRequest)
            else ApiDecision(id=id, key=key, caller=caller, body=body)
        )
        conversation, is_message = caller.conversation(body.thread_id or id), isinstance(body, ChatRequest)
        new = requests.Request(id, conversation, key, hashlib.sha256(body.model_dump_json().encode()).hexdigest())
        job = NewJob(conversation, payload, f"api:{id}", actor=caller.id)
        limits = Limits(self._limits.backlog, self._limits.messages_per_minute) if is_message else None
        stored = await requests.accept(self._database, new, job, limits)
        if stored.digest != new.digest:
            raise Refusal(HTTPStatus.CONFLICT, "This Idempotency-Key was already used for a different request.")
        return await self._reply_to(stored, http)

    async def _waits(self, caller: Caller, thread_id: str | None) -> bool:
        """Whether a read of the thread would now say `waiting`."""
        if thread_id is None:
            return False
        async with self._database.transaction() as tx:
            if await requests.any_unanswered(tx, caller.conversation(thread_id)):
                return False
        reviews = await self._approvals.open_in(caller.conversation(thread_id))
        return bool(reviews) and all(each.status.waiting for each in reviews)

    async def _reply_to(self, request: requests.Request, http: web.Request) -> StoredReply:
        """Polls for the request's stored reply, since another replica may be the one that runs it."""
        deadline, pause = time.monotonic() + self._reply_timeout, 0.02
        while request.reply is None:
            if time.monotonic() >= deadline or http.transport is None:
                break
            await asyncio.sleep(pause := min(pause * 1.3, 0.5))
            try:
                async with self._database.transaction() as tx:
                    request = await requests.find(tx, request.key) or request
            except DatabaseUnavailable:
                continue  # the request is stored, so an error would invite the caller to send it twice
        return _reply_so_far(request)


def _reply_so_far(request: requests.Request) -> StoredReply:
    if request.reply is not None:
        return StoredReply.model_validate(request.reply)
    running = Thread.running(thread_id_of(request.conversation)).model_copy(update={"request_id": request.id})
    return StoredReply(status=HTTPStatus.ACCEPTED, body=running)
