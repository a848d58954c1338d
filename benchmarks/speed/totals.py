"""What a call with a running total costs at the gate, among many calls for other orders. No bot takes part."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from statistics import median
from tempfile import TemporaryDirectory

from sqlalchemy import insert, text

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal, Run
from approvals.rules.conditions import Condition
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Rule
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import Outcome
from benchmarks.speed.bench import Bench
from benchmarks.speed.mocks import Misbehaved
from benchmarks.speed.report import Cost, Figure
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from storage.tables import ledger
from tests.rig.approvals import PARAMETERS, call, deps

OTHER_CALLS = 50_000
SAMPLES = 200

_POLICY = Policy(
    {
        "refund": ToolPolicy(
            rules=(Rule(Condition("totals.paid <= 100"), Allow("small")),),
            totals={"paid": Total("amount", ("order",), timedelta(days=1))},
        )
    }
)

Timer = Callable[[str], Awaitable[float]]
"""Makes one refund for the order, and gives the milliseconds that it took."""


async def totals(bench: Bench) -> list[Figure]:
    began, cpu = time.perf_counter(), time.process_time()
    others, samples = bench.scaled(OTHER_CALLS), bench.scaled(SAMPLES)
    with bench.server.database() as crowded, bench.server.database() as empty, TemporaryDirectory() as folder:
        figures = [
            await compare("PostgreSQL", crowded, empty, others, samples),
            await compare("SQLite", f"sqlite:///{folder}/crowded", f"sqlite:///{folder}/empty", others, samples),
        ]
    bench.costs.append(Cost("totals", time.perf_counter() - began, 0, time.process_time() - cpu, None))
    return figures


async def compare(kind: str, crowded: str, empty: str, others: int, samples: int) -> Figure:
    async with _gate(crowded, others) as among_others, _gate(empty, 0) as alone:
        times: dict[Timer, list[float]] = {among_others: [], alone: []}
        for number in range(samples):
            for refund in reversed(times) if number % 2 else times:
                times[refund].append(await refund(f"new-{number}"))
    ours, reference = map(median, times.values())
    name = f"A call with a running total among {others:,} for other orders, against none, on {kind}"
    return Figure(name, "ms", ours, reference, at_most=1.2)


@asynccontextmanager
async def _gate(url: str, others: int) -> AsyncIterator[Timer]:
    async with open_database(url) as database, Inbox(database, lease=3600).hold("c") as claim:
        clearance = Clearance(deps(database, _POLICY))

        async def refund(order: str) -> float:
            made = call(order, 5, order=order)
            proposal, began = Proposal(made, "", PARAMETERS), time.perf_counter()
            if not isinstance(step := await clearance.advance(claim, proposal), Run):
                raise Misbehaved(f"A refund within the total was not allowed: {step}")
            await clearance.finish(claim, proposal, Outcome(status="ok", text=""))
            return (time.perf_counter() - began) * 1000

        paid = {"turn": "t", "tool": "refund", "state": "ok", "result": "", "position": 0, "at": time.time()}
        rows = [
            paid | {"key": f"k{n}", "conversation": f"c{n}", "args": {"order": f"old-{n}", "amount": 90}}
            for n in range(others)
        ]
        if rows:
            async with database.transaction() as tx:
                await tx.execute(insert(ledger), rows)
        await refund("warm-up")
        if not database.is_sqlite:  # as autovacuum would
            async with database.statements() as tx:
                await tx.execute(text("VACUUM ANALYZE"))
        yield refund
