"""The gate's side of an approval. Each method is one transaction, which first checks the conversation's claim."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace

from approvals import transitions
from approvals.clearance import admission, reach, record, recovery, resumption, waiting
from approvals.clearance.check import CallCheck, VotersUnknown
from approvals.clearance.steps import STOPPED, Busy, Proposal, Ran, Run, RunPreview, Step, Wait
from approvals.grants import changes as grants
from approvals.people.voters import VoterLookUps
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import Approval, Call, Outcome, Preview
from storage.calls import approvals as rows
from storage.calls import ledger
from storage.calls.ledger import State
from storage.errors import ClaimLost, Draining
from storage.jobs.claims import Claim
from storage.maintenance import highwater


class Clearance:
    def __init__(self, deps: ApprovalDeps) -> None:
        self._deps = deps

    async def advance(
        self,
        claim: Claim,
        proposal: Proposal,
        preview: Preview | None = None,
        version: str = "",
        *,
        patient: bool = False,
    ) -> Step:
        """Safe to repeat at any point. For a state-changing tool, only one call ever returns Run for a key.

        `preview` and `version` answer a `RunPreview`. A caller that is `patient` may be told `Busy` where another's
        call would be held. Raises Draining, with nothing changed, in place of a start.
        """
        try:
            return await self._pass(claim, proposal, preview, version, patient, None)
        except VotersUnknown as unknown:
            look_ups = (VoterLookUps(self._deps.directory, user).look_up_all(unknown.groups) for user in unknown.voters)
            found = {voter.user: voter.groups for voter in await asyncio.gather(*look_ups)}
        return await self._pass(claim, proposal, preview, version, patient, found)

    async def _pass(
        self,
        claim: Claim,
        proposal: Proposal,
        preview: Preview | None,
        version: str,
        patient: bool,
        voters_groups: Mapping[str, frozenset[str]] | None,
    ) -> Step:
        facts = await self._deps.gather_facts(proposal.call)
        async with self._deps.transaction(claim) as transaction:
            entry, approval = await transaction.look_up(proposal.call.key)
            if (only_if := proposal.options.only_if) and (objection := await only_if(transaction, entry)):
                proposal = replace(proposal, objection=objection)
            if proposal.unready and not (entry or proposal.objection):
                proposal = replace(proposal, objection=proposal.unready)
            stopping = claim.stop.is_set()
            check = CallCheck(
                transaction, proposal, facts, preview, version, stopping, claim.fence, patient, voters_groups
            )
            step = await (resumption.resume(check, entry, approval) if entry else admission.admit(check))
            if isinstance(step, Run | Busy) and claim.draining.is_set():
                raise Draining
            if isinstance(step, Run) and step.approval:
                step = replace(step, idempotency_key=step.approval.idempotency_key)
            if not (entry or isinstance(step, RunPreview | Busy)):
                await transaction.release_cards_of(proposal.call)
            if entry and not isinstance(step, Run | RunPreview | Busy) and not (step.approval and step.approval.queued):
                await self._wake_next(transaction, proposal)
        if isinstance(step, Wait) and not entry:  # so that the first card, and the API's first reply, can say so
            return replace(step, approval=await reach.check_quorum(self._deps, step.approval))
        if not isinstance(step, Run):
            return replace(step, at=transaction.now.timestamp()) if isinstance(step, Ran) else step
        if step.granted or not check.read_only:
            await highwater.write(self._deps.database, transaction.log.seq)
        shown = preview or (step.approval.preview if step.approval else None)
        return replace(step, idempotent=self._deps.policy.of(proposal.call.tool).idempotent, preview=shown)

    async def finish(
        self, claim: Claim, proposal: Proposal, outcome: Outcome, *, may_reopen: bool = True
    ) -> Ran | Wait:
        """Stores the outcome of a `Run`. Safe to repeat: the first outcome stands.

        With `may_reopen`, an edited call that was definitely refused does not end, but waits to be edited again,
        and people are asked again about a call that was undone because its preview was outdated.
        If the claim was lost meanwhile, a state-changing call's result is still stored before ClaimLost is raised.
        """
        call = proposal.call
        try:
            async with self._deps.transaction(claim) as transaction:
                entry, approval = await transaction.look_up(call.key)
                if entry and entry.state is State.WAITING and approval:  # an earlier try at this reopened it
                    return Wait(approval)
                if entry and entry.state is State.STARTED:
                    if may_reopen and approval and outcome.outdated and not approval.needed_no_approval:
                        asked = await recovery.ask_after_rollback(transaction, proposal, approval, outcome)
                        await self._wake_next(transaction, proposal)
                        return Wait(asked)
                    if may_reopen and approval and recovery.may_be_edited_again(approval, outcome):
                        reopened = await transitions.reopen(transaction, approval, outcome)
                        if reopened.grant and not reopened.grant.ended:
                            reopened = await grants.end(transaction, reopened, "not_run")
                        await self._wake_next(transaction, proposal)
                        return Wait(reopened)
                    approval = await recovery.store_outcome(transaction, proposal, approval, outcome)
                    await self._wake_next(transaction, proposal)
                return Ran(outcome, approval, transaction.now.timestamp())
        except ClaimLost:
            if not self._deps.policy.of(call.tool).read_only:
                async with self._deps.transaction() as transaction:
                    await recovery.store_late_outcome(transaction, proposal, outcome, claim.fence)
            raise

    async def confirm(self, claim: Claim) -> float:
        """Raises ClaimLost, or gives a `time.monotonic` at which the claim was still held."""
        async with self._deps.database.transaction() as tx:
            await claim.check(tx)
            return time.monotonic()

    async def put_back(self, claim: Claim, proposal: Proposal) -> None:
        """Undoes the start of a call that was certainly not sent, so that the next process makes it."""
        async with self._deps.transaction(claim) as transaction:
            await transitions.put_back(transaction, await transaction.latest(proposal.call.key) or proposal)

    async def unsuccessful_under(self, task: Call) -> list[record.CallRecord]:
        """The calls that did not succeed, of those that the subagent of a `task` call made."""
        calls = await record.of_turn(self._deps.database, self._deps.policy, task.conversation, task.turn)
        return record.unsuccessful(record.made_under(calls, task.key))

    async def replace_result(self, claim: Claim, key: str, excerpt: str) -> None:
        """Leaves only an excerpt of a long result in the ledger."""
        async with self._deps.database.transaction() as tx:
            await claim.check(tx)
            await ledger.replace_result(tx, key, excerpt)

    async def stop(self, claim: Claim, by: str, reason: str = STOPPED) -> list[Approval]:
        """Ends the calls that are about to run, and the waiting ones that this person may withdraw.

        Returns those that go on waiting. The others must still be advanced, so that their caller hears of it.
        """
        kept = []
        async with self._deps.transaction(claim) as transaction:
            for approval in map(Approval.model_validate, await rows.open_in(transaction.tx, claim.conversation)):
                if approval.status.waiting and not (approval.queued or approval.may_withdraw(by)):
                    kept.append(approval)
                elif approval.status.may_yet_run:
                    await transitions.withdraw(transaction, approval, by, reason)
        return kept

    async def abandon(self, claim: Claim, reason: str) -> None:
        """Ends and closes all of the conversation's calls, for a turn that will never go on."""
        async with self._deps.transaction(claim) as transaction:
            await recovery.abandon(transaction, claim.conversation, reason)

    async def _wake_next(self, transaction: ApprovalTransaction, proposal: Proposal) -> None:
        """Wakes the calls that may have been waiting behind this one, now that it neither runs nor waits for a lock."""
        if proposal.preview or self._deps.policy.of(proposal.call.tool).lock is not None:
            await waiting.wake_next(transaction)
