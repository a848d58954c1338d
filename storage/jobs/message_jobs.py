"""Changes to a message's job after it was stored, as when its author edits or deletes the message."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, exists, or_, select, update

from storage.database import Database, Transaction, now, upsert
from storage.jobs.inbox import Inbox, Job, NewJob, enqueue, make_claimable
from storage.jobs.types import EditableMessage, Priority, Retraction, Unrun, Wake
from storage.tables import approvals, conversations, jobs

_j = jobs.c
_KEYS_AT_ONCE = 500


class MessageJobs:
    def __init__(self, database: Database, inbox: Inbox) -> None:
        self._database = database
        self._inbox = inbox

    async def kinds(self, keys: Sequence[str]) -> dict[str, str]:
        """The kind of each of these jobs that exists, finished or not."""
        found: dict[str, str] = {}
        async with self._database.transaction() as tx:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                query = select(_j.key, _j.kind).where(_j.key.in_(keys[start : start + _KEYS_AT_ONCE]))
                found |= {row.key: row.kind for row in await tx.execute(query)}
        return found

    async def amend(self, job: NewJob, *, revive: bool) -> bool:
        """Gives the waiting job with this key the new payload, unless its own has a later `edited_at`.

        With `revive`, a job that was ignored waits again. False if no job has the key.
        """
        edited = job.payload
        assert isinstance(edited, EditableMessage)
        async with self._database.transaction() as tx:
            if not (stored := await _locked(tx, job.key)):
                return False
            change = update(jobs).where(_j.id == stored.id)
            if revive and stored.kind == Unrun.IGNORED:
                await make_claimable(tx, job)
                anew = {"done": False, "attempts": 0, "outages": 0, "failures": 0, "due_at": now(), "actor": job.actor}
                await tx.execute(change.values(conversation=job.conversation, **job.content(), **anew))
            elif _waits(stored) and stored.conversation == job.conversation:
                earlier = EditableMessage.model_validate(stored.payload)
                if earlier.edited_at <= edited.edited_at:
                    edited = edited.model_copy(update={"late": earlier.late or edited.late})
                    await tx.execute(change.values(payload=edited.model_dump(mode="json")))
        self._database.new_work.set()  # the worker passes over a conversation whose row is locked
        return True

    async def ignore_waiting(self, key: str) -> None:
        """Ends the job with this key unrun, if it has not been begun."""
        async with self._database.transaction() as tx:
            if (stored := await _locked(tx, key)) and _waits(stored):
                await _end(tx, stored.id, Unrun.IGNORED)

    async def ignore(self, job: Job) -> None:
        """Marks a running job's message as not for the bot, so that an edit can still make it a request."""
        async with self._database.transaction() as tx:
            await job.claim.check(tx)
            await _end(tx, job.id, Unrun.IGNORED)

    async def reserve(self, key: str, why: Unrun) -> None:
        """Takes the key with a finished job of no conversation, so that a later delivery is a duplicate."""
        empty = {"conversation": "", "payload": {}, "notes": {}, "position": 0, "attempts": 0, "outages": 0}
        async with self._database.transaction() as tx:
            row = upsert(tx, jobs).values(
                key=key, kind=why, priority=int(Priority.MESSAGE), done=True, created_at=now(), due_at=now(), **empty
            )
            await tx.execute(row.on_conflict_do_nothing())

    async def stop_behind_newer_work(self, conversation: str, sent_at: float) -> bool:
        """Handles a stop that a later message has overtaken. False, with nothing changed, if no such turn is live.

        That turn goes on, and only the messages from before the stop that still wait are ended.
        """
        unfinished = (_j.conversation == conversation, _j.priority == int(Priority.MESSAGE), ~_j.done)
        async with self._database.transaction() as tx:
            await tx.execute(select(conversations.c.id).where(conversations.c.id == conversation).with_for_update())
            if (turn := await _latest_asking_turn(tx, conversation)) and await _awaits_people(tx, conversation, turn):
                newer = turn.replace(".", "", 1).isdecimal() and float(turn) > sent_at  # a message's turn is its ts
            else:
                newer = bool(
                    await tx.scalar(select(exists().where(*unfinished, _j.attempts > 0, _j.position > sent_at)))
                )
            if newer:
                earlier = update(jobs).where(*unfinished, _j.attempts == 0, _j.position < sent_at)
                await tx.execute(earlier.values(done=True, payload={}))
        self._database.new_work.set()  # the worker passes over a conversation whose row is locked
        return newer

    async def retract(self, key: str, turn: str) -> None:
        """Ends a deleted message's job if it waits. If its turn is under way or paused, stops the conversation."""
        async with self._database.transaction() as tx:
            stored = await _locked(tx, key)
            if not stored or not stored.actor or ":" in stored.actor:  # only a person takes a request back
                return
            if _waits(stored):
                await _end(tx, stored.id, Unrun.DELETED)
                return
            if stored.done and not await _awaits_people(tx, stored.conversation, turn):
                return
            payload = Retraction(user=stored.actor, turn=turn)
            claim = self._inbox.claim_on(stored.conversation)
            added = await enqueue(tx, NewJob(stored.conversation, payload, f"{key}:deleted"))
        if added and claim:
            claim.stop.set()  # another replica learns of it when it next renews or writes
        self._database.new_work.set()


async def _locked(tx: Transaction, key: str | None) -> Row[Any] | None:
    """The job with this key. No worker can begin or finish it until the transaction ends."""
    if (conversation := await tx.scalar(select(_j.conversation).where(_j.key == key))) is None:
        return None
    await tx.execute(select(conversations.c.id).where(conversations.c.id == conversation).with_for_update())
    return (await tx.execute(select(jobs).where(_j.key == key))).first()


def _waits(job: Row[Any]) -> bool:
    return not job.done and job.attempts == 0


async def _end(tx: Transaction, job: int, why: Unrun) -> None:
    await tx.execute(update(jobs).where(_j.id == job).values(kind=why, done=True, payload={}))


async def _latest_asking_turn(tx: Transaction, conversation: str) -> str | None:
    turns = select(approvals.c.turn).where(approvals.c.conversation == conversation)
    return (await tx.execute(turns.order_by(approvals.c.created_at.desc()).limit(1))).scalar()


async def _awaits_people(tx: Transaction, conversation: str, turn: str) -> bool:
    """Whether the turn has an open approval, or is being carried on after its last one was decided."""
    theirs = approvals.c.conversation == conversation
    latest = await _latest_asking_turn(tx, conversation)
    resuming = exists().where(_j.conversation == conversation, _j.kind == Wake.kind, ~_j.done, _j.due_at <= now())
    return latest == turn and bool(await tx.scalar(select(or_(exists().where(theirs, approvals.c.open), resuming))))
