"""The software team example. It needs no service: the sandbox and the checkers are the real ones."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from agents.config.loader import Config
from agents.config.schema.team_checks import WORKSPACE, SandboxSettings
from agents.team.checks.bubblewrap import Unavailable
from agents.team.checks.sandbox import Sandbox
from bot.demo.scripts import ExampleFixture
from bot.demo.scripts.team.script import BRIEF, answer
from bot.demo.web import Suggestion

_UNCONFINED = SandboxSettings(command=["/bin/sh", "-c", 'cd "$0" && exec "$@"', WORKSPACE])
_NOTICE = "bubblewrap does not start here, so the script's own fixed code is tested without it. A real model needs it."


@asynccontextmanager
async def fixture() -> AsyncIterator[ExampleFixture]:
    yield ExampleFixture(
        {}, [], [Suggestion(BRIEF, hint="Eight roles, two approvals and a zip")], answer, _without_bubblewrap
    )


async def _without_bubblewrap(config: Config) -> tuple[Config, str]:
    """Runs the checkers unconfined where bubblewrap does not start.

    That is safe only because the script writes nothing but the files in `project.py`, whatever people say.
    """
    if sys.platform != "linux" or await _bubblewrap_starts():
        return config, ""
    agents = {
        name: config.file.agents[name].model_copy(update={"team": team.model_copy(update={"sandbox": _UNCONFINED})})
        for name, team in config.file.teams.items()
    }
    return replace(config, file=config.file.model_copy(update={"agents": agents})), _NOTICE


async def _bubblewrap_starts() -> bool:
    with suppress(Unavailable):
        return (await Sandbox(SandboxSettings()).run(["-c", ""], {})).code == 0
    return False
