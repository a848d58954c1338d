"""An entry of `connections` in `signoff.yaml`."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import StrictBool, StringConstraints, field_validator, model_validator

from agents.config_types.section import Section
from agents.config_types.values import Text, WebAddress
from agents.proxies import is_loopback
from agents.tools.templates import Word

Scope = Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]+$")]

_OWN_PARAMETERS = {
    *("response_type", "grant_type", "client_id", "client_secret", "redirect_uri", "scope", "state"),
    *("code_challenge", "code_challenge_method"),
}


class ConnectionEntry(Section):
    token_url: WebAddress | None = None
    """Where tokens come from. An MCP server that announces its own needs none."""
    authorize_url: WebAddress | None = None
    """The page on which a person logs in, through `signoff login`. Without it, the client's credentials are enough."""
    client_id: Word | None = None
    """From the service's page for OAuth applications."""
    client_secret: Text | None = None
    """Goes with `client_id`. A public client has none."""
    scopes: tuple[Scope, ...] | None = None
    """Without it: the service's default, or what an MCP server asks for."""
    params: dict[str, Word | None] = {}
    """More parameters for the login page or else the token request, such as `audience`. Null leaves one out."""
    redirect_url: WebAddress | None = None
    """For a service that needs a fixed one, like `http://127.0.0.1:8400/`. Without it: that, on any free port."""
    allow_http: StrictBool = False
    """Lets credentials go unencrypted to an `http://` address on another machine."""

    @field_validator("token_url", "authorize_url")
    @classmethod
    def _is_plain(cls, url: str | None) -> str | None:
        if url and ("@" in urlsplit(url).netloc or "#" in url):
            raise ValueError("can't have a login or a `#` in it. Credentials go in `client_id` and `client_secret`.")
        return url

    @field_validator("redirect_url")
    @classmethod
    def _is_on_this_machine(cls, url: str | None) -> str | None:
        if url and not (url.startswith("http://") and is_loopback(url) and urlsplit(url).port and "{" not in url):
            raise ValueError("expected an address on this machine, with a port, like http://127.0.0.1:8400/.")
        return url

    @field_validator("params")
    @classmethod
    def _are_not_our_own(cls, params: dict[str, str | None]) -> dict[str, str | None]:
        if taken := min(_OWN_PARAMETERS & params.keys(), default=None):
            raise ValueError(f"Signoff sets `{taken}` itself. Remove it.")
        return params

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.authorize_url and not self.token_url:
            raise ValueError("`authorize_url` needs `token_url` too.")
        if (self.token_url or self.client_secret) and not self.client_id:
            raise ValueError("needs `client_id`.")
        if not self.needs_login and not self.client_secret:
            raise ValueError("needs `client_secret`, or `authorize_url` for a login by a person.")
        if not self.needs_login and self.redirect_url:
            raise ValueError("`redirect_url` goes only with `authorize_url`.")
        for key, url in (("token_url", self.token_url), ("authorize_url", self.authorize_url)):
            if url and url.lower().startswith("http:") and not (is_loopback(url) or self.allow_http):
                raise ValueError(f"`{key}` would get credentials unencrypted. Use https, or set `allow_http: true`.")
        return self

    @property
    def needs_login(self) -> bool:
        return bool(self.authorize_url) or not self.token_url
