"""Announces that someone has broken the glass."""

import logging
from contextlib import suppress

from approvals import break_glass
from approvals.break_glass import GlassAnnouncement
from approvals.callers import is_caller
from approvals.people import LookupFailed, is_group
from approvals.phrases import and_more
from approvals.transaction import ApprovalDeps
from approvals.types import Approval
from bot.slack.blocks import mrkdwn, quote, rich_text, section
from bot.slack.cards.card_message import summary
from bot.slack.cards.status_text import addressed, code, source
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import SlackRefused
from bot.slack.outbox.attempt import Attempt
from bot.slack.outbox.items import Notice

log = logging.getLogger(__name__)

MAX_TOLD_DIRECTLY = 20
_MAX_LISTED = 3


async def announce(deps: ApprovalDeps, attempt: Attempt, announcement: GlassAnnouncement) -> None:
    """Posts in the rule's `announce` channel. Without one, or if Slack refuses, the approvers get direct messages."""
    if not (calls := await break_glass.covered_by(deps, announcement)):
        return
    glass, channel = announcement.glass, announcement.channel
    if channel:
        words = _words(announcement, calls, whole=await _may_show_call(attempt, calls[0], channel))
        blocks = [*(section(mrkdwn(line)) for line in words.split("\n")), rich_text(quote(f"Reason: {glass.reason}"))]
        try:
            text = f"{words}\nReason: {code(glass.reason, 300)}"
            attempt.set_message(await attempt.post(attempt.entry.key, channel, None, text=text, blocks=blocks))
        except SlackRefused as refusal:
            log.error("Break glass on approval %s could not be announced in %s. %s", calls[0].id, channel, refusal)
            await break_glass.note_unannounced(deps, glass.id, refusal.code)
        else:
            return
    failure = f"\n⚠️ I could not announce this in <#{channel}>." if channel else ""
    notice = Notice(mrkdwn=f"{_words(announcement, calls, whole=True)}\nReason: {code(glass.reason, 1000)}{failure}")
    thread = Thread.find(calls[0].call.conversation)
    for place in [*([thread.channel] if thread else []), *await _reviewers(deps, announcement)]:
        await attempt.queue(notice, key=f"{attempt.entry.key}:{place}", to=place)


def _words(announcement: GlassAnnouncement, calls: list[Approval], *, whole: bool) -> str:
    """The announcement's text. Without `whole`, it leaves out the arguments, the requester and the conversation."""
    first = calls[0]
    what = code(first.call.tool) if len(calls) == 1 else f"{len(calls)} calls of {code(first.call.tool)}"
    lines = [f"🚨 *Break glass:* {addressed(announcement.glass.user)} let {what} through without approval."]
    if whole:
        lines += [summary(each) for each in calls[:_MAX_LISTED]] + and_more(len(calls), _MAX_LISTED)
        lines.append(f"Requested by {addressed(first.call.requester.id)} in {source(first)}.")
    else:
        lines.append("It was not requested in a public channel, so its details are left out here.")
    return "\n".join([*lines, "It stays in the approvers' App Home until someone else has reviewed it."])


async def _may_show_call(attempt: Attempt, approval: Approval, channel: str) -> bool:
    """Whether the readers of the channel can see the call's card anyway. If Slack won't say, they can't."""
    place = approval.call.place
    if channel in (place.id, approval.terms.post_in):
        return True
    if place.dm or is_caller(place.id):
        return False
    try:
        origin = (await attempt.slack.api.call_now("conversations.info", channel=place.id))["channel"]
        target = (await attempt.slack.api.call_now("conversations.info", channel=channel))["channel"]
    except SlackRefused:
        return False
    return not (origin.get("is_private") or origin.get("is_mpim") or target.get("is_ext_shared"))


async def _reviewers(deps: ApprovalDeps, announcement: GlassAnnouncement) -> list[str]:
    """The first few people who can review it. The others find it in their App Home."""
    people: list[str] = []
    for who in announcement.reviewers:
        with suppress(LookupFailed):
            people += sorted(await deps.directory.members(who)) if is_group(who) else [who]
    others = [who for who in dict.fromkeys(people) if who != announcement.glass.user and not is_caller(who)]
    told = []
    for who in others[:MAX_TOLD_DIRECTLY]:
        with suppress(LookupFailed):
            told += [] if deps.policy.bars(await deps.directory.person(who)) else [who]
    return told
