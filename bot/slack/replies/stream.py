"""Shows a turn's progress as it happens, and then hands its answer over to the outbox.

Drafts are only a view. Whenever one can no longer be trusted to hold the start of the answer (Slack dropped a call,
the model began again, the process died), all of them are deleted and the answer is posted afresh.
"""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress

from agents.tasks import wait_for_event
from agents.text import clean
from agents.turn.events import Answered, ModelAsked, Progress, TextArrived, ToolEnded, ToolStarted
from approvals.types import Person
from bot.slack.client.web_api import SlackRefused, SlackUnavailable
from bot.slack.client.workspace import Workspace
from bot.slack.markdown.mentions import MentionEscaper
from bot.slack.markdown.split import Piece, Splitter
from bot.slack.outbox.delivery import MAX_MESSAGES, Batch, Delivery
from bot.slack.outbox.items import IdleStatus, Text
from bot.slack.replies.drafts import Draft, Drafts, Stream
from bot.slack.replies.session_status import SessionStatus
from bot.slack.replies.tool_progress import TaskList
from storage.errors import ClaimLost, DatabaseUnavailable

log = logging.getLogger(__name__)

_READS_END_WITHIN = 0.2
"""Seconds after a stop, by when the calls that can be cancelled have been."""
_LAST_CALL_WITHIN = 2.0
"""Seconds for which a turn that has ended waits to learn whether its last streaming call was carried out."""


