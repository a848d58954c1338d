"""Freezing one tool or all, from the command line and from App Home."""

import asyncio

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from approvals.freeze import freeze, unfreeze
from bot.cli.operations import freezing
from bot.settings import Settings
from storage.freezes import in_force
from storage.maintenance import restoring
from storage.migrations import open_database
from tests.agents.tools.kinds.test_sql import Shop
from tests.rig.fakes.model import calls, says
from tests.rig.slack.workspace import ALICE, BOB

FILE = f"""
groups: {{sre: [{BOB}]}}
freeze: {{who: [sre]}}
tools:
  status: {{description: d, read_only: true, http: {{url: "${{SERVICE_URL}}/status"}}}}
  restart: &restart
    description: d
    lock: [name]
    args: {{name: {{type: string, default: api}}}}
    rules: [{{then: allow}}]
    http: {{method: POST, url: "${{SERVICE_URL}}/restart"}}
  scale: {{<<: *restart, http: {{method: POST, url: "${{SERVICE_URL}}/scale"}}}}
agents: {{assistant: {{tools: [status, restart, scale]}}}}
"""

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def paths(service):
    return [request.path for request in service.requests]


async def ask(slack, model, tool):
    model.will(calls(tool))
    return await slack.mention(tool)


async def test_a_named_person_freezes_one_tool_from_app_home(stopped_bot, slack, model, service):
    for path in ("/restart", "/scale"):
        service.reply("POST", path, text="Done")
    await stopped_bot.start(FILE)
    others, home = await slack.open_home(ALICE), await slack.open_home(BOB)
    await others.shows("Nothing needs your decision")
    assert "Freeze" not in others.buttons
    assert await (await home.open("Freeze")).submit(tool="restart", reason="It loops.") == {}
    await home.shows("*Frozen:* `restart`")

    held = await ask(slack, model, "restart")
    await held.card("Not all are, but restart is.")
    model.will(calls("scale"), says("Scaled."))
    await (await slack.mention("scale")).answer("Scaled.")
    assert paths(service) == ["/scale"]

    outdated = await home.open("Unfreeze")
    model.will(says("Restarted."))
    async with stopped_bot.database() as database:
        await freeze(database, by="cli:ops")
        await unfreeze(database, by="cli:ops", scope="restart")
        await freeze(database, by="cli:ops", scope="restart")
        await unfreeze(database, by="cli:ops", scope="*")
    assert "a new one has begun" in (await outdated.submit())["tool"]
    await outdated.cancel()
    await home.shows("cli:ops")
    assert paths(service) == ["/scale"]
    assert await (await home.open("Unfreeze")).submit() == {}
    await held.answer("Restarted.")
    assert paths(service) == ["/scale", "/restart"]
    by_bob = [entry for entry in await stopped_bot.audit() if entry.actor == BOB]
    assert [(entry.event, entry.tool) for entry in by_bob] == [("frozen", "restart"), ("unfrozen", "restart")]
    assert "It loops." in by_bob[0].detail


@sqlite_only
async def test_app_home_ends_no_restores_freeze_and_checks_the_person_again(stopped_bot, slack):
    await stopped_bot.start(FILE)
    async with stopped_bot.database() as database:
        await restoring.declare(database)
        home = await slack.open_home(BOB)
        assert "An operator ends this" in (await (await home.open("Unfreeze")).submit())["tool"]
        form = await home.open("Freeze")
        await stopped_bot.restart(FILE.replace(BOB, ALICE))
        assert "Only the people" in (await form.submit(tool="scale"))["tool"]
        assert list(await in_force(database)) == ["*"]
    assert (await stopped_bot.audit())[-1].event == "click_refused"


@sqlite_only
async def test_a_frozen_call_keeps_no_other_tool_from_its_lock(stopped_bot, slack, model, service):
    stopped_bot.set_timings(lock_patience=0)
    await stopped_bot.start(FILE)
    first = service.hold("POST", "/scale")
    await ask(slack, model, "scale")
    await service.received()
    restart = await ask(slack, model, "restart")
    await restart.card("waiting for")
    scale = await ask(slack, model, "scale")
    await scale.card("waiting for")
    async with stopped_bot.database() as database:
        await freeze(database, by="test", scope="restart")
    model.will(says("Scaled."), says("Scaled."))
    first.release()
    await scale.answer("Scaled.")
    await restart.card("frozen")
    assert paths(service) == ["/scale", "/scale"]


@sqlite_only
async def test_a_freeze_keeps_a_dry_run_from_the_database(stopped_bot, slack, model, tmp_path):
    Shop(url := f"sqlite:///{tmp_path / 'shop.db'}").run("CREATE TABLE carts AS SELECT 1 AS id")
    tool = f"{{description: d, sql: {{url: '{url}', statement: DELETE FROM carts, dry_run: true}}}}"
    await stopped_bot.start(f"tools: {{wipe: {tool}}}\nagents: {{assistant: {{tools: [wipe]}}}}")
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        card = await (await ask(slack, model, "wipe")).card("wipe is frozen.")
        await unfreeze(database, by="test")
    await card.click("Refresh preview")
    await card.shows("Rows affected: 1")


@sqlite_only
async def test_the_commands_check_the_name_and_say_what_is_still_frozen(database_url, tmp_path, capsys):
    (path := tmp_path / "signoff.yaml").write_text(f"{FILE}mcp: {{git: {{command: [cat]}}}}")
    async with open_database(database_url):
        settings = Settings.from_environment({"DATABASE_URL": database_url})

    async def frozen(tool, environ=(("SERVICE_URL", "http://127.0.0.1:9"),)):
        await asyncio.to_thread(freezing.freeze, settings, tool, "", lambda: load_config(path, dict(environ)))
        return "".join(capsys.readouterr())

    async def unfrozen(tool):
        await asyncio.to_thread(freezing.unfreeze, settings, tool)
        return capsys.readouterr().out

    for mistake, advice in [("restrat", "has no tool restrat. Did you mean"), ("", "leave it out")]:
        with pytest.raises(ConfigError, match=advice):
            await frozen(mistake)
    assert "No call of status starts" in await frozen("status")
    assert "No call of git_* starts" in await frozen("git")
    assert "check the spelling" in await frozen("git_push")
    assert "could not be checked" in await frozen("scale", environ=())
    assert "Already frozen" in await frozen("scale")
    assert "No state-changing tool starts" in await frozen(None)
    assert "Still frozen: status, git_push, scale, all state-changing tools." in await unfrozen("git")
    assert "restart has no freeze of its own" in await unfrozen("restart")
    assert "Unfrozen: status, git_push, scale, all state-changing tools." in await unfrozen(None)
    assert await unfrozen(None) == "Nothing was frozen.\n"
