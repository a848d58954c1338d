"""`signoff grants list` and `signoff grants revoke`."""

from functools import partial

from agents.config_types.errors import ConfigError
from approvals.grants import upkeep
from approvals.phrases import in_utc
from approvals.types import Approval
from bot.cli.operations.database import on_database, operator
from bot.display.values import one_line
from bot.display.wording import grant_text
from bot.settings import Settings


def list_grants(settings: Settings) -> None:
    holders = on_database(settings, upkeep.in_force, expects_a_bot=True)
    print("\n".join(map(_line, holders)) or "No grant is in force.")


def revoke(settings: Settings, grant: str | None, *, everything: bool) -> None:
    if (grant is None) != everything:
        raise ConfigError("Give either a grant's id, from `signoff grants list`, or --all.")
    ids = None if grant is None else [grant]
    revoked = on_database(settings, partial(upkeep.revoke, ids=ids, by=operator()), expects_a_bot=True)
    if grant is not None and not revoked:
        raise ConfigError(f'No grant "{one_line(grant)}" is in force. `signoff grants list` shows those that are.')
    print("\n".join(f"Revoked {_line(holder)}" for holder in revoked) or "No grant is in force.")


def _line(holder: Approval) -> str:
    grant = holder.grant
    assert grant is not None
    facts = [
        holder.id,
        f"{holder.terms.rule}: {grant_text.scope(holder, grant.terms, grant.values)}",
        f"{len(grant.used)} of {grant.terms.calls} calls used",
        f"until {in_utc(grant.expires_at)}",
        f"given by {', '.join(vote.user for vote in grant.votes)}",
    ]
    return "  ".join(facts)
