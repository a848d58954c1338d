"""What can be done with a conversation. Slack and every other front end are adapters over these.

Each method takes the claim on the conversation, whose id is the graph's `thread_id`. Each is safe to repeat after a
crash.
"""

import asyncio
import copy
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from agents.config.schema.tools.built_in import result_tool
from agents.errors import ApprovalPendingError, EmptyMessageError, InvalidDecisionError, NoPendingApprovalError
from agents.files.store import ConversationFiles
from agents.gate.direct import DirectCalls
from agents.graph import history, provenance
from agents.graph.build import AgentGraphs
from agents.graph.model_step import stamp_of
from agents.models import spans
from agents.turn import call_summary, prompts
from agents.turn.attachments import MessageFiles
from agents.turn.events import (
    Answered,
    CompletedCall,
    Context,
    Message,
    Observe,
    Paused,
    Progress,
    Report,
    Turn,
    ignore,
)
from agents.turn.in_flight import CallsInFlight
from approvals.clearance import record
from approvals.clearance.clearance import Clearance
from approvals.clearance.record import CallRecord
from approvals.clearance.steps import STOPPED, NotRun, Ran, Wait
from approvals.decisions import Approvals, DecisionRefused
from approvals.evidence.passages import Passage, limited
from approvals.rules import reasons
from approvals.transaction import ApprovalDeps
from approvals.types import Approval, Decision, Outcome, Status
from storage.calls import ledger, related
from storage.calls.ledger import State
from storage.checkpoints.checkpointer import Checkpointer, look_at
from storage.conversations import message_edits, side_runs
from storage.errors import ClaimLost, DatabaseUnavailable
from storage.jobs.claims import Claim

SAVE_AFTER = 1.0
_AGENT_REMOVED = "The agent that was working on this was removed from signoff.yaml."
_ASKER_REMOVED = "The agent that asked for this was removed from signoff.yaml."
_MAX_WAITING_ELSEWHERE = 20


