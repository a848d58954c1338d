"""Finds the alerts that a resolution is about, and queues the jobs that tell their threads."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import func, select

from storage.database import Transaction
from storage.jobs.inbox import enqueue
from storage.tables import firings
from storage.triggers import alert_threads as threads
from storage.triggers.alert_threads import batches
from storage.triggers.firing_rows import (
    Firing,
    change_firings,
    find_firings,
)
from storage.triggers.types import Allowance, Arrival, Ending, EndingJobs

_f = firings.c


async def with_subject(tx: Transaction, allowance: Allowance, subject: str, arrival: Arrival) -> list[Firing]:
    """The alerts that a resolution with an unknown fingerprint refers to: those with the same headline.

    One that names other hosts may well be another alert. It keeps its cards, and only its window ends.
    """
    headline, *names = subject.split()
    alike = await find_firings(tx, allowance.trigger, _f.subject.startswith(headline), _f.resolved_at.is_(None))
    alike = [each for each in alike if not arrival.precedes(each.fired_at)]
    others = {each.fingerprint for each in alike if _differ(set(names), set(each.subject.split()[1:]))}
    await change_firings(tx, allowance.trigger, others, fired_at=arrival.at - allowance.window)
    return [each for each in alike if each.fingerprint not in others]


def _differ(one: set[str], other: set[str]) -> bool:
    return bool(one - other and other - one)


async def mark_resolved(tx: Transaction, trigger: str, ended: Sequence[Firing], at: float, jobs: EndingJobs) -> None:
    await change_firings(tx, trigger, [each.fingerprint for each in ended], resolved_at=at)
    for ending in await _endings(tx, trigger, ended):
        for job in jobs(ending):
            await enqueue(tx, job)


async def _endings(tx: Transaction, trigger: str, ended: Sequence[Firing]) -> list[Ending]:
    by_thread: dict[str, list[Firing]] = {}
    for each in ended:
        by_thread.setdefault(each.thread, []).append(each)
    left, runs_left = Counter[str](), set[str]()
    remaining = select(_f.thread, _f.run, func.count()).where(_f.trigger == trigger, _f.resolved_at.is_(None))
    for some in batches(by_thread):
        for thread, run, count in await tx.execute(remaining.where(_f.thread.in_(some)).group_by(_f.thread, _f.run)):
            left[thread] += count
            runs_left.add(run)
    return [
        Ending(
            thread.id,
            thread.conversation,
            {each.fingerprint for each in by_thread[thread.id]},
            left[thread.id],
            {each.turn for each in by_thread[thread.id] if each.turn and each.run not in runs_left},
        )
        for thread in (await threads.get(tx, by_thread)).values()
    ]
