"""The statements that every job passes through."""

from functools import cache
from typing import Any

from sqlalchemy import (
    Double,
    Executable,
    Integer,
    Subquery,
    Text,
    bindparam,
    case,
    delete,
    exists,
    func,
    or_,
    select,
    tuple_,
    update,
)

from storage.database import Upsert, now, upserts
from storage.jobs.types import Priority
from storage.tables import conversations, jobs

c, j = conversations.c, jobs.c

# A parameter of an INSERT or UPDATE that is named after a column sets that column. So these have other names.
_OF = bindparam("of", type_=Text)
"""The conversation's id."""
_DUE = func.coalesce(bindparam("due", type_=Double), now())
_LEASE_END = now() + bindparam("lease", type_=Double)
_WAITING = (j.conversation == _OF, ~j.done)

NEW_CONVERSATION: dict[str, Any] = {"claimed": False, "fence": 0, "stopping": False, "active_at": now(), "notes": {}}


def _make_claimable(insert: Upsert) -> Executable:
    due = insert.excluded.claimable_at
    sooner = case((or_(c.claimed, c.claimable_at < due), c.claimable_at), else_=due)
    new = insert.values(NEW_CONVERSATION | {"id": _OF, "claimable_at": _DUE})
    return new.on_conflict_do_update(index_elements=[c.id], set_={"claimable_at": sooner})


MAKE_CLAIMABLE = upserts(conversations, _make_claimable)
"""Marks the conversation as having work. It locks the row, so a worker that is releasing it can't miss the job."""


def _add_job(insert: Upsert) -> Executable:
    other = jobs.alias("other").c
    key, priority = bindparam("job_key", type_=Text), bindparam("job_priority", type_=Integer)
    ahead = select(func.count()).where(
        other.conversation == _OF, other.priority == priority, other.key != key, ~other.done, other.attempts == 0
    )
    new = insert.values(conversation=_OF, key=key, priority=priority, due_at=_DUE, created_at=now())
    new = new.values(notes={}, attempts=0, outages=0, done=False)
    return new.on_conflict_do_nothing().returning(ahead.scalar_subquery())


ADD_JOB = upserts(jobs, _add_job)
"""Returns how many others of its priority have not been begun, or no row for a duplicate."""

_READY = c.claimable_at <= select(now()).scalar_subquery()
FIRST_READY = select(c.id).where(_READY).order_by(c.claimable_at).limit(1)
_ESCALATING = exists().where(j.conversation == c.id, ~j.done, j.priority == int(Priority.ESCALATION))
FIRST_ESCALATION = FIRST_READY.where(_ESCALATING)


def _fair_order() -> Subquery:
    """The conversations that are ready or being worked on, each with its `rank`: channels take turns, and so do people.

    Those being worked on come first in their channel's line, so a channel that has many running gets the next one last.
    """
    actor = select(func.max(j.actor)).where(j.conversation == c.id, ~j.done).scalar_subquery()
    moment = select(now()).scalar_subquery()
    active = select(c.id, c.channel, c.claimed, c.claimable_at, actor.label("actor"))
    a = active.where(c.claimable_at.is_not(None), or_(c.claimed, c.claimable_at <= moment)).subquery().c
    own_rank = func.row_number().over(partition_by=a.actor, order_by=(a.claimed.desc(), a.claimable_at))
    own_backlog = func.count().over(partition_by=a.actor)
    p = (
        select(a.id, a.channel, a.claimed, a.claimable_at, own_rank.label("rank"), own_backlog.label("backlog"))
        .subquery()
        .c
    )
    rank = func.row_number().over(partition_by=p.channel, order_by=(p.rank, p.backlog, p.claimable_at))
    return select(p.id, rank.label("rank"), p.rank.label("own_rank"), p.backlog).subquery()


_LINE = _fair_order()
_CLAIM = (
    update(conversations)
    .values(claimed=True, fence=c.fence + 1, claimable_at=_LEASE_END)
    .returning(c.id, c.fence, c.notes, c.message_edits, c.stopping)
)
CLAIM_IF_FREE = _CLAIM.where(c.id == _OF, ~c.claimed)


@cache
def claim(*, take_over: bool, only_escalations: bool) -> Executable:
    """Claims up to `limit` ready conversations in fair order; with `take_over`, also those whose lease has ended."""
    free = or_(~c.claimed, c.id.not_in(bindparam("running"))) if take_over else ~c.claimed
    chosen = (
        select(c.id)
        .join(_LINE, _LINE.c.id == c.id)
        .where(_READY, free, *[_ESCALATING] * only_escalations)
        .order_by(_LINE.c.rank, _LINE.c.own_rank, _LINE.c.backlog, c.claimable_at)
        .limit(bindparam("limit"))
        .with_for_update(skip_locked=True, of=conversations)
        .cte("chosen")
        .prefix_with("MATERIALIZED", dialect="postgresql")
    )
    return _CLAIM.where(c.id.in_(select(chosen.c.id)))


def _begin_next_jobs() -> Executable:
    rank = func.row_number().over(
        partition_by=j.conversation, order_by=(j.attempts.desc(), j.priority, j.position, j.id)
    )
    due = (j.conversation.in_(bindparam("claimed")), ~j.done, or_(j.attempts > 0, j.due_at <= now()))
    line = select(j.id, rank.label("rank")).where(*due).subquery()
    return (
        update(jobs)
        .where(j.id.in_(select(line.c.id).where(line.c.rank == 1)))
        .values(attempts=j.attempts + 1)
        .returning(j.id, j.conversation, j.kind, j.payload, j.notes, j.due_at, j.attempts, j.outages, j.failures)
    )


BEGIN_NEXT_JOBS = _begin_next_jobs()
"""Begins an attempt at each conversation's next job: one that was begun before, or else the first by priority."""

CHANGE_JOB = update(jobs).where(j.id == bindparam("job"))

CANCEL_TIMERS = delete(jobs).where(*_WAITING, j.approval == bindparam("approval"), j.attempts == 0, j.due_at > now())


def _renew() -> Executable:
    held = tuple_(c.id, c.fence).in_(bindparam("held"))
    # A row that is locked is being written by its own job, and is renewed next time.
    free = select(c.id).where(held, c.claimed).with_for_update(skip_locked=True)
    renewal = update(conversations).where(c.id.in_(free)).values(claimable_at=_LEASE_END)
    return renewal.returning(c.id, c.fence, c.stopping)


RENEW = _renew()


def _release() -> Executable:
    earliest = now() + bindparam("delay", type_=Double)
    first_due = select(func.min(case((j.due_at > earliest, j.due_at), else_=earliest))).where(*_WAITING)
    return (
        update(conversations)
        .where(c.id == _OF, c.fence == bindparam("held"))
        .values(
            claimed=False,
            fence=c.fence + 1,
            claimable_at=first_due.scalar_subquery(),
            stopping=exists().where(*_WAITING, j.priority == int(Priority.STOP)),
            active_at=now(),
        )
        .returning(c.claimable_at <= now())
    )


RELEASE = _release()
"""Ends a claim. Returns whether the conversation is due again at once, or no row if the claim was lost."""
