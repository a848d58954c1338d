"""Runs `signoff` as a process of its own, forked from one that has already imported it, which saves seconds."""

import asyncio
import gc
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
from contextlib import ExitStack
from multiprocessing.connection import Connection

PRELOADED = ["bot.app", "bot.cli.chat", "bot.cli.serving", "agents.models.providers.openai_chat"]
PRELOADED += ["agents.team.workflow", "bot.http.api.openapi", "bot.http.api.routes", "bot.http.mcp.route"]
PRELOADED += ["bot.cli.sandbox", "sqlalchemy.dialects.postgresql.psycopg", "sqlalchemy.dialects.sqlite.aiosqlite"]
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


class PipedProcess(Process):
    """One whose `stdout` and `stderr` can be read while it runs."""

    @classmethod
    async def start(cls, arguments, folder, environment):
        (stdout, to_stdout), (stderr, to_stderr) = await _pipe(), await _pipe()
        with open(os.devnull) as nothing, to_stdout, to_stderr:  # noqa: ASYNC230
            process = cls(arguments, folder, environment, nothing, to_stdout, to_stderr)
        process.stdout, process.stderr = stdout, stderr
        return process

    async def communicate(self):
        output = await asyncio.gather(self.stdout.read(), self.stderr.read())
        await self.wait()
        return output


async def _pipe():
    """A reader, and the file that writes to it. The reader closes itself after the last writer."""
    reading, writing = os.pipe()
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(reading, "rb"))
    return reader, os.fdopen(writing, "wb")


async def run_signoff(*arguments, folder, environment, typed=""):
    """The command's exit code, standard output and standard error."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        os.pwrite(stdin.fileno(), typed.encode(), 0)
        process = Process(arguments, folder, environment, stdin, stdout, stderr)
        try:
            code = await process.wait()
        finally:
            process.kill()
        stdout.seek(0), stderr.seek(0)
        return code, stdout.read().decode(), stderr.read().decode()


def _signoff(arguments, folder, environment, streams):
    gc.freeze()  # or this process would walk, and so copy, all that it was forked with
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    if not environment.get("PYTHONUNBUFFERED"):
        sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    tempfile.tempdir = None  # so that TMPDIR is read again
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["signoff", *map(str, arguments)]
    runpy.run_module("bot", run_name="__main__")