class StreamedReply:
    def __init__(
        self, slack: Workspace, delivery: Delivery, drafts: Drafts, status: SessionStatus, reader: Person
    ) -> None:
        self._slack = slack
        self._delivery = delivery
        self._drafts = drafts
        self._status = status
        self._reader = reader
        self._escaper, self._splitter = MentionEscaper(), Splitter()
        self._unsent: deque[Piece] = deque()
        self._tasks = TaskList()
        self._latest = ""  # the text of the model's latest reply, as far as it has been reported
        self._remarks: list[str] = []  # the text of its earlier replies, which came with tool calls
        self._open: Draft | None = None
        self._closed: list[str] = []
        self._filled = 0  # how many messages the text has filled, whether or not they are sent
        self._untrusted = False  # the drafts may not hold what we think they do
        self._news, self._ending = asyncio.Event(), asyncio.Event()
        self._writer: asyncio.Task[None] | None = None
        self._watcher: asyncio.Task[None] | None = None

    def begin(self) -> None:
        working = self._status.work()
        if self._writer is None:
            self._writer = asyncio.create_task(self._write())
            self._watcher = asyncio.create_task(self._watch_for_stop())
            working.add_done_callback(self._stand_in_for_status)

    async def _watch_for_stop(self) -> None:
        await self._delivery.job.claim.stop.wait()
        await asyncio.sleep(_READS_END_WITHIN)
        self._tasks.stopping = bool(self._tasks.running)
        self._news.set()

    def _stand_in_for_status(self, _: object) -> None:
        if not self._status.available and not (self._tasks or self._remarks or self._latest):
            self._tasks.show_working()
            self._news.set()

    def note(self, event: Progress) -> None:
        match event:
            case ModelAsked(again):
                if self._latest:
                    self._untrusted |= again
                    self._remarks += [] if again else [self._latest]
                    self._feed("\n\n")
                self._latest = ""
            case TextArrived(text):
                self._latest += clean(text)
                self._feed(clean(text))
            case ToolStarted() | ToolEnded():
                self._tasks.note(event)
            case _:
                return
        self.begin()
        self._news.set()

    async def stop_writing(self) -> None:
        """Lets a call that is under way finish, or we would not know whether it was written."""
        self._end()
        while self._writer and not self._writer.done():
            if (left := _LAST_CALL_WITHIN - self._drafts.calls.unanswered_for) <= 0:
                log.info("The answer will be posted anew, since Slack is slow to take its last words")
                self._untrusted = True
                self._slack.background.start(self._remove_drafts_after(self._writer))
                return
            await asyncio.wait([self._writer], timeout=left)

    async def hand_over(self, batch: Batch, answer: Answered | None, status: IdleStatus) -> bool:
        """Queues the rest, after `stop_writing`. True if the end of a stream will set the session's status.

        Without an answer, what was said stays, so that a card can follow it.
        """
        if answer:
            key, streamed, text = f"answer:{answer.turn.id}", self._latest.strip(), answer.text.lstrip()
            if continues := self._has_trusted_drafts and text.startswith(streamed):
                self._feed(text[len(streamed) :].removeprefix(self._latest[len(self._latest.rstrip()) :]))
            keep = continues and self._has_trusted_drafts  # the rest may have made it too long
        else:
            key = self._remarks_key
            self._remarks.append(self._latest)
            keep = self._has_trusted_drafts and bool(self._tasks or any(self._remarks))
        if keep and await batch.post_parts(key, self._parts(status)):
            return isinstance(self._open, Stream)
        await self._start_over(batch, self._remarks)
        if answer:
            await batch.post_markdown(key, answer.text)
        return False

    def close(self, *, broken: bool) -> None:
        """For the end of the job. If it is `broken`, the drafts that were not handed over are removed."""
        self._end()
        if self._watcher:
            self._watcher.cancel()
        if self._writer and broken:
            self._slack.background.start(self._remove_drafts_after(self._writer))

    @property
    def _has_trusted_drafts(self) -> bool:
        return bool(self._open or self._closed) and not self._untrusted

    @property
    def _remarks_key(self) -> str:
        return f"remarks:{self._delivery.job.id}"

    def _end(self) -> None:
        self._ending.set()
        self._news.set()

    async def _remove_drafts_after(self, writer: asyncio.Task[None]) -> None:
        await writer
        with suppress(DatabaseUnavailable):  # the job's next attempt removes them too
            await self._drafts.remove_late(search=False)

    def _feed(self, text: str) -> None:
        pieces = self._splitter.feed(self._escaper.feed(text))
        self._filled += sum(piece.closes for piece in pieces)
        if self._filled < MAX_MESSAGES - 1:  # what the splitter holds back can fill two more
            self._unsent += pieces
        else:  # the answer is posted afresh, which cuts it short and attaches all of it
            self._untrusted = True

    def _next_message(self) -> tuple[str, int, bool]:
        """The unsent text that belongs in one message, in how many pieces, and whether the message ends with it."""
        pieces = []
        for piece in self._unsent:
            pieces.append(piece)
            if piece.closes:
                break
        return "".join(piece.text for piece in pieces), len(pieces), bool(pieces) and pieces[-1].closes

    def _sent(self, pieces: int) -> None:
        for _ in range(pieces):
            self._unsent.popleft()

    async def _write(self) -> None:
        while not (self._ending.is_set() or self._untrusted):
            self._news.clear()
            try:
                caught_up = await self._catch_up()
            except (SlackRefused, SlackUnavailable) as error:
                log.info("The answer will be posted when it is whole. %s", error)
                self._untrusted = True
                if self._tasks.stopping and self._tasks.running and isinstance(error, SlackRefused):
                    await self._replace_stopped_stream()
                return
            except (ClaimLost, DatabaseUnavailable):  # the turn's own writes report these
                self._untrusted = True
                return
            if self._open or not caught_up:
                await wait_for_event(self._ending, self._open.pace if self._open else Stream.pace)
            if caught_up and not self._ending.is_set():
                await wait_for_event(self._news, self._open.deadline - time.monotonic() if self._open else None)

    async def _replace_stopped_stream(self) -> None:
        """Slack's Stop button ends the stream and marks its running calls as failed, though they may yet succeed."""
        words = f"Stopping. Already under way: {', '.join(self._tasks.running)}. I will say how that ends."
        with suppress(ClaimLost, DatabaseUnavailable):
            async with self._delivery.batch() as batch:
                await self._start_over(batch, [*self._remarks, self._latest])
                await batch.post_markdown(f"stopping:{self._delivery.job.id}", words)
            self._open, self._closed, self._remarks, self._latest = None, [], [], ""

    async def _catch_up(self) -> bool:
        """False if some of it has to wait for the budget."""
        if self._open and time.monotonic() >= self._open.deadline:
            self._unsent += self._splitter.roll_over() or [Piece("", closes=True)]
        while not self._ending.is_set():
            words, pieces, closes = self._next_message()
            if self._open and closes:
                await self._close(self._open, words)
                self._sent(pieces)
                continue
            if self._open:
                written = await self._open.extend(words, self._tasks.cards())
            elif words.strip() or self._tasks.cards():
                self._open = await self._drafts.begin(self._reader, words, self._tasks.cards(), unless=self._ending)
                written = self._open is not None
                self._status.stale |= isinstance(self._open, Stream)  # starting a stream sets "processing"
            else:
                written = True
            if written:
                self._sent(pieces)
            if not (written and closes):
                return written
            if self._open:
                self._unsent.appendleft(Piece("", closes=True))
        return True

    async def _close(self, draft: Draft, words: str) -> None:
        cards = self._tasks.cards(closing=True)
        self._tasks.drop_finished()
        await draft.close(words, cards, self._drafts.metadata, "processing" if self._status.available else None)
        self._open = None
        self._closed.append(draft.ts)
        self._drafts.note_closed(draft)

    def _parts(self, status: IdleStatus) -> list[tuple[Text | None, str | None]]:
        """Each message of the reply: the drafts that are closed, the open one, and those that are yet to be posted."""
        self._unsent += self._splitter.feed(self._escaper.flush()) + self._splitter.flush()
        parts: list[tuple[Text | None, str | None]] = [(None, ts) for ts in self._closed]
        draft = self._open
        while self._unsent or draft:
            words, pieces, _ = self._next_message()
            self._sent(pieces)
            if draft:
                cards = self._tasks.cards(closing=True)
                parts.append((draft.completed(words, cards, status if self._status.available else None), draft.ts))
                draft = None
            elif words.strip():
                parts.append((Text(markdown=words), None))
        return parts

    async def _start_over(self, batch: Batch, remarks: list[str]) -> None:
        if removal := self._drafts.removal(search=self._untrusted):
            await batch.queue(None, removal)
        self._status.stale |= self._untrusted
        await batch.post_markdown(self._remarks_key, "\n\n".join(remarks).strip())
