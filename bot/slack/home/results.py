"""What a tool returned belongs to its conversation, so App Home shows it only to those who can see its card."""

import asyncio
from contextlib import suppress

from approvals.callers import is_caller
from approvals.clearance.reach import LOOK_UP_TIMEOUT
from approvals.types import Approval, Status
from bot.slack.client.directory import SlackDirectory
from bot.slack.client.web_api import SlackRefused, SlackUnavailable


async def as_seen_by(directory: SlackDirectory, user: str, approval: Approval) -> Approval:
    """The approval, with only the status of its outcome if the person may not read the rest.

    As on a copy by direct message, an error stays while people are asked what to do about it.
    """
    outcome = approval.outcome
    if not outcome or approval.status is Status.PENDING or await _can_see_card(directory, user, approval):
        return approval
    return approval.changed(outcome=outcome.model_copy(update={"text": ""}))


async def _can_see_card(directory: SlackDirectory, user: str, approval: Approval) -> bool:
    """Whether the person can open the card's channel. False if Slack won't say."""
    place = approval.call.place
    if user == approval.call.requester.id:
        return True
    for channel in filter(None, [approval.terms.post_in, None if place.dm or is_caller(place.id) else place.id]):
        with suppress(SlackRefused, SlackUnavailable, TimeoutError):
            async with asyncio.timeout(LOOK_UP_TIMEOUT):
                if user in await directory.in_channel(channel):
                    return True
    return False
