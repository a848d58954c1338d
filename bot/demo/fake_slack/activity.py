"""A thread's live streams and its session's status, which show that the app is working. Both expire."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import replace

from bot.demo.fake_slack.content import Stream, StreamState, Task
from bot.demo.fake_slack.messages import text
from bot.demo.fake_slack.messages.chunks import all_words
from bot.demo.fake_slack.options import Timing
from bot.demo.fake_slack.workspace import Message, Workspace


class Activity:
    def __init__(self, workspace: Workspace, timing: Timing) -> None:
        self._workspace = workspace
        self._timing = timing
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}

    def start_stream(self, message: Message, stream: Stream) -> None:
        self.show_stream(message, stream)
        self._workspace.add_message(message)
        self._after(self._timing.stream, _stream_key(message), lambda: self.end_stream(message, "expired"))

    def show_stream(self, message: Message, stream: Stream) -> None:
        message.stream, message.text = stream, stream.markdown
        markdown = [{"type": "markdown", "block_id": "streamed", "text": message.text}] if message.text else []
        message.blocks = markdown + stream.blocks
        # The whole text each time, so that a mention counts however it was cut into chunks.
        message.pings |= text.pings(message.text, stream.blocks, self._workspace)
        message.pings |= text.pings(all_words(replace(stream, parts=[*stream.tasks])), [], self._workspace)
        self._workspace.changed(message)

    def end_stream(self, message: Message, state: StreamState) -> None:
        """Ends a message's stream. A task that is still in progress is shown as failed."""
        self._cancel(_stream_key(message))
        if stream := message.stream:
            stream.state = state
            stream.parts = [
                replace(part, status="error") if isinstance(part, Task) and part.status == "in_progress" else part
                for part in stream.parts
            ]
            self._workspace.changed(message)

    def end_streams(self, channel: str, root_ts: str, state: StreamState) -> list[Message]:
        """Ends a thread's live streams, and returns them."""
        live = [message for message in self._workspace.replies(channel, root_ts) if message.streaming]
        for message in live:
            self.end_stream(message, state)
        return live

    def set_status(self, channel: str, root_ts: str, status: str) -> None:
        history = self._workspace.statuses.setdefault((channel, root_ts), [])
        if history[-1:] != [status]:
            history.append(status)
            self._workspace.changed()
        key = "session", channel, root_ts
        self._cancel(key)
        if status == "processing":
            self._after(self._timing.processing, key, lambda: self.set_status(channel, root_ts, "active"))

    def close(self) -> None:
        for key in list(self._timers):
            self._cancel(key)

    def _after(self, seconds: float, key: Hashable, action: Callable[[], None]) -> None:
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, action)

    def _cancel(self, key: Hashable) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()


def _stream_key(message: Message) -> Hashable:
    return "stream", message.channel, message.ts
