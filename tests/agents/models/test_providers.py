"""Each provider's real LangChain class and SDK, against loopback."""

import asyncio
import json
import re

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from agents.models.attempt import Attempts
from agents.models.errors import ModelFailed
from agents.models.reading.replies import read_reply
from agents.models.reading.streaming import StreamLimits
from agents.secrets import Secrets
from agents.turn.model_types import Usage
from tests.rig.fakes import providers
from tests.rig.fakes.providers import PROVIDERS, SIGNATURE, THOUGHT, Refuses, Sends, Writes

each_provider = pytest.mark.parametrize("provider", PROVIDERS)
CALL = Writes("One moment.", "refund", '{"order_id": "7", "amount": 20}', thinks=True)


def keys_in(request):
    return {value.removeprefix("Bearer ") for name, value in request.headers.items() if re.search("auth|key", name)}


async def after_a_call(ask, server, step=CALL):
    server.will(step)
    message, errors = read_reply(await ask("Refund 7"), set(), 20)
    return ["Refund 7", message, *(errors or [ToolMessage("Paid.", tool_call_id=message.tool_calls[0]["id"])])]


@each_provider
async def test_text_calls_and_usage_arrive_and_thoughts_are_not_shown(asker, server, provider):
    ask = asker(provider)
    _, message, _ = await after_a_call(ask, server)
    assert (message.text, ask.shown) == ("One moment.", "One moment.")
    assert [(each["name"], each["args"]) for each in message.tool_calls] == [
        ("refund", {"order_id": "7", "amount": 20})
    ]
    assert ask.used == [Usage(providers.SENT, providers.WRITTEN, providers.CACHED, 0, providers.REASONED)]
    [request] = server.requests
    assert keys_in(request) == {f"key-for-{provider}"}
    assert "exclusiveMinimum" in request.text
    assert "temperature" not in request.text


@each_provider
async def test_a_signature_goes_back_to_its_model_and_to_no_other(asker, server, provider):
    history = await after_a_call(asker(provider), server)
    await asker(provider)(*history)
    assert server.requests[-1].text.count(SIGNATURE) == 1
    assert server.requests[-1].text.count('"One moment."') == 1
    others = [asker(other) for other in PROVIDERS if other != provider]
    for other in [*others, asker(provider, name=f"{server.entry(provider)['name']}-v2")]:
        assert (await other(*history)).text == "Fine."
        sent = server.requests[-1].text
        assert (SIGNATURE in sent, THOUGHT in sent, "Paid." in sent, "order_id" in sent) == (False, False, True, True)


@each_provider
async def test_a_call_that_was_cut_off_is_refused_and_goes_back_as_valid_json(asker, server, provider):
    ask = asker(provider)
    arguments = '{"order_id": "7"}' if provider == "google" else '{"order_id": "7", "amount": 2'
    history = await after_a_call(ask, server, Writes("", "refund", arguments, thinks=True, ending="length"))
    assert "length limit" in history[-1].text
    await ask(*history)
    assert ": 2" not in server.requests[-1].text.replace("exclusiveMinimum", "")


@each_provider
async def test_a_stream_that_closes_early_is_no_reply_and_is_paid_for(asker, server, provider):
    server.script = lambda _: Writes("", "refund", '{"order_id": "7"}', ending="closes")
    ask = asker(provider)
    with pytest.raises(ModelFailed, match="broke off"):
        await ask()
    assert [use.estimated for use in ask.used] == [True] * 3


@each_provider
@pytest.mark.parametrize(
    ("status", "requests", "words"), [(503, 3, "had an error"), (429, 3, "rate-limited"), (400, 1, "refused")]
)
async def test_there_is_one_layer_of_retries_and_the_servers_words_are_quoted(
    asker, server, provider, status, requests, words
):
    reason = f"Not with key-for-{provider}."
    server.script = lambda _: Refuses(status, {"message": reason, "error": {"message": reason, "code": status}})
    with pytest.raises(ModelFailed, match=rf'{words}.*"Not with \[secret\]."'):
        await asker(provider)()
    assert len(server.requests) == requests


@each_provider
async def test_cancelling_closes_the_connection(asker, server, provider):
    server.will(Writes("Well", ending="stalls"))
    ask = asker(provider)
    asking = asyncio.create_task(ask())
    while not (ask.shown or asking.done()):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    asking.cancel()
    await asyncio.wait_for(server.hung_up.wait(), 20)
    assert len(ask.used) == 1


@each_provider
async def test_silence_ends_in_a_time_out(asker, server, provider):
    server.will(Writes("Well", ending="stalls"))
    ask = asker(provider)
    ask.model.attempts.timeout = 0.5
    with pytest.raises(ModelFailed, match="didn't answer within"):
        await ask()


