"""One run: starts the mocks and the replicas, offers the load, waits for the work to end and has it judged."""

import asyncio
import gc
import re
import time
from collections import Counter
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from agents.tasks import cancel_and_wait
from benchmarks.chaos.deployment.breaks import BREAKS
from benchmarks.chaos.deployment.database import Database, running_database
from benchmarks.chaos.deployment.replicas import Replica, reserved_port
from benchmarks.chaos.faults.injector import Injector
from benchmarks.chaos.faults.router import Router
from benchmarks.chaos.faults.schedule import make_faults
from benchmarks.chaos.sizes import Size
from benchmarks.chaos.verdict.evidence import Evidence
from benchmarks.chaos.verdict.judge import Violation, Wrong, judge
from benchmarks.chaos.workload.load import Load, Stalled
from benchmarks.chaos.workload.office import Office
from benchmarks.chaos.workload.plan import Request, make_requests
from benchmarks.chaos.workload.script import Script
from benchmarks.chaos.workload.shop import Shop
from benchmarks.chaos.workload.staff import CALLER_VARIABLES
from bot.demo.fake_model.server import ModelServer
from bot.demo.fake_slack import Sandbox, Timing
from bot.slack.client.manifest import manifest
from storage.jobs.inbox import LEASE_SECONDS

NAMES = ("replica-1", "replica-2", "replica-3")
_POOLED = NAMES[1:]
_POOLER_LAG = 10
"""Seconds for which PgBouncer may still refuse a new replica after PostgreSQL is back."""
_START_WITHIN = 120
_RETRIES = (0, 1, 2, 4, 8, 8, 8, 15, 15, 30, 30, 60, 60, 60, 60)
"""Of an event that is not acknowledged. They span six minutes, as do Slack's own three."""
_REPORT_EVERY = 60.0
_SETTLED_AFTER = 120.0
"""Seconds after the end of a request from which its cards and messages are judged, while the run goes on."""
_BEYOND_REPAIR = (Wrong.UNAPPROVED, Wrong.DOUBLED_ACTION, Wrong.OVERSPENT, Wrong.OVERLAP)


class NoStart(Exception):
    pass


@dataclass(frozen=True)
class Findings:
    evidence: Evidence
    violations: list[Violation]
    injected: Counter[tuple[str, str]]
    load: Load
    troubles: list[str]
    has_pooler: bool
    interrupted: bool
    """The violations are then only those that no further work could have put right."""


async def run(seed: int, size: Size, broken: str | None, postgres: Path, folder: Path) -> Findings:
    """`postgres` is the folder of the server's programs. The logs are written to `folder`. Raises NoStart."""
    requests, replicas, evidence = make_requests(seed, size.actions), dict[str, Replica](), Evidence()
    faults = make_faults(seed, size, len(requests))
    faults.setdefault(0, []).extend(BREAKS[broken].faults if broken else ())
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(running_database(postgres, folder))
        _say_what_stands_in(database)
        injector = Injector(replicas, database, size.lease or LEASE_SECONDS)
        router = Router(NAMES, injector, Random(seed))
        injector.is_connected = router.is_connected
        sandbox = await enter(_sandbox(router))
        office = await enter(Office(sandbox, evidence, lambda: [each.url for each in replicas.values()], seed))
        shop = await enter(Shop(requests, evidence, injector))
        model = await enter(ModelServer(Script(requests, injector)))
        for name in NAMES:
            environment = {
                "SLACK_API_URL": f"{sandbox.url}/{name}/api/",
                "SLACK_BOT_TOKEN": sandbox.bot_token,
                "SLACK_APP_TOKEN": sandbox.app_token,
                "LLM_BASE_URL": model.url,
                "OPENAI_API_KEY": f"key-of-{name}",
                "SHOP_URL": shop.url,
                "SHOP_TOKEN": f"token-of-{name}",
                "DATABASE_URL": (name in _POOLED and database.pooled_url) or database.url,
                **CALLER_VARIABLES,
            }
            replicas[name] = Replica(
                environment, stack.enter_context(reserved_port()), folder / name, size.lease, broken
            )
        supervisors = [each.keep_running(lambda: database.disturbed_until + _POOLER_LAG) for each in replicas.values()]
        stack.push_async_callback(_end, [*map(asyncio.create_task, supervisors)])
        await _until_connected(router)

        def begin(request: Request) -> asyncio.Task[None]:
            for fault in faults.get(request.number, ()):
                injector.arm(fault, sandbox.faults)
            return office.begin(request)

        load, calls = (
            Load(requests, size, begin, database, router, sandbox.rate_limits),
            _SlackLog(sandbox, office, folder),
        )
        stack.callback(calls.close)
        stack.push_async_callback(injector.close)
        stack.push_async_callback(_end, [asyncio.create_task(_report(load, office, injector, shop, calls))])
        try:
            with suppress(Stalled):  # the judge says what is missing
                await load.offer()
                await load.wait_for_the_rest()
            await injector.disarm()
            await _settle(office, calls, database, injector.over_at, size.timeout / 3)
        except asyncio.CancelledError:
            violations, interrupted = _certain_violations(office, load), True
        else:
            violations, interrupted = judge(office.look_around()), False
    troubles = [trouble for replica in replicas.values() for trouble in replica.troubles]
    injected = injector.injected() + shop.injected
    return Findings(evidence, violations, injected, load, troubles, bool(database.pooled_url), interrupted)


