"""Opens the modal that a button leads to: a form, or the pages of Read all."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from approvals.decisions import UNKNOWN, Approvals, DecisionRefused, Outdated
from approvals.on_call.reviews import GlassReviews
from approvals.queries import ApprovalQueries
from approvals.types import Approval, Seen
from bot.slack.cards.read_all import WITH_OUTCOME, reader
from bot.slack.cards.refs import PageRef, Ref
from bot.slack.client.web_api import Payload, SlackApi, SlackRefused, SlackUnavailable
from bot.slack.forms import forms
from bot.slack.listeners.buttons import Form, Pressed
from bot.slack.listeners.clicks import Click

FORM_WITHIN = 1.0
"""Seconds that a form waits for its checks before it opens without them: a click's trigger lasts only three."""
_TOO_SLOW = "That took too long. Close this, and press the button again."
FROM_HOME = ":home"
"""The suffix of the callback id of a form opened from App Home. A submission has no other sign of that."""


class Modals:
    def __init__(
        self,
        api: SlackApi,
        approvals: Approvals,
        queries: ApprovalQueries,
        reviews: GlassReviews,
        on_outdated: Callable[[Seen], None],
    ) -> None:
        self._api = api
        self._approvals = approvals
        self._queries = queries
        self._reviews = reviews
        self._on_outdated = on_outdated

    async def known(self, ref: Seen, *, whole_card: bool = False) -> Approval:
        if approval := await self._approvals.get(ref.approval):
            return await self._approvals.with_batch(approval) if whole_card or ref.also else approval
        raise DecisionRefused(UNKNOWN)

    async def _checked_view(self, click: Click, ref: Ref, form: Form | None) -> Payload:
        """The modal that a click opens, once the person has been checked. Raises DecisionRefused."""
        if form is None:
            approval = await self.known(ref, whole_card=True)
            # Whoever can see a card may read all of it, but App Home may show one that they may no longer see.
            if click.at_home and not await self._reviews_it(click.user, approval):
                await self._queries.check_reader(click.user, approval)
            # A copy by DM leaves the result out.
            on_its_card = click.channel is not None and click.channel in (
                approval.call.place.id,
                approval.terms.post_in,
            )
            return await self._reader(approval, 0, with_outcome=on_its_card)
        try:
            approval = await self._approvals.check(click.user, ref, form.choice)
        except Outdated:
            self._on_outdated(ref)
            raise
        return await self._draw(form, click, ref, approval)

    async def open(self, click: Click, ref: Ref, form: Form | None) -> None:
        """Opens the form or, if there is none, Read all."""
        checked = asyncio.create_task(self._checked_view(click, ref, form))
        try:
            await asyncio.wait([checked], timeout=FORM_WITHIN)
            if checked.done():
                await self._api.call_now("views.open", trigger_id=click.trigger, view=checked.result())
            else:
                await self._open_ahead_of_checks(click, ref, form, checked)
        except DecisionRefused as refusal:
            await click.note(self._api, str(refusal))
        except (SlackRefused, SlackUnavailable):
            await click.note(self._api, "Slack would not open the form. Nothing was changed; please click again.")
            raise
        finally:
            checked.cancel()

    async def _open_ahead_of_checks(
        self, click: Click, ref: Ref, form: Form | None, checked: asyncio.Task[Payload]
    ) -> None:
        """Opens the form while the checks are still running, before the click's trigger expires.

        A placeholder can't be filled in later: after `views.update`, Slack may submit untouched inputs as empty. The
        form shows only what the person's card showed, and its submission is checked again.
        """
        drawn = None
        if form:
            with suppress(TimeoutError):
                async with asyncio.timeout(FORM_WITHIN):
                    approval = await self.known(ref)
                    drawn = await self._draw(form, click, ref, approval) if ref.matches(approval) else None
        first = drawn or forms.notice("One moment", "Checking the request…")
        opened = await self._api.call_now("views.open", trigger_id=click.trigger, view=first)
        try:
            view = await checked
        except DecisionRefused as refusal:
            view = forms.notice("Nothing was changed", str(refusal))
        else:
            if drawn:
                return
            if form:
                view = forms.notice("Nothing was changed", _TOO_SLOW)
        with suppress(SlackRefused):  # it has been closed or submitted meanwhile
            await self._api.call("views.update", view_id=opened["view"]["id"], view=view)

    async def turn_page(self, click: Click, page: PageRef) -> None:
        view = await self._reader(
            await self.known(page.ref, whole_card=True), page.page, with_outcome=click.callback == WITH_OUTCOME
        )
        await self._api.call("views.update", view_id=click.view, view=view)

    async def _reader(self, approval: Approval, page: int, *, with_outcome: bool) -> Payload:
        whole = await self._queries.with_whole_outcome(approval) if with_outcome else approval
        return reader(whole, page, with_outcome=with_outcome)

    async def _draw(self, form: Form, click: Click, ref: Ref, approval: Approval) -> Payload:
        view = form.draw(Pressed(approval, ref, await self._queries.edit_outlook(click.user, approval)))
        if click.listed:
            view["private_metadata"] += f" {click.listed}"
        return view | {"callback_id": f"{click.action}{FROM_HOME if click.at_home else ''}"}

    async def _reviews_it(self, user: str, approval: Approval) -> bool:
        """Whether App Home shows them its use of break glass, which it may though they could never vote on it."""
        if approval.glass is None or approval.edited_since_glass:
            return False
        await self._queries.admit(user)
        return bool(await self._reviews.shown_to(user, [approval.glass.id]))