@each_provider
async def test_a_reply_that_never_ends_is_cut_off(asker, server, provider):
    server.will(Writes("and so on " * 100, ending="endless"))
    reply = await asker(provider)()
    assert (reply.cut_off, len(reply.text)) == ("100,000 characters", 99_999)
    await asyncio.wait_for(server.hung_up.wait(), 20)


@each_provider
async def test_an_image_is_sent(asker, server, provider):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aW1hZ2Vz"}}
    await asker(provider, images=True)(HumanMessage([{"type": "text", "text": "Look"}, image]))
    assert "aW1hZ2Vz" in server.requests[0].text


@each_provider
async def test_a_key_file_is_read_for_each_request(asker, server, provider, tmp_path):
    ask = asker(provider, key_file=tmp_path / "key", api_key=None)
    for key in ("first-key", "second-key"):
        (tmp_path / "key").write_text(f"\ufeff{key}\r\n")
        await ask()
        assert any(value.endswith(key) for value in server.requests[-1].headers.values())


SETTINGS = {
    "openai-chat": {"temperature": 0.5, "max_tokens": 99, "reasoning_effort": "low", "top_k": 20},
    "openai-responses": {"temperature": 0.5, "max_output_tokens": 99, "reasoning": {"effort": "low"}, "top_k": 20},
    "anthropic": {"temperature": 0.5, "max_tokens": 99, "output_config": {"effort": "low"}, "top_k": 20},
    "google": {
        "generationConfig": {
            "temperature": 0.5,
            "maxOutputTokens": 99,
            "candidateCount": 1,
            "thinkingConfig": {"thinking_level": "LOW"},
        },
        "top_k": 20,
    },
    "bedrock": {
        "inferenceConfig": {"maxTokens": 99},
        "additionalModelRequestFields": {
            "thinking": {"type": "adaptive"},
            "output_config": {"effort": "low"},
            "top_k": 20,
        },
    },
}


@each_provider
async def test_an_entrys_settings_reach_the_request(asker, server, provider):
    keys = {"max_tokens": 99, "reasoning_effort": "low", "extra_body": {"top_k": 20}, "headers": {"X-Team": "sre"}}
    await asker(provider, **keys, **({} if provider == "bedrock" else {"temperature": 0.5}))()
    [request] = server.requests
    assert {key: request.body.get(key) for key in SETTINGS[provider]} == SETTINGS[provider]
    assert request.headers["x-team"] == "sre"


