"""One connection. The MCP SDK's OAuth client speaks the protocol, for plain APIs and mail servers too."""

import json
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

import httpx2
from mcp.client import oauth as sdk
from yarl import URL

from agents.config.schema.tools.connections import ConnectionEntry
from agents.connections.store import EncryptedStore, MaskingStore
from agents.proxies import proxy_for
from agents.secrets import Secrets
from agents.tools.base import NotReached, ToolFailed
from approvals.phrases import in_utc

_TOKEN_SECONDS = 10
_MAX_DESCRIPTION = 200


class OAuthConnection:
    """`server_url` is that of the MCP server which alone uses the connection, if there is one.

    `entry` is None for the login that such a server may announce, which is not needed until the server asks for it.
    Without a `store`, tokens stay in this process's memory, and nobody can log in.
    """

    def __init__(
        self,
        name: str,
        entry: ConnectionEntry | None,
        server_url: str | None,
        store: EncryptedStore | None,
        secrets: Secrets,
    ) -> None:
        self.name = name
        self._optional = entry is None
        self.entry = entry = entry or ConnectionEntry()
        self.store = store
        self._secrets = secrets
        self._revoked: str | None = None
        """A token that the service refused and that could not be replaced. It looks valid until it expires."""
        url = str(entry.token_url or server_url)
        app = sdk.OAuthApp(
            "Signoff",
            store=MaskingStore(store or sdk.InMemoryOAuthStore(), secrets, name),
            server_settings={url: _settings(entry, server_url)},
            steps=_Steps(entry),
            http_client_factory=lambda: httpx2.AsyncClient(transport=_Transport(), trust_env=False),
        )
        # A login is good only for what it was given for. The secret is not part of that, so it can be rotated.
        given_for = [server_url, entry.authorize_url, entry.client_id, sorted(entry.scopes or ()), entry.params]
        self._context = sdk.AuthContext(server_url=url, user_id=name, account=json.dumps(given_for, sort_keys=True))
        self.auth = app.auth(url, user_id=name, account=self._context.account)

    @property
    def login_key(self) -> sdk.StoreKey:
        return sdk.StoreKey(kind="tokens", context=self._context)

    async def token(self, rejected: str | None = None) -> str:
        """See `TokenSource.token`."""
        try:
            state = (await self.auth.status()).state if rejected is None else None
            if state == "not_authorized" and self._optional:
                return ""
            if state and state != "not_authorized":
                self._optional = False  # so that a logout is noticed before anyone is asked
            if state == "expired":
                # The service has refused this login, perhaps to another replica, so its token's expiry says nothing.
                tokens = await self.auth.get_tokens()
                rejected = tokens.access_token if tokens else None
            return await self.auth.get_access_token(rejected_token=rejected or self._revoked)
        except sdk.AuthorizationRequiredError as error:
            self._revoked = rejected or self._revoked
            raise ToolFailed(await self._login_needed(error)) from None
        except sdk.OAuthUnavailableError as error:
            raise NotReached(f"The connection {self.name} can't get a token now. {self.explain(error)}") from None
        except sdk.OAuthError as error:
            advice = f"An operator must check connections.{self.name}."
            raise ToolFailed(f"The connection {self.name} has no valid token. {self.explain(error)} {advice}") from None

    def caveat(self, tokens: sdk.Tokens) -> tuple[str, str] | None:
        """What an operator should know about tokens that work, and what to do about it."""
        if self.entry.needs_login and tokens.expires_at and not tokens.refresh_token:
            ends = datetime.fromtimestamp(tokens.expires_at, UTC)
            fix = "Many give one for the scope `offline_access`, and Google for `params: {access_type: offline}`."
            return f"The service gave no refresh token, so the login ends at {in_utc(ends)}.", fix
        return None

    def explain(self, error: sdk.OAuthError) -> str:
        """The error's first sentence, since the rest is advice to programmers, and the service's own words."""
        said = " ".join(self._secrets.mask(error.description or "").split())[:_MAX_DESCRIPTION]
        return self._secrets.mask(str(error)).partition(". ")[0] + (f" ({said})." if said else ".")

    async def _login_needed(self, error: sdk.OAuthError) -> str:
        advice = f"run `signoff login {self.name}`."
        if self.store is None:
            return f"The connection {self.name} has no login. An operator must {advice} That needs SIGNOFF_SECRET_KEY."
        if error.reason == "no_tokens":
            return f"The connection {self.name} {await self.store.why_no_login()}. An operator must {advice}"
        return f"The login of the connection {self.name} has lapsed. An operator must {advice}"


class _Steps(sdk.OAuthSteps):
    def __init__(self, entry: ConnectionEntry) -> None:
        self._entry = entry

    async def get_client(
        self, ctx: sdk.StepContext, discovery: sdk.Discovery, scopes: Sequence[str], /
    ) -> sdk.RegisteredClient:
        """The file's client also serves with an MCP server's own login, whose issuer is known only now."""
        if self._entry.client_id and not self._entry.token_url:
            return _client(self._entry, discovery.authorization_server.issuer)
        return await super().get_client(ctx, discovery, scopes)


def _settings(entry: ConnectionEntry, server_url: str | None) -> sdk.ServerSettings:
    params = {name: value and str(value) for name, value in entry.params.items()}
    resource = params.pop("resource", entry.token_url and server_url and str(URL(server_url).with_user(None)))
    # MCP requires `resource`, and the SDK always sends it, but other services may refuse it.
    unwanted = {"resource": None} if not resource and (entry.token_url or "resource" in entry.params) else {}
    client = None
    if entry.token_url:
        issuer = str(URL(entry.token_url).origin())
        metadata = sdk.AuthorizationServerMetadata(
            issuer=issuer,
            token_endpoint=entry.token_url,
            authorization_endpoint=entry.authorize_url,
            code_challenge_methods_supported=("S256",),
        )
        client = _client(entry, issuer, metadata)
    return sdk.ServerSettings(
        client=client,
        resource=resource or None,
        grant=None if entry.needs_login else sdk.client_credentials,
        scopes=(entry.scopes or ()) if entry.token_url else entry.scopes,
        authorization_params={**params, **unwanted},
        token_params=unwanted if entry.needs_login else {**params, **unwanted},
        token_timeout=_TOKEN_SECONDS,
        allow_fixed_redirect_uri=True,
        allow_insecure_http=entry.allow_http,
    )


def _client(
    entry: ConnectionEntry, issuer: str, metadata: sdk.AuthorizationServerMetadata | None = None
) -> sdk.RegisteredClient:
    return sdk.RegisteredClient(
        issuer=issuer, client_id=str(entry.client_id), client_secret=entry.client_secret, metadata=metadata
    )


class _Transport(httpx2.AsyncBaseTransport):
    """Chooses the proxy by the request, since an MCP server's login may be on any host. It serves one origin."""

    _inner: httpx2.AsyncHTTPTransport | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            self._inner = self._inner or httpx2.AsyncHTTPTransport(verify=_tls(), proxy=proxy_for(str(request.url)))
        except ValueError as error:
            raise sdk.OAuthError(str(error).removesuffix(".")) from None
        return await self._inner.handle_async_request(request)

    async def aclose(self) -> None:
        if self._inner:
            await self._inner.aclose()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
