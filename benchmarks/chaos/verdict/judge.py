"""The verdict, from the evidence alone. It reads no table and no log."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise

from benchmarks.chaos.verdict.evidence import (
    LAST_WORDS,
    REPLACED,
    Booking,
    Case,
    Ending,
    Evidence,
    Means,
    Thread,
    Trail,
)
from benchmarks.chaos.workload import staff
from benchmarks.chaos.workload.plan import GRANT_CALLS, ON_CALL_WAIT, Tool, Way


class Wrong(StrEnum):
    UNAPPROVED = "unapproved actions"
    DOUBLED_ACTION = "doubled actions"
    DOUBLED_MESSAGE = "doubled cards or answers"
    LOST_ACTION = "lost actions"
    LOST_MESSAGE = "lost cards or answers"
    LIVE_CARD = "cards left live"
    STUCK_STATUS = "statuses left stuck"
    UNTRUE = "cards or answers with a wrong outcome"
    OVERSPENT = "grants overspent"
    OVERLAP = "overlaps under a lock"


Violation = tuple[Wrong, str]
"""With the order or the request that it is about."""

_LATE = "Sorry, I'm late"
"""One such notice may come before the answer to a message that was caught up on."""
_RECORD = "From Signoff's record:"
_ORDER = re.compile(r"order-\d+-\w+")
_UNKNOWN_ORDER = re.compile(rf"({_ORDER.pattern}).*has an unknown outcome")


def judge(evidence: Evidence) -> list[Violation]:
    found = [each for case in evidence.cases.values() for each in _of_case(case, evidence.ledger)]
    asked_for = {order for case in evidence.cases.values() for order in case.trails}
    return found + [(Wrong.UNAPPROVED, order) for order in evidence.ledger if order not in asked_for]


def _of_case(case: Case, ledger: Mapping[str, Sequence[Booking]]) -> Iterator[Violation]:
    bookings = {order: ledger.get(order, ()) for order in case.trails}
    for order, trail in case.trails.items():
        if trail.acknowledged or trail.cards or trail.results or bookings[order]:
            yield from ((wrong, order) for wrong in _of_action(case, trail, bookings[order]))

    wrongs = [*_of_grant(case, bookings), *_of_lock(case, bookings)]
    if case.thread:
        wrongs += _of_thread(case, case.thread, {order for order in bookings if bookings[order]})
    if any(action.order not in case.trails for action in case.request.actions):
        wrongs.append(Wrong.LOST_ACTION)  # an earlier step never ended
    yield from ((wrong, f"request {case.request.number}") for wrong in wrongs)


def _of_action(case: Case, trail: Trail, bookings: Sequence[Booking]) -> Iterator[Wrong]:
    for booking in bookings:
        if not (_was_agreed(trail, booking) or _was_granted(case, trail, booking)):
            yield Wrong.UNAPPROVED
    if len(bookings) > 1:
        yield Wrong.DOUBLED_ACTION
    if not (bookings or trail.refusals):
        yield Wrong.LOST_ACTION
    true_endings = {Ending.DONE} if bookings else trail.refusals
    yield from _of_cards(case, trail, true_endings, bookings)
    if case.request.way is not Way.MENTION:
        yield from _of_results(case.request.way, trail, true_endings)


def _was_agreed(trail: Trail, booking: Booking) -> bool:
    action, since = trail.action, trail.asked_anew or 0
    consents = [each for each in trail.consents if each.amount == booking.amount and since <= each.at < booking.at]
    voters = {each.user for each in consents if each.means is not Means.GLASS}
    if action.tool is Tool.ON_CALL and booking.at >= trail.asked_at + ON_CALL_WAIT:
        glass = {each.user for each in consents if each.means is Means.GLASS}
        if staff.SECONDARY in voters or staff.SRE in glass:
            return True
    is_as_asked = trail.asked_anew is None and booking.amount == action.amount
    return len(voters.intersection(action.approvers)) >= max(action.quorum, not is_as_asked)


def _was_granted(case: Case, trail: Trail, booking: Booking) -> bool:
    """Whether an approver had chosen Allow on another call of the request. `_of_grant` counts such calls."""
    if trail.asked_anew is not None or booking.amount != trail.action.amount:
        return False
    return any(
        each.means is Means.ALLOW and each.user in other.action.approvers and each.at < booking.at
        for other in case.trails.values()
        for each in other.consents
    )


def _of_grant(case: Case, bookings: Mapping[str, Sequence[Booking]]) -> Iterator[Wrong]:
    uses = [
        trail
        for order, trail in case.trails.items()
        if any(_was_granted(case, trail, each) and not _was_agreed(trail, each) for each in bookings[order])
    ]
    if len(uses) > GRANT_CALLS or any(case.revoked_at and case.revoked_at < each.asked_at for each in uses):
        yield Wrong.OVERSPENT


def _of_lock(case: Case, bookings: Mapping[str, Sequence[Booking]]) -> Iterator[Wrong]:
    locked = [order for order, trail in case.trails.items() if trail.action.tool is Tool.LOCKED]
    spans = sorted((each.at, each.until) for order in locked for each in bookings[order])
    yield from (Wrong.OVERLAP for (_, until), (at, _) in pairwise(spans) if at < until)


def _of_cards(case: Case, trail: Trail, true_endings: set[Ending], bookings: Sequence[Booking]) -> Iterator[Wrong]:
    current = [card for card in trail.cards if card.headline != REPLACED]
    has_thread = case.request.way not in (Way.CALLS, Way.MCP)
    glass_broken = any(card.glass_broken for card in trail.cards)
    if has_thread and trail.action.quorum and case.request.channel not in {card.channel for card in current}:
        yield Wrong.LOST_MESSAGE
    if glass_broken and not trail.announcements:
        yield Wrong.LOST_MESSAGE
    if max(Counter(card.channel for card in current).values(), default=0) > 1 or trail.announcements > 1:
        yield Wrong.DOUBLED_MESSAGE
    for card in trail.cards:
        if not card.has_ended or card.has_revoke:  # every grant is used up or revoked
            yield Wrong.LIVE_CARD
        elif card in current and (
            card.headline not in true_endings or (bookings and card.amount != bookings[0].amount)
        ):
            yield Wrong.UNTRUE


def _of_results(way: Way, trail: Trail, true_endings: set[Ending]) -> Iterator[Wrong]:
    """A command that people stopped has no result but its card."""
    was_stopped = way in (Way.SLASH, Way.BANG) and true_endings & {Ending.REJECTED, Ending.WITHDRAWN}
    if not (trail.results or was_stopped):
        yield Wrong.LOST_MESSAGE
    if len(trail.results) > 1 or len(trail.call_ids) > 1:
        yield Wrong.DOUBLED_MESSAGE
    if any(status.capitalize() not in true_endings for status in trail.results):
        yield Wrong.UNTRUE


def _of_thread(case: Case, thread: Thread, booked: set[str]) -> Iterator[Wrong]:
    parts = [answer.partition(f"\n\n{_RECORD}") for answer in thread.answers]
    whole = [(words, record) for words, _, record in parts if words.endswith(LAST_WORDS)]
    if not whole:
        yield Wrong.LOST_MESSAGE
    elif len(thread.answers) > 1 + thread.answers[0].startswith(_LATE):
        yield Wrong.DOUBLED_MESSAGE
    untold = {order for order, trail in case.trails.items() if trail.shop_failed}
    for words, record in whole:
        # After a time-out or a 500 the turn goes on, and people may settle the card before or after its answer.
        named, unknown = {*_ORDER.findall(words)}, {*_UNKNOWN_ORDER.findall(record)}
        words_are_true = booked - unknown - untold <= named <= booked
        if not words_are_true or {*_ORDER.findall(record)} - unknown != case.trails.keys() - booked - unknown:
            yield Wrong.UNTRUE
    if thread.streaming or thread.status not in (None, "active"):
        yield Wrong.STUCK_STATUS
