"""The use cases over a real database, with no Slack in sight."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import count

from agents.config.loader import load_config
from agents.turn.events import Message, Turn
from approvals.types import Person, Place
from bot.app import open_core
from bot.settings import Settings
from tests.rig.approvals import People

_turn_ids = count()


def message(words):
    turn = Turn(id=str(next(_turn_ids)), agent="assistant", requester=Person(id="U1", name="Una"), place=Place(id="C1"))
    return Message(turn, words, datetime.now(UTC))


@asynccontextmanager
async def open_conversations(database, folder, file, **environment):
    (folder / "signoff.yaml").write_text(file)
    config = load_config(folder / "signoff.yaml", environment)
    async with open_core(Settings.from_environment(environment), config, database, People()) as core:
        yield core.conversations
