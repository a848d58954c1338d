"""Notes that outlive a thread. Each belongs to a channel or, in DMs, to a person, and is shown nowhere else."""

from agents.tools.base import Invocation, ToolFailed
from agents.turn.events import Context
from approvals.evidence.sources import Sources
from approvals.types import Place
from storage.conversations import notes
from storage.conversations.notes import Note
from storage.database import Database

MAX_NOTES = 50


def scope(place: Place, user: str) -> str:
    return f"person:{user}" if place.dm else f"channel:{place.id}"


class Memory:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def notes(self, place: Place, user: str) -> list[Note]:
        async with self._database.transaction() as tx:
            return await notes.of(tx, scope(place, user))

    async def forget(self, place: Place, user: str, note: int) -> bool:
        async with self._database.transaction() as tx:
            return await notes.remove(tx, scope(place, user), note)

    async def save_note(self, context: Context, call: Invocation) -> str:
        author, text = context.turn.requester.id, " ".join(call.args["text"].replace("\0", "").split())
        here = scope(context.turn.place, author)
        sources = Sources(context.shown, author)
        read = {"untrusted": sources.untrusted, "private": sources.private}
        async with self._database.transaction() as tx:
            await context.claim.check(tx)
            if len(await notes.of(tx, here)) >= MAX_NOTES:
                raise ToolFailed(f"There are {MAX_NOTES} notes here already. Delete one first.")
            number = await notes.add(tx, here, text, author, context.claim.conversation, call.key, **read)
            return f"Saved as note {number}."

    async def delete_note(self, context: Context, call: Invocation) -> str:
        if not await self.forget(context.turn.place, context.turn.requester.id, call.args["id"]):
            raise ToolFailed(f"There is no note {call.args['id']} here.")
        return f"Deleted note {call.args['id']}."
