"""Which protocol, address and key each way of naming a model leads to."""

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from agents.models.endpoints import endpoint_of, endpoints_in_use
from bot.settings import Settings

OPENAI, ANTHROPIC, LOCAL = "https://api.openai.com/v1", "https://api.anthropic.com", "http://localhost:8000/v1"
KEYS = {"OPENAI_API_KEY": "openai", "ANTHROPIC_API_KEY": "anthropic", "GEMINI_API_KEY": "gemini"}


@pytest.fixture
def resolve(tmp_path):
    def resolve(entry=None, name="other", keys=KEYS, **environment):
        models = f"models: {{{name}: {entry}}}\n" if entry else ""
        (tmp_path / "signoff.yaml").write_text(f"agents: {{assistant: {{}}}}\n{models}")
        config = load_config(tmp_path / "signoff.yaml", {})
        return endpoint_of(name if entry else "default", config, Settings.from_environment(keys | environment).models)

    return resolve


@pytest.mark.parametrize(
    ("entry", "environment", "expected"),
    [
        (None, {}, ("openai-responses", OPENAI, "openai")),
        (None, {"LLM_BASE_URL": f"{OPENAI}/"}, ("openai-responses", f"{OPENAI}/", "openai")),
        (None, {"LLM_BASE_URL": LOCAL}, ("openai-chat", LOCAL, "openai")),
        (None, {"LLM_BASE_URL": LOCAL, "LLM_PROVIDER": "OpenAI"}, ("openai-chat", LOCAL, "openai")),
        (None, {"LLM_BASE_URL": LOCAL, "LLM_PROVIDER": "openai-responses"}, ("openai-responses", LOCAL, "openai")),
        (None, {"LLM_PROVIDER": "anthropic"}, ("anthropic", ANTHROPIC, "anthropic")),
        (None, {"LLM_PROVIDER": "google", "LLM_BASE_URL": "http://g"}, ("google", "http://g", "gemini")),
        ("{name: m}", {"LLM_PROVIDER": "anthropic"}, ("anthropic", ANTHROPIC, "anthropic")),
        ("{provider: anthropic}", {"LLM_BASE_URL": LOCAL}, ("anthropic", ANTHROPIC, "anthropic")),
        ("{provider: openai-chat}", {"LLM_PROVIDER": "anthropic"}, ("openai-chat", OPENAI, "openai")),
        (f"{{name: m, base_url: '{LOCAL}'}}", {"LLM_PROVIDER": "anthropic"}, ("openai-chat", LOCAL, None)),
        ("{name: m, provider: anthropic, base_url: 'http://a'}", {}, ("anthropic", "http://a", None)),
        (f"{{name: m, base_url: '{OPENAI}'}}", {}, ("openai-responses", OPENAI, "openai")),
        (
            "{name: m, base_url: 'https://api.openai.com.example/v1'}",
            {},
            ("openai-chat", "https://api.openai.com.example/v1", None),
        ),
    ],
)
def test_a_key_goes_only_to_its_own_address(resolve, entry, environment, expected):
    endpoint = resolve(entry, **environment)
    assert (endpoint.provider, endpoint.url, endpoint.key) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keys": {}}, "OPENAI_API_KEY is not set"),
        ({"keys": {"ANTHROPIC_API_KEY": "k"}}, "set LLM_PROVIDER=anthropic"),
        ({"keys": {}, "LLM_PROVIDER": "google"}, "GOOGLE_API_KEY is not set"),
        ({"LLM_PROVIDER": "bedrock"}, "Name the model"),
        ({"LLM_PROVIDER": "claude"}, "LLM_PROVIDER: expected one of openai-chat"),
        ({"LLM_CONTEXT_SIZE": "32k"}, "LLM_CONTEXT_SIZE: expected a number"),
        ({"LLM_PROVIDER": "anthropic", "LLM_BASE_URL": LOCAL}, "adds /v1 itself"),
        ({"entry": "{provider: anthropic}", "name": "default", "LLM_BASE_URL": LOCAL}, "yaml:2: .*unclear whether"),
        ({"entry": f"{{name: m, base_url: '{OPENAI}'}}", "LLM_BASE_URL": LOCAL}, "belongs to another address"),
        ({"entry": "{name: m, api_key_file: gone}"}, "no file .*gone"),
        ({"entry": "{name: m, api_key_file: a, api_key: b}"}, "not both"),
        ({"entry": "{name: m, extra_body: {messages: []}}"}, "writes `messages` itself"),
        ({"entry": "{name: m, base_url: 'localhost:8000'}"}, "expected an http"),
    ],
)
def test_a_mistake_is_named(resolve, arguments, message):
    with pytest.raises(ConfigError, match=message):
        resolve(**arguments)


def test_the_environments_context_size_is_the_default_models_alone(resolve):
    sizes = [(None, "default"), ("{name: m}", "default"), ("{context_size: 9000}", "default"), ("{name: m}", "other")]
    found = [resolve(entry, name, LLM_CONTEXT_SIZE="4096").entry.context_size for entry, name in sizes]
    assert found == [4096, 4096, 9000, 128_000]


def test_only_the_models_in_use_need_a_key(tmp_path):
    models = (
        f"{{a: {{name: m, base_url: '{LOCAL}', fallback: b}}, b: {{provider: google}}, c: {{provider: anthropic}}}}"
    )
    (tmp_path / "signoff.yaml").write_text(f"models: {models}\nagents: {{assistant: {{model: a}}}}")
    environment = Settings.from_environment({"GOOGLE_API_KEY": "k"}).models
    assert list(endpoints_in_use(load_config(tmp_path / "signoff.yaml", {}), environment)) == ["a", "b"]
