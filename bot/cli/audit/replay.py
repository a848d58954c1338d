"""`signoff policy replay`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from agents.config.loader import Config
from approvals.arguments import completed
from approvals.clearance.steps import PREVIEW_KEY
from approvals.history.replay import EVENTS, WAS_ERASED, Declarations, Difference, Kind, Replay, Replayed
from approvals.types import Arguments, Call, Preview
from bot.cli.audit import reading
from bot.cli.audit.contents import moment
from bot.cli.audit.output import write_utf8
from bot.cli.operations.moments import parse_period
from bot.display.values import clip
from bot.settings import Settings
from storage.audit import calls as audit_calls
from storage.audit import starts
from storage.audit.calls import Logged
from storage.audit.lines import printable, readable_json
from storage.migrations import open_database

_MAX_ARGUMENTS = 200


@dataclass
class _Findings:
    show: int
    calls: int = 0
    counts: Counter[Difference] = field(default_factory=Counter)
    shown: dict[Difference, list[str]] = field(default_factory=lambda: defaultdict(list))
    pruned_before: str = ""
    is_the_bots_file: bool = False
    in_doubt: int = 0
    """Calls that were not judged, and that this file may treat otherwise."""

    def add(self, replayed: Replayed, entries: Sequence[Logged]) -> None:
        self.calls += 1
        if difference := replayed.difference:
            self.counts[difference] += 1
            # An erased call has left the record, like one that retention removed. An upgrade alone changes no rule.
            settled = difference.what == WAS_ERASED or (replayed.is_from_first_release and self.is_the_bots_file)
            self.in_doubt += difference.kind is Kind.UNKNOWN and not settled
            if self.counts[difference] <= self.show:
                self.shown[difference].append(_call_line(replayed, entries))

    def count(self, kind: Kind) -> int:
        return sum(count for difference, count in self.counts.items() if difference.kind is kind)

    @property
    def changed(self) -> int:
        return self.counts.total() - self.count(Kind.UNKNOWN)

    def lines(self) -> Iterator[str]:
        for kind in filter(self.count, Kind):
            yield f"{kind.value}: {self.count(kind):,}"
            for difference, count in self.counts.most_common():
                if difference.kind is kind:
                    yield f"  {difference.tool}, {count:,} call(s): {difference.what}"
                    yield from self.shown[difference]
                    yield from [f"    and {count - self.show:,} more"] * (0 < self.show < count)
            yield ""
        if self.pruned_before:
            yield f"Retention has removed the entries from before {moment(self.pruned_before)}."
        same, unknown = self.calls - self.counts.total(), self.count(Kind.UNKNOWN)
        yield f"{self.calls:,} past call(s): {self.changed:,} would change, {same:,} would not, {unknown:,} not judged."


def replay(
    settings: Settings, config: Config, since: str | None, until: str | None, show: int, *, allow_unjudged: bool = False
) -> bool:
    """Prints what the file's rules would change. It does not even migrate the database.

    True if no change was found and, unless `allow_unjudged`, none can hide in a call that was not judged.
    """
    findings = reading.run(_replay(settings, config, *parse_period(since, until), _Findings(show)))
    write_utf8()
    for line in findings.lines():
        print(printable(config.secrets.mask(line)))
    if findings.in_doubt and not allow_unjudged:
        sys.stdout.flush()
        advice = "To go by the others alone, pass --allow-unjudged."
        print(f"INCOMPLETE: {findings.in_doubt:,} call(s) were not judged, and might change. {advice}", file=sys.stderr)
        return False
    return not findings.changed


async def _replay(
    settings: Settings, config: Config, since: datetime | None, until: datetime | None, findings: _Findings
) -> _Findings:
    if any(name.startswith("#") for tool in config.policy.tools.values() for name in tool.channels or ()):
        from bot.slack.client.channels import resolve_for_a_command

        config = await resolve_for_a_command(settings, config)
    rules = Replay(config.policy, _declarations(config))
    async with open_database(settings.database_url, create=False, upgrade=False) as database:
        findings.pruned_before = await reading.pruned_before(database, since)
        findings.is_the_bots_file = await starts.bots_file(database) == config.policy.file_hash
        last, _ = await audit_calls.head(database)
        async for page in audit_calls.pages(database, since, until, last, EVENTS):
            for entries in page:
                if not entries[0].call.startswith(PREVIEW_KEY) and (replayed := rules.judge(entries)):
                    findings.add(replayed, entries)
    return findings


def _declarations(config: Config) -> Declarations:
    def has_tool(name: str) -> bool:
        listed = config.policy.tools
        return name in listed or f"{name.partition('.')[0]}.*" in listed or config.file.server_of(name) is not None

    def with_defaults(name: str, args: Arguments) -> Arguments:
        return completed(args, config.tools[name].parameters) if name in config.tools else args

    def would_preview(call: Call, preview: Preview) -> bool:
        plan = config.previews.get(call.tool)
        # An MCP server's arguments are not known here, so only those that the file fixes can be compared.
        return (
            plan is not None and plan.tool == preview.tool and preview.args | plan.arguments(call.args) == preview.args
        )

    return Declarations(has_tool, with_defaults, would_preview)


def _call_line(replayed: Replayed, entries: Sequence[Logged]) -> str:
    person, args = replayed.requester, clip(readable_json(replayed.args), _MAX_ARGUMENTS)
    who = person.id if person.name == person.id else f"{person.name} ({person.id})"
    seen = [f"{entry.event} by {entry.actor}" for entry in entries if entry.event in ("edited", "rejected")]
    return "    " + "  ".join([moment(entries[0].at), entries[0].call, who, args, *seen])
