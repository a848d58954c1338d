"""Runs a program in a process group of its own, and leaves nothing of that group behind."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL

from agents.tasks import wait_for_event
from agents.tools.results.output import decoded

_LAST_OUTPUT_SECONDS = 1
_CLEAN_UP_SECONDS = 2


@dataclass(frozen=True)
class Finished:
    code: int | None
    """The exit code: negative for a signal, and None if the process was ended for writing too much."""
    stdout: str
    stderr: str


async def run_process(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path,
    max_bytes: int,
    end_when_full: bool,
    so_far: list[Callable[[], str]] | None = None,
    read: Callable[[bytes, int], object] = decoded,
) -> Finished:
    """Runs a program to its end. Cancelling ends its whole process group.

    `read` decodes an output, given `max_bytes`. Raises OSError if the program could not be started.
    """
    watcher = _Watcher(max_bytes, end_when_full)
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: watcher, *argv, stdin=DEVNULL, env=env, cwd=cwd, start_new_session=True
    )
    if so_far is not None:
        so_far.append(lambda: "\n".join(decoded(bytes(kept), max_bytes) for kept in watcher.output.values()))
    try:
        await watcher.over.wait()
        if (code := transport.get_returncode()) is not None:
            # A child in the background can keep the pipes open for ever.
            await wait_for_event(watcher.closed, _LAST_OUTPUT_SECONDS)
    finally:
        await end_group(transport, watcher.closed)
    outputs = await asyncio.to_thread(lambda: [str(read(bytes(kept), max_bytes)) for kept in watcher.output.values()])
    return Finished(code, *outputs)


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self, max_bytes: int, end_when_full: bool) -> None:
        self._read_limit = max_bytes + 1
        self._end_when_full = end_when_full
        self.output = {1: bytearray(), 2: bytearray()}
        self.over = asyncio.Event()
        self.closed = asyncio.Event()  # the process has exited, and nobody holds its pipes

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept = self.output[fd]
        kept += data[: self._read_limit - len(kept)]
        if self._end_when_full and fd == 1 and len(kept) == self._read_limit:
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def end_group(transport: asyncio.SubprocessTransport, closed: asyncio.Event) -> None:
    try:
        _signal(transport.get_pid(), signal.SIGTERM)
        await wait_for_event(closed, _CLEAN_UP_SECONDS)
    finally:
        _signal(transport.get_pid(), signal.SIGKILL)
        transport.close()
    await wait_for_event(closed, _CLEAN_UP_SECONDS)


def _signal(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
