"""Each use of break glass waits until someone other than its user has reviewed it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from approvals import transitions
from approvals.decisions import DecisionRefused
from approvals.decisions.permission import refusal_unless_among
from approvals.people import LookupFailed, Membership
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import Terms
from storage.calls import glass_reviews
from storage.calls.glass_reviews import Review

_ALREADY = "This has been reviewed already."


class GlassReviews:
    def __init__(self, deps: ApprovalDeps) -> None:
        self._deps = deps

    async def shown_to(self, user: str, ids: Sequence[str] | None = None) -> list[list[Review]]:
        """The uses of which the person is a reviewer, oldest first, each with the calls that it covered.

        They are those with these `ids`, or else the unreviewed ones. The person's own are among them.
        """
        async with self._deps.database.statements() as tx:
            reviews = await (glass_reviews.unreviewed(tx) if ids is None else glass_reviews.of_uses(tx, ids))
        everyone = chain.from_iterable(map(self._reviewers, reviews))
        reader = await Membership.look_up(self._deps.directory, user, everyone, fresh=False)
        uses: dict[str, list[Review]] = {}
        for review in reviews:
            with suppress(LookupFailed):
                if reader.among(self._reviewers(review)):
                    uses.setdefault(review.glass, []).append(review)
        return list(uses.values())

    async def mark_reviewed(self, user: str, glass: str) -> None:
        """Raises DecisionRefused."""
        async with self._deps.database.statements() as tx:
            reviews = await glass_reviews.of_uses(tx, [glass])
        if not reviews:
            raise DecisionRefused(_ALREADY)
        if refusal := await self._refusal(user, reviews[0]):
            async with self._deps.transaction() as transaction:
                detail = {"choice": "review", "reason": refusal}
                transaction.log.record("click_refused", detail, actor=user, **_subject(reviews[0]))
            raise DecisionRefused(refusal)
        async with self._deps.transaction() as transaction:
            if not await glass_reviews.mark_reviewed(transaction.tx, glass, user):
                raise DecisionRefused(_ALREADY)
            for review in await glass_reviews.of_uses(transaction.tx, [glass]):
                await _record(transaction, review, user)

    async def _refusal(self, user: str, review: Review) -> str:
        if user == review.used_by:
            return "You broke this glass, so someone else must review it."
        to_others = "Only the rule's approvers can review this."
        try:
            return await refusal_unless_among(self._deps, user, self._reviewers(review), to_others)
        except LookupFailed as error:
            return f"{error}, so your review was not recorded. Please try again."

    def _reviewers(self, review: Review) -> set[str]:
        """Who may review: those named when the glass was broken and, as staff change, the rule's approvers now."""
        rules = (rule.then for rule in self._deps.policy.of(review.tool).rules)
        with_glass = (terms for terms in rules if isinstance(terms, Terms) and terms.break_glass)
        today = (terms.approvers for terms in with_glass if terms.rule == review.rule)
        return {*review.reviewers, *chain.from_iterable(today)}


def _subject(review: Review) -> dict[str, str]:
    return {name: getattr(review, name) for name in ("requester", "tool", "conversation", "call", "approval")}


async def _record(transaction: ApprovalTransaction, review: Review, by: str) -> None:
    """Records the review. Its audit entry repeats the use's details, since retention may have pruned that entry."""
    detail = {"used_by": review.used_by, "rule": review.rule, **(review.details or {})}
    transaction.log.record("break_glass_reviewed", detail, actor=by, **_subject(review))
    approval = await transaction.get(review.approval)
    if approval and approval.glass and approval.glass.id == review.glass:
        await transitions.note_glass(transaction, approval, approval.glass.model_copy(update={"reviewed_by": by}))
