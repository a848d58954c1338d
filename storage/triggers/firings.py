"""Which alerts are being investigated, by which run and in which thread. Each change is stored with its jobs.

Times are the database's. Only alerts posted in Slack go by Slack's, since it may deliver them in any order.
"""

from collections.abc import Collection

from sqlalchemy import delete, exists, or_, select, update

from storage.database import Database, now
from storage.tables import alert_threads, firings
from storage.triggers import alert_threads as threads
from storage.triggers import signed_bodies
from storage.triggers.alert_threads import AlertThread
from storage.triggers.firing_rows import (
    find_firings,
    known_firings,
    lock_trigger,
)
from storage.triggers.resolving import mark_resolved, with_subject
from storage.triggers.starting import start_or_count
from storage.triggers.types import Allowance, Arrival, EndingJobs, FiringJobs, Notification, Result

_f, _t = firings.c, alert_threads.c


class Firings:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def fire(self, allowance: Allowance, notification: Notification, jobs: FiringJobs) -> Result:
        """Starts one run for the alerts that need one, and counts the others as copies in their threads.

        Over the hourly limit nothing is stored, so a later copy can still be investigated.
        """
        async with self._database.transaction() as tx:
            result = await start_or_count(tx, allowance, notification, jobs)
        if result != "repeat":
            self._database.new_work.set()
        return result

    async def resolve(self, allowance: Allowance, notification: Notification, jobs: EndingJobs) -> bool:
        """Marks the alerts as resolved, so that they can fire anew, and stores the jobs for each of their threads.

        False, with nothing changed, for a signed notification that has come before.
        """
        trigger = allowance.trigger
        async with self._database.transaction() as tx:
            *_, moment = await lock_trigger(tx, trigger)
            if notification.signed:
                if await signed_bodies.is_known(tx, trigger, notification.signed):
                    return False
                await signed_bodies.add(tx, trigger, notification.signed)
            arrival = Arrival(moment, next(iter(notification.sent), None))
            known = await known_firings(tx, trigger, notification.alerts)
            ended = list(known.values())
            for fingerprint, subject in notification.alerts.items():
                if subject and fingerprint not in known:
                    ended += await with_subject(tx, allowance, subject, arrival)
            ended = [each for each in ended if each.resolved_at is None and not arrival.precedes(each.fired_at)]
            if notification.sent:  # a copy that was posted after this says that the alert is firing again
                theirs = await threads.get(tx, {each.thread for each in ended})
                outdated = {id for id, thread in theirs.items() if any(map(arrival.precedes, thread.seen))}
                ended = [each for each in ended if each.thread not in outdated]
            await mark_resolved(tx, trigger, ended, arrival.at, jobs)
        self._database.new_work.set()
        return True

    async def resolve_message(self, trigger: str, posted_at: float, edited_at: float, jobs: EndingJobs) -> None:
        """As `resolve`, for the alert of a Slack message that now says "resolved", whatever its other words are."""
        async with self._database.transaction() as tx:
            await lock_trigger(tx, trigger)
            firing = await find_firings(tx, trigger, _f.resolved_at.is_(None))
            theirs = await threads.get(tx, {each.thread for each in firing})
            # A copy that was posted after the edit says that the alert is firing again.
            over = {id for id, thread in theirs.items() if posted_at in thread.seen and max(thread.seen) <= edited_at}
            await mark_resolved(tx, trigger, [each for each in firing if each.thread in over], edited_at, jobs)
        self._database.new_work.set()

    async def any_open(self, trigger: str, fingerprints: Collection[str]) -> bool:
        async with self._database.statements() as tx:
            return any(each.resolved_at is None for each in (await known_firings(tx, trigger, fingerprints)).values())

    async def begin(self, trigger: str, run: str, turn: str) -> bool:
        """Records the run's turn, whose cards a resolution will withdraw.

        False if all the run's alerts have resolved.
        """
        its_own = (_f.trigger == trigger, _f.run == run)
        async with self._database.transaction() as tx:
            await lock_trigger(tx, trigger)
            await tx.execute(update(firings).where(*its_own).values(turn=turn))
            return bool(await tx.scalar(select(exists().where(*its_own, _f.resolved_at.is_(None)))))

    async def ask_again(self, trigger: str, run: str) -> None:
        """Lets the next copy of an alert start another run once no card waits. For a run that could only read."""
        async with self._database.transaction() as tx:
            await lock_trigger(tx, trigger)
            await tx.execute(update(firings).where(_f.trigger == trigger, _f.run == run).values(ask_again=True))

    async def take_back(self, trigger: str, run: str) -> None:
        """Forgets a run that could not begin, so that the next copy of its alerts starts another."""
        async with self._database.transaction() as tx:
            await lock_trigger(tx, trigger)
            await tx.execute(delete(firings).where(_f.trigger == trigger, or_(_f.run == run, _f.thread == run)))
            await tx.execute(delete(alert_threads).where(_t.id == run))
            await signed_bodies.forget(tx, trigger, run)

    async def end_window(self, allowance: Allowance, run: str, within: float) -> None:
        """Shortens the run's window, so that a copy of its alerts can start another run `within` so many seconds."""
        backdated = now() + within - allowance.window
        its_own = (_f.trigger == allowance.trigger, _f.run == run, _f.fired_at > backdated)
        async with self._database.transaction() as tx:
            await lock_trigger(tx, allowance.trigger)
            await tx.execute(update(firings).where(*its_own).values(fired_at=backdated))
            await signed_bodies.forget(tx, allowance.trigger, run)

    async def thread(self, thread: str) -> AlertThread | None:
        async with self._database.statements() as tx:
            return (await threads.get(tx, [thread])).get(thread)

    async def set_conversation(self, thread: str, conversation: str) -> None:
        async with self._database.transaction() as tx:
            await threads.change(tx, thread, conversation=conversation)
