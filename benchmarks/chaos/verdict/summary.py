"""What a run's workload came to, for its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from pprint import pformat

from benchmarks.chaos.verdict.evidence import Evidence
from benchmarks.chaos.verdict.judge import Violation
from benchmarks.chaos.workload.plan import Tool, request_of


def tables(evidence: Evidence) -> dict[str, Mapping[str, int]]:
    """By title."""
    planned = [(case.request.way, action) for case in evidence.cases.values() for action in case.request.actions]
    return {
        f"Gated actions: {len(planned)}, in {len(evidence.cases)} requests": Counter(way.value for way, _ in planned),
        "What people were to do, if asked": Counter(action.decision.value for _, action in planned),
        "What came of them": outcomes(evidence),
        "People and programs": dict(sorted(evidence.did.items())),
    }


def outcomes(evidence: Evidence) -> dict[str, int]:
    trails = [trail for case in evidence.cases.values() for trail in case.trails.values()]
    booked = [trail for trail in trails if evidence.ledger.get(trail.action.order)]
    return {
        "booked by the shop": len(booked),
        "booked in a batch": sum(trail.action.tool is Tool.BATCHED for trail in booked),
        "booked under a grant": sum(trail.action.tool is Tool.GRANTED and not trail.consents for trail in booked),
        "booked under a lock": sum(trail.action.tool is Tool.LOCKED for trail in booked),
        "booked with the glass broken": sum(bool(trail.announcements) for trail in booked),
        "booked with a quorum of two": sum(trail.action.quorum == 2 for trail in booked),
        "shown on a copy by direct message": sum(any(card.channel[0] == "D" for card in each.cards) for each in trails),
    }


def write_cases(evidence: Evidence, violations: Sequence[Violation], path: Path) -> None:
    """The evidence behind each violation, for finding its cause."""
    with path.open("w") as log:
        for wrong, subject in violations:
            case = evidence.cases.get(request_of(subject.replace(" ", "-")))
            bookings = {order: evidence.ledger.get(order) for order in (case.trails if case else ())}
            shown = (
                (case.request.way, case.trails[subject], bookings[subject]) if case and subject in bookings else None
            )
            print(f"{wrong}: {subject}", pformat(shown or (case, bookings), width=200), "", sep="\n", file=log)
