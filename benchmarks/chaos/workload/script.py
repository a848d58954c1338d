"""The scripted model. It proposes a request's actions step by step, and then reports what it was told of each."""

import asyncio
import json
import re
from collections.abc import Sequence

from benchmarks.chaos.faults.injector import Injector
from benchmarks.chaos.faults.schedule import RequestStage
from benchmarks.chaos.verdict.evidence import report
from benchmarks.chaos.workload.plan import Request
from bot.demo.fake_model.request import ModelRequest, ToolCall
from bot.demo.fake_model.server import Completion

_THINKING = 0.1
_SLOW_WORD = 0.15
"""Every third answer is slow enough to be streamed in several pieces."""


class Script:
    def __init__(self, requests: Sequence[Request], injector: Injector) -> None:
        self._requests = requests
        self._injector = injector

    async def __call__(self, asked: ModelRequest) -> Completion:
        await self._injector.sees(RequestStage.MODEL, asked.headers["Authorization"].removeprefix("Bearer key-of-"))
        await asyncio.sleep(_THINKING)
        request = self._requests[int(re.findall(r"request (\d+)", asked.last_user)[-1])]
        if steps := request.steps[sum(bool(message.tool_calls) for message in asked.messages) :]:
            return Completion(calls=tuple(ToolCall(action.tool, json.dumps(action.args)) for action in steps[0]))
        told = {message.tool_call_id: message.text for message in asked.messages}
        booked = [
            json.loads(call.arguments)["order"]
            for message in asked.messages
            for call in message.tool_calls
            if "receipt" in told[call.id] or "says that it happened" in told[call.id]
        ]
        pace = None if request.number % 3 else lambda _: asyncio.sleep(_SLOW_WORD)
        return Completion(report(booked), pace=pace)
