"""One person's conversation in a terminal.

The chat claims the conversation only while it runs a turn. While a question is open or it waits, a running bot can post
the cards and act on other people's decisions.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote_plus

from agents.conversations import Conversations
from agents.errors import ApprovalPendingError, InvalidDecisionError, NoPendingApprovalError
from agents.stopping import Stopped, unless_stopped
from agents.turn.events import Answered, Message, Paused, Turn
from approvals.decisions import Approvals, BadValues
from approvals.people import LookupFailed
from approvals.types import Approval, Decision, Person, Place, Revise, Status
from bot.display.choices import options
from bot.jobs.turns import TurnRunner
from bot.terminal import cards, saving
from bot.terminal.questions import Questions, batch_decision
from bot.terminal.terminal import Terminal
from bot.terminal.transcript import Transcript
from storage.calls import ledger
from storage.database import Database
from storage.errors import ClaimLost
from storage.freezes import in_force
from storage.jobs.claims import Claim
from storage.jobs.inbox import Inbox

POLL_SECONDS = 0.25
RESUME = "/resume"

T = TypeVar("T")


class Chat:
    def __init__(
        self,
        conversations: Conversations,
        approvals: Approvals,
        database: Database,
        terminal: Terminal,
        *,
        agent: str,
        person: Person,
        place: Place,
        mask: Callable[[str], str],
        folder: Path,
    ) -> None:
        self._conversations, self._approvals = conversations, approvals
        self._database, self._inbox = database, Inbox(database)
        self._runner = TurnRunner(conversations, approvals, self._inbox)
        self._terminal, self._transcript = terminal, Transcript(terminal)
        self._agent, self._person, self._place = agent, person, place
        self._mask, self._folder = mask, folder
        self._own = f"chat:{quote_plus(person.id.partition(':')[2])}:"
        self._conversation = f"{self._own}{secrets.token_hex(8)}"

    async def run(self) -> bool:
        """Chats until the end of input, or Ctrl-C at the prompt. Returns False if a turn failed or was cut short."""
        terminal, succeeded = self._terminal, True
        if left := await self._last_unfinished():
            terminal.say(f"Another chat of yours has an unfinished call of {left.tool}. Type {RESUME} to take it up.")
        with suppress(Stopped):
            while not terminal.closed:
                if text := (await terminal.ask("> ")).strip():
                    succeeded &= await self._turn(text)
                if terminal.interactive and not terminal.closed:
                    terminal.interrupted.clear()
        terminal.end_line()
        return succeeded

    async def _turn(self, text: str) -> bool:
        result: Answered | Paused | None
        self._transcript = Transcript(self._terminal)
        if text == RESUME and not await self._switch_to_unfinished():
            return True
        try:
            result = await (self._resume() if text == RESUME else self._send(text))
            if isinstance(result, Paused):
                result = await self._until_answered(result)
        except (Stopped, LookupFailed) as error:
            self._terminal.say(f"· {error}. Withdrawing." if isinstance(error, LookupFailed) else "· Withdrawing.")
            self._terminal.interrupted.set()
            result = await self._with_claim(lambda claim: self._conversations.stop(claim, self._person.id))
            await self._transcript.show(result)
        await self._with_claim(self._save_files)
        await self._settle_unknown_outcomes()
        return result is not None and result.ending in ("answered", "out_of_steps")

    async def _settle_unknown_outcomes(self) -> None:
        """Asks about calls whose outcome is unknown.

        Piped input is not asked: its next line was not meant as an answer.
        """
        terminal, user, asked = self._terminal, self._person.id, set[tuple[str, int]]()
        while unsettled := [
            each
            for each in await self._conversations.detached(self._conversation)
            if each.status is Status.PENDING and (each.id, each.revision) not in asked
        ]:
            approval = unsettled[0]
            asked.add((approval.id, approval.revision))
            if not terminal.interactive or terminal.interrupted.is_set():
                continue
            try:
                if decision := await Questions(terminal, approval).decision():
                    await self._with_claim(partial(self._conversations.submit, user=user, decisions=[decision]))
                    await self._tell_endings({approval.id: approval})
            except (InvalidDecisionError, NoPendingApprovalError) as error:
                terminal.say(f"· {error}")
            except Stopped:
                return

    async def _send(self, text: str) -> Answered | Paused:
        turn = Turn(id=secrets.token_hex(8), agent=self._agent, requester=self._person, place=self._place)
        message = Message(turn, self._mask(text), datetime.now(UTC))
        try:
            return await self._with_claim(lambda claim: self._runner.send(claim, message, self._transcript))
        except ApprovalPendingError as error:  # the conversation was continued in another terminal
            self._terminal.say(str(error))
            return await self._resume()

    async def _resume(self) -> Answered | Paused:
        return await self._with_claim(lambda claim: self._runner.resume(claim, self._transcript))

    async def _until_answered(self, paused: Paused) -> Answered:
        """Asks for decisions and resumes the turn, until it has an answer. Raises Stopped."""
        result: Answered | Paused = paused
        awaited: dict[str, Approval] = {}
        one_by_one: set[str] = set()
        while isinstance(result, Paused):
            unseen = [each for each in result.reviews if each.status.waiting and not _same(each, awaited.get(each.id))]
            if not unseen:
                await unless_stopped(self._terminal.interrupted, self._until_changed(result.reviews))
                await self._tell_endings(awaited)
                result = await self._resume()
                await self._tell_endings(awaited)
            elif unseen[0].queued:
                self._terminal.say(f"· {unseen[0].call.tool} is waiting for {unseen[0].queued}. Ctrl-C withdraws.")
                awaited[unseen[0].id] = unseen[0]
            elif len(batch := _decided_with(unseen[0], unseen)) > 1 and unseen[0].card not in one_by_one:
                if decision := await batch_decision(self._terminal, batch):
                    result = await self._submit(unseen[0], decision)
                else:
                    one_by_one.add(unseen[0].card)
            elif decision := await Questions(self._terminal, unseen[0]).decision():
                result = await self._submit(unseen[0], decision)
            else:
                awaited[unseen[0].id] = unseen[0]
                if len(unseen) == 1:
                    self._terminal.say("· Waiting. Ctrl-C withdraws.")
        return result

    async def _submit(self, approval: Approval, decision: Decision) -> Answered | Paused:
        async def decide_and_resume(claim: Claim) -> Answered | Paused:
            await self._conversations.decide(claim, self._person.id, [decision])
            return await self._runner.resume(claim, self._transcript)

        try:
            return await self._with_claim(decide_and_resume)
        except (InvalidDecisionError, NoPendingApprovalError) as error:
            if not (isinstance(error.__cause__, BadValues) and isinstance(decision, Revise)):
                self._terminal.say(f"· {error}")
            elif edit := await Questions(self._terminal, approval).corrected(decision, error.__cause__.problems):
                return await self._submit(approval, edit)
        return await self._resume()

    async def _until_changed(self, approvals: Sequence[Approval]) -> None:
        """Waits until an approval changes, expires or is unfrozen.

        With no bot running, nobody else acts on the last two.
        """
        while True:
            await asyncio.sleep(POLL_SECONDS)
            present = await self._approvals.open_in(self._conversation)
            if not present or present != list(approvals):
                return
            if any(not each.status.waiting or each.expires_at <= datetime.now(UTC) for each in present):
                return
            freezes = await in_force(self._database)
            if any(each.status is Status.HELD and not freezes.covers(each.call.tool) for each in present):
                return

    async def _tell_endings(self, awaited: dict[str, Approval]) -> None:
        for id in list(awaited):
            now = await self._approvals.get(id)
            if now and now.status.has_ended:
                self._terminal.say(cards.ending(now))
                del awaited[id]

    async def _with_claim(self, work: Callable[[Claim], Awaitable[T]]) -> T:
        """Runs `work` with the conversation claimed, waiting while another process has it.

        Ctrl-C stops whoever has it.
        """
        while True:
            with suppress(ClaimLost):
                async with self._inbox.hold(self._conversation) as claim:
                    relay = asyncio.create_task(self._relay_interrupt(claim))
                    try:
                        return await work(claim)
                    finally:
                        relay.cancel()
            if self._terminal.interrupted.is_set():
                await self._inbox.interrupt(self._conversation)
            await asyncio.sleep(POLL_SECONDS)

    async def _relay_interrupt(self, claim: Claim) -> None:
        await self._terminal.interrupted.wait()
        claim.stop.set()

    async def _save_files(self, claim: Claim) -> None:
        files = self._conversations.files(claim)
        for key, notice in (await files.notices()).items():
            self._terminal.say(f"· {notice}")
            await files.mark_told([key])
        async for file in files.to_share():
            try:
                path = await asyncio.to_thread(saving.save, file, self._folder)
            except OSError as error:
                self._terminal.say(
                    f"· Can't save a file in {self._folder}: {error.strerror}. I'll try again next turn."
                )
            else:
                self._terminal.say(f"· Saved {path}")
                await files.mark_shared(file)

    async def _last_unfinished(self) -> ledger.LedgerEntry | None:
        async with self._database.transaction() as tx:
            return await ledger.last_unfinished(tx, self._own)

    async def _switch_to_unfinished(self) -> bool:
        if left := await self._last_unfinished():
            self._conversation = left.conversation
        self._terminal.say(f"· Taking up {left.tool}." if left else "No chat of yours has an unfinished call.")
        return left is not None


def _decided_with(approval: Approval, approvals: Sequence[Approval]) -> tuple[Approval, ...]:
    """The approvals of its batch that the person can decide at once."""
    batch = approval.changed(together=tuple(each for each in approvals if each.card == approval.card))
    return batch.decided_together if "approve" in options(approval, approval.call.requester.id) else (approval,)


def _same(approval: Approval, seen: Approval | None) -> bool:
    """Whether the choice to wait still holds. Other people's votes and edits don't call for a new one."""
    return seen is not None and (approval.uncertain, bool(approval.terms.approvers)) == (
        seen.uncertain,
        bool(seen.terms.approvers),
    )
