"""Has release bb6be6b, the last with format 0001, write the files in this folder. They are never written again.

It imports that release's code and stand-ins, so run it in a checkout of the release, with PostgreSQL installed:

    PYTHONPATH=. .venv/bin/python PATH/TO/record.py

People use `signoff run` until it is killed with work under way and queued. Then the database is dumped, and so are
the messages in Slack, whose buttons the release drew.
"""

import asyncio
import gzip
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from bot.sandbox.slack import Sandbox
from tests.rig.bot import EVENTS, MODEL_KEY, SCOPES, BotRig
from tests.rig.clients import listener
from tests.rig.fakes.model import Model, calls, held, says
from tests.rig.fakes.service import Service
from tests.rig.programs.postgres import find_postgres, running_postgres
from tests.rig.setups.team import BRIEF, Roles
from tests.rig.slack.workspace import BOB, FARAH, Slack, Upload

FOLDER = Path(__file__).parent
MESSAGE_FIELDS = ("channel", "ts", "user", "text", "blocks", "thread_ts", "metadata")


async def use(bot, slack, model, service):
    """Gives the threads, by what was left in each."""
    threads = {}

    async def ask(name, words, *steps, **options):
        model.will(*steps)
        threads[name] = await slack.mention(words, **options)
        return threads[name]

    log = Upload("app.log", b"OutOfMemory in worker 3", "text/plain")
    saving = calls("save_note", text="Deployments go out on Tuesdays.")
    writing = calls("write_file", file_path="/finding.md", content="Worker 3 needs more memory.")
    await (await ask("history", "Read this log.", saving, writing, says("I noted it."), files=[log])).answer("noted")
    await (await ask("agent", "Deploy the API.", calls("deploy", name="api"))).card()
    delegating = calls("task", subagent_type="sre", description="Deploy the site.")
    await (await ask("subagent", "Have the site deployed.", delegating, calls("deploy", name="site"))).card()
    card = await (await ask("half_voted", "Pay Acme.", calls("pay", name="acme"))).card()
    await card.approve(FARAH)
    await card.shows("1 of 2")
    Roles(model).skip_to_the_stories()
    await (await ask("team", f"team: {BRIEF}")).card("US-2")
    approved = await (await ask("approved", "Deploy the cache.", calls("deploy", name="cache"))).card()
    rejected = await (await ask("rejected", "Deploy the beta.", calls("deploy", name="beta"))).card()
    await bot.idle()

    # These two take both of the file's `turns`, so that all that follows stays queued.
    restarting, thinking = service.hold("POST", "/restart"), held(says("Never sent."))
    await ask("tool_running", "Restart the queue.", calls("restart", name="queue"))
    await restarting.reached()
    await ask("model_running", "What time is it?", thinking, user=BOB)
    await thinking.reached()

    await approved.approve()
    await rejected.reject("Not yet.")
    await ask("queued", "Is anyone there?", user=BOB)
    alert = json.dumps({"title": "Disk full"}).encode()
    status, _ = await listener.post(bot, "/hooks/hook", alert, {"Authorization": "Bearer a-long-webhook-token"})
    assert status == 202
    await approved.settled()
    await rejected.settled()
    return threads


async def record(name, url, folder, dump):
    async with Sandbox(scopes=SCOPES, events=EVENTS) as sandbox, Model() as model, Service() as service:
        slack = Slack(sandbox, deadline=120)
        environment = {
            "SLACK_API_URL": sandbox.api_url,
            "SLACK_BOT_TOKEN": sandbox.bot_token,
            "SLACK_APP_TOKEN": sandbox.app_token,
            "LLM_BASE_URL": model.url,
            "OPENAI_API_KEY": MODEL_KEY,
            "SERVICE_URL": service.url,
            "DATABASE_URL": url,
            "PORT": "0",
        }
        bot = BotRig(slack, folder, environment)
        try:
            await bot.spawn((FOLDER / "signoff.yaml").read_text())
            threads = await use(bot, slack, model, service)
        finally:
            await bot.close()
    messages = [{field: getattr(each, field) for field in MESSAGE_FIELDS} for each in slack.workspace.messages]
    roots = {left: [thread.channel, thread.ts] for left, thread in threads.items()}
    save(f"{name}.slack.json.gz", json.dumps({"messages": messages, "threads": roots}, indent=1))
    save(f"{name}.sql.gz", dump())


def save(name, text):
    (FOLDER / name).write_bytes(gzip.compress(text.encode(), mtime=0))


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        return "\n".join(connection.iterdump())


def dump_postgres(url):
    """Without the lines that only psql understands."""
    command = [find_postgres() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "signoff.db")
        asyncio.run(record("sqlite", f"sqlite:///{path}", Path(name), lambda: dump_sqlite(path)))
        with running_postgres(find_postgres()) as server, server.database() as url:
            asyncio.run(record("postgres", url, Path(name), lambda: dump_postgres(url)))
