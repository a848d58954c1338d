"""Takes conversations out of every table, for retention and for `signoff forget`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Table, Text, and_, cast, delete, exists, false, func, or_, select, union, update

from storage import tables
from storage.audit.chain import names
from storage.calls.totals import MAY_HAVE_TAKEN_EFFECT
from storage.checkpoints import tables as checkpoints
from storage.database import Transaction
from storage.tables import approvals, conversations, glass_reviews, jobs, ledger, notes, usage

REDELIVERY = 2 * 24 * 3600.0
"""Seconds for which a job's key is kept after erasure, since Slack can deliver an event again for a day."""

DELETED = (
    tables.alert_threads,
    tables.approvals,
    tables.side_runs,
    tables.direct_calls,
    tables.doubts,
    tables.files,
    tables.ledger_groups,
    tables.message_batches,
    tables.notices,
    tables.outbox,
    tables.requests,
    tables.team_records,
)
"""Tables whose rows are deleted with their conversation. A test checks that every table is in one of these lists."""
SPECIAL = (conversations, glass_reviews, jobs, ledger, notes, usage)
UNTOUCHED = (
    tables.audit,
    tables.audit_push,
    tables.control,
    tables.firings,
    tables.rate_limits,
    tables.catch_up_marks,
    tables.oauth_tokens,
    tables.schedules,
    tables.signed_bodies,
    tables.starts,
    tables.triggers,
)
"""Tables that hold nothing from a conversation, and the audit log, which `audit_erasure` redacts."""

_NOWHERE = ""
"""The conversation id of a row that is kept after its conversation was erased."""
_COMMAND = "call:slack:"
"""Begins the conversation of a command's call. Its thread's conversation and its message's ts follow `call:`."""
_c = conversations.c
_REVIEWED = glass_reviews.c.reviewed_by.is_not(None)

IDLE = and_(
    _c.claimable_at.is_(None), ~_c.claimed, ~exists().where(approvals.c.conversation == _c.id, approvals.c.open)
)


@dataclass(frozen=True)
class Counted:
    """What a tool's running totals need of its past calls."""

    seconds: float
    args: frozenset[str]


Totals = Mapping[str, Counted]


async def erase(tx: Transaction, ids: Sequence[str], totals: Totals, at: float) -> None:
    """Erases conversations, which must be idle and locked. Agents' notes are left to the caller."""
    for table in DELETED:
        await tx.execute(delete(table).where(table.c.conversation.in_(ids)))
    await checkpoints.erase(tx, ids)
    await tx.execute(delete(glass_reviews).where(glass_reviews.c.conversation.in_(ids), _REVIEWED))
    # Budgets still count what was spent.
    await tx.execute(update(usage).where(usage.c.conversation.in_(ids)).values(conversation=_NOWHERE, turn=""))

    theirs = jobs.c.conversation.in_(ids)
    emptied: dict[str, object] = {"conversation": _NOWHERE, "actor": None, "payload": {}, "notes": {}}
    await tx.execute(update(jobs).where(theirs, _redeliverable(at)).values(emptied))
    await tx.execute(delete(jobs).where(theirs))

    theirs = ledger.c.conversation.in_(ids)
    needed = select(ledger.c.key, ledger.c.tool, ledger.c.args).where(theirs, _counted(totals, at))
    for key, tool, args in (await tx.execute(needed)).all():
        kept = {name: value for name, value in args.items() if name in totals[tool].args}
        bare = {"conversation": _NOWHERE, "turn": "", "result": "", "args": kept, "grouped_for": ""}
        await tx.execute(update(ledger).where(ledger.c.key == key).values(bare))
    await tx.execute(delete(ledger).where(theirs))
    await tx.execute(delete(conversations).where(_c.id.in_(ids)))


def remains(totals: Totals, at: float) -> dict[Table, ColumnElement[bool]]:
    """The rows that an erasure had to leave, and that nothing needs any longer."""
    groups = tables.ledger_groups
    return {
        jobs: and_(jobs.c.conversation == _NOWHERE, ~_redeliverable(at)),
        ledger: and_(ledger.c.conversation == _NOWHERE, ~_counted(totals, at)),
        glass_reviews: and_(_REVIEWED, ~exists().where(approvals.c.id == glass_reviews.c.approval)),
        groups: and_(groups.c.conversation == _NOWHERE, ~exists().where(ledger.c.key == groups.c.call)),
    }


async def drop_remains(tx: Transaction, totals: Totals, at: float) -> None:
    for table, unneeded in remains(totals, at).items():
        await tx.execute(delete(table).where(unneeded))


