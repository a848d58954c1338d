"""Clicks on cards and in App Home, and submitted forms. A decision is stored before Slack is acknowledged."""

from collections.abc import Awaitable
from functools import partial

from approvals.arguments import WHOLE, Problems
from approvals.decisions import Approvals, BadValues, DecisionRefused, Outdated, Unchecked
from approvals.decisions.kept_clicks import KeptClicks
from approvals.freeze import Freezers
from approvals.on_call.reviews import GlassReviews
from approvals.queries import ApprovalQueries
from approvals.types import (
    Decision,
    Seen,
)
from bot.jobs.background import BackgroundTasks
from bot.slack.cards.refs import DOUBLE_CLICK, PageRef, Ref
from bot.slack.client.web_api import Payload, SlackApi
from bot.slack.forms.edit_form import field_errors
from bot.slack.home import freezing
from bot.slack.home.glass_reviews import MARK_REVIEWED
from bot.slack.home.publish import Home
from bot.slack.home.sections import Listed
from bot.slack.home.waiting import TURN_PAGE
from bot.slack.listeners.buttons import Form, Submitted, effect_of
from bot.slack.listeners.clicks import Click
from bot.slack.listeners.modals import FROM_HOME, Modals
from bot.slack.outbox.approvals.click_news import KEPT
from storage.outbox.cards import redraw_card
from storage.outbox.outbox import Outbox


class Actions:
    def __init__(
        self,
        api: SlackApi,
        approvals: Approvals,
        kept: KeptClicks,
        queries: ApprovalQueries,
        reviews: GlassReviews,
        freezers: Freezers,
        box: Outbox,
        home: Home,
        background: BackgroundTasks,
    ) -> None:
        self._api = api
        self._approvals = approvals
        self._kept = kept
        self._modals = Modals(api, approvals, queries, reviews, self._correct_later)
        self._reviews = reviews
        self._freezers = freezers
        self._outbox = box
        self._home = home
        self._background = background

    async def click(self, body: Payload) -> None:
        click = Click.parse(body)
        if click.action == "read_page" and (page := PageRef.parse(click.value)):
            self._background.start(self._modals.turn_page(click, page))
        elif click.action == TURN_PAGE:
            self._home.turn_page(click.user, click.listed, click.value)
        elif click.action == MARK_REVIEWED:
            await self._act(click, click.value, self._reviews.mark_reviewed(click.user, click.value))
        elif click.action in (freezing.FREEZE, freezing.UNFREEZE):
            self._background.start(self._open_freeze_form(click))
        elif (ref := Ref.parse(click.value)) is None:  # such as Refresh
            if click.at_home:
                self._home.refresh(click.user, page=click.value)
        elif click.action == "read":
            self._open_later(click, ref, None)
        elif isinstance(effect := effect_of(click.action), Form):
            self._open_later(click, ref, effect)
        elif effect:
            await self._act(click, str(ref), self._decide(click.user, effect(**ref.model_dump()), click=click))

    async def submit(self, body: Payload) -> dict[str, str]:
        """Handles a submitted form. Returns errors by block id, which keep the form open with all that was typed."""
        user, view = body["user"]["id"], body["view"]
        action, from_home, _ = (view.get("callback_id") or "").partition(FROM_HOME)
        about, _, listed = (view.get("private_metadata") or "").partition(" ")
        if action in (freezing.FREEZE, freezing.UNFREEZE):
            errors = await freezing.submit(self._freezers, user, view)
            self._home.refresh(user)
            return errors
        if not isinstance(form := effect_of(action), Form) or not (ref := Ref.parse(about)):
            return {}
        problems = await self._submit(user, form, view | {"private_metadata": about}, ref)
        if from_home:
            self._home.refresh(user, Listed.parse(listed))
        return field_errors(problems, view)

    async def _act(self, click: Click, about: str, acting: Awaitable[None]) -> None:
        """Does what a button does at once, and tells the person if that is refused."""
        repeated = click.at_home and self._home.note_press(click.user, f"{click.action} {about}")
        try:
            await acting
        except DecisionRefused as refusal:
            # In App Home this would open a modal that contradicts the first half of the double click.
            if not repeated:
                self._background.start(click.note(self._api, str(refusal)))
        finally:
            self._refresh(click)

    async def _open_freeze_form(self, click: Click) -> None:
        try:
            view = await freezing.form(self._freezers, click.user, click.action)
        except DecisionRefused as refusal:
            await click.note(self._api, str(refusal))
            self._refresh(click)
        else:
            await self._api.call_now("views.open", trigger_id=click.trigger, view=view)

    def _refresh(self, click: Click) -> None:
        """Redraws App Home. Call it after the click's checks, so that Home uses their fresh look-ups."""
        if click.at_home:
            self._home.refresh(click.user, click.listed)

    async def _submit(self, user: str, form: Form, view: Payload, ref: Ref) -> Problems:
        try:
            read = form.read(Submitted(await self._modals.known(ref), ref, view))
            if isinstance(read, dict):
                return read
            await self._decide(user, *(read if isinstance(read, list) else [read]))
        except BadValues as refusal:
            return refusal.problems
        except DecisionRefused as refusal:
            return {WHOLE: str(refusal)}
        return {}

    async def _decide(self, user: str, *decisions: Decision, click: Click | None = None) -> None:
        """Raises DecisionRefused. A decision that can't be checked yet is kept, and the person is told so."""
        try:
            await self._approvals.decide(user, *decisions)
        except Unchecked as why:
            # A form or App Home has no place for a private note, so there it is a direct message.
            await self._kept.keep(user, decisions, why, tell=not (click and click.channel))
            if click and click.channel:
                self._background.start(click.note(self._api, f"{why} {KEPT}"))
        except Outdated:
            self._correct_later(decisions[0])
            raise

    def _open_later(self, click: Click, ref: Ref, form: Form | None) -> None:
        if click.at_home:
            self._home.note_press(click.user, f"{click.action} {ref}")
        self._background.start(self._open(click, ref, form))

    async def _open(self, click: Click, ref: Ref, form: Form | None) -> None:
        try:
            await self._modals.open(click, ref, form)
        finally:
            self._refresh(click)

    def _correct_later(self, seen: Seen) -> None:
        self._background.start_later(DOUBLE_CLICK, partial(self._correct_card, seen))

    async def _correct_card(self, seen: Seen) -> None:
        """Redraws a card that is newer than its stored approval, as happens after an unnoticed database restore."""
        async with self._outbox.transaction() as tx:
            await redraw_card(tx, seen.approval)
