"""What will be broken, and when. The seed fixes it; how it interleaves with the work is left to the machine."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import cycle, islice
from random import Random

from benchmarks.chaos.sizes import Size


class RequestStage(StrEnum):
    """A point in a request at which a mock can see a replica."""

    EVENT = "message delivered"
    MODEL = "model asked"
    CARD = "card being posted"
    CLICK = "click delivered"
    ACKNOWLEDGED = "click acknowledged"
    SENT = "request on its way to the shop"
    BOOKED = "request booked by the shop"
    UPDATE = "card being updated"
    STREAM = "stream being written"
    ANSWER = "answer being completed"
    LIMITED = "rate limit being waited out"


class ReplicaFaultKind(StrEnum):
    KILL = "kill -9"
    FREEZE = "freeze past the lease"
    CUT = "database connections cut"
    CLOCK = "clock set wrong"


class SiteFaultKind(StrEnum):
    IMMEDIATE_RESTART = "PostgreSQL restarted after an immediate shutdown"
    FAST_RESTART = "PostgreSQL restarted after a fast shutdown"
    POOLER_RESTART = "PgBouncer killed and restarted"
    FULL_DISK = "full disk"
    ROLLING_RESTART = "rolling restart with a changed file"


class SlackFaultKind(StrEnum):
    RATE_LIMIT = "Slack 429"
    SERVER_ERROR = "Slack 500"
    DROPPED_REPLY = "Slack reply dropped"


@dataclass(frozen=True)
class ReplicaFault:
    """Injected into the next replica that is seen at the stage, `delay` seconds later."""

    kind: ReplicaFaultKind
    stage: RequestStage
    delay: float


@dataclass(frozen=True)
class SlackFault:
    kind: SlackFaultKind
    method: str


@dataclass(frozen=True)
class SiteFault:
    """Strikes what the replicas share, or all of them in turn, whatever they are doing."""

    kind: SiteFaultKind
    leases: float = 0
    """How long it lasts, in lengths of the lease."""


AnyFault = ReplicaFault | SiteFault | SlackFault
Schedule = dict[int, list[AnyFault]]
"""By the number of the request at whose start they are set."""

_FROZEN_AT = (
    RequestStage.MODEL,
    RequestStage.LIMITED,
    RequestStage.CARD,
    RequestStage.ACKNOWLEDGED,
    RequestStage.BOOKED,
    RequestStage.UPDATE,
    RequestStage.STREAM,
)
_LEASES = (0.15, 1.1, 0.0, 0.3)
_METHODS = (
    "chat.postMessage",
    "chat.update",
    "chat.startStream",
    "chat.stopStream",
    "chat.appendStream",
    "agents.sessions.setStatus",
    "conversations.replies",
    "views.open",
)


def make_faults(seed: int, size: Size, requests: int) -> Schedule:
    random = Random(seed)
    slack_faults = [SlackFault(kind, method) for method in _METHODS for kind in SlackFaultKind]
    series: list[Sequence[AnyFault]] = [
        _replica_faults(random, ReplicaFaultKind.KILL, tuple(RequestStage), size.kills),
        _replica_faults(random, ReplicaFaultKind.FREEZE, _FROZEN_AT, size.freezes),
        _replica_faults(random, ReplicaFaultKind.CUT, tuple(RequestStage)[:-1], size.cuts),
        _replica_faults(random, ReplicaFaultKind.CLOCK, tuple(RequestStage)[:-1], size.wrong_clocks),
        list(islice(cycle(slack_faults), size.slack_faults)),
        _outages(size),
        [SiteFault(SiteFaultKind.ROLLING_RESTART)] * size.rolling_restarts,
    ]
    faults = defaultdict[int, list[AnyFault]](list)
    span = requests - max(12, requests * 0.03)  # a fault that is set later might find nothing left to hit
    for each in series:
        for index, fault in zip(random.sample(range(len(each)), len(each)), each, strict=True):
            faults[int((index + random.random()) / len(each) * span)].append(fault)
    return dict(faults)


def _outages(size: Size) -> list[SiteFault]:
    """Of each kind, the second outlasts the lease, and so does every fourth after it."""
    restarts = (SiteFaultKind.IMMEDIATE_RESTART, SiteFaultKind.FAST_RESTART, SiteFaultKind.POOLER_RESTART)
    counts = dict.fromkeys(restarts, size.database_restarts) | {SiteFaultKind.FULL_DISK: size.full_disks}
    return [SiteFault(kind, leases) for kind in counts for leases in islice(cycle(_LEASES), counts[kind])]


def _replica_faults(
    random: Random, kind: ReplicaFaultKind, stages: tuple[RequestStage, ...], count: int
) -> list[ReplicaFault]:
    """Half come a moment late, to reach the steps that no mock can see."""
    return [
        ReplicaFault(
            kind,
            stage,
            0 if stage in (RequestStage.SENT, RequestStage.BOOKED) else random.choice([0, random.uniform(0, 0.04)]),
        )
        for stage in islice(cycle(stages), count)
    ]
