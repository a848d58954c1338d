"""What the bot and the terminal chat last started with. Retention prunes the audit log, so it is kept apart."""

from dataclasses import dataclass

from sqlalchemy import inspect, select

from storage.database import Database, Transaction, upsert
from storage.tables import starts

BOT = "bot"
CHAT = "chat"

Outline = dict[str, list[str]]
"""The parts of signoff.yaml that say who may do what: under each key, a line for each rule, member or setting."""


@dataclass(frozen=True)
class Start:
    file: str
    """The SHA-256 of signoff.yaml."""
    rules: Outline
    slack_url: str = ""
    """The workspace's own address, for links."""


async def last(tx: Transaction) -> dict[str, Start]:
    """What each program, `BOT` or `CHAT`, last started with."""
    return {row.program: Start(row.file, row.rules, row.slack_url) for row in await tx.execute(select(starts))}


async def bots_file(database: Database) -> str | None:
    """The SHA-256 of the file that the bot last started with. None too in a database of the first format."""
    async with database.statements() as tx:
        if not await tx.run_sync(lambda connection: inspect(connection).has_table(starts.name)):
            return None
        file: str | None = await tx.scalar(select(starts.c.file).where(starts.c.program == BOT))
    return file


async def note(tx: Transaction, program: str, start: Start) -> None:
    row = upsert(tx, starts).values(program=program, **vars(start))
    await tx.execute(row.on_conflict_do_update(index_elements=["program"], set_=vars(start)))
