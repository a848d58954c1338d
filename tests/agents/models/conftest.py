from contextlib import AsyncExitStack

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from agents.config.schema.models import ModelEntry
from agents.models.attempt import Listener
from agents.models.endpoints import Endpoint
from agents.models.model import Model
from agents.secrets import Secrets
from agents.turn.events import ModelAsked, TextArrived
from tests.rig.fakes.providers import Providers

REFUND = {
    "type": "function",
    "function": {
        "name": "refund",
        "description": "Refund an order.",
        "parameters": {
            "type": "object",
            "properties": {"order_id": {"type": "string"}, "amount": {"type": "number", "exclusiveMinimum": 0}},
            "required": ["order_id"],
        },
    },
}


class Asker:
    """A real Model, and all that it told its listener."""

    def __init__(self, model):
        self.model = model
        self.shown, self.drafts, self.used, self.notices = "", [], [], []

    async def __call__(self, *history, tools=(REFUND,)):
        history = [HumanMessage(each) if isinstance(each, str) else each for each in history or ["Hello"]]
        listener = Listener(self._report, record=self.used.append, notify=self._notify)
        return await self.model.reply([SystemMessage("You help."), *history], tools, listener)

    def _report(self, event):
        if isinstance(event, ModelAsked):
            self.shown = ""
        if isinstance(event, TextArrived):
            self.shown += event.text
            self.drafts.append(event.text)

    async def _notify(self, notice):
        self.notices.append(notice)


@pytest.fixture
async def server():
    async with Providers() as server:
        yield server


@pytest.fixture
async def asker(server):
    """Makes an Asker from a provider's name and more keys of its entry."""
    async with AsyncExitStack() as stack:

        def make(provider="openai-chat", key_file=None, **keys):
            entry = ModelEntry(**server.entry(provider, **keys))
            model = Model(
                Endpoint(entry, provider, entry.base_url, entry.api_key, key_file), Secrets(), retry_delays=(0, 0)
            )
            stack.push_async_callback(model.provider.close)
            return Asker(model)

        yield make
