"""`signoff login` and `signoff logout`."""

import asyncio
import logging
import secrets
import sys
from typing import TYPE_CHECKING

from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

from agents.config.loader import Config
from agents.config.names import suggest
from agents.config_types.errors import ConfigError
from agents.connections.catalog import KEY_ADVICE, Connections, connections_of
from agents.tools.base import ToolFailed
from bot.cli.login.redirect import awaiting_redirect, open_browser
from bot.cli.operations.database import on_database, operator
from bot.settings import Settings
from storage import tokens as rows
from storage.address import describe
from storage.audit.chain import audited
from storage.database import Database
from storage.migrations import open_database

if TYPE_CHECKING:
    from agents.connections.oauth import OAuthConnection

_MINUTES = 10
_ANY_PORT = "http://127.0.0.1:0/"
_FOR_ITS_ISSUER = "{issuer_hash}/callback"
"""Gives each server that Signoff registers with its own address, so that none can pass for another (RFC 9700)."""


def login(settings: Settings, config: Config, name: str, *, browser: bool) -> bool:
    """Logs a connection in, and stores its tokens. False if the service or the person refused. Raises ConfigError."""
    logging.disable()  # the library's warnings repeat its errors
    known = connections_of(config)
    _require(name, known)
    if known[name].entry.needs_login and not settings.signoff_secret_key:
        raise ConfigError(f"SIGNOFF_SECRET_KEY is not set, and the login is stored encrypted under it. {KEY_ADVICE}")

    async def run() -> None:
        if not known[name].entry.needs_login:
            await known[name].token()
            print(f"{name} needs no login: its client's credentials get a token.")
            return
        async with open_database(settings.database_url) as database:
            await _log_in(connections_of(config, database, settings.signoff_secret_key)[name], database, browser)

    try:
        asyncio.run(run())
    except ToolFailed as error:
        print(error, file=sys.stderr)
        return False
    return True


def logout(settings: Settings, config: Config, name: str) -> None:
    """Removes a connection's tokens, even if the connection is no longer in the file."""
    logging.disable()

    async def run(database: Database) -> str:
        connections = connections_of(config, database, settings.signoff_secret_key)
        async with database.statements() as tx:
            if not await rows.key_ids(tx, name):
                _require(name, connections)
                return f"{name} has no login."
        revoked = name in connections and await connections[name].auth.delete_tokens()
        async with audited(database) as log:
            await rows.remove(log.tx, name)
            log.record("logged_out", {"connection": name, "revoked": revoked}, actor=operator())
        at_service = "The service revoked them." if revoked else "To revoke them too, use the service's own settings."
        return f"Deleted the tokens of {name}. {at_service}"

    print(on_database(settings, run))


def _require(name: str, connections: Connections) -> None:
    if name not in connections:
        raise ConfigError(f'There is no connection or MCP server "{name}" to log in to.{suggest(name, connections)}')


async def _log_in(connection: "OAuthConnection", database: Database, browser: bool) -> None:
    """Raises ToolFailed, and then leaves any earlier login as it was."""
    name = connection.name
    try:
        await _authorize(connection, browser)
    except PreRegistrationRequiredError as error:
        advice = "Create an OAuth application there, and give the server a `connection` with its `client_id`"
        raise ToolFailed(f"{error.issuer} does not let clients register themselves. {advice}.") from None
    except OAuthError as error:
        raise ToolFailed(f"Not logged in to {name}. {connection.explain(error)}") from None
    except TimeoutError:
        raise ToolFailed(f"Not logged in to {name}: no answer within {_MINUTES} minutes.") from None
    tokens = await connection.auth.get_tokens()
    assert tokens is not None
    assert connection.store is not None
    async with audited(database) as log:
        await rows.remove(log.tx, name, keeping=connection.store.address(connection.login_key))
        log.record("logged_in", {"connection": name, "scopes": list(tokens.scopes)}, actor=operator())
    print(f"Logged in to {name}. Its tokens are stored, encrypted, in {describe(database.url)}.")
    if caveat := connection.caveat(tokens):
        print(*caveat)


async def _authorize(connection: "OAuthConnection", browser: bool) -> None:
    entry, session = connection.entry, secrets.token_hex()
    wanted = entry.redirect_url or _ANY_PORT + ("" if entry.client_id else _FOR_ITS_ISSUER)
    async with awaiting_redirect(wanted) as redirect:
        request = await connection.auth.start_authorization(session_id=session, redirect_uri=redirect.address)
        print(
            f"Open this address, and log in as the account that Signoff is to act as:\n\n{request.url}\n",
            "A browser on another machine ends on a page that does not load. Paste that page's address here.",
            sep="\n",
            flush=True,
        )
        if browser:
            open_browser(request.url)
        async with asyncio.timeout(_MINUTES * 60):
            answer = await redirect.received(request.state)
    if entry.token_url:  # the file names no issuer to compare it with, and the code goes only to that address
        answer = answer.without_query_params("iss")
    await connection.auth.finish_authorization(str(answer), session_id=session)
