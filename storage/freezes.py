"""The freezes in force. They are kept in the row of the audit lock, so each audited transaction has them already."""

import json
from typing import NamedTuple, Self

from sqlalchemy import select

from storage.database import Database
from storage.tables import control

ALL = "*"


class Freeze(NamedTuple):
    by: str
    at: float


class Freezes(dict[str, Freeze]):
    """By scope: a tool's name, or the start of a name followed by `*`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls({scope: Freeze(*fields) for scope, fields in json.loads(text).items()})

    def covers(self, tool: str, *, read_only: bool = False) -> bool:
        """A read-only tool is frozen only by its own name."""
        return tool in self or (not read_only and any(each[-1] == "*" and tool.startswith(each[:-1]) for each in self))


async def in_force(database: Database) -> Freezes:
    """The freezes in force, only for showing them. Whether a call may start is decided under the audit lock."""
    async with database.statements() as tx:
        return Freezes.parse((await tx.execute(select(control.c.freezes))).scalar_one())
