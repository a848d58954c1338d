import json
from dataclasses import dataclass

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from agents.config_types.errors import ConfigError
from bot.telemetry.trace_settings import TraceSettings
from tests.rig.fakes.model import calls, fails, says
from tests.rig.fakes.service import Service
from tests.rig.setups.calls import calls_file, without_a_model
from tests.rig.slack.workspace import ALICE, APPROVALS, BOB, FARAH
from tests.scenarios.agents.test_subagents import TEAM, task

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
PRIVATE = "zebra_crossing"
# OpenTelemetry publishes the GenAI names only in this private module. Only the test reads it.
CONVENTIONS = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}


@dataclass
class Span:
    name: str
    trace: bytes
    id: bytes
    parent: bytes
    start: int
    end: int
    attributes: dict
    events: list


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(Service):
    async def spans(self, count):
        """All spans so far, in the order in which they began, once there are at least that many."""
        while len(found := self._spans()) < count:
            await self.received(len(self.requests) + 1)
        return sorted(found, key=lambda span: span.start)

    def _spans(self):
        return [
            Span(
                *(each.name, each.trace_id, each.span_id, each.parent_span_id),
                *(each.start_time_unix_nano, each.end_time_unix_nano),
                values(resource.resource.attributes) | values(each.attributes),
                [event.name for event in each.events],
            )
            for request in self.requests
            for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in resource.scope_spans
            for each in scope.spans
        ]


