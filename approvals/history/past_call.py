"""Joins the audit entries of one call into one account of it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import from_json

from approvals.callers import judged_as
from approvals.clearance.record import CallStatus, status_of
from approvals.types import Arguments
from storage.audit.calls import Logged
from storage.audit.redaction import ERASED
from storage.calls.ledger import State

Detail = dict[str, Any]

# The first is three times as fast, but refuses a lone surrogate.
_PARSERS: tuple[Callable[[str], Any], ...] = (from_json, json.loads)
_RESULTS: dict[str, CallStatus] = {"ok": "done", "failed": "failed"}
_ENDINGS: dict[str, CallStatus] = {
    "rejected": "rejected",
    "withdrawn": "withdrawn",
    "expired": "expired",
    "cancelled": "cancelled",
}


class RuleUsed(NamedTuple):
    name: str
    text: str
    """Empty in entries of the first release."""
    terms: tuple[Any, ...] = ()
    """Without a text: the approvers and the quorum, which still tell most rules of one name apart."""


class Edited(NamedTuple):
    by: str
    before: Arguments
    after: Arguments


def detail_of(entry: Logged) -> Detail:
    """The entry's detail, parsed. Empty if it is no JSON object, as after tampering."""
    return _parsed(entry.detail)


def _verdict_in(entry: Logged) -> Detail:
    """The detail of `rule_matched`, perhaps without the call's own facts at its end. Calls share it."""
    terms = _parsed_once(entry.detail.partition(', "totals": ')[0] + "}")
    return terms if "file" in terms else detail_of(entry)  # the first release wrote its keys in another order


def _parsed(text: str) -> Detail:
    for parse in _PARSERS:
        try:
            detail = parse(text)
        except ValueError:
            continue
        return detail if isinstance(detail, dict) else {}
    return {}


_parsed_once = lru_cache(maxsize=256)(_parsed)


@dataclass(slots=True)
class PastCall:
    """Whatever its entries do not say stays empty."""

    key: str
    at: str
    tool: str
    requester: str
    conversation: str
    agent: str = ""
    claimed_for: str = ""
    args: Arguments = field(default_factory=dict)
    """After any edit."""
    reason: str = ""
    erased: bool = False
    rule: RuleUsed | None = None
    """The last rule that asked people before they decided. Otherwise, the one that allowed or refused it."""
    file: str = ""
    asked_under: set[RuleUsed] = field(default_factory=set)
    requester_decides: bool = False
    """Its rule names no approvers."""
    approval: str = ""
    basis: str = ""
    """On which it was cleared to run: `rule`, `votes`, `grant` or `break_glass`."""
    cleared_by: list[str] = field(default_factory=list)
    """Everyone whose vote, grant or broken glass has cleared it, in any round."""
    votes: list[str] = field(default_factory=list)
    """Those that stand, but have made no quorum."""
    decided_by: list[str] = field(default_factory=list)
    decided_at: str = ""
    note: str = ""
    """Why it was refused, rejected or withdrawn, why the glass was broken, or what someone found had happened."""
    edits: list[Edited] = field(default_factory=list)
    gave_grant: bool = False
    broke_glass: bool = False
    glass_reviewed_by: str = ""
    outcome: CallStatus = "waiting"
    was_unknown: bool = False
    """At some time nobody knew whether it had taken effect, whatever people said or did afterwards."""
    just_refused: bool = False
    """It waits again with the very values that its service refused, so it ends as failed unless it is sent again."""
    waited: float | None = None
    """Seconds for which people were being asked, over all rounds that have ended. None if none has."""
    asked_at: str = ""
    """Since when people are being asked, if they still are."""
    link: str = ""
    """To its card, for whoever knows where that is to fill in."""
    approved_by: list[str] = field(default_factory=list)
    """`cleared_by` and `votes` together."""
    self_approved: bool = False
    """The person behind the request is among those who approved it, however many others are."""
    names: dict[str, str] = field(default_factory=dict)
    verdict: Logged | None = None
    """The latest. That of the last check is seldom needed, so it is not parsed until it is."""

    @classmethod
    def of(cls, entries: Sequence[Logged]) -> "PastCall":
        """Reads a call from its audit entries of `EVENTS`, which must be in order."""
        first = entries[0]
        call = cls(first.call, first.at, first.tool, first.requester, first.conversation)
        for entry in entries:
            detail = {} if entry.event in ("rule_matched", "started") else _parsed(entry.detail)
            call.approval = entry.approval or call.approval
            if "actor_name" in detail:
                call.names[entry.actor] = detail["actor_name"]
            _READERS[entry.event](call, entry, detail)
            call.was_unknown |= call.outcome == "unknown"
        call.approved_by = [*dict.fromkeys(call.cleared_by + call.votes)]
        own = {judged_as(call.requester), call.claimed_for}
        call.self_approved = not own.isdisjoint(map(judged_as, call.approved_by))
        return call

    @property
    def people(self) -> list[str]:
        editors = (edit.by for edit in self.edits)
        return [self.requester, self.claimed_for, *self.approved_by, *self.decided_by, *editors, self.glass_reviewed_by]

    @property
    def approved_as_proposed(self) -> bool:
        return self.basis == "votes" and not (self.edits or self.broke_glass) and self.outcome not in _ENDINGS


