"""`signoff audit export` and `signoff audit verify`."""

import asyncio
import re
import sys
from dataclasses import fields
from datetime import datetime
from pathlib import Path

from agents.config_types.errors import ConfigError, did_you_mean
from agents.files.spreadsheets import as_text
from bot.cli.audit.exported import PREVIOUS, verify_export
from bot.cli.audit.output import json_cell, start_csv, write_utf8
from bot.cli.operations.moments import parse_period
from bot.settings import Settings
from storage.audit import chain
from storage.audit.lines import fields_of, readable_json
from storage.database import Database
from storage.migrations import open_database


def export(
    settings: Settings, *, as_csv: bool, since: str | None, until: str | None, tool: str | None, person: str | None
) -> None:
    """Prints the audit log.

    Raises ConfigError for a filter that can match nothing, which would look like no activity.
    """
    start, end = parse_period(since, until)
    write_utf8()
    columns = [field.name for field in fields(chain.AuditEntry)]
    is_excerpt = start is not None and tool is None and person is None

    async def write() -> None:
        async with open_database(settings.database_url, create=False, upgrade=False) as database:
            await _refuse_unknown_names(database, tool, person)
            await _warn_if_pruned(database, start)
            write_row, found = start_csv(columns + [PREVIOUS] * is_excerpt) if as_csv else None, False
            async for entry in chain.entries(database, since=start, until=end, tool=tool, person=person):
                row = fields_of(entry)
                if is_excerpt and not found:
                    row[PREVIOUS] = await chain.hash_of(database, entry.seq - 1)
                found = True
                if write_row:
                    write_row(map(as_text, (row | {"detail": json_cell(row["detail"])}).values()))
                else:
                    print(readable_json(row))
            if not found:
                span = await chain.span(database)
                why = f"The log runs from {span[0]} to {span[1]}." if span else "The log is empty."
                print(f"No entry matches. {why}", file=sys.stderr)

    asyncio.run(write())


def verify(source: Settings | Path, kept: str | None) -> bool:
    """Verifies the hash chain, in the database or in an exported file.

    Raises ConfigError if `kept` is not a hash or the file is no export, which is no sign of a rewritten log.
    """
    if kept is not None and not re.fullmatch(r"[0-9a-f]{64}", kept := kept.strip().lower()):
        raise ConfigError("--head: expected the 64 hexadecimal digits that `signoff audit verify` printed.")

    async def check(settings: Settings) -> chain.Intact | chain.Broken:
        async with open_database(settings.database_url, create=False, upgrade=False) as database:
            return await chain.verify(database, kept)

    match verify_export(source, kept) if isinstance(source, Path) else asyncio.run(check(source)):
        case chain.Intact(count, head, start, redacted, unlinked):
            print(f"The audit log is intact: {count:,} entries.\nHead: {head}")
            if isinstance(source, Path):
                print(f"The file holds entries {start.after + 1} to {start.after + count}.", end=" ")
                print("Only the log's own head shows whether later ones were cut off, or all were written anew.")
            if start.after and not start.before:
                print(f"It is an excerpt, which says that it follows the hash {start.hash}.")
            if start.before:
                print(f"Entries 1 to {start.after}, from before {start.before}, are on record as removed by retention.")
                print("If that does not fit `retention.audit`, someone else removed them.")
            if redacted:
                print(f"The details of {redacted:,} entries are on record as erased by `signoff forget`.")
            if unlinked:
                print(f"Entry {unlinked}, from an earlier version, can be checked only against the record of that.")
                print(f"So a head that was kept before the erasure vouches only for the entries after {unlinked}.")
            print("Keep this hash elsewhere. `signoff audit verify --head HASH` then shows that nothing was rewritten.")
            return True
        case chain.Broken(problem):
            print(f"The audit log is broken. {problem}")
            return False


async def _refuse_unknown_names(database: Database, tool: str | None, person: str | None) -> None:
    if tool is not None and tool not in (tools := await chain.tools(database)):
        advice = did_you_mean(tool, tools) or " Check the name: if it is right, the log holds no call of it."
        raise ConfigError(f'--tool: no entry in the whole log is about a tool "{tool}".{advice}')
    if person is not None and person not in (people := await chain.people(database)):
        advice = did_you_mean(person, people) or " Expected an id, like U0123ABCD, api:NAME or cli:ACCOUNT."
        raise ConfigError(f'--person: no entry in the whole log names "{person}".{advice}')


async def _warn_if_pruned(database: Database, since: datetime | None) -> None:
    async with database.transaction() as tx:
        start = await chain.beginning(tx)
    if since and chain.timestamp(since) < start.before:
        print(f"Retention has removed the entries from before {start.before}.", file=sys.stderr)
