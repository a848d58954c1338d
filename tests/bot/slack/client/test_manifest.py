"""The manifest asks for what the code uses, and no more. Scenarios run under its scopes and events too."""

import json
import re

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from agents.config_types.errors import ConfigError
from bot.cli import app
from bot.slack.client import manifest
from tests.rig.bot import EVENTS, MANIFEST, ROOT, SCOPES

HISTORY = {"channels:history", "groups:history", "im:history", "mpim:history"}
# From Slack's reference for each method and event.
NEEDS = {
    "agents.sessions.setStatus": {"assistant:write"},
    "apps.connections.open": set(),
    "auth.test": set(),
    "chat.appendStream": {"chat:write"},
    "chat.delete": {"chat:write"},
    "chat.postEphemeral": {"chat:write"},
    "chat.postMessage": {"chat:write"},
    "chat.startStream": {"chat:write"},
    "chat.stopStream": {"chat:write"},
    "chat.update": {"chat:write"},
    "conversations.history": HISTORY,
    "conversations.info": {"channels:read", "groups:read"},
    "conversations.list": {"channels:read", "groups:read"},
    "conversations.members": {"channels:read", "groups:read", "mpim:read"},
    "conversations.replies": HISTORY,
    "files.completeUploadExternal": {"files:write"},
    "files.getUploadURLExternal": {"files:write"},
    "files.info": {"files:read"},
    "usergroups.list": {"usergroups:read"},
    "usergroups.users.list": {"usergroups:read"},
    "users.conversations": {"channels:read", "groups:read", "im:read", "mpim:read"},
    "users.info": {"users:read"},
    "views.open": set(),
    "views.publish": set(),
    "views.update": set(),
    "agent_session_stopped": {"assistant:write"},
    "app_home_opened": set(),
    "app_mention": {"app_mentions:read"},
    "message.channels": {"channels:history"},
    "message.groups": {"groups:history"},
    "message.im": {"im:history"},
    "message.mpim": {"mpim:history"},
}
FAMILIES = "agents|apps|assistant|auth|chat|conversations|files|reactions|usergroups|users|views"


def printed(*flags):
    return CliRunner().invoke(app, ["manifest", *flags], catch_exceptions=False).stdout


def test_the_scopes_are_those_of_the_methods_called_and_the_events_taken():
    source = "".join(path.read_text() for path in (ROOT / "bot").rglob("*.py") if "demo" not in path.parts)
    methods = set(re.findall(rf'(?<!@)"((?:{FAMILIES})\.[a-zA-Z.]+)"', source))
    assert methods | set(EVENTS) == NEEDS.keys()
    assert set(SCOPES) == {"commands"}.union(*NEEDS.values())


def test_clicks_sockets_dms_and_home_are_switched_on():
    assert MANIFEST["settings"]["interactivity"]["is_enabled"]
    assert MANIFEST["settings"]["socket_mode_enabled"]
    assert MANIFEST["features"]["app_home"]["messages_tab_enabled"]
    assert MANIFEST["features"]["app_home"]["home_tab_enabled"]


def test_the_file_is_the_commands_output():
    assert (ROOT / "manifest.yaml").read_text() == printed()
    assert json.loads(printed("--json")) == MANIFEST


def test_the_docs_give_each_scopes_reason():
    listed = re.findall(r"^\| `(\w+:\w+|commands)` \| (.*) \|$", (ROOT / "docs/security.md").read_text(), re.MULTILINE)
    assert listed == [(scope.name, scope.reason) for scope in manifest.SCOPES]


@pytest.mark.parametrize("ending", ["", "/", "/slack/events", "/slack/events/"])
def test_the_http_variant_sends_events_and_clicks_to_one_route(ending):
    settings = YAML(typ="safe").load(printed("--http", f"https://example.com/bot{ending}"))["settings"]
    addresses = [settings[kind]["request_url"] for kind in ("event_subscriptions", "interactivity")]
    assert (addresses, settings["socket_mode_enabled"]) == (["https://example.com/bot/slack/events"] * 2, False)


@pytest.mark.parametrize(
    "address", ["", "example.com", "http://example.com", "https://", "https://a:b@example.com", "https://example.com?a"]
)
def test_an_address_that_slack_could_not_use_is_refused(address):
    with pytest.raises(ConfigError, match="--http: expected the https address"):
        printed("--http", address)


def test_the_variant_for_guests_leaves_out_the_agent_feature_and_nothing_else():
    variant = json.loads(printed("--no-agent", "--json"))
    assert MANIFEST["features"].keys() - variant["features"].keys() == {"agent_view"}
    assert set(SCOPES) ^ set(variant["oauth_config"]["scopes"]["bot"]) == {"assistant:write"}
    assert set(EVENTS) ^ set(variant["settings"]["event_subscriptions"]["bot_events"]) == {"agent_session_stopped"}
