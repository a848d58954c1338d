"""Runs the real bot against the stand-ins: in the test's own process, or as `signoff run` so that it can be killed."""

import asyncio
import os
import re
import signal
import sys
import time
from collections import namedtuple
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

from ruamel.yaml import YAML
from sqlalchemy import text

from agents.config.loader import load_config
from bot.app import running_bot
from bot.settings import Settings
from bot.timings import Timings
from storage.audit import chain
from storage.migrations import open_database
from tests.rig.processes import Process, run_signoff

ROOT = Path(__file__).parents[2]
MANIFEST = YAML(typ="safe").load(ROOT / "manifest.yaml")
SCOPES = MANIFEST["oauth_config"]["scopes"]["bot"]
EVENTS = MANIFEST["settings"]["event_subscriptions"]["bot_events"]
MODEL_KEY = "sk-test-0123456789"

SHOP_FILE = """
groups:
  finance: ["@finance-team"]
tools:
  lookup_order:
    description: Look up an order.
    read_only: true
    args:
      order_id: {type: string}
    http: {method: GET, url: "${SHOP_URL}/orders/{order_id}"}
  refund:
    description: Refund part or all of an order.
    args:
      order_id: {type: string, editable: false}
      amount: {type: number, exclusiveMinimum: 0}
      reason: {type: string, default: ""}
    http:
      method: POST
      url: "${SHOP_URL}/refunds"
      headers: {Authorization: "Bearer ${SHOP_TOKEN}"}
    # refund
  deploy:
    description: Deploy a service.
    args:
      name: {type: string}
    http: {method: POST, url: "${SERVICE_URL}/deploy"}
    # deploy
agents:
  assistant:
    prompt: You help the support team.
    tools: [lookup_order, refund, deploy]
    # assistant
"""


def shop_file(top="", **additions):
    """The shop's file, with YAML added at the top level, or to the entry named by the keyword."""
    file = SHOP_FILE
    for entry, addition in additions.items():
        assert f"# {entry}\n" in file
        file = file.replace(f"# {entry}\n", dedent(addition).strip().replace("\n", "\n    ") + "\n")
    return file + dedent(top)


class BotRig:
    def __init__(self, slack, folder, environment):
        self.slack = slack
        self.folder = folder
        self.environment = environment
        self.processes = []
        self.address = None
        self.timings = Timings(drain=0.5, job_backoff=0.05, model_retry_delays=(0, 0), alert_count_interval=1)
        """For `start`. A spawned process has the real ones."""
        self._inside = AsyncExitStack()
        self.write(SHOP_FILE)

    def write(self, file):
        (self.folder / "signoff.yaml").write_text(dedent(file))

    def set_timings(self, **fields):
        """From the next start on."""
        self.timings = replace(self.timings, **fields)

    async def start(self, file=None):
        if file:
            self.write(file)
        config = load_config(self.folder / "signoff.yaml", self.environment)
        settings = Settings.from_environment(self.environment)
        bot = await self._inside.enter_async_context(running_bot(settings, config, self.timings))
        self._listens_at(bot.address)
        await self.slack.connected()

    async def stop(self):
        await self._inside.aclose()
        await self._disconnected()

    async def restart(self, file=None):
        await self.idle()
        await self.stop()
        await self.start(file)

    async def spawn(self, file=None, *, forked=True):
        """Starts `signoff run`, and returns once it is connected. Its log is in `self.log`.

        Unless `forked`, it imports everything itself, and so libraries see its environment as they load.
        """
        if file:
            self.write(file)
        sockets = self.slack.sandbox.sockets
        with (self.folder / "bot.log").open("ab") as log, open(os.devnull) as nothing:  # noqa: ASYNC230
            before, logged = sockets.connections, len(self.log)
            if forked:
                process = Process(["run"], self.folder, self._whole_environment, nothing, log, log)
            else:
                process = await self.launch("run", stdout=log, stderr=log)
        self.processes.append(process)

        def connected():
            listens = "PORT" in self.environment  # and then the log has the address
            return "Connected to Slack" in self.log[logged:] if listens else sockets.connections > before

        await self.slack.until(lambda: connected() or process.returncode is not None, "a connection")
        assert process.returncode is None, self.log
        self._listens_at(next(iter(re.findall(r"Listening on (http://[\d.:]+)", self.log[logged:])), None))
        return process

    async def kill(self):
        """`kill -9` for every process, and an end to their leases, which only SQLite would not wait for."""
        for process in self.processes:
            if process.returncode is None:
                process.send_signal(signal.SIGKILL)
            await process.wait()
        self.processes.clear()
        await self._disconnected()
        if not self.environment["DATABASE_URL"].startswith("sqlite"):
            await self.sql("UPDATE conversations SET claimable_at = 0 WHERE claimed")
            await self.sql("UPDATE outbox SET leased_until = NULL")

    async def command(self, *arguments, typed=""):
        """The exit code, standard output and standard error of `signoff` with these arguments."""
        return await run_signoff(*arguments, folder=self.folder, environment=self._whole_environment, typed=typed)

    @property
    def _whole_environment(self):
        return os.environ | {"PYTHONPATH": str(ROOT)} | self.environment

    @property
    def over_http(self):
        return Settings.from_environment(self.environment).http_mode

    @property
    def log(self):
        return (self.folder / "bot.log").read_text()

    def database(self):
        return open_database(self.environment["DATABASE_URL"])

    async def sql(self, statement):
        async with self.database() as database, database.transaction() as tx:
            result = await tx.execute(text(statement))
            if not result.returns_rows:
                return []
            # SQLAlchemy's own rows cut long values from their repr, in which tests look for secrets.
            whole = namedtuple("Row", result.keys(), rename=True)
            return [whole(*row) for row in result]

    async def idle(self):
        """Waits until no job is due or under way and all is sent, so that a test can say what did not happen."""
        unfinished = "SELECT 1 FROM jobs WHERE NOT done AND (approval IS NULL OR attempts > 0)"
        unfinished += " UNION ALL SELECT 1 FROM outbox WHERE due_at IS NOT NULL"
        async with self.database() as database:

            async def nothing_to_do():
                async with database.statements() as tx:
                    if (await tx.execute(text(unfinished))).first() is None:
                        return True
                await asyncio.sleep(0.02)  # or the polling would take more time than the bot's work
                return False

            await self.slack.until(nothing_to_do, "the inbox and the outbox to be empty")

    async def until_due(self):
        """Waits until the time of every timer has come."""
        [(last,)] = await self.sql("SELECT max(due_at) FROM jobs WHERE NOT done")
        await self.slack.until(lambda: time.time() > last, "the timers to be due")

    async def audit(self):
        async with self.database() as database:
            return [entry async for entry in chain.entries(database)]

    async def close(self):
        await self._inside.aclose()
        for process in self.processes:
            if process.returncode is None:
                process.kill()
            await process.wait()

    async def launch(self, *arguments, **streams):
        """Starts `signoff` with these arguments, and gives its process."""
        return await asyncio.create_subprocess_exec(
            sys.executable, "-m", "bot", *arguments, cwd=self.folder, env=self._whole_environment, **streams
        )

    def _listens_at(self, address):
        self.address = address
        if self.over_http:
            self.slack.sandbox.use_http(f"{address}/slack/events")

    async def _disconnected(self):
        await self.slack.until(lambda: not self.slack.sandbox.sockets.connections, "the socket to close")