def _redeliverable(at: float) -> ColumnElement[bool]:
    return and_(jobs.c.key.is_not(None), jobs.c.created_at > at - REDELIVERY)


def _counted(totals: Totals, at: float) -> ColumnElement[bool]:
    recent = (and_(ledger.c.tool == tool, ledger.c.at >= at - each.seconds) for tool, each in totals.items())
    return and_(MAY_HAVE_TAKEN_EFFECT, or_(false(), *recent))


async def ending_in(tx: Transaction, suffix: str) -> set[str]:
    """The conversations whose id ends in `suffix`, including those of which retention has left only notes."""
    found = (select(id).where(id.endswith(suffix, autoescape=True)) for id in (_c.id, notes.c.conversation))
    commands = select(_c.id).where(_c.id.startswith(_COMMAND), _c.id.contains(f"{suffix}:", autoescape=True))
    return set(await tx.scalars(union(*found, commands)))


async def of_person(tx: Transaction, person: str) -> set[str]:
    """The conversations in which the person addressed the bot, or said something that it read."""
    asked = union(
        select(jobs.c.conversation).where(names(jobs.c.actor, person)),
        select(approvals.c.conversation).where(names(approvals.c.requester, person)),
        select(usage.c.conversation).where(names(usage.c.person, person)),
        select(tables.direct_calls.c.conversation).where(tables.direct_calls.c.caller == person),
    )
    named = select(_c.id, _c.notes).where(cast(_c.notes, Text).contains(person, autoescape=True))
    heard = {row.id for row in await tx.execute(named) if person in row.notes.get("people", ())}
    return {*await tx.scalars(asked), *heard} - {_NOWHERE}


async def with_offshoots(tx: Transaction, ids: Collection[str]) -> list[str]:
    """The given conversations that exist, with their side conversations, commands and continuations."""
    found = set(ids)
    carrying = select(_c.id, _c.notes["continues"].as_string().label("source")).subquery()
    copies = (await tx.execute(select(carrying).where(carrying.c.source.is_not(None)))).all()
    while more := {copy for copy, source in copies if source in found} - found:
        found |= more
    commands = await tx.scalars(select(_c.id).where(_c.id.startswith(_COMMAND)))
    found |= {each for each in commands if each.removeprefix("call:").rpartition(":")[0] in found}
    wanted = [*found, *(f"{each}:beside" for each in found)]
    return sorted(await tx.scalars(select(_c.id).where(_c.id.in_(wanted))))


async def lock_and_find_busy(tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Locks the conversations against new jobs until the transaction ends, and returns those that are busy."""
    await tx.execute(select(_c.id).where(_c.id.in_(ids)).order_by(_c.id).with_for_update())
    return sorted(await tx.scalars(select(_c.id).where(_c.id.in_(ids), ~IDLE)))


async def count(tx: Transaction, ids: Sequence[str], person: str | None) -> dict[str, int]:
    """How much would be erased, by the kinds of thing that people would recognise."""
    things = {
        "tool calls": ledger.c.conversation.in_(ids),
        "approvals": approvals.c.conversation.in_(ids),
        "files": tables.files.c.conversation.in_(ids),
        "notes": _notes_of(ids, person),
        "details of break glass": _reviews_of(ids, person),
    }
    return {name: await tx.scalar(select(func.count()).where(where)) or 0 for name, where in things.items()}


async def erase_traces(tx: Transaction, ids: Sequence[str], person: str | None) -> None:
    """Erases what retention leaves: agents' notes, unreviewed break glass's details, and the person's name on usage.

    The use of break glass itself stays until it is reviewed, so that nobody can have their own forgotten.
    """
    await tx.execute(update(glass_reviews).where(_reviews_of(ids, person)).values(details=None))
    await tx.execute(delete(notes).where(_notes_of(ids, person)))
    if person:
        await tx.execute(update(usage).where(names(usage.c.person, person)).values(person=""))


def _reviews_of(ids: Sequence[str], person: str | None) -> ColumnElement[bool]:
    own = [names(glass_reviews.c.requester, person)] if person else []
    return and_(glass_reviews.c.details.is_not(None), or_(glass_reviews.c.conversation.in_(ids), *own))


def _notes_of(ids: Sequence[str], person: str | None) -> ColumnElement[bool]:
    own = [names(notes.c.author, person), notes.c.scope == f"person:{person}"] if person else []
    return or_(notes.c.conversation.in_(ids), *own)