class _SlackLog:
    """Moves the stand-in's record of calls to a file, so that it does not grow in memory."""

    def __init__(self, sandbox: Sandbox, office: Office, folder: Path) -> None:
        self._sandbox = sandbox
        self._office = office
        self._file = (folder / "slack.log").open("w")

    def flush(self) -> int:
        """Returns how many calls there have been since the last time."""
        calls = self._sandbox.calls
        for call in calls:
            result = call.error or (call.result.get("ts", "ok") if call.result else "fault")
            print(f"{call.method} {call.args | {'blocks': '...', 'view': '...'}} -> {result}", file=self._file)
        count = len(calls)
        calls.clear()
        self._sandbox.event_delivery.sent.clear()
        self._sandbox.faults.forget_spent()
        self._file.flush()
        return count

    def close(self) -> None:
        self.flush()
        self._file.writelines(f"request {number} is thread {root.ts}\n" for number, root in self._office.roots.items())
        self._file.close()


def _say_what_stands_in(database: Database) -> None:
    if not database.disk:
        print("A tmpfs can't be mounted, so a server that refuses every write stands in for a full disk.", flush=True)
    if not database.pooled_url:
        print("PgBouncer is not installed, so every replica connects directly.", flush=True)


def _sandbox(router: Router) -> Sandbox:
    app = manifest()
    scopes, events = app["oauth_config"]["scopes"]["bot"], app["settings"]["event_subscriptions"]["bot_events"]
    return Sandbox(page=router, scopes=scopes, events=events, timing=Timing(retries=_RETRIES))


async def _until_connected(router: Router) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_WITHIN):
            while router.connections < len(NAMES):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
            return
    raise NoStart


async def _report(load: Load, office: Office, injector: Injector, shop: Shop, calls: _SlackLog) -> None:
    began = time.monotonic()
    while True:
        for _ in range(6):
            await asyncio.sleep(_REPORT_EVERY / 6)
            calls.flush()
            gc.collect()
            gc.freeze()  # what is left is mostly evidence, and walking it again would stall the mocks
        violations, now = _certain_violations(office, load), time.monotonic()
        number, since = next(iter(load.open.items()), (None, now))
        examples = "".join(f"; {subject}: {wrong}" for wrong, subject in violations[:3])
        print(
            f"{(now - began) / 60:3.0f} min, {load.phase}: {load.actions_ended} actions ended, "
            f"{len(load.open)} requests open (request {number} for {now - since:.0f} s), "
            f"{injector.injected().total() + shop.injected.total()} faults, {len(violations)} violations{examples}",
            flush=True,
        )


def _certain_violations(office: Office, load: Load) -> list[Violation]:
    """Those that can be known while work goes on. A request that is lost shows only as one that stays open."""
    settled = time.monotonic() - _SETTLED_AFTER
    return [
        (wrong, subject)
        for wrong, subject in judge(office.look_around())
        if wrong in _BEYOND_REPAIR or load.ended_at.get(int(re.findall(r"\d+", subject)[0]), settled) < settled
    ]


async def _settle(office: Office, calls: _SlackLog, database: Database, over_at: float, patience: float) -> None:
    """Waits for what the last faults may still cause, and then until all is well or no message changes any more."""
    await asyncio.sleep(over_at - time.monotonic())
    calm_since = time.monotonic()
    while time.monotonic() < max(calm_since, office.screens.changed_at) + patience:
        calls.flush()
        await asyncio.sleep(2)
        unsent = await database.count("SELECT count(*) FROM outbox WHERE due_at IS NOT NULL")
        if unsent == 0 and not calls.flush() and not judge(office.look_around()):
            return


async def _end(tasks: Collection[asyncio.Task[None]]) -> None:
    """Raises what a task had raised before it was cancelled."""
    await cancel_and_wait(*tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()
