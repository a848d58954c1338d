"""Runs `signoff` as a process of its own, forked from one that has already imported it, which saves seconds."""

import asyncio
import multiprocessing
import os
import runpy
import signal
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from tempfile import TemporaryFile

PRELOADED = ["bot.app", "bot.cli.chat", "bot.cli.serving", "agents.models.providers.openai_chat"]
PRELOADED += ["agents.team.workflow", "bot.http.api.openapi", "bot.http.api.routes", "bot.http.mcp.route"]
PRELOADED += ["openai.resources.chat", "storage.checkpoints.postgresql", "pytest", __name__]


class Process:
    """As much of `asyncio.subprocess.Process` as the tests use."""

    def __init__(self, arguments, folder, environment, stdin, stdout, stderr):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        with ExitStack() as stack:
            # A Connection is how multiprocessing hands a file descriptor to the child.
            streams = [stack.enter_context(Connection(os.dup(file.fileno()))) for file in (stdin, stdout, stderr)]
            self._process = context.Process(target=_signoff, args=(arguments, folder, environment, streams))
            self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self._process.kill()

    async def wait(self):
        while self.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return self.returncode


async def run_signoff(*arguments, folder, environment, typed=""):
    """The command's exit code, standard output and standard error."""
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        os.pwrite(stdin.fileno(), typed.encode(), 0)
        process = Process(arguments, folder, environment, stdin, stdout, stderr)
        try:
            code = await process.wait()
        finally:
            process.kill()
        stdout.seek(0), stderr.seek(0)
        return code, stdout.read().decode(), stderr.read().decode()


def _signoff(arguments, folder, environment, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["signoff", *map(str, arguments)]
    runpy.run_module("bot", run_name="__main__")