class Conversations:
    def __init__(self, catalog: AgentGraphs, direct_calls: DirectCalls, deps: ApprovalDeps, observe: Observe) -> None:
        self.memory = catalog.memory
        self.unavailable = catalog.unavailable
        self._catalog = catalog
        self._direct_calls = direct_calls
        self._observe = observe
        self._database = deps.database
        self._policy = deps.policy
        self._mask = deps.mask
        self._approvals = Approvals(deps)
        self._clearance = Clearance(deps)
        self.workflows = catalog.workflows

    async def send(self, claim: Claim, message: Message, report: Report = ignore) -> Answered | Paused:
        """Starts a turn with the message, and runs it until it ends or pauses.

        Raises EmptyMessageError or ApprovalPendingError.
        """
        if not message.text.strip():
            raise EmptyMessageError
        message = self._with_tickets(message)
        saver, context = Checkpointer(self._database, claim), self._context(claim, message.turn, report)
        state = await saver.peek()
        if state.get("turn", {}).get("id") == message.turn.id:
            return await self._run(saver, replace(context, turn=Turn.model_validate(state["turn"])), None)
        earlier: list[side_runs.SideRun] = []
        carried: dict[str, Any] = {}
        if state:
            # New input would make LangGraph drop the waiting calls.
            if await self._approvals.open_in(claim.conversation):
                raise ApprovalPendingError
            earlier = await self._side_runs(claim)
        elif message.continues:
            carried = await self._carry_over(message.continues, context)
        spans.begin_turn(claim.conversation, message)
        messages = [*carried.get("messages", []), *self._as_history(earlier), history.spoken(message)]
        result = await self._run(saver, context, carried | {"messages": messages, "turn": message.turn.model_dump()})
        if earlier:
            async with self._database.transaction() as tx:
                await side_runs.remove(tx, claim, [side_run.key for side_run in earlier])
        return result

    async def submit(
        self, claim: Claim, user: str, decisions: Sequence[Decision], report: Report = ignore
    ) -> Answered | Paused:
        """Decides waiting approvals and resumes the turn.

        Raises NoPendingApprovalError or InvalidDecisionError.
        """
        await self.decide(claim, user, decisions)
        return await self.resume(claim, report)

    async def decide(self, claim: Claim, user: str, decisions: Sequence[Decision]) -> None:
        """The first half of `submit`: it records the decisions, and acts on none."""
        asked = await self._approvals.unfinished_in(claim.conversation)
        waiting = {each.id for each in asked if each.status.waiting}
        if not waiting:
            raise NoPendingApprovalError
        if not decisions:
            raise InvalidDecisionError("No decision was given.")
        if unknown := {decision.approval for decision in decisions} - waiting:
            raise InvalidDecisionError(f"No review with the id {min(unknown)} is waiting in this conversation.")
        try:
            await self._approvals.decide(user, *decisions)
        except DecisionRefused as refusal:
            raise InvalidDecisionError(str(refusal)) from refusal

    async def resume(
        self, claim: Claim, report: Report = ignore, unfinished: Sequence[Approval] = ()
    ) -> Answered | Paused:
        """Carries the latest turn as far as the decisions on record allow. For a finished turn, gives its answer.

        Given the conversation's `unfinished` approvals, it can start an approved call before it loads the graph.
        """
        if not (advanced := await self._advance_approved(claim, unfinished, report)):
            await self.settle(claim)
        saver = Checkpointer(self._database, claim)
        if "turn" not in (state := await saver.peek()):
            raise NoPendingApprovalError
        turn = Turn.model_validate(state["turn"])
        if self._catalog.is_empty:
            await self._clearance.abandon(claim, _ASKER_REMOVED)
            return await self._with_call_summary(claim, Answered(turn, _AGENT_REMOVED, "failed"))
        return await self._run(saver, replace(self._context(claim, turn, report), advanced=advanced), None)

    async def detached(self, conversation: str) -> list[Approval]:
        """The approvals of calls whose outcome is unknown and still to be settled, though their turns have gone on."""
        return await self._approvals.detached_in(conversation)

    async def settle(self, claim: Claim) -> None:
        """Acts on the decisions about calls that no graph is paused on. No model is asked."""
        await self._direct_calls.resume(claim)

    async def begun(self, claim: Claim, turn: str) -> Turn | None:
        """The turn with this id, if it is the latest."""
        latest = await self.latest_turn(claim)
        return latest if latest and latest.id == turn else None

    async def latest_turn(self, claim: Claim) -> Turn | None:
        stored = (await Checkpointer(self._database, claim).peek()).get("turn")
        return Turn.model_validate(stored) if stored else None

    async def side_run(self, claim: Claim, message: Message, report: Report = ignore) -> Answered:
        """Answers a message while approvals wait. It runs on a copy of the history, with read-only tools."""
        began, turn, earlier = time.monotonic(), self._with_tickets(message).turn, await self._side_runs(claim)
        if repeated := next((side_run for side_run in earlier if side_run.key == turn.id), None):
            return await self._with_call_summary(claim, Answered(turn, repeated.answer))
        state = await Checkpointer(self._database, claim).peek()
        waiting = await self._approvals.open_in(claim.conversation)
        context = replace(self._context(claim, turn, report), side_run=True, briefing=prompts.side_run(waiting))
        briefed = provenance.of_waiting(waiting, self._policy)
        question = provenance.labelled(history.spoken(message), [*provenance.of_message(message), *briefed])
        messages = [*history.repaired(state.get("messages", []), prompts.WAITING), *self._as_history(earlier), question]
        spans.begin_turn(claim.conversation, message)
        with spans.agent(context):
            state = await self._catalog.graph(turn.agent).ainvoke({"messages": messages}, context=context)
        answer, known = _answer(turn, state), set(provenance.passages_of(messages[:-1]))
        added = (each for each in provenance.passages_of(state["messages"]) if each not in known)
        passages = provenance.as_json(limited(added, f"{question.text}\n{answer.text}"))
        async with self._database.transaction() as tx:
            await side_runs.add(tx, claim, side_runs.SideRun(turn.id, question.text, answer.text, passages))
        self._observe(claim.conversation, answer, time.monotonic() - began)
        return await self._with_call_summary(claim, answer)

    async def stop(self, claim: Claim, by: str, reason: str = STOPPED) -> Answered | None:
        """Withdraws what is waiting and ends the turn. Gives the latest turn's ending, if there has been a turn.

        Someone else's waiting calls are left as they are. Their turn then stays paused, and this gives None.
        """
        claim.stop.set()
        if await self._clearance.stop(claim, by, reason):
            return None
        with suppress(NoPendingApprovalError):
            if isinstance(result := await self.resume(claim), Answered):
                return result
        return None

    def files(self, claim: Claim) -> ConversationFiles:
        return ConversationFiles(self._database, claim, text_is_read=self._catalog.read_files)

    def message_files(self, claim: Claim, agent: str, *, has_file_tools: bool) -> MessageFiles:
        model = self._catalog.model(agent)
        return MessageFiles(
            self.files(claim), model.max_result_chars, takes_images=model.takes_images, has_file_tools=has_file_tools
        )

    async def give_up(
        self, claim: Claim, turn: str | None = None, reason: str = "Signoff could not carry on with this turn."
    ) -> Answered | str:
        """Ends a turn (by default the latest) that can't be carried on, so that the next can start.

        Gives its answer if it did finish, or else an account of what it had done, which may be empty.
        """
        state: dict[str, Any] = {}
        with suppress(ValueError, TypeError):  # an unreadable checkpoint may be why the turn failed
            state = await Checkpointer(self._database, claim).peek()
        latest = state.get("turn", {}).get("id")
        if turn and state and turn != latest:
            return ""  # the turn never began, and the latest turn is a different one
        await self._clearance.abandon(claim, reason)
        last = state["messages"][-1] if state.get("messages") else None
        if (
            isinstance(last, AIMessage)
            and not last.tool_calls
            and (stamp := stamp_of(last))
            and stamp["turn"] == latest
        ):
            return await self._with_call_summary(claim, _answer(Turn.model_validate(state["turn"]), state))
        return call_summary.so_far(await self.record(claim.conversation, turn or latest or ""))

    async def record(self, conversation: str, turn: str, *, results: bool = False) -> list[CallRecord]:
        """What became of each call that the turn's agents made. With `results`, also what the tools returned."""
        return await record.of_turn(self._database, self._policy, conversation, turn, results=results)

    async def calls(self, conversation: str, turn: str) -> list[ledger.LedgerEntry]:
        """All of the turn's calls, in order."""
        async with self._database.transaction() as tx:
            return await ledger.of_turn(tx, conversation, turn)

    async def carried_out(self, conversation: str, turn: str) -> list[CompletedCall]:
        """The turn's calls that took effect, or may have, in order."""
        entries = await self.calls(conversation, turn)
        return [
            CompletedCall(
                each.key,
                each.tool,
                each.args,
                Outcome(status="ok" if each.state is State.OK else "unknown", text=each.result),
            )
            for each in entries
            if each.state in (State.OK, State.UNKNOWN)
        ]

    async def changes_made(self, conversation: str, turn: str) -> list[CompletedCall]:
        """The turn's state-changing calls that took effect, or may have, in order."""
        return [call for call in await self.carried_out(conversation, turn) if not self._policy.of(call.tool).read_only]

    async def _advance_approved(
        self, claim: Claim, unfinished: Sequence[Approval], report: Report
    ) -> dict[str, Ran | NotRun | Wait]:
        """Takes an agent's own approved call to the gate from its row, if no other call is unfinished.

        Several calls, a subagent's and a built-in tool's are left to the graph, which knows their order and context.
        """
        if len(unfinished) != 1 or not (unfinished[0].open and unfinished[0].status is Status.APPROVED):
            return {}
        call = unfinished[0].call
        async with self._database.statements() as tx:
            entry = await ledger.get(tx, call.key)
        if entry is None or entry.parent or not await self._catalog.has_in_loop(call.agent, call.tool):
            return {}
        return {call.key: await self._direct_calls.advance(claim, call, report)}

    async def _run(self, saver: Checkpointer, context: Context, start: dict[str, Any] | None) -> Answered | Paused:
        """Runs the graph and reports how it ended to the observer, unless a resume found nothing to do."""
        began, moved = time.monotonic(), start is not None

        def report(event: Progress) -> None:
            nonlocal moved
            moved = True
            context.report(event)

        with spans.agent(context):
            result = await self._invoke(saver, replace(context, report=report), start)
        if moved:
            self._observe(context.claim.conversation, result, time.monotonic() - began)
        return result

    async def _invoke(self, saver: Checkpointer, context: Context, start: dict[str, Any] | None) -> Answered | Paused:
        """Invokes the graph. Without `start`, each unfinished call goes to the gate again, with no resume value."""
        graph, conversation = copy.copy(self._catalog.graph(context.turn.agent)), context.claim.conversation
        graph.checkpointer = saver
        context = replace(context, waiting_elsewhere=await self._waiting_elsewhere(conversation, context.turn))
        # In an agent's loop, a step that is lost before any of its calls reached the gate costs only a model call.
        saver.deferring = "tools" in graph.nodes and "model" in graph.nodes
        # "sync", so that a step has reached the saver before its tools start.
        config: RunnableConfig = {"configurable": {"thread_id": conversation}}
        soon = asyncio.create_task(_save_soon(saver)) if context.turn.place.dm else None
        try:
            async with CallsInFlight() as in_flight:
                running = replace(context, save=saver.save_from_now_on, in_flight=in_flight)
                state = await graph.ainvoke(start, config, context=running, durability="sync")
        finally:
            if soon:
                soon.cancel()
        await saver.save()
        if state.get("__interrupt__"):
            reviews = await self._approvals.open_in(conversation)
            return Paused(context.turn, tuple(each for each in reviews if each.status is not Status.RUNNING))
        if start is None and await self._approvals.open_in(conversation):
            await self._clearance.abandon(context.claim, _ASKER_REMOVED)
        return await self._with_call_summary(context.claim, _answer(context.turn, state))

    async def _waiting_elsewhere(self, conversation: str, turn: Turn) -> tuple[Approval, ...]:
        if not turn.place.dm:
            return ()
        async with self._database.statements() as tx:
            documents = await related.waiting_in_channel(tx, turn.requester.id, turn.place.id, _MAX_WAITING_ELSEWHERE)
        found = map(Approval.model_validate, documents)
        return tuple(
            each
            for each in found
            if each.call.place.id == turn.place.id and each.call.conversation != conversation and not each.uncertain
        )

    async def _with_call_summary(self, claim: Claim, answer: Answered) -> Answered:
        calls, agent = await self.record(claim.conversation, answer.turn.id), answer.turn.agent
        if agent in self.workflows.agents:  # its answer is written by code, which no failed read can mislead
            calls = [call for call in calls if not call.read_only]
        calls = [call for call in calls if call.tool != result_tool(agent)]  # the answer itself gives its review
        return replace(answer, text=call_summary.closing(answer, calls))

    def _with_tickets(self, message: Message) -> Message:
        """Adds the tickets that the requester typed, for tools with a `reason`. The context is not searched."""
        wanted = (tool.reason for tool in self._policy.tools.values() if tool.reason)
        tickets = reasons.tickets(wanted, self._mask(message.text))
        return replace(message, turn=message.turn.model_copy(update={"tickets": tickets}))

    def _context(self, claim: Claim, turn: Turn, report: Report) -> Context:
        return Context(claim, turn, report, self.files(claim))

    async def _carry_over(self, conversation: str, context: Context) -> dict[str, Any]:
        state = await look_at(self._database, conversation)
        await context.files.copy_from(conversation)
        async with self._database.transaction() as tx:
            await message_edits.inherit(tx, context.claim, conversation)
        messages = history.repaired(state.get("messages", []), prompts.WAITING_ELSEWHERE)
        return self.workflows.carried_over(state) | {"messages": messages}

    def _as_history(self, earlier: Sequence[side_runs.SideRun]) -> list[AnyMessage]:
        """Earlier side runs as messages. They have ids, so that adding them again after a crash changes nothing."""
        messages: list[AnyMessage] = []
        for each in earlier:
            news = Passage(
                "relayed",
                each.question,
                "an earlier call's outcome",
                time.time(),
                private=self._policy.has_private_results,
            )
            passages = [news] if each.passages is None else provenance.from_json(each.passages)
            messages.append(provenance.labelled(HumanMessage(prompts.earlier_side_run(each), id=each.key), passages))
            messages.append(AIMessage(each.answer or "Noted.", id=f"{each.key}:answer"))
        return messages

    async def _side_runs(self, claim: Claim) -> list[side_runs.SideRun]:
        async with self._database.statements() as tx:
            return await side_runs.of(tx, claim.conversation)


async def _save_soon(saver: Checkpointer) -> None:
    """Saves the graph's steps while a slow model works, so that a DM that continues this one sees the request."""
    await asyncio.sleep(SAVE_AFTER)
    with suppress(ClaimLost, DatabaseUnavailable):  # the run's own next write will raise the same error
        await saver.save()


def _answer(turn: Turn, state: dict[str, Any]) -> Answered:
    last = state["messages"][-1]
    if isinstance(last, HumanMessage):
        return Answered(turn, _AGENT_REMOVED, "failed")
    stamp: Any = stamp_of(last) or {}
    return Answered(turn, provenance.for_people(last.text, state, turn), stamp.get("ending", "answered"))
