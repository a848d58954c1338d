import json
import os
import re
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from dotenv import dotenv_values
from typer.testing import CliRunner

from agents.config.loader import load_config
from agents.config.rule_examples import failures
from agents.config_types.errors import ConfigError
from agents.models.endpoints import endpoint_of
from bot.cli import app
from bot.demo import scripts
from bot.settings import Settings
from tests.rig.bot import MANIFEST

BOTS = {"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "OPENAI_API_KEY"}
VALUES = {"SMTP_PORT": "25", "SMTP_HOST": "localhost", "SMTP_SECURITY": "none", "SALES_DB_URL": "sqlite:///sales.db"}


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, ["init", *arguments], catch_exceptions=False).stdout


def test_the_starter_loads_as_it_is_and_has_a_tool_that_asks(init, tmp_path):
    printed = init()
    config = load_config(tmp_path / "signoff.yaml", {})
    assert [example.expect for example in config.file.tools["create_folder"].examples] == ["ask"]
    assert list(failures(config)) == []
    assert dotenv_values(".env").keys() == BOTS
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    schema = re.match(r"# yaml-language-server: \$schema=(.*)\n", (tmp_path / "signoff.yaml").read_text())[1]
    assert "agents" in json.loads((tmp_path / schema).read_text())["properties"]
    link = urlsplit(re.search(r"https://\S+", printed)[0])
    assert json.loads(parse_qs(link.query)["manifest_json"][0]) == MANIFEST
    assert all(f"  {name} " in printed for name in scripts.names())


@pytest.mark.parametrize("example", scripts.names())
def test_an_example_brings_its_files_and_exactly_its_variables(init, tmp_path, example, monkeypatch):
    monkeypatch.setattr("agents.config.loader.load_graphs", lambda *_: {})  # a module is imported from one folder only
    init(example)
    listed = {
        name: value or VALUES.get(name, f"http://127.0.0.1:9/{name}" if "URL" in name else f"value-of-{name}")
        for name, value in dotenv_values(".env").items()
    }
    config = load_config(tmp_path / "signoff.yaml", listed)
    port = {"PORT"} if any(trigger.token for trigger in config.file.triggers.values()) else set()
    assert listed.keys() == BOTS | port | config.document.variables.keys()
    needed = {path.name for path in scripts.example_folder(example).glob("*.*")} - {"README.md"}
    assert set(os.listdir()) == needed | {".env", "signoff.schema.json"}
    assert "README" not in (tmp_path / "signoff.yaml").read_text()


def test_nothing_is_overwritten_and_nothing_is_left_half_written(init, tmp_path, monkeypatch):
    assert "support" in init("--list")
    with pytest.raises(ConfigError, match='Did you mean "support"'):
        init("suport")
    (tmp_path / "AGENTS.md").write_text("Mine")
    with pytest.raises(ConfigError, match=r"already has AGENTS\.md"):
        init("fraud")
    monkeypatch.setattr("os.path.lexists", lambda _: False)  # as if it had appeared after the look
    with pytest.raises(ConfigError, match="Nothing was written"):
        init("fraud")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"AGENTS.md": "Mine"}


FILLED_IN = {"LLM_BASE_URL": "http://localhost:11434/v1", "LLM_MODEL": "chosen", "LLM_CONTEXT_SIZE": "8000"}


@pytest.mark.parametrize(
    ("choice", "provider", "name"),
    [
        ("openai", "openai-responses", "gpt-6-luna"),
        ("Anthropic", "anthropic", "claude-haiku-5-5"),
        ("google", "google", "gemini-flash-latest"),
        ("bedrock", "bedrock", "chosen"),
        ("openai-chat", "openai-chat", "chosen"),
    ],
)
def test_filling_in_a_providers_lines_gives_that_provider(init, tmp_path, choice, provider, name):
    init("--provider", choice)
    filled = {key: value or FILLED_IN.get(key, "filled") for key, value in dotenv_values(".env").items()}
    config = load_config(tmp_path / "signoff.yaml", {})
    endpoint = endpoint_of("default", config, Settings.from_environment(filled).models)
    assert (endpoint.provider, endpoint.name, endpoint.key) == (provider, name, "filled")


def test_an_unknown_provider_writes_nothing(init, tmp_path):
    with pytest.raises(ConfigError, match='Did you mean "anthropic"'):
        init("--provider", "antropic")
    assert os.listdir() == []


def test_in_a_terminal_it_asks_for_the_provider(tmp_path):
    ours, theirs = os.openpty()
    os.write(ours, b"claude\nanthropic\n")
    command = [sys.executable, "-m", "bot", "init"]
    done = subprocess.run(command, stdin=theirs, cwd=tmp_path, capture_output=True, text=True, check=True)
    os.close(ours)
    os.close(theirs)
    assert done.stdout.count("Which provider has your model?") == 2
    assert dotenv_values(tmp_path / ".env")["LLM_PROVIDER"] == "anthropic"
