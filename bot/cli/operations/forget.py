"""`signoff forget`."""

import re
import sys
from collections.abc import Iterator
from functools import partial

import typer
from yarl import URL

from agents.config.loader import Config
from agents.config_types.errors import ConfigError
from bot.cli.operations.database import on_database, operator
from bot.jobs.retention import running_totals
from bot.settings import Settings
from storage.database import Database
from storage.errors import DatabaseUnavailable
from storage.maintenance import forgetting
from storage.maintenance.erasure import Totals
from storage.maintenance.forgetting import Findings, Subject

_PERSON = re.compile(r"[UW][A-Z0-9]+|(api|cli|trigger|schedule):[^:]+")
_LINK = re.compile(r"/archives/([A-Z0-9]+)/p(\d+)(\d{6})/?")


def forget(settings: Settings, config: Config, what: str, *, yes: bool) -> bool:
    """Erases a thread's or a person's data. Returns False if nothing was erased. Raises ConfigError."""
    subject, totals = subject_of(what.strip()), running_totals(config.policy)

    async def erase(database: Database) -> bool:
        if erased := await forgetting.forget(database, subject, found, totals, by=operator()):
            await _scrub(database)
        return erased

    if (found := on_database(settings, partial(forgetting.survey, subject=subject))).empty:
        print(f"Nothing is stored for {what}.")
        return False
    if found.busy:
        advice = 'Decide their cards, or say "stop" there, while the bot runs. Then try again.'
        raise ConfigError(f"Nothing was erased, as work is waiting in:{_listed(found.busy)}\n{advice}")
    counts = ", ".join(f"{name}: {count:,}" for name, count in found.counts.items())
    print(f"This erases {len(found.conversations):,} conversation(s) for good ({counts}){_listed(found.conversations)}")
    print(*_what_stays(found, totals), sep="\n")
    if config.path is None:
        print("There is no signoff.yaml here, so these calls will leave the rules' running totals. -c names the file.")
    if not (yes or _confirmed()):
        print("Nothing was erased.")
        return False
    if not on_database(settings, erase):
        raise ConfigError("Nothing was erased, as there has been new activity meanwhile. Try again.")
    print("Erased.")
    return True


def subject_of(what: str) -> Subject:
    if _PERSON.fullmatch(what):
        return Subject(person=what)
    if what.startswith(("http://", "https://")):
        if link := _LINK.search(what):
            thread = URL(what[link.start() :]).query.get("thread_ts") or f"{link[2]}.{link[3]}"
            return Subject(ending=f":{link[1]}:{thread}")
    elif ":" in what:
        return Subject(conversation=what)
    raise ConfigError(
        "Name a thread by its link (in Slack: Copy link) or its conversation id, or a person by an id like U0123ABCD."
    )


def _what_stays(found: Findings, totals: Totals) -> Iterator[str]:
    yield "Slack's own copy stays. The audit log keeps who asked for which tool and when, who decided, and the outcome."
    if counted := sorted(f"{tool}.{arg}" for tool, each in totals.items() for arg in each.args):
        yield f"Until their running totals' windows end, these arguments stay, with no requester: {', '.join(counted)}."
    if found.others_entries:
        yield (
            f"{found.others_entries:,} audit entries about other people's calls in these conversations keep their "
            "details. To erase those too, forget each conversation."
        )
    if found.unsalted_entries:
        yield (
            f"An earlier version wrote {found.unsalted_entries:,} of the audit entries. Their hashes stay, and can "
            "confirm an exact guess of what is erased. Keep a new head hash afterwards: `signoff audit verify`."
        )


async def _scrub(database: Database) -> None:
    try:
        await database.scrub()
    except DatabaseUnavailable as error:
        advice = 'Run `sqlite3 FILE "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"` on it.'
        print(f"The erased text may linger in the database's file ({error}). {advice}", file=sys.stderr)


def _listed(conversations: list[str]) -> str:
    return "".join(f"\n  {each}" for each in conversations)


def _confirmed() -> bool:
    try:
        return typer.confirm("Erase?")
    except typer.Abort:
        print("\nWithout a terminal, add --yes.", file=sys.stderr)
        return False
