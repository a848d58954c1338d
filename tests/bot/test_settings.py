import pytest

from agents.config_types.errors import ConfigError
from bot.settings import Settings, load_environment


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_dotenv_is_read_as_people_write_it(tmp_path, encoding, newline):
    text = "A=1\n\n# note\nexport B='two words'\n C = xoxb-1  \nD=\"é\" # note\nE=pa$$word${A}#1\nF=\n"
    (tmp_path / ".env").write_text(text, encoding=encoding, newline=newline)
    expected = {"A": "1", "B": "two words", "C": "xoxb-1", "D": "é", "E": "pa$$word${A}#1", "F": ""}
    assert load_environment(tmp_path, {}) == expected


def test_the_real_environment_wins_unless_it_is_empty(tmp_path):
    (tmp_path / ".env").write_text("A=file\nB=file\n")
    assert load_environment(tmp_path, {"A": "real", "B": "", "C": "real"}) == {"A": "real", "B": "file", "C": "real"}


def test_dotenv_may_be_absent_or_a_virtual_environment(tmp_path):
    assert load_environment(tmp_path, {"A": "1"}) == {"A": "1"}
    (tmp_path / ".env").mkdir()
    assert load_environment(tmp_path, {"A": "1"}) == {"A": "1"}


@pytest.mark.parametrize(
    "line", ["xoxb-secret", "TOKEN: xoxb-secret", "TOKEN='xoxb-secret", "$env:A=secret", "A=\u201csecret\u201d"]
)
def test_a_malformed_line_is_named_but_not_shown(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\nB=2\n", encoding="utf-8")
    with pytest.raises(ConfigError, match=r"\.env:3: ") as caught:
        load_environment(tmp_path, {})
    assert "secret" not in str(caught.value)


def test_only_the_given_mapping_is_read_and_empty_means_unset(monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "other")
    settings = Settings.from_environment({"PORT": "", "OPENAI_API_KEY": " ", "DATABASE_URL": ""})
    assert (settings.models.model_name, settings.port, settings.openai_api_key) == ("gpt-6-luna", None, None)
    assert (settings.database_url, settings.slack_api_url) == ("sqlite:///signoff.db", "https://slack.com/api/")


def test_small_differences_are_forgiven():
    settings = Settings.from_environment(
        {
            "SLACK_BOT_TOKEN": " xoxb-1\n",
            "SLACK_API_URL": "http://127.0.0.1:9/api",
            "LOG_LEVEL": "warn",
            "LOG_FORMAT": "JSON",
            "HOST": "[::1]",
            "PORT": "8080",
        }
    )
    assert settings.slack_bot_token.get_secret_value() == "xoxb-1"
    assert settings.slack_api_url == "http://127.0.0.1:9/api/"
    assert (settings.log_level, settings.log_format, settings.host, settings.port) == ("WARNING", "json", "::1", 8080)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SLACK_BOT_TOKEN", '"xoxb-hunter2"'),
        ("OPENAI_API_KEY", "sk-hunter2\u2026"),
        ("SLACK_API_URL", "https://hunter2.test/"),
        ("LLM_BASE_URL", "hunter2:11434"),
        ("LLM_BASE_URL", "http://user:hunter2"),
        ("LLM_BASE_URL", "http://hunter2.test/v1/chat/completions"),
        ("DATABASE_URL", "mysql://user:hunter2@db/signoff"),
        ("DATABASE_URL", "sqlite://hunter2.db"),
        ("HOST", "hunter2:80"),
        ("PORT", "hunter2"),
        ("PORT", "70000"),
        ("LOG_LEVEL", "hunter2"),
        ("LOG_FORMAT", "hunter2"),
    ],
)
def test_a_wrong_value_is_named_but_not_shown(name, value):
    with pytest.raises(ConfigError, match=f"^{name}: ") as caught:
        Settings.from_environment({name: value})
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None


def test_printing_the_settings_shows_no_secret():
    env = {"SLACK_APP_TOKEN": "xapp-hunter2", "DATABASE_URL": "postgres://user:hunter2@db/signoff"}
    assert "hunter2" not in repr(Settings.from_environment(env))


@pytest.mark.parametrize(
    ("bot", "app", "message"),
    [
        ("", "xapp-1", "^SLACK_BOT_TOKEN is not set.*OAuth & Permissions"),
        ("xoxb-1", "", "^SLACK_APP_TOKEN is not set.*Basic Information"),
        ("", "", "SLACK_BOT_TOKEN is not set.*SLACK_APP_TOKEN is not set"),
        ("xapp-1", "xoxb-1", "swapped"),
        ("xoxp-1", "xapp-1", "^SLACK_BOT_TOKEN does not start with xoxb-"),
    ],
)
def test_slack_needs_both_tokens_in_their_places(bot, app, message):
    with pytest.raises(ConfigError, match=message):
        Settings.from_environment({"SLACK_BOT_TOKEN": bot, "SLACK_APP_TOKEN": app}).require_slack()


def test_the_right_tokens_are_accepted():
    assert Settings.from_environment({"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1"}).require_slack() is None


def test_a_variable_may_fill_a_blank_but_not_have_two_values(tmp_path):
    (tmp_path / ".env").write_text("A=\nA=1\nA=\nA=1\n")
    assert load_environment(tmp_path, {}) == {"A": "1"}
    (tmp_path / ".env").write_text("A=1\nA=2\n")
    with pytest.raises(ConfigError, match=r"\.env:2: A: it has another value"):
        load_environment(tmp_path, {})
