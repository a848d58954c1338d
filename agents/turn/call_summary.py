"""Summarises a turn's calls from the ledger, in Markdown. It follows the model's answer, which may be wrong."""

import json
from collections.abc import Sequence

from agents.turn.events import Answered
from agents.turn.unseen_links import unlinked
from approvals.clearance.record import CallRecord, CallStatus, unsuccessful
from approvals.rules.totals import stated_in

MAX_LISTED = 10
NOT_SUCCEEDED = "From Signoff's record:"

_MAX_CHARS = 200
_ENDINGS: dict[CallStatus, str] = {
    "failed": "failed.",
    "unknown": "has an unknown outcome: it may or may not have happened.",
    "denied": "was denied, and did not run.",
    "rejected": "was rejected, and did not run.",
    "expired": "expired before it could run, and did not run.",
    "withdrawn": "was withdrawn, and did not run.",
    "cancelled": "was cancelled, and did not run.",
}


def closing(answer: Answered, calls: Sequence[CallRecord]) -> str:
    """The answer's text, followed by what did not succeed and, if the turn ended early, by what was done."""
    if answer.ending == "answered":
        return _paragraphs(answer.text, _not_succeeded(unsuccessful(calls), calls))
    untouched = answer.ending == "stopped" and not any(call.has_run and not call.read_only for call in calls)
    return _paragraphs(f"{answer.text} Nothing had been changed." if untouched else answer.text, so_far(calls))


def so_far(calls: Sequence[CallRecord]) -> str:
    """What became of the state-changing calls of a turn that ended before the model could tell. It may be empty."""
    changing = [call for call in calls if not call.read_only]
    done = [
        f"- {_shown(call)}{' (outcome unknown)' if call.status == 'unknown' else ''}"
        for call in changing
        if call.status in ("done", "unknown")
    ]
    others = [call for call in unsuccessful(changing) if call.status != "unknown"]
    return _paragraphs("\n".join(["Already done:", *done]) if done else "", _not_succeeded(others, calls))


def _not_succeeded(listed: Sequence[CallRecord], calls: Sequence[CallRecord]) -> str:
    if not listed:
        return ""
    worked = {call.tool for call in calls if call.status == "done" and not call.read_only}
    lines = []
    for call in sorted(listed, key=lambda call: (call.status != "unknown", call.read_only))[:MAX_LISTED]:
        # A failed call may have been retried with success, and this line must not prompt anyone to try again.
        retried = call.status in ("failed", "denied") and call.tool in worked
        totals = stated_in(call.text) if call.status in ("denied", "cancelled") else ""
        ending = "was not answered." if call.approval and call.approval.question else _ENDINGS[call.status]
        notes = [ending, totals, "Another call of it succeeded." if retried else ""]
        lines.append(f"- {_shown(call)} {' '.join(filter(None, notes))}")
    if len(listed) > MAX_LISTED:
        lines.append(f"- {len(listed) - MAX_LISTED} more did not succeed.")
    return "\n".join([NOT_SUCCEEDED, *lines])


def _shown(call: CallRecord) -> str:
    """A call as Markdown. The tool's name is escaped too, since a model can make one up."""
    return f"{_code(call.tool)} {_code(json.dumps(call.args, ensure_ascii=False))}"


def _code(text: str) -> str:
    line = "".join(each if each.isprintable() else " " for each in text[:_MAX_CHARS]).replace("`", "'")
    return f"`{unlinked(line)}{'…' if len(text) > _MAX_CHARS else ''}`"


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
