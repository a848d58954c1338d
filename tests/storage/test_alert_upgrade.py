"""Alerts that were stored in the first format find their threads and cards."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, insert

from storage import migrations
from storage.database import Database
from storage.triggers.firings import Firings
from storage.triggers.types import Allowance, Notification

RUNS = {"posted": ("slack:C1:1700000000.000100", "1700000000.000100"), "hook": ("run:hook", "1700000009.000200")}
"""For each trigger: the key of its run's job, and the ts of its thread."""


def store_in_the_first_format(connection):
    config, old = Config(attributes={"connection": connection}), MetaData()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent))
    command.upgrade(config, "0001")
    old.reflect(connection)
    for trigger, (key, ts) in RUNS.items():
        alert = {"trigger": trigger, "fingerprint": "f", "subject": "", "run": trigger, "fired_at": 1700000000.0001}
        job = {"conversation": f"slack:T1:C1:{ts}", "key": key, "actor": f"trigger:{trigger}", "position": float(ts)}
        job |= {"kind": "message", "payload": {}, "notes": {}, "done": True}
        job |= dict.fromkeys(["created_at", "due_at", "attempts", "outages"], 0)
        connection.execute(insert(old.tables["firings"]).values(alert))
        connection.execute(insert(old.tables["jobs"]).values(job))


async def test_resolving_an_alert_from_before_the_upgrade_ends_its_turn(database_url):
    old, endings = Database(database_url), []
    async with old.statements() as tx:
        await tx.run_sync(store_in_the_first_format)
    await old.close()

    def note(ending):
        endings.append((ending.conversation, ending.turns))
        return []

    async with migrations.open_database(database_url) as database:
        for trigger in RUNS:
            await Firings(database).resolve(Allowance(trigger, 3600, 20), Notification({"f": ""}), note)
    assert endings == [(f"slack:T1:C1:{ts}", {ts}) for _, ts in RUNS.values()]
