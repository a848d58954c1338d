"""Scenarios run the whole product on both databases. Only Slack's server and the model's are stand-ins."""

import pytest

from bot.demo.fake_slack import Sandbox, Timing
from tests.rig.bot import EVENTS, MODEL_KEY, SCOPES, BotRig
from tests.rig.caches.config import remember_parsed_files
from tests.rig.slack.workspace import Slack

LITTLE_ABOUT_STORAGE = {"context", "cuts", "deep_agents", "file_tools", "files", "rules", "stop", "subagents"}
"""To keep the suite short, these run on PostgreSQL only with --every-database, or if marked `also_on_postgres`."""


def pytest_generate_tests(metafunc):
    if "slack_mode" not in metafunc.fixturenames:
        return
    if only := metafunc.definition.get_closest_marker("only_over"):
        modes = only.args
    elif metafunc.config.getoption("--slack-http"):
        modes = ["http"]
    else:
        modes = ["socket", "http"] if metafunc.definition.get_closest_marker("also_over_http") else ["socket"]
    metafunc.parametrize("slack_mode", modes)


def pytest_collection_modifyitems(config, items):
    def surplus(item):
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        both = (chosen.get("slack_mode"), chosen.get("database_url")) == ("http", "postgres")
        return both and item.get_closest_marker("also_over_http")

    def slow_twin(item):
        on_postgres = hasattr(item, "callspec") and item.callspec.params.get("database_url") == "postgres"
        optional = item.path.stem.removeprefix("test_") in LITTLE_ABOUT_STORAGE
        return on_postgres and optional and not item.get_closest_marker("also_on_postgres")

    if not config.getoption("--every-database"):
        items[:] = [item for item in items if not slow_twin(item)]
    if not config.getoption("--slack-http"):
        items[:] = [item for item in items if not surplus(item)]


@pytest.fixture(autouse=True)
def quick_loading():
    with pytest.MonkeyPatch.context() as patch:
        remember_parsed_files(patch)
        yield


@pytest.fixture
async def slack():
    """A workspace in which the app has exactly what the manifest asks for."""
    async with Sandbox(scopes=SCOPES, events=EVENTS, timing=Timing(retries=(0, 1, 2, 4, 8))) as sandbox:
        yield Slack(sandbox, deadline=40)
        assert [call.method for call in sandbox.calls if call.error == "missing_scope"] == []


@pytest.fixture
async def stopped_bot(slack, slack_mode, model, shop, service, database_url, tmp_path, request):
    connection = {
        "socket": {"SLACK_APP_TOKEN": slack.sandbox.app_token},
        "http": {"SLACK_SIGNING_SECRET": slack.sandbox.signing_secret, "PORT": "0"},
    }
    environment = {
        "SLACK_API_URL": slack.sandbox.api_url,
        "SLACK_BOT_TOKEN": slack.sandbox.bot_token,
        **connection[slack_mode],
        "LLM_BASE_URL": model.url,
        "OPENAI_API_KEY": MODEL_KEY,
        "DATABASE_URL": database_url,
        "SHOP_URL": shop.url,
        "SHOP_TOKEN": shop.token,
        "SERVICE_URL": service.url,
    }
    rig = BotRig(slack, tmp_path, environment)
    for marker in reversed([*request.node.iter_markers("timings")]):  # a test's own outweighs its module's
        rig.set_timings(**marker.kwargs)
    yield rig
    await rig.close()
    assert model.refused == [], "The bot sent a history that a provider would refuse."


@pytest.fixture
async def bot(stopped_bot):
    """The bot, running the shop's file with no rules."""
    await stopped_bot.start()
    return stopped_bot
