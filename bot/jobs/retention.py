"""Applies the `retention` section, at the start and then once an hour."""

import logging

from agents.config.loader import Config
from approvals.rules.policy import Policy
from bot.jobs.periodic import repeat
from storage.database import Database
from storage.maintenance.erasure import Counted, Totals
from storage.maintenance.retention import LogBroken, Retention

log = logging.getLogger(__name__)

SWEEP_SECONDS = 3600.0


def running_totals(policy: Policy) -> Totals:
    return {
        name: Counted(
            max(total.within for total in tool.totals.values()).total_seconds(),
            frozenset(arg for total in tool.totals.values() for arg in (total.sum, *total.per) if arg),
        )
        for name, tool in policy.tools.items()
        if tool.totals
    }


async def keep_applying_retention(config: Config, database: Database) -> None:
    periods = config.file.retention
    if not (periods.conversations or periods.audit):
        return
    totals, push = running_totals(config.policy), config.file.audit.push
    retention = Retention(
        database, periods.conversations, periods.audit, totals, pushed_to=push.destination if push else None
    )

    async def sweep() -> None:
        try:
            if any(removed := await retention.sweep()):
                log.info("Retention removed %s conversation(s) and %s audit entries", *removed)
        except LogBroken as error:
            log.error("The audit log is not being pruned: %s. Run `signoff audit verify`", error)

    await repeat("Retention", sweep, SWEEP_SECONDS)
