"""`signoff audit report`."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from approvals.callers import DIRECT_CALL
from approvals.clearance.steps import PREVIEW_KEY
from approvals.history.past_call import EVENTS, PastCall
from approvals.history.rule_changes import RULES_CHANGED
from bot.cli.audit import formats, html_page, reading
from bot.cli.audit.contents import Report
from bot.cli.audit.output import write_utf8
from bot.cli.audit.people import Names
from bot.cli.operations.moments import parse_period
from bot.settings import Settings
from storage.audit import calls as audit_calls
from storage.audit import starts
from storage.database import Database
from storage.migrations import open_database

_ANY_WORKSPACE = "https://slack.com/"
_WRITERS = {"table": formats.as_table, "csv": formats.as_csv, "json": formats.as_json, "html": html_page.as_html}


def report(settings: Settings, format: str, since: str | None, until: str | None) -> None:
    """Prints the report. Raises ConfigError for a period that can hold nothing."""
    start, end = parse_period(since, until)
    write_utf8()

    async def write() -> None:
        async with open_database(settings.database_url, create=False, upgrade=False) as database:
            first_format = await audit_calls.is_first_format(database)
            async with database.statements() as tx:
                bot = None if first_format else (await starts.last(tx)).get(starts.BOT)
            contents = Report(
                since=start,
                until=end,
                made_at=datetime.now(UTC),
                head=await audit_calls.head(database),
                pruned_before=await reading.pruned_before(database, start),
                rule_changes=await audit_calls.of_event(database, RULES_CHANGED, start, end),
                names=Names(settings),
            )
            slack_url = (bot and bot.slack_url) or _ANY_WORKSPACE
            await _WRITERS[format](contents, _pages(database, contents, slack_url, first_format))

    reading.run(write())


async def _pages(
    database: Database, report: Report, slack_url: str, first_format: bool
) -> AsyncIterator[list[PastCall]]:
    """The period's calls, without previews. Each is added to the report's summary before it is yielded."""
    async for page in audit_calls.pages(database, report.since, report.until, report.head[0], EVENTS):
        calls = [PastCall.of(entries) for entries in page if not entries[0].call.startswith(PREVIEW_KEY)]
        approvals = [call.approval for call in calls if call.approval]
        places = await audit_calls.card_places(database, approvals, first_format=first_format)
        for call in calls:
            call.link = _link(slack_url, call.conversation, places.get(call.approval, {}))
            report.names.learn(call.names)
            report.summary.add(call)
        await report.names.look_up(person for call in calls for person in call.people)
        yield calls


def _link(slack_url: str, conversation: str, cards: dict[str, str]) -> str:
    """A link to the card on which people decided or, for a call with no card on record, to its thread."""
    match conversation.removeprefix(DIRECT_CALL).split(":"):
        case ["slack", _, home, thread, *_]:
            pass
        case _:
            home = thread = ""
    channel = next((channel for channel in cards if channel != home), home)
    if not (ts := cards.get(channel, thread)):
        return ""
    in_thread = f"?thread_ts={thread}&cid={channel}" if channel == home and ts != thread else ""
    return f"{slack_url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}{in_thread}"
