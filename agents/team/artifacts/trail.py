"""Writes and reads back what happened on one task."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from agents.text import clean
from agents.turn.model_types import Reply
from storage.conversations import team
from storage.conversations.team import Kind, Record
from storage.database import Database
from storage.jobs.claims import Claim


@dataclass(frozen=True)
class Trail:
    database: Database
    task: str

    async def read(self, kind: Kind, *, role: str | None = None, last: int | None = None) -> list[Record]:
        async with self.database.transaction() as tx:
            return await team.of(tx, self.task, kind, role=role, last=last)

    async def tokens(self) -> int:
        async with self.database.transaction() as tx:
            return await team.tokens(tx, self.task)

    async def add(self, claim: Claim, move: int, records: Sequence[Record]) -> None:
        async with self.database.transaction() as tx:
            for number, record in enumerate(records):
                await team.add(tx, claim, self.task, f"{move}.{number}", record)

    async def exchange(
        self, claim: Claim, role: str, step: str, model: str, prompt: Sequence[BaseMessage], reply: Reply
    ) -> None:
        """Records a model call, with only what is new in its prompt. One repeated after a crash is recorded again."""
        new = [*takewhile(lambda message: not isinstance(message, AIMessage | SystemMessage), reversed(prompt))]
        calls = [f"{call.name} {call.arguments}" for call in reply.calls]
        said = clean("\n".join(filter(None, [reply.text, *calls])))
        sent, received = reply.usage.input, reply.usage.output
        data = {
            "model": model,
            "prompt": clean("\n".join(message.text for message in reversed(new))),
            "reply": said,
            "input_tokens": sent,
            "output_tokens": received,
            "estimated": reply.usage.estimated,
        }
        async with self.database.transaction() as tx:
            record = Record("exchange", role, step, data, sent + received)
            await team.add(tx, claim, self.task, secrets.token_hex(8), record)


def as_lines(records: Sequence[Record]) -> str:
    """The records as JSON Lines."""
    rows = ({"at": each.at, "role": each.role, "name": each.name, **each.data} for each in records)
    return "".join(f"{json.dumps(row, ensure_ascii=False, default=str)}\n" for row in rows)
