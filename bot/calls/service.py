"""Starts a direct call, reads it, waits for it and withdraws it. Any replica can do each, whichever runs the call."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress

from agents.config.loader import Config
from agents.gate.gate import full_arguments
from agents.registry.registry import Registry
from agents.tools.base import Tool
from approvals import arguments
from approvals.arguments.exact_json import canonical
from approvals.clearance import ending, record
from approvals.rules import reasons
from approvals.transaction import ApprovalDeps
from approvals.types import Call
from bot.calls.state import CallState
from storage.errors import DatabaseUnavailable
from storage.jobs import direct_calls as rows
from storage.jobs.direct_calls import CallLimits, Join, OverCallLimit, StoredCall
from storage.jobs.inbox import NewJob
from storage.jobs.types import JobPayload, Priority

_MAX_POLL_INTERVAL = 0.5
_MAX_LISTED = 50


class CallRefused(Exception):
    """The call was not stored, and nothing will run. The text is fit to show its caller."""


class NotOffered(CallRefused):
    """The caller has no such tool."""


class BadCall(CallRefused):
    """The arguments or the reason can't be used."""


class KeyReused(CallRefused):
    """The idempotency key belongs to a different call."""


class TooMany(CallRefused):
    """The caller has reached a limit."""


class StartCall(JobPayload):
    """Takes a stored direct call to the gate. The job's conversation says which."""

    kind = "start_call"
    priority = Priority.DECISION


