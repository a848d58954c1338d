"""One row per tool call: the record that keeps a call from running twice."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, TypedDict

from sqlalchemy import and_, bindparam, case, exists, func, insert, or_, select, update

from storage.database import Transaction, now
from storage.tables import approvals, conversations, ledger


class State(StrEnum):
    WAITING = "waiting"
    STARTED = "started"
    OK = "ok"
    FAILED = "failed"
    UNKNOWN = "unknown"
    NOT_RUN = "not_run"


@dataclass(frozen=True)
class LedgerEntry:
    key: str
    conversation: str
    turn: str
    tool: str
    args: dict[str, Any]
    state: State
    position: int
    """Its place among all calls when the rules last saw these arguments."""
    at: float
    result: str = ""
    """The tool's own words, or why it did not run."""
    parent: str | None = None
    """The key of the `task` call whose subagent made this one."""
    fence: int | None = None
    """The number of the claim under which it was last started."""
    resource: str | None = None
    """The `digest` of the preview that shows what it changes."""
    affects: str | None = None
    """The `digest` of the thing that it changes, for the cards of other calls on that thing."""
    series: str | None = None
    """Shared by the calls of one tool with `batch` that were proposed in one step."""
    series_number: int | None = None


Locks = Sequence[Mapping[str, Sequence[str]]]


class Starting(TypedDict):
    """The columns that are set when a call starts."""

    fence: int
    resource: str | None
    locks: Locks | None
    in_line_since: float | None
    locked_until: float | None


@dataclass(frozen=True)
class InLine:
    """A call that is changing some resources, or is cleared to and waits for them."""

    key: str
    conversation: str
    resources: Locks
    running: bool
    held: bool
    """No worker is attending to it."""
    unanswered: bool
    """It left no result a short while ago, and may still be running."""

    @property
    def holds_lock(self) -> bool:
        return self.running or self.unanswered


@dataclass(frozen=True)
class Start:
    """When a call was last started, and how it stands."""

    key: str
    at: float
    state: State


def digest(*values: Any) -> str:
    """The same for JSON values that a service may take to be the same, such as "a7 " and "A7", or 7 and 7.0."""
    return hashlib.sha256(json.dumps(_normalised(values), sort_keys=True).encode()).hexdigest()[:32]


def _normalised(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip().casefold()
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, dict):
        return {name: _normalised(each) for name, each in value.items()}
    return [*map(_normalised, value)] if isinstance(value, list | tuple) else value


def _entry(row: Any) -> LedgerEntry:
    values: dict[str, Any] = {**row._asdict(), "state": State(row.state), "result": row.result or ""}
    values.pop("approval", None)
    return LedgerEntry(**values)


_COLUMNS = [ledger.c[field.name] for field in fields(LedgerEntry)]
_WHY_NOT_RUN = case((ledger.c.state == State.NOT_RUN, ledger.c.result)).label("result")
_WITHOUT_RESULTS = [_WHY_NOT_RUN if column.name == "result" else column for column in _COLUMNS]

_GET = select(*_COLUMNS).where(ledger.c.key == bindparam("key"))
_ROUNDS = select(approvals.c.document).where(approvals.c.call == ledger.c.key).order_by(approvals.c.round.desc())
_GET_WITH_APPROVAL = _GET.add_columns(_ROUNDS.limit(1).scalar_subquery().label("approval"))
_ADD = insert(ledger)
_MOVE = (
    update(ledger)
    .where(ledger.c.key == bindparam("call"), ledger.c.state == bindparam("source"))
    .returning(ledger.c.key)
)
_IN_TURN = (ledger.c.conversation == bindparam("conversation"), ledger.c.turn == bindparam("turn"))
_OF_TURN = select(*_COLUMNS).where(*_IN_TURN).order_by(ledger.c.position)
_OF_TURN_WITHOUT_RESULTS = _OF_TURN.with_only_columns(*_WITHOUT_RESULTS)


async def get(tx: Transaction, key: str) -> LedgerEntry | None:
    row = (await tx.execute(_GET, {"key": key})).first()
    return _entry(row) if row else None


async def get_with_approval(tx: Transaction, key: str) -> tuple[LedgerEntry | None, dict[str, Any] | None]:
    """The call's entry, and the document of its latest approval."""
    row = (await tx.execute(_GET_WITH_APPROVAL, {"key": key})).first()
    return (_entry(row), row.approval) if row else (None, None)


async def any_in(tx: Transaction, keys: Collection[str], states: Collection[State]) -> bool:
    return bool(await tx.scalar(select(exists().where(ledger.c.key.in_(keys), ledger.c.state.in_(states)))))


async def add(tx: Transaction, entry: LedgerEntry, starting: Starting | None = None) -> None:
    await tx.execute(_ADD, {**vars(entry), **(starting or {})})