@pytest.fixture
async def collector(stopped_bot):
    async with Collector() as service:
        stopped_bot.environment |= {"OTEL_EXPORTER_OTLP_ENDPOINT": service.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        yield service
        await stopped_bot.close()


def paths(spans):
    """Each span as the names from its trace's root down to it."""
    by_id = {span.id: span for span in spans}

    def path(span):
        return f"{path(by_id[span.parent])} > {span.name}" if span.parent else span.name

    return sorted(map(path, spans))


@sqlite_only
async def test_one_trace_follows_a_message_into_another_process_and_holds_no_words(
    stopped_bot, collector, slack, model
):
    bot = stopped_bot
    bot.environment |= {"LLM_MODEL": "big", "OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=acme"}
    await bot.start(TEAM)
    model.will(fails(500, PRIVATE), task("clerk", PRIVATE), calls(PRIVATE))
    model.will(calls("refund", order_id="7", amount=20, reason=PRIVATE), says(PRIVATE), says(f"Done, {PRIVATE}."))
    thread = await slack.mention(f"refund the {PRIVATE}")
    card = await thread.card()
    await bot.idle()
    await collector.spans(11)
    await bot.stop()
    await bot.spawn()
    await card.click("Approve", user=BOB)
    await slack.note(BOB)
    await card.approve()
    await thread.answer("Done")

    boss = "message > invoke_agent boss"
    clerk = f"{boss} > gate task > execute_tool task > invoke_agent clerk"
    each_run = [boss, f"{boss} > gate task", f"{boss} > gate task > execute_tool task", clerk, f"{clerk} > gate refund"]
    expected = ["message", *each_run * 2, *[f"{boss} > chat big", f"{clerk} > chat big"] * 3, f"{clerk} > gate"]
    expected += [
        "message > wait refund",
        *["message > click approve"] * 2,
        f"{clerk} > gate refund > execute_tool refund",
    ]
    spans = await collector.spans(len(expected))
    assert paths(spans) == sorted(expected)
    assert len({span.trace for span in spans}) == 1

    def named(name):
        return [span for span in spans if span.name == name]

    [wait], [run], [refused, click] = named("wait refund"), named("execute_tool refund"), named("click approve")
    asked, resumed = named("gate refund")
    assert wait.start < asked.end < refused.start < click.start < wait.end
    assert (wait.attributes["signoff.wait.ending"], run.attributes["gen_ai.tool.name"]) == ("approved", "refund")
    assert (click.attributes["user.id"], click.events) == (ALICE, ["voted", "approved"])
    assert (asked.attributes["signoff.verdict"], asked.attributes["signoff.gate.ending"]) == ("ask", "wait")
    assert asked.attributes["service.instance.id"] != resumed.attributes["service.instance.id"]
    assert [span for span in spans if "error.type" in span.attributes] == [named("chat big")[0], refused]
    assert named("chat big")[1].attributes["gen_ai.usage.input_tokens"] > 0
    assert {name for span in spans for name in span.attributes if name.startswith("gen_ai.")} <= CONVENTIONS
    assert {span.name.split()[0] for span in spans if "gen_ai.tool.name" in span.attributes} == {"execute_tool"}
    assert {span.attributes["service.name"] for span in spans} == {"signoff"}
    assert {(each.path, each.headers["x-tenant"]) for each in collector.requests} == {("/v1/traces", "acme")}
    assert not any(PRIVATE.encode() in each.body for each in collector.requests)


@sqlite_only
async def test_words_are_sent_when_asked_for_but_no_secret(stopped_bot, collector, slack, model, shop):
    stopped_bot.environment |= {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    await stopped_bot.start()
    model.will(calls("lookup_order", order_id="7"), says(f"The {PRIVATE} said {shop.token}."))
    await (await slack.mention(f"find the {PRIVATE}")).answer(PRIVATE)

    *_, tool, chat = await collector.spans(6)
    assert json.loads(tool.attributes["gen_ai.tool.call.arguments"]) == {"order_id": "7"}
    sent, [reply] = (json.loads(chat.attributes[f"gen_ai.{side}.messages"]) for side in ("input", "output"))
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "tool"]
    assert PRIVATE in sent[1]["parts"][0]["content"]
    assert reply["parts"] == [{"type": "text", "content": f"The {PRIVATE} said [secret]."}]


@sqlite_only
async def test_a_call_without_a_model_has_a_trace_unless_it_is_not_sampled(stopped_bot, collector, slack):
    bot = stopped_bot
    ci, _ = without_a_model(bot)
    for share in ("0", "1"):
        bot.environment |= {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": share}
        await bot.start(calls_file())
        await ci.call("refund", {"order_id": "7", "amount": 5, "reason": f"share {share}"})
        await (await slack.card_in(APPROVALS, f"share {share}")).reject(user=FARAH)
        await bot.idle()
        await bot.stop()
    under_it = ["click reject", "gate refund", "gate refund", "wait refund"]
    assert paths(await collector.spans(5)) == ["call", *(f"call > {name}" for name in under_it)]


@pytest.mark.parametrize(
    ("variables", "url"),
    [
        ({"SERVICE_NAME": "other"}, None),
        ({"EXPORTER_OTLP_ENDPOINT": "http://c:4318/"}, "http://c:4318/v1/traces"),
        ({"EXPORTER_OTLP_ENDPOINT": "http://c", "EXPORTER_OTLP_TRACES_ENDPOINT": "http://t/in"}, "http://t/in"),
        ({"TRACES_EXPORTER": "otlp"}, "http://localhost:4318/v1/traces"),
        ({"EXPORTER_OTLP_ENDPOINT": "http://c", "TRACES_EXPORTER": "none"}, None),
        ({"EXPORTER_OTLP_ENDPOINT": "http://c", "EXPORTER_OTLP_PROTOCOL": "grpc", "SDK_DISABLED": "TRUE"}, None),
    ],
)
def test_the_variables_mean_what_opentelemetry_says(variables, url):
    settings = TraceSettings.of({f"OTEL_{name}": value for name, value in variables.items()})
    assert (settings and settings.url) == url


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
    ],
)
def test_a_variable_that_would_lose_the_traces_is_named(name, value):
    with pytest.raises(ConfigError, match=f"^{name}: "):
        TraceSettings.of({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector:4318", name: value})
