"""Decides whether a notification starts a run, or is counted as a copy in its alerts' thread."""

import secrets
from collections.abc import Collection, Sequence
from typing import Literal

from sqlalchemy import and_, exists, or_, select, update

from storage.database import Transaction
from storage.jobs.inbox import enqueue
from storage.tables import alert_threads, firings, triggers
from storage.triggers import alert_threads as threads
from storage.triggers import signed_bodies
from storage.triggers.alert_threads import AlertThread, Cards, batches
from storage.triggers.firing_rows import (
    Firing,
    known_firings,
    lock_trigger,
    open_firings,
)
from storage.triggers.types import Allowance, Arrival, FiringJobs, Notification, Result, Start

_f, _t = firings.c, alert_threads.c

HOUR = 3600.0
_KEPT = 7 * 24 * HOUR  # after its window, so that a late "resolved" still finds its thread
_Verdict = Literal["new", "again", "copy", "stale"]


async def start_or_count(tx: Transaction, allowance: Allowance, notification: Notification, jobs: FiringJobs) -> Result:
    trigger, sent = allowance.trigger, notification.sent
    starts, noticed_at, moment = await lock_trigger(tx, trigger)
    if notification.signed and await signed_bodies.is_known(tx, trigger, notification.signed):
        return "replayed"
    arrival, this = Arrival(moment, next(iter(sent), None)), update(triggers).where(triggers.c.name == trigger)
    known = await known_firings(tx, trigger, notification.alerts)
    their_threads = await threads.get(tx, {each.thread for each in known.values()})
    known = {key: each for key, each in known.items() if each.thread in their_threads}  # the others' were erased
    if sent and any(set(sent) <= set(thread.seen) for thread in their_threads.values()):
        return "repeat"
    if notification.reread and any(arrival.precedes(at) for each in their_threads.values() for at in each.seen):
        return "repeat"
    cards = await threads.cards(tx, their_threads)
    verdicts = {key: _verdict(each, cards[each.thread], allowance.window, arrival) for key, each in known.items()}
    if notification.reread:  # only a copy that is on time shows that it is still firing
        verdicts = {key: "copy" if verdict == "again" else verdict for key, verdict in verdicts.items()}
    due = {key for key in notification.alerts if verdicts.get(key, "new") in ("new", "again")}
    copied = {known[key].thread for key, verdict in verdicts.items() if verdict == "copy"}

    result: Result = "repeat"
    run = None
    past_hour = Arrival(moment, None)
    starts = [start for start in starts if past_hour.is_within(HOUR, start)]
    if due and len(starts) >= allowance.per_hour:
        result = "capped"
        if not past_hour.is_within(HOUR, noticed_at) and await enqueue(tx, jobs.capped()):
            await tx.execute(this.values(noticed_at=moment))
    elif due:
        run, again = secrets.token_hex(12), [known[key].thread for key in due if verdicts.get(key) == "again"]
        former = {known[key].thread for key in due & known.keys()}
        joined = min(again, default=None) or await _live_thread(tx, allowance, notification.group, former, arrival)
        job, taken = jobs.start(Start(run, joined or run, due, again=len(again) == len(due)))
        if await enqueue(tx, job):
            result = "started"
            await tx.execute(this.values(starts=[*starts, moment]))
            await open_firings(
                tx, trigger, {key: notification.alerts[key] for key in taken}, run, joined or run, arrival.at
            )
            if joined:
                thread = (await threads.get(tx, [joined]))[joined]
            else:
                thread = await threads.add(tx, run, trigger, notification.group, notification.conversation, (), moment)
            copied.discard(thread.id)
            await _count(tx, thread, max(len(set(sent)) - 1, 0), sent, jobs, moment)
            await threads.prune(tx, trigger, min(arrival.at, moment) - allowance.window - _KEPT)
    for thread in (their_threads[each] for each in copied):
        await _count(tx, thread, len(set(sent) - set(thread.seen)) if sent else 1, sent, jobs, moment)
    if notification.signed and result != "capped":
        await signed_bodies.add(tx, trigger, notification.signed, run)
    return result


def _verdict(firing: Firing, cards: Cards, window: float, arrival: Arrival) -> _Verdict:
    """Decides what to do about another notification of a known alert."""
    if firing.resolved_at is not None:
        return "stale" if arrival.precedes(firing.resolved_at) else "new"
    if cards.waiting:  # also after the window, or one alert would have two live cards
        return "copy"
    in_window, expired_at = arrival.is_within(window, firing.fired_at), cards.expired.get(firing.turn or "")
    if expired_at is not None and (in_window or expired_at > arrival.moment - window):
        return "again"
    if in_window:
        return "again" if firing.ask_again else "copy"
    return "new"


async def _count(
    tx: Transaction, thread: AlertThread, copies: int, sent: Sequence[float], jobs: FiringJobs, moment: float
) -> None:
    await threads.note_activity(tx, thread, copies, sent, moment)
    if copies:
        await enqueue(tx, jobs.copied(thread.id, moment))


async def _live_thread(
    tx: Transaction, allowance: Allowance, group: str, former: Collection[str], arrival: Arrival
) -> str | None:
    """A thread of the group, or one that these alerts were in before, in which some alert is still being handled."""
    related = [_t.id.in_(next(batches(former), [])), *([_t.alert_group == group] if group else [])]
    in_window = and_(_f.fired_at > arrival.at - allowance.window, _f.fired_at <= arrival.horizon)
    firing = (_f.trigger == allowance.trigger, _f.thread == _t.id, _f.resolved_at.is_(None))
    live = or_(exists().where(*firing, in_window), and_(exists().where(*firing), threads.HAS_WAITING_CARD))
    query = select(_t.id).where(_t.trigger == allowance.trigger, or_(*related), live)
    return (await tx.execute(query.order_by(_t.active_at.desc()).limit(1))).scalar()
