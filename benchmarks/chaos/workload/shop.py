"""A shop that books every request it gets. It ignores idempotency keys, so nothing hides a double."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from itertools import cycle

from aiohttp import web

from benchmarks.chaos.faults.injector import Injector
from benchmarks.chaos.faults.schedule import RequestStage
from benchmarks.chaos.verdict.evidence import Booking, Evidence
from benchmarks.chaos.workload.plan import Request, Tool, request_of
from bot.demo.fake_services.loopback import LoopbackServer

_WORK_UNDER_A_LOCK = 1.0
"""Seconds, so that calls which are not kept apart do overlap."""
_FAILS_EVERY = 20


class ShopFaultKind(StrEnum):
    AFTER_ACTING = "shop acts, then answers 500"
    WITHOUT_ACTING = "shop answers 500 without acting"


class Shop(LoopbackServer):
    def __init__(self, requests: Sequence[Request], evidence: Evidence, injector: Injector) -> None:
        super().__init__(web.post("/bookings", self._book))
        self._requests = requests
        self._evidence = evidence
        self._injector = injector
        self._faults = cycle(each for kind in ShopFaultKind for each in (*[None] * (_FAILS_EVERY - 1), kind))
        self.injected = Counter[tuple[str, str]]()
        """By kind and by tool."""

    async def _book(self, request: web.Request) -> web.Response:
        replica, args = request.headers["Authorization"].removeprefix("Bearer token-of-"), await request.json()
        order, fault, now = args["order"], next(self._faults), time.monotonic()
        tool = self._requests[request_of(order)].actions[0].tool
        work, bookings = _WORK_UNDER_A_LOCK if tool is Tool.LOCKED else 0, self._evidence.ledger[order]
        # Booked before the injector is told, which may take a while, so that people never miss a request in hand.
        booked = [] if fault is ShopFaultKind.WITHOUT_ACTING else [Booking(args["amount"], now, now + work)]
        bookings += booked
        if await self._injector.sees(RequestStage.SENT, replica):
            bookings[:] = [each for each in bookings if each not in booked]
            return web.Response(status=499)  # the request died with its sender
        if fault:
            self.injected[fault, tool] += 1
            self._evidence.cases[request_of(order)].trails[order].shop_failed = True
        if booked:
            await self._injector.sees(RequestStage.BOOKED, replica)
        if fault:  # at once, so a lock must outlast its call
            return web.Response(status=500)
        await asyncio.sleep(work)
        return web.json_response({"receipt": "issued"})
