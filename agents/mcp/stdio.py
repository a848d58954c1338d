"""Runs a server as a child process, with one message on each line.

The SDK's own transport reads lines of any length, does not say when or why a server ended, and leaves the children of a
crashed server running.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from agents.mcp.surrogates import without_lone_surrogates
from agents.secrets import Secrets
from agents.tasks import wait_for_event
from agents.tools.base import NotReached
from agents.tools.kinds.command.process import end_group

log = logging.getLogger(__name__)

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]

_STDOUT = 1
_MAX_LOG_LINE_LENGTH = 4_000
_LAST_OUTPUT_SECONDS = 1
_GRACE_SECONDS = 2


class Output(asyncio.SubprocessProtocol):
    """Turns what a server writes into messages and log lines. `on_end` is told once why there will be no more."""

    def __init__(self, server: str, limit: int, secrets: Secrets, on_end: Callable[[str], None]) -> None:
        self._server = server
        self._limit = limit
        self._secrets = secrets
        self._on_end = on_end
        self._lines = {1: bytearray(), 2: bytearray()}
        self._ended = False
        self._inbox, self.messages = anyio.create_memory_object_stream[SessionMessage | Exception](float("inf"))
        self.closed = asyncio.Event()  # the process has exited, and nobody holds its pipes

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._process = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        line, limit = self._lines[fd], self._limit if fd == _STDOUT else _MAX_LOG_LINE_LENGTH
        for index, piece in enumerate(data.split(b"\n")):
            if index:
                self._take_line(fd)
            line += piece[: limit + 1 - len(line)]
            if fd == _STDOUT and len(line) > limit:
                self.end(f"It sent a message of more than {limit:,} bytes.")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd in self._lines:
            self._take_line(fd)
        if fd == _STDOUT:
            self.process_exited()

    def process_exited(self) -> None:
        # The server's last answer may still be in the pipe, which its children can keep open for ever.
        asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._gone)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        self._gone()

    def end(self, reason: str | None = None) -> None:
        if reason and not self._ended:
            self._on_end(reason)
        self._ended = True
        self._inbox.close()

    def _gone(self) -> None:
        if (code := self._process.get_returncode()) is None:
            self.end("It closed its output.")
        else:
            self.end(f"It exited with code {code}." if code >= 0 else f"It was killed by signal {-code}.")

    def _take_line(self, fd: int) -> None:
        line = self._lines[fd].decode(errors="replace").rstrip()
        self._lines[fd].clear()
        if fd == _STDOUT:
            with suppress(ValueError):  # what is no message, such as a banner, is logged below
                message = jsonrpc_message_adapter.validate_json(without_lone_surrogates(line.encode()), by_name=False)
                with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                    self._inbox.send_nowait(SessionMessage(message))
                return
        if line and not (self._ended and fd == _STDOUT):
            whole = len(line.encode()) <= _MAX_LOG_LINE_LENGTH
            text = self._secrets.mask(line) if whole else f"{self._secrets.mask_cut(_start_of(line))}…"
            log.debug("MCP server %s: %s", self._server, text)  # the text may repeat a call's arguments


def _start_of(line: str) -> str:
    return line[:_MAX_LOG_LINE_LENGTH].rstrip("\ufffd")


@asynccontextmanager
async def open_stdio(argv: Sequence[str], env: Mapping[str, str], cwd: Path, output: Output) -> AsyncIterator[Streams]:
    """Starts the server, and ends its whole process group on exit. Raises NotReached if it can't be started."""
    try:
        process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: output, *argv, env=get_default_environment() | dict(env), cwd=cwd, start_new_session=True
        )
    except OSError as error:
        output.end()
        output.messages.close()
        raise NotReached(f"Could not start {argv[0]}: {error.strerror}.") from error
    stdin = process.get_pipe_transport(0)
    assert isinstance(stdin, asyncio.WriteTransport)
    outbox, outgoing = anyio.create_memory_object_stream[SessionMessage]()
    writer = asyncio.create_task(_write(outgoing, stdin))
    try:
        with output.messages, outbox:
            yield output.messages, outbox
    finally:
        output.end()
        writer.cancel()
        stdin.close()
        try:
            await wait_for_event(output.closed, _GRACE_SECONDS)
        finally:
            await end_group(process, output.closed)


async def _write(outgoing: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.WriteTransport) -> None:
    with outgoing:
        async for item in outgoing:
            stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
