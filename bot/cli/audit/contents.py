"""What a report holds, in the words that its table and its page share."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from approvals.history.past_call import Edited, PastCall, RuleUsed, detail_of
from approvals.history.summary import RuleRecord, Summary
from bot.cli.audit.people import Names
from storage.audit.calls import Logged
from storage.audit.lines import readable_json

Pages = AsyncIterator[list[PastCall]]

FINDING_TITLES = {
    "self_approvals": "Self-approvals",
    "grants": "Grants given",
    "calls_under_grants": "Calls under a grant",
    "broken_glass": "Broken glass",
    "unknown_outcomes": "Unknown outcomes",
    "settled_unknown_outcomes": "Unknown, then settled or run again",
    "expiries": "Expiries",
}
RULE_COLUMNS = ("No.", "Tool", "Rule", "Calls", "Asked", "Approved unedited", "Median wait", "90%", "Longest", "Text")
_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


@dataclass(frozen=True)
class Report:
    since: datetime | None
    until: datetime | None
    made_at: datetime
    head: tuple[int, str]
    """The number and the hash of the last entry that was read."""
    pruned_before: str
    """Set if retention has removed part of the period."""
    rule_changes: list[Logged]
    names: Names
    summary: Summary = field(default_factory=Summary)
    """Complete once all the calls have been read."""

    @property
    def period(self) -> str:
        start = f"from {self.since.astimezone(UTC):%Y-%m-%d %H:%M}" if self.since else "from the start of the log"
        return f"{start} until {(self.until or self.made_at).astimezone(UTC):%Y-%m-%d %H:%M} UTC"

    def overview(self) -> Iterator[str]:
        outcomes = self.summary.outcomes
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
        yield f"{outcomes.total():,} call(s) were requested {self.period}{f': {counts}' if counts else ''}."
        if self.pruned_before:
            yield f"Retention has removed the entries from before {moment(self.pruned_before)}."

    def remark_on(self, finding: str) -> str:
        count = self.summary.confirmations if finding == "self_approvals" else 0
        return f"{count:,} of them under a rule that names no approvers, so that the requester decides" * bool(count)

    def people(self, ids: list[str]) -> str:
        return ", ".join(map(self.names.with_id, ids))

    def requester(self, call: PastCall) -> str:
        return self.people([call.requester]) + (f" for {self.people([call.claimed_for])}" if call.claimed_for else "")

    def rule(self, call: PastCall) -> str:
        return f"{call.rule.name} [{self.summary.record_of(call.tool, call.rule).number}]" if call.rule else ""

    def edits(self, call: PastCall) -> str:
        return "; ".join(f"{self.people([edit.by])} changed {_changed(edit)}" for edit in call.edits)

    def remarks(self, call: PastCall) -> Iterator[str]:
        """What else there is to say about how the call was decided."""
        if others := [who for who in call.approved_by if who not in call.decided_by]:
            yield f"approved earlier by {self.people(others)}"
        if call.gave_grant:
            yield "gave a grant"
        if call.broke_glass:
            reviewer = call.glass_reviewed_by
            yield f"broken glass reviewed by {self.people([reviewer])}" if reviewer else "broken glass not reviewed"
        if call.was_unknown and call.outcome != "unknown":
            yield "its outcome was unknown at first"
        if call.note:
            yield call.note

    def waited(self, call: PastCall) -> float | None:
        """Seconds, up to now if it still waits."""
        if not call.asked_at:
            return call.waited
        return (call.waited or 0) + max((self.made_at - datetime.fromisoformat(call.asked_at)).total_seconds(), 0)

    def rule_rows(self) -> Iterator[tuple[str, ...]]:
        """One row for each rule, with the cells that `RULE_COLUMNS` names."""
        for (tool, rule), record in self.summary.rules.items():
            asked = [f"{count:,}" if record.asked else "" for count in (record.asked, record.approved_unedited)]
            waits = [duration(record.wait(share)) for share in (0.5, 0.9, 1)]
            yield str(record.number), tool, rule.name, f"{record.calls:,}", *asked, *waits, _text(rule)

    def candidates(self) -> list[tuple[str, RuleUsed, RuleRecord]]:
        """The rules that could become `allow`, the busiest first.

        "late" is no rule of the file: it asks about a request that arrived after downtime.
        """
        found = [
            (tool, rule, record)
            for (tool, rule), record in self.summary.rules.items()
            if record.is_candidate and rule.name != "late"
        ]
        return sorted(found, key=lambda each: -each[2].asked)

    def candidate_lines(self) -> list[str]:
        return [
            f"{tool}: {rule.name} [{record.number}], {record.asked:,} of {record.asked:,} approved unedited"
            for tool, rule, record in self.candidates()
        ]

    def change_lines(self) -> Iterator[tuple[str, list[str]]]:
        """For each start with a changed file: a heading, and its changes."""
        for entry in self.rule_changes:
            detail, program = detail_of(entry), f"The terminal chat of {entry.actor}" if entry.actor else "The bot"
            heading = f"{moment(entry.at)}: {program} started with file {detail.get('file', '')[:12]}"
            lines = [
                f"{change['key']}: {verb} {line}"
                for change in detail.get("changes", ())
                for verb in ("removed", "added")
                for line in change[verb]
            ]
            if previous := detail.get("previous"):
                yield f"{heading} in place of {previous[:12]}", lines or ["No rule changed."]
            else:
                yield f"{heading}, the first on record", [each for each in lines if each.startswith("groups.")]


def arguments(call: PastCall) -> str:
    return "(erased)" if call.erased else ", ".join(f"{name}={readable_json(v)}" for name, v in call.args.items())


def moment(at: str) -> str:
    return at[:19].replace("T", " ")


def duration(seconds: float | None) -> str:
    """The time in its two largest units, such as "2h 5m"."""
    if seconds is None:
        return ""
    rest, parts = round(seconds), list[str]()
    for unit, length in _UNITS:
        count, rest = divmod(rest, length)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "<1s"


def _changed(edit: Edited) -> str:
    def shown(args: dict[str, object], name: str) -> str:
        return readable_json(args[name]) if name in args else "not set"

    pairs = {name: (shown(edit.before, name), shown(edit.after, name)) for name in edit.before | edit.after}
    return ", ".join(f"{name} from {old} to {new}" for name, (old, new) in pairs.items() if old != new) or "(erased)"


def _text(rule: RuleUsed) -> str:
    if rule.text or rule.name == "default":
        return rule.text or "(no rule matched)"
    *approvers, quorum = rule.terms
    return f"(no text on record{f'; it asked {quorum} of ' + ', '.join(approvers) if approvers else ''})"
