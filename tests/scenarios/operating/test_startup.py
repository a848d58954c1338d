import pytest

from agents.config_types.errors import ConfigError
from bot.cli.name_clash import name_clash

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@sqlite_only
@pytest.mark.only_over("socket")
@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is not set"),
        ({"SLACK_APP_TOKEN": ""}, "SLACK_APP_TOKEN"),
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "SLACK_BOT_TOKEN: Slack refused it"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "SLACK_APP_TOKEN: Slack refused it"),
        ({"SLACK_API_URL": "http://127.0.0.1:1/api/"}, "Can't reach Slack"),
        ({"LLM_BASE_URL": "", "OPENAI_API_KEY": ""}, "OPENAI_API_KEY is not set"),
        ({"SHOP_TOKEN": ""}, "SHOP_TOKEN"),
    ],
)
async def test_a_mistake_stops_start_up_and_is_named(stopped_bot, changes, named):
    stopped_bot.environment |= changes
    with pytest.raises(ConfigError, match=named):
        await stopped_bot.start()


@sqlite_only
async def test_the_command_says_it_in_one_line_and_exits_with_2(stopped_bot):
    stopped_bot.environment["SLACK_APP_TOKEN"] = "xapp-wrong"
    code, _, error = await stopped_bot.command("run")
    assert (code, len(error.splitlines())) == (2, 1)
    stopped_bot.write("agents:\n  a:\n    promt: hi\n")
    code, _, error = await stopped_bot.command("check")
    assert (code, error) == (2, 'signoff.yaml:3: agents.a.promt: unknown key. Did you mean "prompt"?\n')


@sqlite_only
async def test_a_failing_example_exits_with_1(stopped_bot):
    tool = "{description: d, http: {method: POST, url: 'http://127.0.0.1/'}, examples: [{args: {}, expect: allow}]}"
    stopped_bot.write(f"tools: {{t: {tool}}}\nagents: {{a: {{tools: [t]}}}}")
    assert (await stopped_bot.command("policy", "test"))[0] == 1


@sqlite_only
async def test_with_no_file_and_no_key_a_local_model_serves_a_plain_assistant(stopped_bot, slack, model):
    (stopped_bot.folder / "signoff.yaml").unlink()
    del stopped_bot.environment["OPENAI_API_KEY"], stopped_bot.environment["DATABASE_URL"]
    (stopped_bot.folder / ".env").write_text("LLM_MODEL=from-the-file\nHTTPS_PROXY=http://127.0.0.1:1\n")
    await stopped_bot.spawn()
    await (await slack.mention("hello")).answer("hello")
    assert (model.requests[0].body["model"], model.requests[0].tools) == ("from-the-file", [])
    assert (stopped_bot.folder / "signoff.db").exists()


def test_another_distribution_that_owns_one_of_our_names_is_noticed(tmp_path, monkeypatch):
    assert name_clash() is None
    info = tmp_path / "openai_agents-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: openai-agents\n")
    (info / "RECORD").write_text("agents/__init__.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "openai-agents is installed beside Signoff" in name_clash()
