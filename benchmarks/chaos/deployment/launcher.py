"""What a replica's process runs: `signoff run`, after the changes that the run asks for.

The fork server imports this module, and so the product, once. A new replica then starts in a fraction of a second.
"""

import gc
import importlib
import multiprocessing
import os
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from agents.config.loader import load_config
from benchmarks.chaos.deployment import wall_clock
from benchmarks.chaos.deployment.breaks import with_break
from bot.cli.serving import run_bot
from bot.installation import find_installation
from bot.settings import Settings
from bot.timings import Timings
from storage.errors import DatabaseSetupError, DatabaseUnavailable

FILE = Path(__file__).with_name("signoff.yaml")
LOG = "log"
CLOCK = "clock"
"""The file in a replica's folder that says by how many seconds its clock is ahead."""
CLOCK_INTERVAL = 0.25
CANNOT_START = 2

_LOADED_ON_DEMAND = (
    "agents.models.providers.openai_chat",
    "bot.http.mcp.protocol",
    "cel",
    "httpcore2",
    "openai.resources.chat.chat",
    "sqlalchemy.dialects.postgresql.psycopg",
    "storage.checkpoints.postgresql",
)
for _name in _LOADED_ON_DEMAND:
    importlib.import_module(_name)
gc.freeze()  # or each new process would walk, and so copy, all that it was forked with


def launch(environment: Mapping[str, str], folder: Path, lease: float | None, broken: str | None) -> None:
    # Neither the developer's variables nor their .env may reach a replica.
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    with (folder / LOG).open("ab") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
    ahead = [float((folder / CLOCK).read_text())]
    wall_clock.shift(lambda: ahead[0])
    threading.Thread(target=_follow_the_run, args=(folder / CLOCK, ahead), daemon=True).start()
    timings = Timings(lease=lease, idle_transaction=lease * 2 / 3) if lease else Timings()
    file = folder / FILE.name
    installation = find_installation(file, os.environ)
    settings, config = Settings.from_environment(installation.environment), load_config(file, installation.environment)
    try:
        with with_break(broken):
            run_bot(settings, config, installation, timings)
    except (DatabaseSetupError, DatabaseUnavailable) as error:  # which the command line turns into one line too
        print(error, file=sys.stderr)
        sys.exit(CANNOT_START)


def _follow_the_run(clock: Path, ahead: list[float]) -> None:
    """Sets the clock as the run says, and ends the process with the run."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        ahead[0] = float(clock.read_text())
        parent.join(CLOCK_INTERVAL)
    os._exit(1)
