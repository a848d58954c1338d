"""The one gate. Every tool call comes here, whoever makes it, and no tool is run from anywhere else."""

import asyncio
import hashlib
import logging
import secrets
import time
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from tenacity import AsyncRetrying, retry_if_exception_type, retry_if_result, wait_exponential

from agents.gate import spans
from agents.gate.confirmation import ClaimConfirmation
from agents.gate.events import GateReport, ToolEnded, ToolStarted, ignore
from agents.gate.execution import execute
from agents.secrets import Secrets
from agents.tools.base import NotReached, Tool, ToolFailed
from agents.tools.identity import identity_of
from approvals.arguments import completed
from approvals.arguments.conversion import converted
from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import (
    PREVIEW_KEY,
    Busy,
    CallOptions,
    NotRun,
    PreviewPlan,
    Proposal,
    Ran,
    Run,
    RunPreview,
    Step,
    Wait,
)
from approvals.evidence.calls import previewing, with_full_arguments
from approvals.types import Arguments, Call, Outcome, Preview
from storage.errors import DatabaseUnavailable, Draining
from storage.jobs.claims import Claim

log = logging.getLogger(__name__)

MAX_PREVIEW_CHARS = 50_000
PATIENCE = 3.0
"""Seconds for which a call waits in memory for another conversation's. After that it is held, and gets a card."""
_BACKOFF = wait_exponential(multiplier=0.05, exp_base=1.5, max=1.0)


@dataclass(frozen=True)
class RefusedTool:
    """Takes the place of a tool that the caller may not use, so that the refusal is recorded like any other."""

    name: str
    reason: str


class Previews(Protocol):
    """The read-only tools whose results are shown on other tools' cards."""

    def plan_for(self, tool: Tool) -> PreviewPlan | None: ...

    async def available(self, name: str) -> Tool | None: ...


