"""What is said about escalation and break glass, in the same words in Slack, the terminal and the API."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from agents.config_types.values import format_duration
from approvals.phrases import in_utc
from approvals.types import Approval, BrokenGlass, PageProgress, Status
from bot.display.values import one_line

_MAX_PAGES_SHOWN = 2
_MAX_GROUPS_NAMED = 3
PAGE_PROBLEMS = ("frozen", "failed", "refused", "unknown")
_PAGES = {
    "sending": "Paging with {tool}…",
    "sent": "Paged with {tool}.",
    "frozen": "⚠️ The page with {tool} has not gone out, because tools are frozen. It goes when they are unfrozen.",
    "failed": "⚠️ The page with {tool} failed, so nobody was paged: {why}.",
    "refused": "⚠️ The page with {tool} was refused, so nobody was paged: {why}.",
    "unknown": "⚠️ The page with {tool} may not have gone out, and is not sent again: {why}.",
}


@dataclass(frozen=True)
class Markup:
    """How a front end writes people, times and text that is not Signoff's own. By default, as plain text."""

    people: Callable[[Iterable[str]], str] = ", ".join
    time: Callable[[datetime], str] = in_utc
    text: Callable[[str], str] = one_line


PLAIN = Markup()


def lines(approval: Approval, markup: Markup = PLAIN, *, named: bool = True) -> Iterator[str]:
    """The card's lines on escalation and break glass. The approvers that escalation added are named only if `named`."""
    pending = approval.status is Status.PENDING
    if pending and approval.escalation:
        newcomers = f": {markup.people(approval.newcomers)} can now decide too" if approval.newcomers and named else ""
        yield f"⏫ Escalated after {escalated_after(approval)}{newcomers}."
    for page in approval.pages[-_MAX_PAGES_SHOWN:]:
        if page.status != "not_needed" and (pending or page.has_ended):
            yield page_text(page, markup)
    if approval.escalates_at:
        further = " further" if approval.escalation else ""
        yield f"If nobody decides, it escalates{further} {markup.time(approval.escalates_at)}."
    if approval.glass_opens_at:
        opens = markup.time(approval.glass_opens_at)
        yield f"In an emergency, {_glass_users(approval, markup)} can break the glass from {opens}."
    if approval.glass:
        yield from _broken(approval.glass, ", for earlier values" if approval.edited_since_glass else "", markup)


def escalated_after(approval: Approval) -> str:
    """The `after` of the last step that was taken."""
    assert approval.escalation is not None
    return format_duration(approval.terms.escalate[approval.escalation.steps - 1].after)


def page_text(progress: PageProgress, markup: Markup = PLAIN) -> str:
    why = markup.text(progress.why.removesuffix(".") or "no reason was given")
    return _PAGES[progress.status].format(tool=markup.text(progress.page.tool), why=why)


def _glass_users(approval: Approval, markup: Markup) -> str:
    """User groups by their handles, as text that notifies nobody. An id would mean nothing without a mention."""
    who = approval.terms.break_glass.who if approval.terms.break_glass else ()
    if 0 < len(who) <= _MAX_GROUPS_NAMED and all(each.startswith("@") for each in who):
        return f"anyone in {' or '.join(map(markup.text, who))}"
    return "those whom the rule names"


def _broken(glass: BrokenGlass, scope: str, markup: Markup) -> Iterator[str]:
    review = f"Reviewed by {markup.people([glass.reviewed_by])}." if glass.reviewed_by else "Not reviewed yet."
    yield f"🚨 Break glass: used by {markup.people([glass.user])}{scope}. {review}"
    if glass.unannounced:
        yield f"⚠️ That could not be announced: Slack said {markup.text(glass.unannounced)}."
