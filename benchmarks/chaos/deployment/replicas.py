"""The bot's processes, each started again when it dies, as a supervisor would."""

import asyncio
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from multiprocessing.process import BaseProcess
from pathlib import Path

import aiohttp
from ruamel.yaml import YAML

from benchmarks.chaos.deployment import launcher

_STOP_WITHIN = 40
"""Seconds after SIGTERM, as docs/running.md has supervisors allow."""


@contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port on which a server can listen, and which the system gives to nobody else while it is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Replica:
    def __init__(
        self, environment: Mapping[str, str], port: int, folder: Path, lease: float | None, broken: str | None
    ) -> None:
        """`folder` is made for its file, its clock and its log."""
        self._arguments = ({**environment, "PORT": str(port)}, folder, lease, broken)
        self._folder = folder
        self._process: BaseProcess | None = None
        self._terminated: BaseProcess | None = None
        self.url = f"http://127.0.0.1:{port}"
        """Of its listener, which is the same after every restart."""
        self.frozen = False
        self.wakes_at = 0.0
        """When its latest freeze ends."""
        self.troubles: list[str] = []
        """How each of its processes ended that should not have."""
        self._log = folder / launcher.LOG
        folder.mkdir()
        self._log.touch()
        self._write_clock(0)
        self.write_file(0)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.is_alive() and not self.frozen

    async def keep_running(self, database_disturbed_until: Callable[[], float]) -> None:
        """Until cancelled, which kills it."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([launcher.__name__])
        while True:
            process, began = context.Process(target=launcher.launch, args=self._arguments), time.monotonic()
            logged = self._log.stat().st_size
            process.start()  # not in a thread, where it would race with is_alive() for the others' exit codes
            self._process, self.frozen = process, False
            try:
                await _end_of(process)
            finally:
                self._process = None
                process.kill()
            code = process.exitcode
            if code == -signal.SIGKILL or (process is self._terminated and code in (0, -signal.SIGTERM)):
                continue
            if not (
                code == launcher.CANNOT_START and began < database_disturbed_until() and not self._had_connected(logged)
            ):
                self.troubles.append(f"{self._folder.name} exited with {code}")
            await asyncio.sleep(1)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._process = None

    async def terminate(self) -> None:
        """Sends SIGTERM, and returns when that process has ended."""
        process = self._terminated = self._process
        self._signal(signal.SIGTERM)
        asked = time.monotonic()
        while process and process.is_alive():
            if time.monotonic() > max(asked, self.wakes_at) + _STOP_WITHIN:
                self.troubles.append(f"{self._folder.name} did not stop within {_STOP_WITHIN} s")
                self.kill()
                return
            await asyncio.sleep(0.1)

    def freeze(self, seconds: float) -> None:
        self._signal(signal.SIGSTOP)
        self.frozen, self.wakes_at = True, time.monotonic() + seconds
        asyncio.get_running_loop().call_later(seconds, self._wake)

    async def set_clock(self, ahead: float) -> bool:
        """It stays wrong through restarts. True once the `Date` header of the replica's listener shows it."""
        self._write_clock(ahead)
        await asyncio.sleep(2 * launcher.CLOCK_INTERVAL)
        with suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(5), aiohttp.request("GET", f"{self.url}/healthz") as reply:
                return abs(parsedate_to_datetime(reply.headers["Date"]).timestamp() - time.time() - ahead) < 10
        return False

    def write_file(self, revision: int) -> None:
        """For its next start. Revisions differ in a limit and in the agents' prompts, which changes no outcome."""
        yaml = YAML()
        file = yaml.load(launcher.FILE)
        limits = file.setdefault("limits", {})
        limits["backlog"] = limits.get("backlog", 50) + revision
        for agent in file["agents"].values():
            agent["prompt"] = f"{agent.get('prompt', '')} This is revision {revision}.".strip()
        yaml.dump(file, self._folder / "new")
        (self._folder / "new").replace(self._folder / launcher.FILE.name)

    def _had_connected(self, since: int) -> bool:
        with self._log.open("rb") as log:
            log.seek(since)
            return b"Connected to Slack" in log.read()

    def _write_clock(self, ahead: float) -> None:
        (self._folder / "new").write_text(str(ahead))
        (self._folder / "new").replace(self._folder / launcher.CLOCK)

    def _wake(self) -> None:
        self._signal(signal.SIGCONT)
        self.frozen = False

    def _signal(self, number: int) -> None:
        if self._process and self._process.pid and self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)


async def _end_of(process: BaseProcess) -> None:
    while process.is_alive():  # noqa: ASYNC110
        await asyncio.sleep(0.1)
