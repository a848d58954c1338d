"""Sends the outbox's items that are not cards: answers, notices, progress messages, files and the status."""

import logging
from contextlib import suppress

from bot.slack.client import sessions, sharing, threads
from bot.slack.client.web_api import RateLimited, SlackRefused
from bot.slack.markdown import escape
from bot.slack.markdown.mentions import defuse
from bot.slack.outbox import metadata
from bot.slack.outbox.attempt import Attempt, TryLater
from bot.slack.outbox.items import DeletedRequest, DraftRemoval, Notice, Progress, Status, Text, Upload
from storage.outbox.entries import Priority

log = logging.getLogger(__name__)

_BUDGET_RETRY = 3.0
_MAX_CLOCK_SKEW = 5  # seconds by which an upload may seem older than its entry, and still be taken for it


async def send_text(attempt: Attempt, text: Text) -> None:
    """If Slack refuses it in the thread, the person who is waiting for it gets it in a direct message."""
    entry = attempt.entry
    if entry.ts:
        if await _complete_draft(attempt, text, entry.ts):
            return
        attempt.set_message(None)
        await attempt.queue(DraftRemoval(drafts={entry.ts: text.ending is not None}))
    try:
        if text.markdown.strip():
            attempt.set_message(await _post_markdown(attempt, text.markdown, *_destination(attempt)))
    except SlackRefused as refusal:
        # A thread that is gone was deleted by its author, who wants no answer.
        if (
            threads.is_person(entry.channel)
            or not threads.is_person(entry.person)
            or refusal.code == "thread_not_found"
        ):
            raise
        log.warning("An answer goes to its requester in a direct message. %s", refusal)
        shared = refusal.code == sharing.REFUSAL
        why = "it is now shared with another organisation" if shared else f"Slack said {refusal.code}"
        words = f"I couldn't post this in <#{entry.channel}> ({why}), so here it is:\n\n{text.markdown}"
        await attempt.queue(Text(markdown=words), key=f"{entry.key}:direct", to=entry.person)


async def send_notice(attempt: Attempt, notice: Notice) -> None:
    attempt.set_message(await attempt.post(attempt.entry.key, *_destination(attempt), text=notice.mrkdwn))


async def send_deleted_request(attempt: Attempt, account: DeletedRequest) -> None:
    thread = attempt.thread
    if not await threads.exists(attempt.slack.api, thread.channel, thread.ts):
        await _post_markdown(attempt, account.markdown, attempt.entry.person, None)
    elif account.also_in_thread:
        await _post_markdown(attempt, account.markdown, thread.channel, thread.ts)


async def send_progress(attempt: Attempt, progress: Progress) -> None:
    entry, content = attempt.entry, progress.model_dump(include={"text", "blocks"})
    if entry.ts is None:
        attempt.set_message(
            await attempt.post(entry.key, *_destination(attempt), event_type=progress.event_type, **content)
        )
        if attempt.new_messages:  # otherwise it was found, and may show an earlier state
            return
    if entry.priority == Priority.OPTIONAL and not await attempt.slack.budget.spend("chat.update"):
        raise TryLater("the budget for chat.update", _BUDGET_RETRY)
    await attempt.call("chat.update", channel=entry.channel, ts=attempt.entry.ts, **content)


async def send_upload(attempt: Attempt, upload: Upload) -> None:
    entry, thread = attempt.entry, attempt.thread
    if attempt.uncertain:  # an upload carries no metadata, so it is known again by its name
        posted = await metadata.own_messages(attempt.slack, thread.channel, thread.ts, entry.created_at)
        if any(upload.name in each.files for each in posted if float(each.ts) > entry.created_at - _MAX_CLOCK_SKEW):
            return
    content = await attempt.slack.outbox.content(entry)
    await attempt.confirm()
    try:
        await attempt.slack.files.upload(thread.channel, thread.ts, upload.name, content, upload.name)
    except SlackRefused as refusal:
        words = defuse(f"I couldn't attach `{upload.name}`: Slack said {refusal.code}.")
        await attempt.queue(Text(markdown=words), key=f"{entry.key}:refused")


async def send_status(attempt: Attempt, status: Status) -> None:
    await sessions.set_status(attempt.slack.budget, attempt.call, attempt.thread, status.status)


async def _complete_draft(attempt: Attempt, text: Text, ts: str) -> bool:
    """Gives the draft its final text, in one try since a stream does not last. False if a new message is needed."""
    key, thread = attempt.entry.key, attempt.thread
    if attempt.uncertain:
        return await attempt.find(key, thread.channel, thread.ts) == ts
    draft = {"channel": thread.channel, "ts": ts, "metadata": metadata.for_key(key)}
    try:
        if ending := text.ending:
            await attempt.call("chat.stopStream", chunks=ending.chunks or None, session_status=ending.status, **draft)
        elif text.markdown.strip() and not may_unfurl(text.markdown):
            await attempt.call("chat.update", markdown_text=text.markdown.strip(), **draft)
        else:
            return False
    except (SlackRefused, RateLimited):
        return False
    return True


def may_unfurl(markdown: str) -> bool:
    """An update can't tell Slack not to fetch links, so text that has one must be posted."""
    return "://" in markdown or "www." in markdown


async def _post_markdown(attempt: Attempt, markdown: str, channel: str, thread_ts: str | None) -> str:
    """If Slack refuses the Markdown, it goes as plain text."""
    with suppress(SlackRefused):
        return await attempt.post(attempt.entry.key, channel, thread_ts, markdown_text=markdown)
    return await attempt.post(attempt.entry.key, channel, thread_ts, text=escape.escape(markdown), mrkdwn=False)


def _destination(attempt: Attempt) -> tuple[str, str | None]:
    channel = attempt.entry.channel
    return channel, None if threads.is_person(channel) else attempt.thread.ts
