"""`signoff freeze` and `signoff unfreeze`."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from agents.config_types.errors import ConfigError, did_you_mean
from approvals import freeze as switch
from approvals.rules.patterns import matches
from bot.cli.operations.database import on_database, operator
from bot.settings import Settings
from storage.database import Database
from storage.freezes import ALL, in_force

if TYPE_CHECKING:
    from agents.config.loader import Config


def freeze(settings: Settings, tool: str | None, reason: str, load: Callable[[], "Config"]) -> None:
    scope = ALL if tool in (None, ALL) else _scope(str(tool), load)
    frozen = on_database(
        settings, partial(switch.freeze, by=operator(), reason=reason, scope=scope), expects_a_bot=True
    )
    state = "Frozen." if frozen else "Already frozen."
    what = "state-changing tool" if scope == ALL else f"call of {scope}"
    until = "signoff unfreeze" + ("" if scope == ALL else f" --tool {tool}")
    print(f"{state} No {what} starts until `{until}`. Calls that are under way will finish.")


def unfreeze(settings: Settings, tool: str | None) -> None:
    async def run(database: Database) -> switch.Unfrozen:
        freezes = await in_force(database)
        scope = f"{tool}_*" if f"{tool}_*" in freezes and tool not in freezes else tool
        return await switch.unfreeze(database, by=operator(), scope=scope)

    done = on_database(settings, run, expects_a_bot=True)
    if done.ended:
        which = "" if done.ended == [ALL] else f": {_listed(done.ended)}"
        calls = "".join(f"\n  {each.call.tool}, requested by {each.call.requester.id}" for each in done.released)
        print(
            f"Unfrozen{which}. Calls on hold that now go through the rules again and run: {len(done.released)}{calls}"
        )
    else:
        print(f"{tool} has no freeze of its own." if done.left else "Nothing was frozen.")
    if done.left:
        print(f"Still frozen: {_listed(done.left)}.")


def _listed(scopes: Iterable[str]) -> str:
    return ", ".join("all state-changing tools" if scope == ALL else scope for scope in scopes)


def _scope(tool: str, load: Callable[[], "Config"]) -> str:
    """Refuses a name that the file lacks, since nothing would be frozen. A broken file must not prevent a freeze."""
    from agents.config.freeze import scope_of  # the loader is slow to import, and a freeze of all needs none

    if not re.fullmatch(r"[\w.:-]{1,100}\*?", tool):
        raise ConfigError("--tool takes a tool's name, such as refund. To freeze all tools, leave it out.")
    try:
        config = load()
    except ConfigError as error:
        print(f"{error}\nSo the name {tool} could not be checked.", file=sys.stderr)
        return tool
    known = {*config.policy.tools, *config.tools}
    if (scope := scope_of(tool, config)) != tool or any(matches(tool, name) for name in known):
        return scope
    if config.path and not config.file.server_of(tool):
        hint = did_you_mean(tool, config.tools)
        raise ConfigError(f"Nothing was frozen: {config.path} has no tool {tool}.{hint}")
    lister = "Only its MCP server" if config.path else "There is no signoff.yaml here. Only that"
    print(f"{lister} knows whether there is a tool {tool}, so check the spelling.", file=sys.stderr)
    return tool