def _reason_in(detail: Detail) -> str:
    return str(detail.get("reason", "(erased)" if ERASED in detail else ""))


def _requested(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.args, call.agent, call.erased = detail.get("args", {}), detail.get("agent", ""), ERASED in detail
    call.reason, call.claimed_for = detail.get("reason", ""), detail.get("claimed_for", "")


def _reason_given(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.reason, call.asked_at = detail.get("reason", ""), entry.at  # until now, it waited for its requester


def _rule_matched(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.verdict = entry
    if not call.basis:
        _take_rule(call, ("ask", "deny") if call.asked_under else ("ask", "deny", "allow"))


def _take_rule(call: PastCall, if_it_says: tuple[str, ...]) -> None:
    """Makes the latest verdict's rule the call's."""
    verdict = _verdict_in(call.verdict) if call.verdict else {}
    if verdict.get("then") not in if_it_says:
        return
    text, approvers = verdict.get("rule_text", ""), verdict.get("approvers", ())
    call.rule = RuleUsed(verdict.get("rule", ""), text, () if text else (*approvers, verdict.get("quorum")))
    call.file = verdict.get("file", "")
    if verdict.get("then") == "ask" and not verdict.get("needs_reason"):
        call.asked_under.add(call.rule)
        call.requester_decides = not approvers


def _asked(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.asked_at = call.asked_at or entry.at
    if detail.get("votes_cleared"):
        call.votes = []


def _superseded(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.basis, call.decided_by, call.decided_at = "", [], ""
    _take_rule(call, ("ask",))


def _reopened(call: PastCall, entry: Logged, detail: Detail) -> None:
    _superseded(call, entry, detail)
    call.asked_at, call.outcome, call.just_refused = entry.at, "waiting", True


def _doubted(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.outcome = "unknown"


def _edited(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.args, call.votes, call.just_refused = detail.get("after", {}), [], False
    call.edits.append(Edited(entry.actor, detail.get("before", {}), call.args))


def _voted(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.votes.append(entry.actor)


def _approved(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.votes = []
    _clear(call, entry, "votes", detail.get("by", [entry.actor]))


def _granted(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.gave_grant = True


def _grant_used(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.asked_at = ""
    _clear(call, entry, "grant", detail.get("by", []))


def _break_glass(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.broke_glass, call.note = True, _reason_in(detail)
    _clear(call, entry, "break_glass", [entry.actor])


def _glass_reviewed(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.glass_reviewed_by = entry.actor


def _clear(call: PastCall, entry: Logged, basis: str, by: list[str]) -> None:
    call.basis = basis
    call.cleared_by += by
    _decide(call, entry, by)


def _decide(call: PastCall, entry: Logged, by: list[str]) -> None:
    call.decided_by, call.decided_at = by, entry.at
    if call.asked_at:
        waited = datetime.fromisoformat(entry.at) - datetime.fromisoformat(call.asked_at)
        call.waited, call.asked_at = (call.waited or 0) + max(waited.total_seconds(), 0), ""


def _started(call: PastCall, entry: Logged, detail: Detail) -> None:
    if call.asked_under and call.basis in ("", "break_glass"):  # a changed file may have let it run on another basis
        match detail_of(entry).get("basis"):
            case "rule":
                call.basis = "rule"
                _take_rule(call, ("allow",))
            case "votes":
                call.basis, call.decided_by = "votes", call.votes
                _take_rule(call, ("ask",))
    call.basis, call.outcome, call.asked_at = call.basis or "rule", "running", ""
    call.just_refused = False


def _result(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.outcome = _RESULTS.get(detail.get("status", ""), "unknown")
    if entry.actor:
        call.note = detail.get("text", "")


def _refused(call: PastCall, entry: Logged, detail: Detail) -> None:
    call.note = detail.get("reason", "")
    call.outcome = status_of(State.NOT_RUN, call.note, None)


def _ended(call: PastCall, entry: Logged, detail: Detail) -> None:
    if call.outcome == "unknown":  # people declined to run it again, which does not undo the first try
        return
    call.note = _reason_in(detail)
    _take_rule(call, ("deny",))
    call.outcome = "failed" if call.just_refused else _ENDINGS[entry.event.removeprefix("question_")]
    if entry.actor or call.asked_at:
        _decide(call, entry, [entry.actor] if entry.actor else [])


_READERS: dict[str, Callable[[PastCall, Logged, Detail], None]] = {
    "requested": _requested,
    "reason_given": _reason_given,
    "rule_matched": _rule_matched,
    "refused": _refused,
    "asked": _asked,
    "edited": _edited,
    "voted": _voted,
    "approved": _approved,
    "granted": _granted,
    "grant_used": _grant_used,
    "break_glass": _break_glass,
    "break_glass_reviewed": _glass_reviewed,
    "superseded": _superseded,
    "reopened": _reopened,
    "cut_short": _doubted,
    "doubted": _doubted,
    "started": _started,
    "result": _result,
    **{f"{prefix}{event}": _ended for event in _ENDINGS for prefix in ("", "question_")},
}
EVENTS = tuple(_READERS)