@each_provider
async def test_other_programs_variables_change_nothing(asker, server, provider, monkeypatch):
    for name in (
        *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"),
        *("AWS_BEARER_TOKEN_BEDROCK", "LANGSMITH_GATEWAY_API_KEY"),
    ):
        monkeypatch.setenv(name, "ambient")
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: ambient")
    for name in ("OPENAI_BASE_URL", "OPENAI_PROXY", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "HTTP_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("LC_OUTPUT_VERSION", "v1")
    ask = asker(provider)
    await ask(*await after_a_call(ask, server))
    assert "ambient" not in str([each.headers for each in server.requests])
    assert SIGNATURE in server.requests[-1].text


async def test_a_redirect_to_another_server_gets_no_key(asker, server):
    async with providers.Providers() as other:
        server.will(Refuses(307, {}, {"Location": f"{other.url}/v1/messages"}))
        with pytest.raises(ModelFailed, match="redirects"):
            await asker("anthropic")()
    assert other.requests == []


async def test_responses_keeps_nothing_at_the_provider_and_leaves_optional_arguments_optional(asker, server):
    ask = asker("openai-responses")
    await ask(*await after_a_call(ask, server))
    body = server.requests[-1].body
    assert (body["store"], body["include"], body["tools"][0]["strict"]) == (
        False,
        ["reasoning.encrypted_content"],
        False,
    )
    assert body["tools"][0]["parameters"]["required"] == ["order_id"]
    _, _, reasoning, text, call, result = body["input"]
    assert (reasoning["id"], reasoning["encrypted_content"], text["phase"]) == ("rs_1", SIGNATURE, "commentary")
    assert (call["id"], call["call_id"], json.loads(call["arguments"])["amount"]) == ("fc_1", result["call_id"], 20)


async def test_anthropic_caches_and_may_drop_thinking_whose_prompt_has_changed(asker, server):
    ask = asker("anthropic")
    await ask(*await after_a_call(ask, server))
    first, second = server.requests
    assert first.body["cache_control"] == first.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert "thinking" not in first.body
    assert second.body["thinking"] == {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert "thinking-binding-controls" in second.headers["anthropic-beta"]
    thinking, _, call = second.body["messages"][1]["content"]
    assert thinking == {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    assert call["input"] == {"order_id": "7", "amount": 20}


@pytest.mark.parametrize("name", ["gemini-3.1-pro-preview", "gemini-flash-latest"])
async def test_gemini_is_told_to_skip_its_check_for_a_call_that_it_did_not_make(asker, server, name):
    await asker("google", name=name)(*await after_a_call(asker("anthropic"), server))
    assert (
        server.requests[-1].body["contents"][1]["parts"][-1]["thoughtSignature"] == "skip_thought_signature_validator"
    )


async def test_bedrock_caches_and_signs_with_aws_credentials(asker, server):
    from agents.config.schema.models import ModelEntry
    from agents.models.endpoints import Endpoint
    from agents.models.model import Model
    from agents.secrets import Secrets

    entry = ModelEntry(**server.entry("bedrock", api_key=None))
    aws = {"AWS_ACCESS_KEY_ID": "AKIATEST", "AWS_SECRET_ACCESS_KEY": "hidden", "AWS_REGION": "eu-west-1"}
    ask = asker("bedrock")
    ask.model = Model(Endpoint(entry, "bedrock", entry.base_url, aws=aws), Secrets())
    await ask()
    [request] = server.requests
    assert request.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIATEST/")
    assert "/eu-west-1/bedrock/" in request.headers["authorization"]
    assert request.body["system"][-1] == {"cachePoint": {"type": "default"}}


IN_THE_STREAM = {
    "openai-chat": {"error": {"message": "The GPU fell over.", "code": 502}},
    "openai-responses": {"type": "error", "code": "server_error", "message": "The GPU fell over."},
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "The GPU fell over."}},
    "google": {"error": {"code": 500, "message": "The GPU fell over.", "status": "INTERNAL"}},
}


@pytest.mark.parametrize("provider", IN_THE_STREAM)
async def test_an_error_inside_the_stream_keeps_its_words(asker, server, provider):
    server.script = lambda _: Sends([IN_THE_STREAM[provider]], done=False)
    with pytest.raises(ModelFailed, match="The GPU fell over"):
        await asker(provider)()
    assert len(server.requests) == 3


async def test_responses_items_with_no_id_or_position_are_read_once_and_kept_apart(asker, server):
    events, items = [], []
    for order in ("7", "8"):
        item = {"type": "function_call", "call_id": f"fc_{order}", "name": "refund", "arguments": ""}
        items.append(item | {"arguments": json.dumps({"order_id": order})})
        events += [
            {"type": "response.output_item.added", "item": item},
            {
                "type": "response.function_call_arguments.delta",
                "item_id": f"fc_{order}",
                "delta": items[-1]["arguments"],
            },
        ]
    events += [{"type": "response.output_item.done", "item": item} for item in items]
    response = {"id": "r", "status": "completed", "output": items, "usage": {"input_tokens": 9, "output_tokens": 40}}
    server.script = lambda _: Sends([*events, {"type": "response.completed", "response": response}], done=False)
    message, errors = read_reply(await asker("openai-responses")(), set(), 20)
    assert ([call["args"] for call in message.tool_calls], errors) == ([{"order_id": "7"}, {"order_id": "8"}], [])
    assert (await asker("openai-responses", max_tokens=40)()).cut_off


async def test_anthropics_prompt_is_counted_from_the_first_event(asker, server):
    start = {"usage": {"input_tokens": 25, "cache_read_input_tokens": 8, "output_tokens": 0}}
    events = [
        {"type": "message_start", "message": start},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Once"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}},
    ]
    server.will(Sends(events, done=False))
    assert (await asker("anthropic")()).usage == Usage(33, 3, cached=8)


@pytest.mark.parametrize("provider", PROVIDERS[:-1])
async def test_a_key_in_the_entrys_headers_is_the_only_one_sent(asker, server, provider):
    await asker(provider, api_key=None, headers={"Api-Key": "the-gateways"})()
    assert keys_in(server.requests[0]) == {"the-gateways"}


@each_provider
@pytest.mark.parametrize("echo", [THOUGHT, f"{THOUGHT[:17]}...ing.", SIGNATURE])
async def test_a_refusal_is_quoted_only_until_it_repeats_the_reasoning(asker, server, provider, echo):
    ask = asker(provider)
    history = await after_a_call(ask, server)
    server.will(Refuses(400, {"message": f"No extra inputs in refund: '{echo}'"}))
    await ask(*history)
    [notice] = ask.notices
    assert notice.endswith("""It said: "No extra inputs in refund: '…\"""")


def within(limits, ask):
    ask.model.attempts = Attempts(ask.model.provider, Secrets(), limits)
    return ask


@each_provider
async def test_an_endless_reply_in_tiny_chunks_is_cut_off_by_their_number(asker, server, provider):
    server.will(Writes("a", ending="endless"))
    reply = await within(StreamLimits(text_chunks=200), asker(provider))()
    assert (reply.cut_off, reply.text) == ("200 tokens", "a" * 200)


@each_provider
async def test_every_stream_is_held_to_the_limit_in_bytes(asker, server, provider):
    server.will(Writes("and so on ", ending="endless"))
    assert (await within(StreamLimits(size=20_000), asker(provider))()).cut_off.endswith(" MB")
