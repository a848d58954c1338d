"""Lists, revokes and expires grants, outside any call or click."""

from collections.abc import Collection

from approvals.arguments import Problems
from approvals.grants import changes, coverage
from approvals.rules.policy import Policy
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import Approval, Call, Target
from storage.audit.chain import audited
from storage.calls import approvals as rows
from storage.database import Database, clock
from storage.maintenance import highwater, restoring


async def in_force(database: Database) -> list[Approval]:
    """The holders of the grants in force, oldest first. A bot ends those whose rule has changed as it starts."""
    return [holder for holder, lapsed in await _unended(database) if not lapsed]


async def sweep(deps: ApprovalDeps) -> None:
    """Puts on record, and so on the cards, that grants have run out. No call relies on this."""
    if any(lapsed for _, lapsed in await _unended(deps.database)):
        async with deps.transaction() as transaction:
            await changes.end_lapsed(transaction)


async def revoke(database: Database, ids: Collection[str] | None, *, by: str) -> list[Approval]:
    """Revokes these grants for an operator, or all if `ids` is None. Returns the holders of those in force."""
    async with audited(database) as log:
        transaction, restore_seq = ApprovalTransaction(log, Policy(), _NoTools()), await restoring.latest_seq(log.tx)
        revoked = [
            await changes.end(transaction, holder, "revoked", by)
            for holder in await coverage.holders(transaction)
            if (ids is None or holder.id in ids)
            and not coverage.ending_by_record(holder, log.now.timestamp(), restore_seq)
        ]
    await highwater.write(database, log.seq)  # so that a restore can't undo it unnoticed
    return revoked


async def _unended(database: Database) -> list[tuple[Approval, bool]]:
    """The holders of the grants that have no ending on record, each with whether it has lapsed all the same."""
    async with database.statements() as tx:
        if not (holders := [*map(Approval.model_validate, await rows.with_grant(tx))]):
            return []
        now, restore_seq = (await clock(tx)).timestamp(), await restoring.latest_seq(tx)
    return [(holder, bool(coverage.ending_by_record(holder, now, restore_seq))) for holder in holders]


class _NoTools:
    """Revoking needs only the database, so that it works when signoff.yaml does not load."""

    def problems(self, call: Call) -> Problems:
        return {}

    def locked(self, call: Call) -> set[str]:
        return set()

    def target(self, call: Call) -> Target:
        return {}
