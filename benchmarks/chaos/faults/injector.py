"""Arms the schedule's faults, injects each when its moment comes, and counts those that were injected."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from itertools import count, cycle
from typing import Any

from benchmarks.chaos.deployment.database import Database
from benchmarks.chaos.deployment.replicas import Replica
from benchmarks.chaos.faults.schedule import (
    AnyFault,
    ReplicaFault,
    ReplicaFaultKind,
    RequestStage,
    SiteFault,
    SiteFaultKind,
    SlackFault,
    SlackFaultKind,
)
from bot.demo.fake_slack.web_api.faults import Fault, Faults

log = logging.getLogger(__name__)

_PAST_THE_LEASE = 4.0
_AFTER_WAKING = 3.0
"""Seconds in which a process that was frozen does what it had been about to do."""
_MINUTES_AHEAD = (180, -7, 12, -600, 540, -90, 3)
_BACK_WITHIN = 120


class Injector:
    def __init__(self, replicas: Mapping[str, Replica], database: Database, lease: float) -> None:
        self._replicas = replicas
        self._database = database
        self._lease = lease
        self._replica_faults: list[ReplicaFault] = []
        self._slack_faults: list[tuple[SlackFault, Fault]] = []
        self._under_way: set[asyncio.Task[Any]] = set()
        self._rolling, self._disturbing = asyncio.Lock(), asyncio.Lock()
        self._revisions, self._minutes_ahead = count(1), cycle(_MINUTES_AHEAD)
        self._injected = Counter[tuple[str, str]]()
        self.is_connected: Callable[[str], bool] = lambda _: True
        """Whether the replica of this name has a connection to Slack."""
        self.over_at = 0.0
        """When the last lease that a fault may have orphaned has ended."""

    def arm(self, fault: AnyFault, slack: Faults) -> None:
        """Raises what an earlier fault's injection raised, if any."""
        for task in [each for each in self._under_way if each.done()]:
            self._under_way.remove(task)
            task.result()
        match fault:
            case ReplicaFault():
                self._replica_faults.append(fault)
            case SiteFault():
                self._start(self._roll() if fault.kind is SiteFaultKind.ROLLING_RESTART else self._disturb(fault))
            case SlackFault(SlackFaultKind.RATE_LIMIT, method):
                self._slack_faults.append((fault, slack.rate_limit(method)))
            case SlackFault(SlackFaultKind.SERVER_ERROR, method):
                self._slack_faults.append((fault, slack.server_error(method)))
            case SlackFault(SlackFaultKind.DROPPED_REPLY, method):
                self._slack_faults.append((fault, slack.drop_reply(method)))

    async def disarm(self) -> None:
        """Waits for the faults that are under way."""
        while self._under_way:
            self._replica_faults.clear()
            await self._under_way.pop()
        self._replica_faults.clear()
        for _, fault in self._slack_faults:
            fault.release()

    async def close(self) -> None:
        """Begins no further step of any fault."""
        self._replica_faults.clear()
        for task in self._under_way:
            task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)

    def injected(self) -> Counter[tuple[str, str]]:
        """How many faults were injected, by kind and by stage or method."""
        return self._injected + Counter((each.kind, each.method) for each, fault in self._slack_faults if fault.hits)

    async def sees(self, stage: RequestStage, name: str) -> bool:
        """Injects a fault that is armed for this stage, if any. True if that killed the replica at once."""
        fault = next((each for each in self._replica_faults if each.stage is stage and self._may(each, name)), None)
        if fault is None:
            return False
        self._replica_faults.remove(fault)
        if not fault.delay and fault.kind is not ReplicaFaultKind.CLOCK:
            return await self._inject(fault, name) and fault.kind is ReplicaFaultKind.KILL
        self._start(self._inject(fault, name))
        return False

    def _start(self, work: Coroutine[None, None, Any]) -> None:
        self._under_way.add(asyncio.create_task(work))

    def _may(self, fault: ReplicaFault, name: str) -> bool:
        one_is_frozen = any(each.frozen for each in self._replicas.values())
        return self._replicas[name].running and not (fault.kind is ReplicaFaultKind.FREEZE and one_is_frozen)

    async def _inject(self, fault: ReplicaFault, name: str) -> bool:
        if fault.delay:
            await asyncio.sleep(fault.delay)
        if not (self._may(fault, name) and await self._apply(fault.kind, self._replicas[name])):
            self._replica_faults.append(fault)
            return False
        self._note(fault.kind, fault.stage, name)
        return True

    async def _apply(self, kind: ReplicaFaultKind, replica: Replica) -> bool:
        match kind:
            case ReplicaFaultKind.KILL:
                replica.kill()
            case ReplicaFaultKind.FREEZE:
                replica.freeze(self._lease + _PAST_THE_LEASE)
                self.over_at = max(self.over_at, replica.wakes_at + _AFTER_WAKING)
            case ReplicaFaultKind.CUT:
                return await self._database.cut_connections()
            case ReplicaFaultKind.CLOCK:
                return await replica.set_clock(60 * next(self._minutes_ahead))
        return True

    async def _disturb(self, fault: SiteFault) -> None:
        seconds = fault.leases * self._lease
        async with self._disturbing:
            log.info("Beginning: %s, for %.1f s", fault.kind, seconds)
            if fault.kind is SiteFaultKind.FULL_DISK:
                if not await self._database.fill_disk(seconds):
                    return
            elif fault.kind is SiteFaultKind.POOLER_RESTART:
                if not self._database.pooled_url:
                    return
                await self._database.restart_pooler(seconds)
            else:
                await self._database.restart(seconds, immediate=fault.kind is SiteFaultKind.IMMEDIATE_RESTART)
            self._note(fault.kind)

    async def _roll(self) -> None:
        """One replica after another gets the new file, once the one before it is connected again."""
        async with self._rolling:
            revision = next(self._revisions)
            for name, replica in self._replicas.items():
                await self._until_connected(name)
                log.info("SIGTERM for %s, with revision %s", name, revision)
                replica.write_file(revision)
                await replica.terminate()
                await self._until_connected(name)
            self._note(SiteFaultKind.ROLLING_RESTART)

    async def _until_connected(self, name: str) -> None:
        replica, give_up = self._replicas[name], time.monotonic() + _BACK_WITHIN
        while not (replica.running and self.is_connected(name)):
            if time.monotonic() > give_up:
                replica.troubles.append(f"{name} was not connected for {_BACK_WITHIN} s")
                return
            await asyncio.sleep(0.1)

    def _note(self, kind: str, stage: str = "", name: str = "") -> None:
        log.info("Injected: %s", ", ".join(filter(None, [kind, name, stage])))
        self._injected[kind, stage] += 1
        self.over_at = max(self.over_at, time.monotonic() + self._lease)