class Calls:
    def __init__(self, config: Config, registry: Registry, deps: ApprovalDeps) -> None:
        self._file = config.file
        self._registry = registry
        self._deps = deps
        self._limits = CallLimits(config.file.limits.open_calls, config.file.limits.calls_per_minute)
        self._closing = False

    async def tools(self, agent: str) -> dict[str, Tool]:
        """The tools that direct calls with this `agent` can use now."""
        return (await self._registry.offered(self._file.direct_tools(agent))).tools

    async def start(self, caller: str, call: Call, *, key: str | None = None) -> CallState:
        """Stores a `direct_call` as the caller's, for a worker to take to the gate. Raises CallRefused.

        A call with the `key` of an earlier one of this caller's is that call, and counts against no limit.
        """
        new = self._row(caller, call, key)
        if (stored := await self._accept(new, call, None)) is new:
            return CallState.of(call, None)
        if _request(earlier := Call.model_validate(stored.call)) != _request(call):
            raise KeyReused("This idempotency key was already used for a different call.")
        return await self.state_of(earlier)

    async def start_or_join(self, caller: str, call: Call, *, repeat: str = "") -> CallState:
        """Like `start`, for a caller that sends no keys. A call that may be a retry is the earlier, identical call.

        `repeat` is the id of that earlier call, if a second one is meant. It counts only once that call is over, and
        only until the second exists, so a request with `repeat` is as safe to retry as any other.
        """
        new, join = self._row(caller, call, None), Join()
        async with self._deps.database.statements() as tx:
            found = await rows.joinable(tx, caller, new.digest)
        if found:
            earlier = await self.state_of(Call.model_validate(found.call))
            if not (earlier.is_final and (earlier.id == repeat or self._is_harmless_to_repeat(earlier))):
                return earlier
            join = Join(unless=earlier.id)
        stored = await self._accept(new, call, join)
        return CallState.of(call, None) if stored is new else await self.state_of(Call.model_validate(stored.call))

    async def check(self, caller: str, call: Call) -> None:
        """Raises CallRefused if `start` would now, for a way in that has something to do before it starts a call."""
        if problem := arguments.unstorable([call.args, call.reason]):
            raise BadCall(problem)
        await self._check(call)
        try:
            async with self._deps.database.statements() as tx:
                await rows.check_limits(tx, caller, self._limits)
        except OverCallLimit as over:
            raise TooMany(self._limit_reached(over)) from None

    async def open_ids(self, caller: str, prefix: str) -> list[str]:
        """The ids of the caller's calls that have not ended, of those that begin with `prefix`."""
        async with self._deps.database.statements() as tx:
            return await rows.open_ids(tx, caller, prefix)

    async def get(self, caller: str, id: str) -> CallState | None:
        """The state of the call with this id. None unless the call is this caller's."""
        async with self._deps.database.statements() as tx:
            stored = await rows.get(tx, id)
        return await self.state_of(Call.model_validate(stored.call)) if stored and stored.caller == caller else None

    async def watch(self, state: CallState, seconds: float, *, until: Callable[[CallState], bool]) -> CallState:
        """The call's first state that meets the condition, or its latest when the time is up."""
        deadline, pause = time.monotonic() + seconds, 0.01
        while not (until(state) or self._closing) and (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(pause := min(pause * 1.3, _MAX_POLL_INTERVAL), left))
            with suppress(DatabaseUnavailable):  # the call is stored, so an error would only invite a second one
                state = await self.state_of(state.call)
        return state

    def end_waits(self) -> None:
        """Has every `watch` return now, so that each waiting request gets its call's id before the listener closes."""
        self._closing = True

    async def withdraw(self, caller: str, id: str) -> CallState | None:
        """Withdraws the call unless it has started, and gives its state. None unless the call is this caller's."""
        if (state := await self.get(caller, id)) is None or state.status != "waiting":
            return state
        await ending.withdraw(self._deps, state.call, by=caller)
        return await self.state_of(state.call)

    async def mark_seen(self, id: str) -> None:
        """Notes that the caller is being sent the call's final state. It then stays joinable only a little longer."""
        async with self._deps.database.transaction() as tx:
            await rows.mark_seen(tx, id)

    async def state_of(self, call: Call) -> CallState:
        found = await record.of_turn(self._deps.database, self._deps.policy, call.conversation, call.turn, results=True)
        return CallState.of(call, found[0] if found else None)

    def _row(self, caller: str, call: Call, key: str | None) -> StoredCall:
        if problem := arguments.unstorable([call.args, call.reason]):
            raise BadCall(problem)
        digest = _digest(call, self._registry.get(call.tool))
        return StoredCall(call.turn, call.conversation, caller, key, digest, call.model_dump(mode="json"), call.key)

    async def _accept(self, new: StoredCall, call: Call, join: Join | None) -> StoredCall:
        """Gives `new` itself if it was stored, and otherwise the earlier call that it repeats."""
        try:
            await self._check(call)
            job = NewJob(call.conversation, StartCall(), actor=call.requester.id)
            return await rows.accept(self._deps.database, new, job, self._limits, join)
        except OverCallLimit as over:
            raise TooMany(self._limit_reached(over)) from None
        except CallRefused:  # signoff.yaml may have changed since the call that this one repeats
            async with self._deps.database.statements() as tx:
                if (earlier := await rows.repeated_by(tx, new, join)) is None:
                    raise
            return earlier

    def _is_harmless_to_repeat(self, ended: CallState) -> bool:
        """Whether it had no card and changed nothing. Its result, or the rules' verdict, may be different by now."""
        return ended.approval is None and (ended.status == "denied" or self._deps.policy.of(ended.call.tool).read_only)

    async def _check(self, call: Call) -> None:
        """Refuses at once what the gate would refuse whatever the rules say, and what must not be stored."""
        offer = await self._registry.offered(self._file.direct_tools(call.agent))
        if (tool := offer.tools.get(call.tool)) is None:
            down = "".join(
                f" The tools of {name} are unavailable now: {why}" for name, why in offer.unavailable.items()
            )
            listed = ", ".join([*offer.tools][:_MAX_LISTED]) or "none"
            raise NotOffered(f"You have no such tool. Your tools are: {listed}.{down}")
        if len(call.reason) > reasons.MAX_LENGTH:
            raise BadCall(f"The reason is longer than {reasons.MAX_LENGTH} characters.")
        if found := await asyncio.to_thread(lambda: tool.problems(full_arguments(tool, call.args))):
            raise BadCall(self._deps.mask(f"The arguments are not valid. {arguments.describe(found)}"[:2000]))
        written = json.dumps([call.args, call.reason], ensure_ascii=False)
        if await asyncio.to_thread(self._deps.mask, written) != written:
            raise BadCall("The call contains one of the bot's secrets, which must not be stored.")

    def _limit_reached(self, over: OverCallLimit) -> str:
        if over.limit == "open":
            return f"You already have {self._limits.open} open call(s). Wait for one to end, or withdraw one."
        return f"You can make {self._limits.per_minute} call(s) a minute. Make this one again later."


def _request(call: Call) -> str:
    return json.dumps([call.tool, call.args, call.reason, call.claimed_for], sort_keys=True)


def _digest(call: Call, tool: Tool | None) -> str:
    """A hash that finds retries. It ignores the reason, left-out defaults, and whether 20 is written 20.0 or "20"."""
    args = full_arguments(tool, call.args) if tool else call.args
    return hashlib.sha256(canonical([call.tool, args, call.claimed_for]).encode()).hexdigest()
