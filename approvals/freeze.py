"""The switch that holds one tool, or every state-changing one, on every replica."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.decisions.permission import refusal_unless_among
from approvals.decisions.refusals import DecisionRefused
from approvals.on_call import pages
from approvals.people import LookupFailed
from approvals.transaction import ApprovalDeps
from approvals.types import Approval, Status
from storage.audit.chain import audited
from storage.calls import approvals as rows
from storage.database import Database
from storage.freezes import ALL, Freeze, Freezes, in_force
from storage.jobs.inbox import NewJob, enqueue
from storage.jobs.types import Wake
from storage.maintenance import highwater, restoring


@dataclass(frozen=True)
class Unfrozen:
    ended: list[str]
    """The scopes of the freezes that ended."""
    released: list[Approval]
    """The held calls that now go through the rules again and run."""
    left: Freezes


async def freeze(database: Database, *, by: str, reason: str = "", scope: str = ALL) -> bool:
    """No call within the scope starts once this returns; those under way finish. False if it was frozen already."""
    async with audited(database) as log:
        if scope in log.freezes:
            return False
        log.freezes[scope] = Freeze(by, log.now.timestamp())
        log.record("frozen", {"reason": reason}, actor=by, tool=_for_the_log(scope))
    await highwater.write(database, log.seq)  # so that a restore can't lift it unnoticed
    return True


async def is_frozen(database: Database, tool: str = ALL, *, read_only: bool = False) -> bool:
    return (await in_force(database)).covers(tool, read_only=read_only)


async def unfreeze(database: Database, *, by: str, scope: str | None = None, since: float | None = None) -> Unfrozen:
    """Ends the freeze with this scope, or else every freeze. With `since`, only if that is when it began."""
    async with audited(database) as log:
        ending = {
            name: each for name, each in log.freezes.items() if scope in (None, name) and since in (None, each.at)
        }
        held = [Approval.model_validate(each) for each in await rows.with_status(log.tx, [Status.HELD])]
        released: list[Approval] = []
        for name, ended in ending.items():
            del log.freezes[name]
            covered = (each for each in held if Freezes({name: ended}).covers(each.call.tool))
            freed = [each for each in covered if not log.freezes.covers(each.call.tool)]
            log.record("unfrozen", {"released": [each.id for each in freed]}, actor=by, tool=_for_the_log(name))
            released += freed
        if ending:  # those that stay frozen too: they must give up their places in line for locks
            for conversation in sorted({approval.call.conversation for approval in held}):
                await enqueue(log.tx, NewJob(conversation, Wake()))
            await pages.queue_unsent(log.tx)
    return Unfrozen(list(ending), released, log.freezes)


def _for_the_log(scope: str) -> str:
    return "" if scope == ALL else scope


class Freezers:
    """The people whom signoff.yaml lets freeze and unfreeze without a shell. Its methods raise DecisionRefused."""

    def __init__(self, deps: ApprovalDeps, who: Sequence[str], scopes: Sequence[str]) -> None:
        self._deps = deps
        self._who = who
        self.scopes = scopes
        """What they are offered to freeze."""

    async def shown_to(self, user: str) -> Freezes:
        if refusal := await self._refusal(user, fresh=False):
            raise DecisionRefused(refusal)
        return await in_force(self._deps.database)

    async def freeze(self, user: str, scope: str, reason: str) -> None:
        await self._permit(user, "freeze")
        if scope not in self.scopes:
            raise DecisionRefused("That tool is no longer in signoff.yaml.")
        await freeze(self._deps.database, by=user, reason=self._deps.mask(reason), scope=scope)

    async def unfreeze(self, user: str, scope: str, since: float) -> None:
        await self._permit(user, "unfreeze")
        if scope == ALL and (why := restoring.why_frozen(await in_force(self._deps.database))):
            raise DecisionRefused(why)
        if scope in (await unfreeze(self._deps.database, by=user, scope=scope, since=since)).left:
            raise DecisionRefused("That freeze has ended, and a new one has begun. Close this, and look again.")

    async def _permit(self, user: str, choice: str) -> None:
        if refusal := await self._refusal(user, fresh=True):
            async with audited(self._deps.database) as log:
                log.record("click_refused", {"choice": choice, "reason": refusal}, actor=user)
            raise DecisionRefused(refusal)

    async def _refusal(self, user: str, *, fresh: bool) -> str:
        to_others = "Only the people whom signoff.yaml names under `freeze` can do this."
        try:
            return await refusal_unless_among(self._deps, user, self._who, to_others, fresh=fresh)
        except LookupFailed as error:
            return f"{error}, so nothing was changed. Please try again."
