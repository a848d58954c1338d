import asyncio
import sys
import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint

from agents.tools import threads
from agents.tools.base import DeclarationError
from tests.rig.tools import KEY, declared, opened

BILLING = '''
import enum, sys, threading
from datetime import date
from typing import Annotated

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, Tool, ToolException, tool
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, field_validator

from billing_rates import RATE

calls, release = [], threading.Event()

class Plan(enum.Enum):
    BASIC = "basic"

class Seat(BaseModel):
    email: str

    @field_validator("email")
    @classmethod
    def ours(cls, email):
        if not email.endswith("@example.com"):
            raise ValueError("not our domain")
        return email

def quote(plan: Plan, seat: Seat, start: date, config: Annotated[int, Field(description="Months", ge=1)] = 1):
    """Price a seat."""
    return {"plan": plan.name, "to": seat.email, "start": start, "price": config * RATE}

def where(): return threading.current_thread().name
async def where_async(): return threading.current_thread().name

@tool
def lc_where():
    """Where."""
    return where()

@tool
async def lc_async(id: Annotated[str, InjectedToolCallId], tenant: Annotated[str, InjectedToolArg] = "ours"):
    """Injected."""
    return f"{id} {tenant}"

class Shout(BaseTool):
    name: str = "shout"
    description: str = "Shout."
    def _run(self, text: str): return text.upper()

class OnlyAsync(Shout):
    def _run(self, text: str): raise NotImplementedError
    async def _arun(self, text: str): return threading.current_thread().name

class NeedsRuntime(Shout):
    args_schema: type[BaseModel] = Seat
    def _run(self, email: str, runtime: ToolRuntime): ...

shout, only_async, needs_runtime = Shout(), OnlyAsync(), NeedsRuntime()
old = Tool(name="old", description="Old.", func=lambda text: text.upper())

@tool
def lc_runtime(runtime: ToolRuntime):
    """Needs the graph."""

@tool
def lc_tenant(tenant: Annotated[str, InjectedToolArg]):
    """Needs a tenant."""

@tool
def handled():
    """Refuses."""
    raise ToolException("No such invoice.")
handled.handle_tool_error = True

def refuses(): raise ToolException("No such invoice.")
def breaks(): raise KeyError("total")
def exits(): sys.exit(1)
async def exits_async(): sys.exit(1)
def stuck(): calls.append(1); release.wait()
def flaky():
    calls.append(1)
    if len(calls) == 1:
        raise ConnectionResetError("reset")
def long(): return "x" * 100
def untyped(a): ...
def starred(*a: int): ...

def pauses(): calls.append(1); interrupt("Sure?")
async def pauses_async(): pauses()
def bubbles(): calls.append(1); raise GraphInterrupt()
def steers(): calls.append(1); return Command(goto="elsewhere")
@tool
def lc_pauses():
    """Pauses."""
    pauses()
'''


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "billing.py").write_text(BILLING)
    (tmp_path / "billing_rates.py").write_text("RATE = 7")
    (tmp_path / "json.py").write_text("def f(): ...")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in ("billing", "billing_rates"):
        sys.modules.pop(name, None)


@pytest.fixture
def call(folder):
    async def call(name, settings="", **args):
        async with opened(f"python: billing:{name}\n{settings}", folder) as tool:
            return await tool(**args)

    return call


def test_a_function_brings_its_schema_and_the_file_adds_to_it(folder):
    tool = declared("description: ''\npython: billing:quote\nargs: {plan: {editable: false}}", folder)
    properties = tool.parameters["properties"]
    assert (tool.description, tool.read_only) == ("Price a seat.", False)
    assert tool.parameters["required"] == ["plan", "seat", "start"]
    assert (properties["plan"]["enum"], properties["plan"]["editable"]) == (["basic"], False)
    assert (properties["config"]["description"], properties["config"]["minimum"]) == ("Months", 1)


async def test_a_function_gets_its_own_types(call):
    outcome = await call("quote", plan="basic", seat={"email": "a@example.com"}, start="2030-01-02", config=2)
    assert outcome.text == '{"plan":"BASIC","to":"a@example.com","start":"2030-01-02","price":14}'


async def test_its_validators_object_before_it_runs(call):
    outcome = await call("quote", plan="basic", seat={"email": "a@example.org"}, start="2030-01-02")
    assert (outcome.status, outcome.text) == ("failed", "seat: Value error, not our domain.")


async def test_only_sync_tools_leave_the_loop(call):
    names = [(await call(name)).text for name in ("where", "lc_where", "where_async")]
    assert names == ["tool-tool", "tool-tool", threading.current_thread().name]


async def test_other_langchain_tools(call, folder):
    assert (await call("shout", text="a")).text == "A"
    assert (await call("only_async", text="a")).text == "MainThread"
    assert (await call("old", tool_input="a")).text == "A"
    assert (await call("lc_async")).text == f"{KEY} ours"
    assert declared("python: billing:lc_async", folder).parameters["properties"] == {}


@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("refuses", "failed", "No such invoice."),
        ("handled", "failed", "No such invoice."),
        ("breaks", "unknown", "KeyError: 'total'"),
        ("flaky", "unknown", "ConnectionResetError: reset"),
        ("exits", "unknown", "RuntimeError: The tool raised SystemExit(1)."),
        ("exits_async", "unknown", "RuntimeError: The tool raised SystemExit(1)."),
    ],
)
async def test_errors(call, name, status, text):
    outcome = await call(name)
    assert (outcome.status, outcome.text) == (status, text)


async def test_a_read_retries_a_lost_connection(call):
    assert (await call("flaky", "read_only: true")).text == "Done."


async def test_the_cap(call):
    assert (await call("long", "max_bytes: 3")).text == "xxx…[cut at 3 bytes]"


async def test_stuck_calls_are_unknown_and_do_not_pile_up(folder):
    async with opened("python: billing:stuck\ntimeout: 1s", folder) as tool:
        outcomes = await asyncio.gather(*(tool() for _ in range(threads.MAX_STUCK)))
        one_more = await tool()
    sys.modules["billing"].release.set()
    assert {outcome.status for outcome in outcomes} == {"unknown"}
    assert (one_more.status, "still stuck" in one_more.text) == ("failed", True)


@pytest.mark.parametrize("name", ["pauses", "pauses_async", "lc_pauses", "bubbles", "steers"])
async def test_a_tool_cannot_pause_the_graph_around_it(call, name):
    @entrypoint(checkpointer=InMemorySaver())
    async def graph(_):
        return (await call(name, "read_only: true")).text

    assert "tried to pause or steer" in await graph.ainvoke({}, {"configurable": {"thread_id": "1"}})
    assert sys.modules["billing"].calls == [1]


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("billing.quote", "expected module:name"),
        ("nowhere:f", "No module named 'nowhere'"),
        ("billing:nothing", "no attribute 'nothing'"),
        ("json:f", "hidden by another module"),
        ("billing:RATE", "not a function"),
        ("billing:Shout", "make an instance"),
        ("billing:untyped", "no type for its argument `a`"),
        ("billing:starred", "passed by name"),
        ("billing:lc_runtime", "needs `runtime` to be injected"),
        ("billing:needs_runtime", "needs `runtime` to be injected"),
        ("billing:lc_tenant", "needs `tenant` to be injected"),
        ("billing:quote\nargs: {plann: {}}", 'Did you mean "plan"'),
    ],
)
def test_mistakes_stop_the_start(folder, entry, advice):
    with pytest.raises(DeclarationError, match=advice):
        declared(f"python: {entry}", folder)
