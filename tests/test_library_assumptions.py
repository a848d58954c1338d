"""Where Signoff rests on something that a library does not promise. Each has an upper bound in pyproject.toml.

If one of these fails after an upgrade, change the code that it names. The ledger's key has a file of its own:
tests/agents/test_ledger_key.py.
"""

import asyncio
import io
import tomllib
from importlib.metadata import version

import pytest
from dotenv.parser import parse_stream
from langchain_core.tools import BaseTool
from packaging.requirements import Requirement
from packaging.version import Version
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from sqlalchemy.dialects.postgresql import psycopg

from bot.demo.fake_slack import Sandbox
from tests.rig.bot import ROOT
from tests.rig.slack.app import web_client
from tests.rig.slack.workspace import Slack


@pytest.mark.parametrize("package", ["langchain-core", "langchain-google-genai", "python-dotenv", "sqlalchemy"])
def test_the_next_major_version_is_ruled_out(package):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [allowed] = [each.specifier for each in map(Requirement, dependencies) if each.name == package]
    installed = Version(version(package))
    assert (installed in allowed, Version(f"{installed.major + 1}.0") in allowed) == (True, False)


def test_a_langchain_tool_implements_run_and_may_override_arun():
    """The `python` kind of tool reads both, to find injected arguments and to tell whether a tool is async."""
    assert set(BaseTool.__abstractmethods__) == {"_run"}
    assert "_arun" in vars(BaseTool)


def test_dotenvs_parser_gives_the_line_of_a_mistake():
    """bot/settings.py uses this unexported module, since the exported functions skip a bad line with a warning."""
    good, bad = parse_stream(io.StringIO("A=1\nB='open\n"))
    assert (good.key, good.value, good.error) == ("A", "1", False)
    assert (bad.error, bad.original.line) == (True, 2)


def test_the_dialect_has_the_flag_that_makes_many_inserts_one_statement():
    """storage/database.py sets it. Were it renamed, that would do nothing, and rows would be inserted one by one."""
    assert psycopg.dialect().use_insertmanyvalues_wo_returning is False


async def test_slacks_own_client_still_retries_an_address_that_failed(monkeypatch, caplog):
    """That is why bot/slack/listeners/socket_mode.py exists. Once this fails, see whether the SDK can replace it."""
    async with Sandbox() as sandbox:
        slack, new_url = Slack(sandbox), sandbox.sockets.new_url
        monkeypatch.setattr(sandbox.sockets, "new_url", lambda: f"{new_url()}-spoiled")
        client = SocketModeClient(sandbox.app_token, web_client=web_client(sandbox), ping_interval=0.01)
        client.proxy = None
        connecting = asyncio.create_task(client.connect())
        try:
            await slack.until(lambda: caplog.text.count("Failed to connect") >= 3, "three tries")
        finally:
            await client.close()
            await connecting
        assert len(slack.calls("apps.connections.open")) == 1