async def move(
    tx: Transaction, key: str, source: State, target: State, *, keep_lock: bool = False, **values: Any
) -> None:
    """Fails, and so undoes the transaction, unless the call is in the state `source`.

    The call gives up its locks, unless its outcome is unknown or `keep_lock` is set.
    """
    if "args" in values or "at" in values:
        values["grouped_for"] = ""  # running totals must look at it again
    if not (keep_lock or target is State.UNKNOWN):
        values = {"in_line_since": None, "locked_until": None} | values
    (await tx.execute(_MOVE, {"call": key, "source": source, "state": target, **values})).one()


async def replace_result(tx: Transaction, key: str, result: str) -> None:
    await tx.execute(update(ledger).where(ledger.c.key == key).values(result=result))


async def of_turn(tx: Transaction, conversation: str, turn: str, *, results: bool = True) -> list[LedgerEntry]:
    """Without `results`, what the tools returned is left out: it can be megabytes long."""
    query = _OF_TURN if results else _OF_TURN_WITHOUT_RESULTS
    return [_entry(row) for row in await tx.execute(query, {"conversation": conversation, "turn": turn})]


async def unfinished(tx: Transaction, conversation: str) -> list[LedgerEntry]:
    query = select(*_COLUMNS).where(
        ledger.c.conversation == conversation, ledger.c.state.in_([State.WAITING, State.STARTED])
    )
    return [_entry(row) for row in await tx.execute(query)]


async def last_unfinished(tx: Transaction, prefix: str) -> LedgerEntry | None:
    """The latest call that is waiting or started in a conversation whose id begins so."""
    live = ledger.c.state.in_([State.WAITING, State.STARTED])
    query = select(*_COLUMNS).where(live, ledger.c.conversation.startswith(prefix, autoescape=True))
    row = (await tx.execute(query.order_by(ledger.c.position.desc()).limit(1))).first()
    return _entry(row) if row else None


async def starts_on(tx: Transaction, resource: str) -> list[Start]:
    query = select(ledger.c.key, ledger.c.at, ledger.c.state).where(ledger.c.resource == resource)
    return [Start(key, at, State(state)) for key, at, state in await tx.execute(query.order_by(ledger.c.key))]


async def forget_ended_on(tx: Transaction, resource: str) -> None:
    """For just before another call starts on it, so that `starts_on` reads few rows."""
    ended = ledger.c.state.in_([State.OK, State.FAILED])
    await tx.execute(update(ledger).where(ledger.c.resource == resource, ended).values(resource=None))


async def line(tx: Transaction, at: float) -> list[InLine]:
    """The calls that hold a lock, and then those that wait for one, the longest-waiting first.

    A started call holds its locks while the worker that started it keeps its lease. If it leaves no result, it keeps
    them until its `locked_until`.
    """
    c, own = conversations.c, ledger.c
    leased = exists().where(c.id == own.conversation, c.fence == own.fence, c.claimed, c.claimable_at > now())
    running = and_(own.state == State.STARTED, leased)
    held, approved = (
        exists().where(approvals.c.call == own.key, approvals.c.status == s) for s in ("held", "approved")
    )
    unanswered = and_(own.locked_until > at, ~running)
    query = select(own.key, own.conversation, own.locks, running, held, unanswered)
    query = query.where(own.in_line_since >= 0, or_(running, held, approved, unanswered))
    found = [
        InLine(*row[:3], running=bool(row[3]), held=bool(row[4]), unanswered=bool(row[5]))
        for row in await tx.execute(query.order_by(own.in_line_since, own.position))
    ]
    return sorted(found, key=lambda each: not each.holds_lock)


async def extend_lock(tx: Transaction, key: str, until: float) -> None:
    """Does nothing for a call that has no lock."""
    locked = (ledger.c.key == key, ledger.c.locked_until.is_not(None))
    await tx.execute(update(ledger).where(*locked).values(locked_until=until))


async def join_line(tx: Transaction, key: str, locks: Locks, at: float) -> None:
    """A call that is in line already keeps its place. A `move` takes it out."""
    since = func.coalesce(ledger.c.in_line_since, at)
    await tx.execute(update(ledger).where(ledger.c.key == key).values(locks=locks, in_line_since=since))


async def leave_line(tx: Transaction, key: str) -> None:
    await tx.execute(update(ledger).where(ledger.c.key == key).values(in_line_since=None))


async def failed_before(tx: Transaction, conversation: str, series: str, number: int) -> bool:
    """Whether a call of the series with a lower number failed, or left no result."""
    earlier = (ledger.c.conversation == conversation, ledger.c.series == series, ledger.c.series_number < number)
    return bool(await tx.scalar(select(exists().where(*earlier, ledger.c.state.in_([State.FAILED, State.UNKNOWN])))))