class Gate:
    def __init__(self, clearance: Clearance, previews: Previews, secrets: Secrets, patience: float = PATIENCE) -> None:
        self._patience = patience
        self._clearance = clearance
        self._previews = previews
        self._secrets = secrets

    async def advance(
        self,
        claim: Claim,
        call: Call,
        tool: Tool | RefusedTool,
        report: GateReport = ignore,
        options: CallOptions | None = None,
    ) -> Ran | NotRun | Wait:
        """Takes a call as far as it can go now: judges it by the rules, asks people if they must agree, and runs it.

        `claim` must be on `call.conversation`. `call.key` identifies the call: the caller must come back with the
        same key after a wait or a crash, and must never use it for another call. `tool` is what `call.tool` names
        for this caller now. The arguments are converted to the tool's types, given its defaults and validated. From
        the second visit on, the stored arguments count, since an approver may have edited them.

        Returns:
            Ran: the tool was started, at this visit or an earlier one. The outcome is ok, failed or unknown.
            NotRun: it never will be. It was refused, rejected, withdrawn or cancelled, or it expired.
            Wait: an approval is stored, and waits for people, for other calls or for the end of a freeze. Nothing
                waits in memory. Whatever may end the wait queues a wake-up job in the conversation: advance the call
                again then.

        Calling this again is always safe. Decisions are read from the database, and never from the caller. A tool
        that changes state starts at most once for a key, unless its outcome is unknown and either people ask for
        another try or it is marked idempotent, or its service refused it after an edit and people approve it anew.
        The same goes for one that was rolled back because its dry run was outdated. A call that has ended gives its
        result again.

        Raises:
            ClaimLost: another worker has the conversation. A result that was already in hand has been stored.
            Draining: this process is shutting down, and the call has not been sent.
            DatabaseUnavailable, LookupFailed: nothing was started. Try again later.
            Anything that a built-in tool raises, such as a subagent's interrupt. Other tools' errors are outcomes.
        """
        visit = self._visit(claim, call, tool, report, options or CallOptions())
        return await spans.at_gate(call, visit, known_tool=isinstance(tool, Tool))

    async def _visit(
        self, claim: Claim, call: Call, tool: Tool | RefusedTool, report: GateReport, options: CallOptions
    ) -> Ran | NotRun | Wait:
        if isinstance(tool, RefusedTool):
            proposal = Proposal(call, "", {}, objection=tool.reason, options=options)
        else:
            call = with_full_arguments(call, full_arguments(tool, call.args))
            proposal = Proposal(
                call,
                tool.description,
                tool.parameters,
                self._previews.plan_for(tool),
                objection=options.objection,
                options=options,
                question_terms=tool.question_terms,
                timeout=tool.timeout,
                unready=await _login_trouble(tool),
            )
        confirm = ClaimConfirmation(partial(_until_database_answers(), self._clearance.confirm, claim))
        step = await self._next_step(claim, proposal)
        while isinstance(step, RunPreview):
            preview = await self._preview(claim, call, step, report)
            step = await self._next_step(claim, proposal, preview, step.version)
        assert not isinstance(step, Busy)
        if isinstance(step, Run):
            assert isinstance(tool, Tool)
            step = await self._run(claim, proposal, tool, step, report, confirm)
            if isinstance(step, Wait) and proposal.preview and not step.approval.preview:  # it was found outdated
                return await self.advance(claim, call, tool, report, options)
        return step

    async def _next_step(
        self, claim: Claim, proposal: Proposal, preview: Preview | None = None, version: str = ""
    ) -> Step:
        """Polls while it is `Busy`: the other call may be on another replica, so only the ledger shows its end."""
        polling = AsyncRetrying(retry=retry_if_result(lambda step: isinstance(step, Busy)), wait=_BACKOFF)
        until = time.monotonic() + self._patience

        async def advance() -> Step:
            return await self._clearance.advance(claim, proposal, preview, version, patient=time.monotonic() < until)

        return await polling(advance)

    async def _run(
        self, claim: Claim, proposal: Proposal, tool: Tool, run: Run, report: GateReport, confirm: ClaimConfirmation
    ) -> Ran | Wait:
        key = proposal.call.key
        subagent = run.args.get("subagent_type") if tool.runner.built_in else None
        report(ToolStarted(key, f"subagent {subagent}"[:80] if subagent else tool.name, run.granted))
        attempt = partial(
            execute,
            tool,
            run.args,
            key=run.idempotency_key or key.removeprefix(PREVIEW_KEY),
            secrets=self._secrets,
            stop=claim.stop,
            draining=claim.draining,
            preview=run.preview,
            identity=identity_of(proposal.call, run.approval),
            before_sending=None if tool.read_only else confirm,
        )
        try:
            outcome, again = await spans.executing(proposal.call, run.args, attempt()), run.again
        except Draining:
            if not (tool.read_only or tool.runner.built_in or run.again):
                await self._clearance.put_back(claim, proposal)
            raise
        if outcome.status == "unknown" and run.idempotent and not (claim.stop.is_set() or claim.draining.is_set()):
            outcome, again = await spans.executing(proposal.call, run.args, attempt()), True
        if again and outcome.status == "failed":
            outcome = Outcome(status="unknown", text=f"The first try left no result. The next failed: {outcome.text}")
        # A built-in tool that fails, such as a subagent's task, may have done part of its work.
        may_reopen = not (tool.runner.built_in or claim.stop.is_set())
        ran = await self._store(claim, proposal, outcome, may_reopen=may_reopen)
        missed = await self._clearance.unsuccessful_under(proposal.call) if subagent else []
        shortfall = ", ".join(dict.fromkeys(f"{each.tool}: {each.status}" for each in missed))
        report(ToolEnded(key, tool.name, outcome.status, shortfall))
        return ran

    async def _store(self, claim: Claim, proposal: Proposal, outcome: Outcome, **options: bool) -> Ran | Wait:
        """Stores the outcome. It is only in memory, so this retries for as long as the database is unavailable."""
        try:
            return await _until_database_answers()(self._clearance.finish, claim, proposal, outcome, **options)
        except asyncio.CancelledError:
            call = proposal.call
            log.warning("Call %s of %s ended as %s, which may not be stored", call.key, call.tool, outcome.status)
            raise

    async def _preview(self, claim: Claim, parent: Call, wanted: RunPreview, report: GateReport) -> Preview:
        """A preview is a call of its own, by the same requester and under the preview tool's own rules.

        It is no part of its parent's batch: it waits for none of those calls, and its failure stops none.
        """
        tool, key = await self._previews.available(wanted.tool), PREVIEW_KEY + secrets.token_hex(16)
        step: Ran | NotRun | Wait = NotRun(f"{wanted.tool} is not available now.")
        if tool and tool.read_only:
            call = previewing(parent, wanted.args).model_copy(update={"key": key, "tool": tool.name, "series": None})
            options = CallOptions(cannot_ask=f"{tool.name} needs approval itself.")
            step = await self.advance(claim, call, tool, report, options)
        assert not isinstance(step, Wait)
        outcome = step.outcome if isinstance(step, Ran) else Outcome(status="failed", text=step.reason)
        if len(outcome.text) > MAX_PREVIEW_CHARS:  # the digest lets a recheck notice a change in the part that is cut
            digest = hashlib.sha256(outcome.text.encode()).hexdigest()
            text = f"{outcome.text[:MAX_PREVIEW_CHARS]}\n[Cut. SHA-256 {digest}]"
            outcome = outcome.model_copy(update={"text": text})
            await self._clearance.replace_result(claim, key, text)
        return Preview(tool=wanted.tool, args=wanted.args, outcome=outcome)


def _until_database_answers() -> AsyncRetrying:
    return AsyncRetrying(retry=retry_if_exception_type(DatabaseUnavailable), wait=_BACKOFF)


async def _login_trouble(tool: Tool) -> str:
    """What an operator must fix before the tool can log in. An outage is no such thing: it may end before the call."""
    try:
        if tool.connection:
            await tool.connection.token()
    except ToolFailed as error:
        return "" if isinstance(error, NotReached) else str(error)
    return ""


def full_arguments(tool: Tool, args: Arguments) -> Arguments:
    """The arguments as the gate judges and runs them: in the types of the tool's schema, and with its defaults."""
    return completed(converted(args, tool.parameters), tool.parameters)


def ledger_key(conversation: str, place: str) -> str:
    """A call's key, from a name for its place in the conversation that survives a restart.

    A model's tool-call id is no such name, since some providers repeat them.
    """
    return hashlib.sha256(f"{conversation}\n{place}".encode()).hexdigest()[:32]
